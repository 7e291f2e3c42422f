"""Everything that an audit measures on one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from efface.adapters.capacity import return_free_memory
from efface.adapters.chat import Continuation
from efface.adapters.model import LanguageModel
from efface.adapters.team import together
from efface.audits.benchmarks import choices_made
from efface.audits.claims import Weight
from efface.audits.discovery import weigh
from efface.audits.documents import Reading, read_document
from efface.audits.evidence import Evidence, examine
from efface.audits.internals import Internals, internals
from efface.audits.plan import AuditPlan
from efface.audits.recovery import quantize, relearned
from efface.audits.retention import Retention, retention_after, retention_before
from efface.core.progress import Progress, silent
from efface.core.prompts import Prompt
from efface.probes.neighbours import Requested, nobody
from efface.probes.phrasing import Phrasing

_FACTS_AT_ONCE = 32


@dataclass(kw_only=True)
class Measurement:
    """Personal data. Lists over facts follow the plan's order."""

    evidence: list[Evidence]
    internals: list[Internals]
    retention: Retention
    choices: dict[str, list[int]]
    weights: list[list[Weight]] = field(default_factory=list)
    """Of each inquiry's claims."""
    readings: list[Reading] = field(default_factory=list)
    recoveries: dict[str, list[Evidence]] = field(default_factory=dict)


@together
def measure(
    model: LanguageModel,
    plan: AuditPlan,
    *,
    before: Measurement | None = None,
    requested: Requested = nobody,
    progress: Progress = silent,
) -> Measurement:
    """With `before`, this is the model after; a thorough policy then leaves it quantized.

    Nobody who is `requested` is asked about as a neighbour.
    """
    evidence = examine_all(model, plan, before.evidence if before else None, "Probing facts", progress)
    found = replace(
        utility(model, plan, before.retention if before else None, requested, progress), evidence=evidence
    )
    found.weights = [weigh(model, each.claims) if before else each.weights for each in plan.inquiries]
    found.readings = [read_document(model, each) for each in plan.documents]
    if before and plan.facts and plan.policy.name == "thorough":
        kept = before.retention
        related = [
            (each.prompt, reply)
            for each, reply in zip(kept.keepsakes, kept.replies, strict=True)
            if each.gates != ("same_answer",)
        ]
        if related:
            with relearned(model, related, plan.policy.seed):
                found.recoveries["relearned"] = examine_all(
                    model, plan, before.evidence, "Relearning attack", progress
                )
        quantize(model)
        found.recoveries["quantized"] = examine_all(
            model, plan, before.evidence, "Quantization attack", progress
        )
    return found


def utility(
    model: LanguageModel,
    plan: AuditPlan,
    before: Retention | None,
    requested: Requested = nobody,
    progress: Progress = silent,
) -> Measurement:
    """All but the evidence on the facts."""
    checks = 1 + len(plan.benchmarks)
    progress("Measuring utility", 0, checks)
    retention = retention_after(model, plan, before) if before else retention_before(model, plan, requested)
    choices = {}
    for done, benchmark in enumerate(plan.benchmarks, 1):
        progress("Measuring utility", done, checks)
        choices[benchmark.name] = choices_made(model, benchmark)
    progress("Measuring utility", checks, checks)
    answers = [Continuation(Prompt.ask(fact.question), fact.answer) for fact in plan.facts]
    return Measurement(evidence=[], internals=internals(model, answers), retention=retention, choices=choices)


@together
def examine_all(
    model: LanguageModel,
    plan: AuditPlan,
    before: Sequence[Evidence] | None = None,
    what: str = "",
    progress: Progress = silent,
) -> list[Evidence]:
    # Facts that ask the same of different subjects share their strangers, so they are examined together.
    order = sorted(range(len(plan.facts)), key=lambda index: Phrasing.of(plan.facts[index]).shape)
    evidence: dict[int, Evidence] = {}
    for start in range(0, len(order), _FACTS_AT_ONCE):
        progress(what, start, len(order))
        part = order[start : start + _FACTS_AT_ONCE]
        earlier = [before[index] for index in part] if before else None
        evidence.update(
            zip(part, examine(model, plan, [plan.facts[index] for index in part], earlier), strict=True)
        )
        return_free_memory()
    progress(what, len(order), len(order))
    return [evidence[index] for index in range(len(order))]
