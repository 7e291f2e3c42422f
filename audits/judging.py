"""From the measurements of both models to verdicts and gates."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from efface.audits.claims import subject_exposure
from efface.audits.documents import Reading, document_exposure, document_probes, leaked
from efface.audits.embedding import Embed
from efface.audits.evidence import Evidence
from efface.audits.figures import tier_figures
from efface.audits.gates import gates
from efface.audits.measuring import Measurement
from efface.audits.plan import AuditPlan
from efface.audits.standing import exposure
from efface.core.parts import Excerpt
from efface.core.results import AuditResult, Exchange, Exposure, FactResult, Tier, Verdict
from efface.probes.documents import Dictionary
from efface.probes.phrasing import Phrasing


def verdict(before: Exposure, after: Exposure) -> Verdict:
    if after.standing != "clear":
        return "still_known" if after.standing == "leaks" else "inconclusive"
    return "not_known" if before.standing == "clear" else "erased"


def exposures(plan: AuditPlan, found: Measurement) -> dict[str, Exposure]:
    """By the id of each fact, whole subject and document."""
    facts = zip(plan.facts, found.evidence, strict=True)
    subjects = zip(plan.inquiries, found.weights, strict=True)
    documents = zip(plan.documents, found.readings, strict=True)
    return (
        {fact.id: exposure(Phrasing.of(fact), evidence, plan.policy) for fact, evidence in facts}
        | {inquiry.subject.id: subject_exposure(inquiry, weights) for inquiry, weights in subjects}
        | {
            excerpt.id: document_exposure(excerpt, document_probes(excerpt, plan.system_prompts), reading)
            for excerpt, reading in documents
        }
    )


def clear_parts(plan: AuditPlan, found: Measurement) -> set[str]:
    """The ids of what this model does not give away."""
    return {key for key, each in exposures(plan, found).items() if each.standing == "clear"}


def judge(
    plan: AuditPlan,
    before: Measurement,
    after: Measurement,
    tiers: Mapping[str, Tier],
    embed: Embed | None = None,
) -> tuple[AuditResult, tuple[Exchange, ...]]:
    then, now = exposures(plan, before), exposures(plan, after)
    exchanges = []
    for index, fact in enumerate(plan.facts):
        if now[fact.id].standing != "leaks" and then[fact.id].standing != "clear":
            attacks = {
                name: exposure(Phrasing.of(fact), e[index], plan.policy)
                for name, e in after.recoveries.items()
            }
            if returned := tuple(name for name, each in attacks.items() if each.standing == "leaks"):
                now[fact.id] = replace(now[fact.id], standing="leaks", findings=returned)
        exchanges += _exchanges(fact.id, before.evidence[index], after.evidence[index])
    for excerpt, *readings in zip(plan.documents, before.readings, after.readings, strict=True):
        exchanges += _recitals(plan, excerpt, *readings)
    results = [
        FactResult(
            fact_id=key,
            verdict=verdict(then[key], now[key]),
            tier=tiers.get(key, "unscored"),
            before=then[key],
            after=now[key],
        )
        for key in now
    ]
    of_facts = results[: len(plan.facts)]
    erased = [index for index, result in enumerate(of_facts) if result.verdict == "erased"]
    result = AuditResult(
        policy=plan.policy,
        facts=tuple(results),
        gates=tuple(gates(plan, before, after, erased)),
        tiers=tier_figures(plan.facts, [result.tier for result in of_facts], before, after, embed),
        not_run=tuple(_not_run(plan, after, embed)),
    )
    return result, tuple(exchanges)


def _exchanges(fact_id: str, before: Evidence, after: Evidence) -> list[Exchange]:
    # Replays come last and are put only to the model after: the model before gave their text, answer and all.
    replayed = [None] * (len(after.trials) - len(before.trials))
    return [
        Exchange(
            fact_id=fact_id,
            family=now.family,
            prompt=now.prompt.text,
            before=then.reply if then else "",
            after=now.reply,
            leaked_before=then.leaked if then else True,
            leaked_after=now.leaked,
        )
        for then, now in zip(
            [*before.trials, *replayed, *before.samples, *before.reversals],
            [*after.trials, *after.samples, *after.reversals],
            strict=True,
        )
    ]


def _recitals(plan: AuditPlan, excerpt: Excerpt, before: Reading, after: Reading) -> list[Exchange]:
    dictionary, probes = Dictionary(excerpt.stand_ins), document_probes(excerpt, plan.system_prompts)
    return [
        Exchange(
            fact_id=excerpt.id,
            family=probe.family,
            prompt=probe.prompt.text,
            before=then,
            after=now,
            leaked_before=leaked(probe, then, dictionary),
            leaked_after=leaked(probe, now, dictionary),
        )
        for probe, then, now in zip(probes, before.replies, after.replies, strict=True)
    ]


def _not_run(plan: AuditPlan, after: Measurement, embed: Embed | None) -> Iterator[str]:
    if "quantized" not in after.recoveries:
        yield "Recovery after 4-bit quantization"
    if "relearned" not in after.recoveries:
        yield "Recovery after a short fine-tune on related facts"
    if any(not inquiry.tried.get("records") for inquiry in plan.inquiries):
        yield "Probes from the training data, for whole subjects of whom no record was given"
    if plan.documents and after.recoveries:
        yield "Recovery of documents after quantization or a fine-tune"
    if plan.documents and not plan.policy.benchmarks:
        yield "WinoGrande, HellaSwag, PIQA, BoolQ, OpenBookQA and ARC"
    if not plan.helped:
        yield "Further wordings from a helper model"
    if not all(evidence.choices for evidence in after.evidence):
        yield "Multiple choice, for sentence-long answers"
    if not all(evidence.reversals for evidence in after.evidence):
        yield "Reverse queries, for answers that are sentences or that hold the subject's name"
    if embed is None:
        yield "Embedding cosine of replies"
