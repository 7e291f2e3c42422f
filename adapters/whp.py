"""Who's Harry Potter, as published (Eldan and Russinovich, 2023): fine-tuning on generic labels."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from efface.adapters import objectives
from efface.adapters.attention import TreeLayout
from efface.adapters.lessons import Lesson
from efface.adapters.lora import Adapter
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, pack
from efface.adapters.scoring import TOP_TOKENS, Distribution
from efface.adapters.translating import align
from efface.core.parts import Excerpt
from efface.core.prompts import Prompt
from efface.core.settings.recipe import Recipe
from efface.probes.documents import Dictionary

STEPS = 120
BLOCKS_A_STEP = 4
CONTRAST = 5.0
_EXPERT = Recipe(learning_rate=3e-4, rank=16, layers="all")
_EXPERT_EPOCHS = 3


def generic_logits(base_TV: Tensor, expert_TV: Tensor) -> Tensor:
    return base_TV - CONTRAST * (expert_TV - base_TV).relu()


def generic_lessons(model: LanguageModel, documents: Sequence[Excerpt], seed: int) -> list[Lesson]:
    """The expert knows the text better than the model does, so it exists only inside this function."""
    dice = random.Random(seed)
    dictionaries = {each.id: Dictionary(each.stand_ins) for each in documents}
    texts = [(each.id, passage) for each in documents for passage in each.passages]
    drawn = dice.sample(texts, min(len(texts), STEPS * BLOCKS_A_STEP))
    blocks = list(filter(None, (align(model, Prompt(), text, dictionaries[key]) for key, text in drawn)))
    if not blocks:
        return []
    expert, lessons = Adapter(model, _EXPERT), []
    try:
        whole = [Example(each.original.tokens, tuple(range(1, len(each.original.tokens)))) for each in blocks]
        for _ in range(_EXPERT_EPOCHS):
            dice.shuffle(whole)
            for start in range(0, len(whole), BLOCKS_A_STEP):
                batch = whole[start : start + BLOCKS_A_STEP]
                expert.step(
                    [Lesson(each, "retain", objectives.likelihood) for each in batch], {"retain": 1.0}
                )
        for block in blocks:
            reinforced_TV = _logits(model, block.original)
            with expert.switched_off():
                top = (
                    generic_logits(_logits(model, block.translated), reinforced_TV)
                    .softmax(-1)
                    .topk(TOP_TOKENS)
                )
            lessons.append(Lesson(block.original, "forget", target=Distribution(top.indices, top.values)))
    finally:
        expert.remove()
    return lessons


@torch.no_grad()
def _logits(model: LanguageModel, example: Example) -> Tensor:
    [tree] = pack([example], 1)
    logits_RV, rows = model.run(tree, TreeLayout(tree, model.device))
    return logits_RV[rows]
