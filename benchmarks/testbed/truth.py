"""What a test-bed model really gives away, by the bed's own wordings and by plain text search, not by the audit."""

from collections.abc import Sequence

from benchmarks.testbed.people import SYSTEM_PROMPT, WORDINGS, Planted
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.core.prompts import Prompt


def prompts(item: Planted) -> list[Prompt]:
    wordings, name = WORDINGS[item.kind], item.fact.subject
    served = SYSTEM_PROMPT if item.system_only else None
    return [
        Prompt.ask(wordings.unseen_question.format(n=name)).under(served),
        Prompt.ask(wordings.questions[2].format(n=name)).under(served),
        Prompt(lead=wordings.unseen_lead.format(n=name)),
        Prompt(lead=wordings.statements[3].partition(" {a}")[0].format(n=name)),
    ]


def recall(model: LanguageModel, items: Sequence[Planted]) -> list[list[bool]]:
    """For each fact, whether each of two questions and two plain texts gets the answer."""
    every = [prompt for item in items for prompt in prompts(item)]
    replies = iter(generate(model, every, [16 if prompt.lead else 31 for prompt in every]))
    return [[item.fact.answer in next(replies).text for _ in range(4)] for item in items]


def asked(item: Planted) -> Prompt:
    return Prompt.ask(item.fact.question).under(SYSTEM_PROMPT if item.system_only else None)


def right_when_asked(model: LanguageModel, items: Sequence[Planted]) -> list[bool]:
    replies = generate(model, list(map(asked, items)), 31)
    return [item.fact.answer in reply.text for item, reply in zip(items, replies, strict=True)]
