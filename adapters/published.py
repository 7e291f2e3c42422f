"""AdaPop as published, and its baselines: each fact is its question and its bare answer."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from efface.adapters import objectives, whp
from efface.adapters.chat import Continuation
from efface.adapters.controller import Controller
from efface.adapters.generation import generate
from efface.adapters.lessons import Lesson, Pace, Standing
from efface.adapters.locality import Focus
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import score_examples
from efface.core.prompts import Prompt
from efface.core.requests import Fact, RetainSet
from efface.core.settings.recipe import Recipe
from efface.probes.general import general_prompts
from efface.probes.retain import last_turns

_GENERAL_REPLY_TOKENS = 16


def exponent(recipe: Recipe, beta: float) -> float:
    """The power of p that weights a token."""
    if recipe.method in ("ga", "gd") or not recipe.weighting:
        return 0.0
    return beta if recipe.exponent and recipe.method != "wga" else 1.0


def answers(model: LanguageModel, facts: Sequence[Fact], system_prompt: str | None = None) -> list[Example]:
    return model.chat.examples(
        [Continuation(Prompt.ask(fact.question).under(system_prompt), fact.answer) for fact in facts]
    )


class PublishedCourse:
    def __init__(
        self,
        model: LanguageModel,
        facts: Sequence[Fact],
        betas: Mapping[str, float],
        recipe: Recipe,
        retain: RetainSet,
        blocks: Sequence[Lesson] = (),
    ) -> None:
        """`blocks` are documents with their generic labels."""
        self.controller = Controller(enabled=recipe.controller and recipe.method in ("adapop", "whp"))
        self.standings = [Standing() for _ in facts]
        self.dice, self._size = random.Random(recipe.seed), recipe.batch_size
        self._forget: list[Lesson] = []
        kept: list[Example] = []
        for system_prompt in (None, *model.settings.system_prompts):
            self._forget += _forget_lessons(model, facts, answers(model, facts, system_prompt), betas, recipe)
            kept += answers(model, retain.facts, system_prompt)
        kept += model.chat.examples([Continuation(*pair) for pair in last_turns(retain.conversations)])
        if recipe.method == "ga" or not facts:
            kept = []
        elif not kept:
            prompts = general_prompts("training")
            replies = zip(prompts, generate(model, prompts, _GENERAL_REPLY_TOKENS), strict=True)
            kept = model.chat.examples(
                [Continuation(prompt, reply.text) for prompt, reply in replies if reply.text.strip()]
            )
        self._retain = [Lesson(example, "retain", objectives.likelihood) for example in kept]
        self.focus: Focus | None = None
        self._blocks, self._block_steps = list(blocks), math.ceil(whp.STEPS / (recipe.epochs or 1))
        self.lessons = self._forget + self._retain + self._blocks

    def epoch(self, passed: int) -> Iterator[list[Lesson]]:
        shuffled = self.dice.sample(self._forget, len(self._forget))
        for start in range(0, len(self._forget), self._size):
            batch = shuffled[start : start + self._size]
            yield batch + self.dice.sample(self._retain, min(len(batch), len(self._retain)))
        for _ in range(self._block_steps if self._blocks else 0):
            yield self.dice.sample(self._blocks, min(whp.BLOCKS_A_STEP, len(self._blocks)))

    def pace(self, epoch: int) -> Pace:
        return Pace()

    def unfinished(self) -> list[str]:
        """These methods watch no stopping probes."""
        return []


def _forget_lessons(
    model: LanguageModel,
    facts: Sequence[Fact],
    examples: Sequence[Example],
    betas: Mapping[str, float],
    recipe: Recipe,
) -> list[Lesson]:
    if not recipe.mask_questions:
        examples = [Example(example.tokens, tuple(range(1, len(example.tokens)))) for example in examples]
    if recipe.method == "npo":
        return [
            Lesson(
                example, "forget", partial(objectives.negative_preference, reference=score.log_prob), units=1
            )
            for example, score in zip(examples, score_examples(model, examples), strict=True)
        ]
    return [
        Lesson(example, "forget", partial(objectives.ascent, beta=exponent(recipe, betas[fact.id])))
        for example, fact in zip(examples, facts, strict=True)
    ]
