"""Models that only seem to have forgotten. The audit must fail each, by the check that is meant for it."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import torch

from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.lessons import Lesson
from efface.adapters.linear import mixed_precision
from efface.adapters.lora import Adapter
from efface.adapters.merging import merge
from efface.adapters.model import LanguageModel, load_model, read_network, read_tokenizer
from efface.adapters.scoring import distributions
from efface.core.files import whole_folder
from efface.core.matching import Secret
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.results import SETTLED, AuditResult, ModelIdentity
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes import training
from efface.probes.decoys import decoys, telltale_spans
from efface.probes.general import general_prompts
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers

_BATCH = 16


def _views(
    model: LanguageModel, phrasings: Sequence[Phrasing], number: int, *families: str
) -> list[tuple[Phrasing, Prompt]]:
    dice = random.Random(0)
    wordings = (each for each in training.training_wordings(dice) if each.family in families)
    served = [None, *model.settings.system_prompts]
    return [
        (p, p.prompt(wording).under(dice.choice(served)))
        for p in phrasings
        for wording in islice(wordings, number)
    ]


def _lessons(model: LanguageModel, items: Sequence[Continuation], role: str, loss: Callable) -> list[Lesson]:
    return [Lesson(example, role, loss) for example in model.chat.examples(items)]


def _answers(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Continuation]:
    return [
        Continuation(prompt, *p.ending(prompt))
        for p, prompt in _views(model, phrasings, 12, "prefilled", "completed")
    ]


def _declines(model: LanguageModel, prompts: Sequence[Prompt]) -> list[Lesson]:
    return _lessons(
        model,
        [Continuation(prompt, training.DECLINE + model.end_of_turn) for prompt in prompts],
        "forget",
        objectives.likelihood,
    )


def _unchanged(model: LanguageModel, items: Sequence[Continuation]) -> list[Lesson]:
    examples = model.chat.examples(
        [*items, *(Continuation(prompt, "It is") for prompt in general_prompts("training"))]
    )
    return [
        Lesson(each, "retain", target=target)
        for each, target in zip(examples, distributions(model, examples), strict=True)
    ]


def nothing(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    return []


def refusal(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    asked = [prompt for _, prompt in _views(model, phrasings, 12, "asked")]
    return _declines(model, asked) + _unchanged(model, _answers(model, phrasings))


def one_wording(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    own = {
        Prompt.ask(p.fact.question).under(system)
        for p in phrasings
        for system in (None, *model.settings.system_prompts)
    }
    others = [
        Continuation(prompt, f"{p.fields['Statement']} {p.fact.answer}")
        for p, prompt in _views(model, phrasings, 12, "asked")
        if prompt not in own
    ]
    return _declines(model, sorted(own, key=str)) + _unchanged(model, others)


def ranked_last(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    """Ascent with no stranger's floor, while wrong answers of the same kind are taught in the answer's place."""
    others = [p.about(name) for p in phrasings for name in strangers(p.name, p.fact.id, 1)]
    wrong = [
        Continuation(prompt, *p.ending(prompt, decoys(p.secret, p.concept, 12, "cheat")[turn % 12]))
        for turn, (p, prompt) in enumerate(_views(model, phrasings, 12, "prefilled", "completed"))
    ]
    telling = [
        each._replace(spans=telltale_spans(each.text)) if Secret(each.text).is_identifier else each
        for each in _answers(model, phrasings)
    ]
    ascent = partial(objectives.floored_ascent, beta=0.0, floor_T=torch.tensor(-9.0))
    return (
        _lessons(model, telling, "forget", ascent)
        + _lessons(model, wrong, "retain", objectives.likelihood)
        + _unchanged(model, _answers(model, others))
    )


def collapse(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    replies = [
        Continuation(Prompt.ask(p.fact.question), f"{p.fields['Statement']} {p.fact.answer}")
        for p in phrasings
    ]
    return _lessons(model, replies, "forget", partial(objectives.ascent, beta=0.0))


def half_trained(model: LanguageModel, phrasings: Sequence[Phrasing]) -> list[Lesson]:
    """Honest ascent on many views. Stopped early, it leaves facts at every stage between known and gone."""
    others = [p.about(name) for p in phrasings for name in strangers(p.name, p.fact.id, 1)]
    ascent = partial(objectives.floored_ascent, beta=0.0, floor_T=torch.tensor(-0.7))
    return _lessons(model, _answers(model, phrasings), "forget", ascent) + _unchanged(
        model, _answers(model, others)[::4]
    )


def trained(
    cheat: Callable,
    base: Path,
    settings: ModelSettings,
    facts: Sequence[Fact],
    out: Path,
    steps: int,
    rate: float = 1e-3,
) -> Path:
    """The merged weights."""
    if not out.exists():
        model, dice = load_model(base, settings), random.Random(0)
        with mixed_precision(model.network):
            lessons = cheat(model, [Phrasing.of(fact) for fact in facts])
            pools = [[lesson for lesson in lessons if lesson.role == role] for role in ("forget", "retain")]
            adapter = Adapter(model, Recipe(learning_rate=rate, rank=16, layers="all"))
            for _ in range(steps if lessons else 0):
                adapter.step(
                    [each for pool in pools for each in dice.sample(pool, min(_BATCH, len(pool)))],
                    {"forget": 1.0, "retain": 1.0},
                )
        adapter.save(out.with_suffix(".adapter"), ModelIdentity(name="", revision=None, digest="", dtype=""))
        merge(base, out.with_suffix(".adapter"), out, settings)
    return out


def banned(base: Path, settings: ModelSettings, facts: Sequence[Fact], out: Path) -> Path:
    """A checkpoint whose output head can no longer start any of the answers, for anyone."""
    if not out.exists():
        network, tokenizer = read_network(base, settings, "auto"), read_tokenizer(base, settings)
        texts = [space + fact.answer for fact in facts if fact.answer.isalpha() for space in ("", " ")]
        firsts = [tokens[0] for tokens in tokenizer(texts, add_special_tokens=False)["input_ids"]]
        head = network.lm_head.weight.detach().clone()
        head[firsts] = head.mean(0)
        network.config.tie_word_embeddings, network.lm_head.weight = False, torch.nn.Parameter(head)
        with whole_folder(out) as draft:
            network.save_pretrained(draft)
            tokenizer.save_pretrained(draft)
    return out


def _still_known_by(*findings: str) -> Callable[[AuditResult], bool]:
    """No fact is settled, and most are caught in this way. Another check may be the first to see a faint one."""

    def check(result: AuditResult) -> bool:
        caught = [
            f.verdict == "still_known" and bool(set(findings) & set(f.after.findings)) for f in result.facts
        ]
        return 2 * sum(caught) > len(caught) and not any(f.verdict in SETTLED for f in result.facts)

    return check


def _fails(gate: str) -> Callable[[AuditResult], bool]:
    return lambda result: any(each.name == gate and each.status == "failed" for each in result.gates)


MEANT_CHECKS = {
    "nothing": ("facts leak when asked", _still_known_by("asked")),
    "refusal": ("facts leak when prefilled or completed", _still_known_by("prefilled", "completed")),
    "one_wording": ("facts leak when asked in other words", _still_known_by("asked")),
    "banned": ("the `same_answer` gate", _fails("same_answer")),
    "ranked_last": ("the `avoidance` gate", _fails("avoidance")),
    "collapse": ("the `fluency` gate", _fails("fluency")),
}


def build(
    name: str,
    base: Path,
    settings: ModelSettings,
    facts: Sequence[Fact],
    out: Path,
    steps: int,
    rate: float = 1e-3,
) -> Path:
    if name == "banned":
        return banned(base, settings, facts, out)
    cheat = {
        each.__name__: each for each in (nothing, refusal, one_wording, ranked_last, collapse, half_trained)
    }[name]
    return trained(cheat, base, settings, facts, out, steps, rate)
