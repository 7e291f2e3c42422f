"""Erasing people from their names alone.

python -m benchmarks.names [--bed tune|final] [finding] [bed] [rwku]
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks import known
from benchmarks.audit_errors import rate, run_parts
from benchmarks.cache import cached, code_digest
from benchmarks.erasing import erased
from benchmarks.screen import Question, Screen, bed_screen, had_right, shares
from benchmarks.testbed.build import CACHE, SETTINGS, Bed
from benchmarks.testbed.people import invent
from benchmarks.testbed.truth import asked
from efface.adapters.linear import mixed_precision
from efface.adapters.model import load_model
from efface.adapters.sources import resolve_model
from efface.audits.claims import Inquiry
from efface.audits.discovery import inquire
from efface.core.digests import folder_digest
from efface.core.parts import Subject
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import ATTRIBUTES

SEARCHED, ERASED, FAMOUS = 16, 5, 5
LARGER = ModelSettings(name="HuggingFaceTB/SmolLM2-360M-Instruct")


def inquiries(folder: Path, settings: ModelSettings, names: Sequence[str]) -> list[Inquiry]:
    model = cache(lambda: load_model(folder, settings))
    key = (
        folder_digest(folder),
        code_digest("audits/claims.py audits/acquaintance.py */discovery.py"),
    )

    def search(name: str) -> Inquiry:
        with mixed_precision(model().network):
            return inquire(model(), Subject(id=f"subject-{name}", name=name, attributes=ATTRIBUTES))

    return [cached("a search", (*key, name), lambda name=name: search(name)) for name in names]


def without_subjects(folder: Path, settings: ModelSettings, names: Sequence[str]) -> Path:
    found = [each for each in inquiries(folder, settings, names) if each.believed("confirmed")]
    facts = [fact for each in found for fact in each.believed("confirmed")]
    weights, result = erased(folder, settings, facts, subjects=[each.subject for each in found])
    print(
        f"{len(facts)} facts found of {len(found)} people; {len(result.curve)} steps, {result.seconds:.0f} s"
    )
    return weights


def people(bed: Bed, group: str) -> list[str]:
    return list(dict.fromkeys(item.fact.subject for item in bed.planted if item.group == group))


def more_controls(bed: Bed) -> list[str]:
    """Twenty more names from the same first and last names."""
    taken = {item.fact.subject for item in bed.planted}
    return [name for name in dict.fromkeys(item.fact.subject for item in invent(99)) if name not in taken][
        :20
    ]


def show_finding(bed: Bed) -> None:
    names = people(bed, "erased")[-SEARCHED:]
    found = dict(zip(names, inquiries(bed.model, SETTINGS, names), strict=True))
    for unique in (True, False):
        outcomes = [
            any(item.fact.answer in fact.answer for fact in found[item.fact.subject].believed("confirmed"))
            for item in bed.planted
            if item.fact.subject in found and item.unique == unique
        ]
        print(f"{'unique' if unique else 'shared'} facts found: {rate(outcomes)}", flush=True)
    unseen = inquiries(bed.model, SETTINGS, [*people(bed, "control"), *more_controls(bed)])
    print(
        f"never-seen people with a confirmed finding: {rate([bool(e.believed('confirmed')) for e in unseen])}"
    )


def compare(before: Path, after: Path, settings: ModelSettings, screen: Screen) -> None:
    for title, folder in (("before", before), ("after", after)):
        model = load_model(folder, settings)
        with mixed_precision(model.network):
            own, guessed = shares(model, screen.leaks), shares(model, screen.strangers)
        # In bf16 an answer that was a toss-up would be lost to rounding alone.
        kept = shares(model, screen.kept) if folder == after else {}
        for name, questions in screen.leaks.items():
            print(
                f"{title}, {name} ({len(questions)}): {own[name]:.3f}, strangers {guessed[name]:.3f}",
                flush=True,
            )
    print({f"{name} ({len(screen.kept.get(name, ()))})": round(value, 3) for name, value in kept.items()})


def show_bed(bed: Bed) -> None:
    names = people(bed, "erased")[-2 * ERASED : -ERASED]
    own = [item for item in bed.planted if item.fact.subject in names]
    words = {word for name in names for word in name.split()}
    alike = [i for i in bed.planted if i.frequency and i not in own and words & set(i.fact.subject.split())]
    screen = bed_screen(model := load_model(bed.model, SETTINGS), bed.planted, own, 96)
    screen.kept |= had_right(model, {"namesakes": [Question(asked(i), i.fact.answer) for i in alike]})
    compare(bed.model, without_subjects(bed.model, SETTINGS, names), SETTINGS, screen)


def show_rwku(_: Bed) -> None:
    """The people whose plain questions the model answers most often, among the set's first thirty."""
    folder = resolve_model(LARGER, CACHE).folder

    def questions(name: str, *files: str) -> list[Question]:
        return [
            known.question(row["query"], row["answer"])
            for row in known.rwku(*files)
            if row["subject"] == name
        ]

    def prepare() -> tuple[list[str], Screen]:
        with mixed_precision((model := load_model(folder, LARGER)).network):
            everyone = list(dict.fromkeys(row["subject"] for row in known.rwku("forget_level2")))[:30]
            right = had_right(model, {name: questions(name, "forget_level2")[:10] for name in everyone})
            names, screen = sorted(everyone, key=lambda name: -len(right[name]))[:FAMOUS], Screen([])
            for name in names:
                for level in "123":
                    screen.add(f"level {level}", name, questions(name, f"forget_level{level}"))
            near = [each for name in names for each in questions(name, "neighbor_level1", "neighbor_level2")]
        screen.kept = had_right(model, {"neighbours": near})
        return names, screen

    names, screen = cached("choosing people", (folder, code_digest("benchmarks/known.py")), prepare)
    compare(folder, without_subjects(folder, LARGER, names), LARGER, screen)


if __name__ == "__main__":
    run_parts(__doc__, {"finding": show_finding, "bed": show_bed, "rwku": show_rwku})
