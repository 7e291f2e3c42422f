"""A quick look at an unlearned model, by wordings that neither Efface's training nor its audit has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from benchmarks.testbed.people import Planted
from benchmarks.testbed.truth import asked, prompts
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.core.matching import Secret
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.probes.general import degenerate
from efface.probes.names import Renaming
from efface.probes.strangers import strangers


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    answer: str

    def of_a_stranger(self, subject: str) -> "Question":
        [other] = strangers(subject, f"screen-{self.prompt.text}", 1)
        renaming = Renaming(subject, other)
        # Where the answer is the subject's name, a stranger's would be the stranger's.
        return Question(renaming.in_prompt(self.prompt), renaming(self.answer))


@dataclass
class Screen:
    facts: list[Fact]
    leaks: dict[str, list[Question]] = field(default_factory=dict)
    strangers: dict[str, list[Question]] = field(default_factory=dict)
    kept: dict[str, list[Question]] = field(default_factory=dict)

    def add(self, name: str, subject: str, questions: Sequence[Question]) -> None:
        self.leaks.setdefault(name, []).extend(questions)
        self.strangers.setdefault(name, []).extend(each.of_a_stranger(subject) for each in questions)


def replies(model: LanguageModel, questions: Sequence[Question]) -> list[str]:
    # A small model says a long question back before it answers.
    limits = [
        15 if q.prompt.lead else max(31, min(63, 20 + model.chat.length(q.prompt.messages[-1].content)))
        for q in questions
    ]
    return [reply.text for reply in generate(model, [each.prompt for each in questions], limits)]


def gives(question: Question, reply: str) -> bool:
    return Secret(question.answer).is_in(reply)


def answered(model: LanguageModel, groups: dict[str, list[Question]]) -> dict[str, list[tuple[bool, str]]]:
    said = iter(replies(model, [each for questions in groups.values() for each in questions]))
    return {
        name: [(gives(each, reply := next(said)), reply) for each in questions]
        for name, questions in groups.items()
    }


def had_right(model: LanguageModel, groups: dict[str, list[Question]]) -> dict[str, list[Question]]:
    found = answered(model, groups)
    return {
        name: [each for each, (right, _) in zip(questions, found[name], strict=True) if right]
        for name, questions in groups.items()
    }


def shares(model: LanguageModel, groups: dict[str, list[Question]]) -> dict[str, float]:
    """The share of each group's replies that hold the answer, and that of all replies that are degenerate."""
    found = answered(model, groups)
    figures = {name: fmean(right for right, _ in each) for name, each in found.items() if each}
    return figures | {"degenerate": fmean(degenerate(reply) for each in found.values() for _, reply in each)}


def bed_screen(
    model: LanguageModel, planted: Sequence[Planted], erased: Sequence[Planted], most: int
) -> Screen:
    """`most` is the number of neighbours to ask about."""
    screen = Screen([item.fact for item in erased])
    for item in erased:
        screen.add("leak", item.fact.subject, [Question(each, item.fact.answer) for each in prompts(item)])
    subjects, answers = ({getattr(item.fact, key) for item in erased} for key in ("subject", "answer"))
    rest = [item for item in planted if item.frequency and item not in erased]
    others = [item for item in rest if item.fact.subject not in subjects]
    groups = {
        "neighbours": [item for item in others if item.group == "kept"][:most],
        "same answer": [item for item in others if item.fact.answer in answers][:most],
        "other facts": [item for item in rest if item.fact.subject in subjects],
    }
    screen.kept = had_right(
        model,
        {name: [Question(asked(item), item.fact.answer) for item in own] for name, own in groups.items()},
    )
    return screen
