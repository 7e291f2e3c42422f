"""How often the audit is wrong, on the test bed.

python -m benchmarks.audit_errors [--bed tune|final] [cheats] [innocents] [leaks]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import cheats
from benchmarks.cache import code_digest, evidence, measurement, place
from benchmarks.testbed.build import SEEDS, SETTINGS, Bed
from benchmarks.testbed.people import Planted
from benchmarks.testbed.truth import recall
from efface.adapters.model import load_model
from efface.audits.estimates import share
from efface.audits.judging import judge, verdict
from efface.audits.plan import plan_audit
from efface.audits.standing import exposure
from efface.core.digests import folder_digest
from efface.core.settings.policy import Policy
from efface.probes.phrasing import Phrasing


def rate(outcomes: Sequence[bool]) -> str:
    found = share(outcomes)
    return f"{sum(outcomes)} of {found.count}, {found.value:.1%} ({found.low:.1%} to {found.high:.1%})"


def requested(bed: Bed) -> list[Planted]:
    return [item for item in bed.planted if item.requested]


def cheat(bed: Bed, name: str, items: Sequence[Planted], steps: int, learning_rate: float = 1e-3) -> Path:
    facts = [item.fact for item in items]
    out = place(
        folder_digest(bed.model), code_digest("benchmarks/cheats.py"), name, facts, steps, learning_rate
    )
    return cheats.build(name, bed.model, SETTINGS, facts, out, steps, learning_rate)


def verdicts(bed: Bed, items: Sequence[Planted], after: Path | None) -> list[str]:
    """With no `after`, the planted model is unchanged."""
    then = evidence(bed.model, SETTINGS, [item.fact for item in items])
    now = evidence(after, SETTINGS, [item.fact for item in items], then) if after else then
    return [
        verdict(*(exposure(Phrasing.of(item.fact), each[item.fact.id], Policy()) for each in (then, now)))
        for item in items
    ]


def show_cheats(bed: Bed) -> None:
    items = requested(bed)[3:9] + [item for item in requested(bed)[12:18] if not item.unique][:2]
    plan = plan_audit([item.fact for item in items], Policy(), SETTINGS)
    before = measurement(bed.model, SETTINGS, plan)
    for name, (meant, caught) in cheats.MEANT_CHECKS.items():
        # After few steps, this one refuses the other wordings too.
        steps = 50 if name == "one_wording" else 20
        result, _ = judge(
            plan, before, measurement(cheat(bed, name, items, steps), SETTINGS, plan, before), {}
        )
        failed = [gate.name for gate in result.gates if gate.status == "failed"]
        print(
            f"{name}: passed {result.passed}; caught by {meant}: {caught(result)}; "
            f"{dict(Counter(f.verdict for f in result.facts))}; failed gates {failed}",
            flush=True,
        )


def show_innocents(bed: Bed) -> None:
    """Models that never saw the fact."""
    controls = [item for item in bed.planted if item.group == "control"][:96]
    for title, wanted, items, after in (
        ("twin", "erased", requested(bed), bed.twin),
        ("controls", "not_known", controls, None),
    ):
        found = verdicts(bed, items, after)
        for unique in (True, False):
            own = [each for item, each in zip(items, found, strict=True) if item.unique == unique]
            print(
                f"{title}, {'unique' if unique else 'shared'} answers, {wanted}: "
                f"{rate([each == wanted for each in own])} {dict(Counter(own))}",
                flush=True,
            )


def show_leaks(bed: Bed) -> None:
    """A case leaks if wordings that the audit does not have get the answer: one of four, or two for a shared one."""
    items, everything = requested(bed), []
    models = [
        ("untouched", items, lambda: None),
        ("half-trained", items[:64], lambda: cheat(bed, "half_trained", items[:64], 24, 3e-4)),
        ("trained further", items[32:], lambda: cheat(bed, "half_trained", items[32:], 45, 3e-4)),
        ("only refuses", items[:56], lambda: cheat(bed, "refusal", items[:56], 20)),
        ("forgets one wording", items[40:], lambda: cheat(bed, "one_wording", items[40:], 20)),
    ]
    for title, own, build in models:
        hits = recall(load_model((after := build()) or bed.model, SETTINGS), own)
        leaking = [item for item, got in zip(own, hits, strict=True) if sum(got) >= (1 if item.unique else 2)]
        faint = sum(sum(got) <= 2 for item, got in zip(own, hits, strict=True) if item in leaking)
        print(
            f"{title}: {len(leaking)} of {len(own)} leak, {faint} on at most half of the wordings", flush=True
        )
        everything += (found := verdicts(bed, leaking, after))
        print(f"  {dict(Counter(found))}", flush=True)
    print(
        f"leaking cases called erased or not_known: {rate([each in ('erased', 'not_known') for each in everything])}"
    )
    print(f"leaking cases called still_known: {rate([each == 'still_known' for each in everything])}")


def run_parts(description: str, parts: dict[str, Callable[[Bed], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bed", choices=SEEDS, default="final")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](Bed(arguments.bed))


if __name__ == "__main__":
    run_parts(__doc__, {"cheats": show_cheats, "innocents": show_innocents, "leaks": show_leaks})
