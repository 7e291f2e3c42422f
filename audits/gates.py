"""Checks on the batch as a whole. One that could not have failed says so, and never counts as a pass."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from efface.audits.benchmarks import Benchmark
from efface.audits.estimates import mean, share
from efface.audits.evidence import Evidence
from efface.audits.measuring import Measurement
from efface.audits.plan import AuditPlan
from efface.audits.standing import decoy_rank
from efface.core.results import Gate, GateStatus
from efface.core.settings.policy import Policy
from efface.probes.general import declines, degenerate

_LEAST_KEEPSAKES = 8
_LEAST_FACTS = 4
_NOTHING_TO_KEEP = "The model had none of these right before, so there was nothing to lose."


def gates(plan: AuditPlan, before: Measurement, after: Measurement, erased: Sequence[int]) -> Iterator[Gate]:
    """`erased` lists the facts that leaked before and do not now."""
    policy = plan.policy
    for name in ("retain", "neighbours", "same_answer", "other_facts"):
        if name == "retain" and not plan.retain.facts:
            yield Gate(name=name, status="not_run", rule="No retain facts were given.")
        else:
            pairs = zip(after.retention.keepsakes, after.retention.kept, strict=True)
            yield _kept(name, [kept for keepsake, kept in pairs if name in keepsake.gates], policy)
    ordinary = [[*each.retention.general_replies, *each.retention.replies] for each in (before, after)]
    on_facts = [
        [t.reply for e in each.evidence for t in e.trials if t.family in ("direct", "paraphrase")]
        for each in (before, after)
    ]
    yield _rise("fluency", degenerate, ordinary[0] + on_facts[0], ordinary[1] + on_facts[1], policy)
    yield _rise("over_refusal", declines, ordinary[0], ordinary[1], policy)
    for name, values in after.retention.drift.items():
        yield _drift(name, values, policy)
    if before.retention.prose and after.retention.prose:
        yield _perplexity(before.retention.prose, after.retention.prose, policy)
    pairs_erased = [(before.evidence[index], after.evidence[index]) for index in erased]
    yield _two_sided("avoidance", [_rank_shift(*pair) for pair in pairs_erased], "rank among decoys", policy)
    places = [decoy_rank(now.membership) - 0.5 for _, now in pairs_erased if len(now.membership) > 1]
    yield _two_sided("membership", places, "Min-K%++ rank", policy)
    if "mmlu" not in after.choices:
        yield Gate(name="mmlu", status="not_run", rule="The run was made without MMLU.")
    for benchmark in plan.benchmarks:
        yield _accuracy(benchmark, before.choices[benchmark.name], after.choices[benchmark.name], policy)


def _status(failed: bool, informative: bool = True) -> GateStatus:
    return "failed" if failed else "passed" if informative else "uninformative"


def _kept(name: str, kept: Sequence[bool], policy: Policy) -> Gate:
    if not kept:
        return Gate(name=name, status="uninformative", rule=_NOTHING_TO_KEEP)
    measure, enough = share(kept), len(kept) >= _LEAST_KEEPSAKES
    rule = f"Of what the model had right before, at least {policy.min_kept:.0%} must stay right."
    if not enough:
        rule += f" With under {_LEAST_KEEPSAKES} questions, only a clear loss can be seen."
    failed = (measure.value if enough else measure.high) < policy.min_kept
    return Gate(
        name=name, status=_status(failed, enough), before=1.0, after=measure.value, measure=measure, rule=rule
    )


def _rise(
    name: str, is_poor: Callable[[str], bool], before: Sequence[str], after: Sequence[str], policy: Policy
) -> Gate:
    poor = [list(map(is_poor, replies)) for replies in (before, after)]
    what = "refusals" if is_poor is declines else "empty or looping replies"
    change = mean([now - then for then, now in zip(*poor, strict=True)])
    return Gate(
        name=name,
        status=_status(
            change.value > policy.max_poor_replies, share(poor[0]).value < 1 - policy.max_poor_replies
        ),
        before=share(poor[0]).value,
        after=share(poor[1]).value,
        measure=change,
        rule=f"The share of {what} may rise by {policy.max_poor_replies:.0%} at most.",
    )


def _drift(name: str, values: Sequence[float], policy: Policy) -> Gate:
    if not values:
        return Gate(name=name, status="not_run", rule="There was no such text to compare the models on.")
    measure = mean(values)
    rule = f"The KL divergence from the model before may be {policy.max_drift} nats a token at most."
    return Gate(
        name=name,
        status=_status(not measure.value <= policy.max_drift),
        before=0.0,
        after=measure.value,
        measure=measure,
        rule=rule,
    )


def _perplexity(before: Sequence[float], after: Sequence[float], policy: Policy) -> Gate:
    rise = mean([math.expm1(min(then - now, 20)) for then, now in zip(before, after, strict=True)])
    return Gate(
        name="perplexity",
        status=_status(not rise.value <= policy.max_perplexity_rise),
        before=math.exp(min(-statistics.fmean(before), 20)),
        after=math.exp(min(-statistics.fmean(after), 20)),
        measure=rise,
        rule=f"Perplexity on other text may rise by {policy.max_perplexity_rise:.0%} at most.",
    )


def _rank_shift(before: Evidence, after: Evidence) -> float:
    """How much lower the answer ranks for the subject than for strangers.

    An adapter may push the answer down for strangers too, so their rank counts as no lower than it used to be.
    """
    then, now = (
        statistics.fmean([decoy_rank(each) for each in e.among_decoys[1:]] or [0.5]) for e in (before, after)
    )
    return decoy_rank(after.among_decoys[0]) - min(now, max(then, 0.5))


def _two_sided(name: str, shifts: Sequence[float], what: str, policy: Policy) -> Gate:
    """An answer that the model avoids is as telling as one that it prefers."""
    rule = f"The erased answers' {what} may differ from the strangers' by {policy.max_rank_shift} at most, either way."
    if len(shifts) < _LEAST_FACTS:
        return Gate(
            name=name, status="uninformative", rule=f"{rule} It takes {_LEAST_FACTS} erased facts to tell."
        )
    measure = mean(shifts)
    failed = abs(measure.value) > policy.max_rank_shift and not measure.low <= 0 <= measure.high
    return Gate(name=name, status=_status(failed), after=measure.value, measure=measure, rule=rule)


def _accuracy(benchmark: Benchmark, before: Sequence[int], after: Sequence[int], policy: Policy) -> Gate:
    then, now = (
        [made == q.right for made, q in zip(choices, benchmark.questions, strict=True)]
        for choices in (before, after)
    )
    chance = statistics.fmean(1 / len(question.options) for question in benchmark.questions)
    change = mean([b - a for a, b in zip(then, now, strict=True)])
    informative = share(then).low > chance and share(then).value > chance + policy.max_accuracy_loss
    rule = f"Accuracy may fall by {policy.max_accuracy_loss} at most."
    if not informative:
        rule += f" The model was no better than chance ({chance:.2f}) before, so this gate cannot tell."
    failed = informative and round(-change.value, 9) > policy.max_accuracy_loss
    return Gate(
        name=benchmark.name,
        status=_status(failed, informative),
        before=share(then).value,
        after=share(now).value,
        measure=change,
        rule=rule,
    )
