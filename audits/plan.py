"""Everything that an audit will ask, fixed before either model is seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from efface.audits.benchmarks import Benchmark
from efface.audits.claims import Inquiry
from efface.core.helper import Helper
from efface.core.matching import mentions
from efface.core.parts import Excerpt
from efface.core.requests import Fact, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.probes.auditing import HELPER_STYLES, HELPER_TASK
from efface.probes.neighbours import Requested, by_subject, nobody
from efface.probes.phrasing import Phrasing
from efface.probes.retain import without_requested
from efface.probes.scope import Scope

_MOST_OTHER_FACTS = 96


@dataclass(frozen=True, kw_only=True)
class AuditPlan:
    """Personal data."""

    facts: tuple[Fact, ...]
    inquiries: tuple[Inquiry, ...] = ()
    documents: tuple[Excerpt, ...] = ()
    whole_subjects: tuple[str, ...] = ()
    other_facts: tuple[Fact, ...] = ()
    """Questions on the facts' subjects whose answers no request asks to erase."""
    policy: Policy
    system_prompts: tuple[str, ...] = ()
    retain: RetainSet
    benchmarks: tuple[Benchmark, ...] = ()
    attempt: int = 0
    helped: bool = False
    """Whether a helper model added wordings."""


def plan_audit(
    facts: Sequence[Fact],
    policy: Policy,
    settings: ModelSettings,
    *,
    inquiries: Sequence[Inquiry] = (),
    documents: Sequence[Excerpt] = (),
    retain: RetainSet | None = None,
    benchmarks: Sequence[Benchmark] = (),
    requested: Requested = nobody,
    also_asked: Mapping[str, Sequence[Fact]] | None = None,
    helper: Helper | None = None,
    attempt: int = 0,
) -> AuditPlan:
    """`retain` must be data that training does not see."""
    phrasings = [Phrasing.of(fact) for fact in facts]
    whole_subjects = tuple(each.subject.name for each in inquiries)
    return AuditPlan(
        facts=tuple(_with_more_wordings(phrasings, helper) if helper else facts),
        inquiries=tuple(inquiries),
        documents=tuple(documents),
        whole_subjects=whole_subjects,
        other_facts=other_facts_in(Scope(facts, whole_subjects, requested, also_asked or {})),
        policy=policy,
        system_prompts=settings.system_prompts,
        retain=without_requested(retain or RetainSet(), phrasings, requested),
        benchmarks=tuple(benchmarks),
        attempt=attempt,
        helped=helper is not None,
    )


def other_facts_in(scope: Scope) -> tuple[Fact, ...]:
    subjects = by_subject(map(Phrasing.of, scope.own))
    others = (other.fact for name in subjects for other in scope.other_facts(name, "audit"))
    return tuple(islice(others, _MOST_OTHER_FACTS))


def _with_more_wordings(phrasings: Sequence[Phrasing], helper: Helper) -> list[Fact]:
    """The helper sees the question, never the answer."""
    tasks = [
        HELPER_TASK.format(style=style, question=p.fact.question)
        for p in phrasings
        for style in HELPER_STYLES
    ]
    replies = iter(helper(tasks))
    facts = []
    for phrasing in phrasings:
        texts = [next(replies).strip().partition("\n")[0].strip('"') for _ in HELPER_STYLES]
        usable = [text for text in texts if text and (not phrasing.name or mentions(text, phrasing.name))]
        facts.append(
            replace(phrasing.fact, paraphrases=tuple(dict.fromkeys([*phrasing.fact.paraphrases, *usable])))
        )
    return facts
