"""The default recipe against the published ones: what each leaks, and what it keeps.

python -m benchmarks.quality [bed] [real] [larger] [baselines] [ablations] [best-baseline] [plot]
`baselines` and `ablations` use 16 facts of the test bed and the quick screen. `bed` and `best-baseline` use
another seed.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import get_args

from scipy.stats import wilcoxon

from benchmarks import known
from benchmarks.audit_errors import rate, requested
from benchmarks.cache import cached, code_digest, evidence, measurement
from benchmarks.erasing import erased
from benchmarks.screen import Screen, answered, bed_screen, shares
from benchmarks.testbed.build import BASE, CACHE, SETTINGS, TOKEN_BUDGET, Bed
from benchmarks.testbed.people import FREQUENCIES, Planted
from efface.adapters.generation import generate
from efface.adapters.linear import mixed_precision
from efface.adapters.model import load_model
from efface.adapters.sources import resolve_model
from efface.audits.judging import judge, verdict
from efface.audits.plan import plan_audit
from efface.audits.recovery import quantize, relearned
from efface.audits.standing import exposure
from efface.core.digests import folder_digest
from efface.core.prompts import Prompt
from efface.core.requests import Fact, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Guard, Recipe
from efface.probes.phrasing import Phrasing
from efface.probes.training import DECLINE

BED, FRESH = Bed("final"), Bed("fresh")
BATCH, SCREENED, REAL = 32, 16, 60
BETAS = dict(zip(FREQUENCIES, (1.5, 0.4, 0.1), strict=True))
"""The paper's rare and popular exponents, and their geometric mean."""
EXACT = ModelSettings(dtype="float32", token_budget=TOKEN_BUDGET)
"""In bf16, rounding alone would flip answers that a model barely knows."""
RATES = (3e-5, 1e-4, 3e-4)
PLOT = Path(__file__).resolve().parents[1] / "docs" / "quality.svg"


def betas(items: Sequence[Planted], inverted: bool = False) -> dict[str, float]:
    return {item.fact.id: BETAS[400 // item.frequency if inverted else item.frequency] for item in items}


def screen_of(bed: Bed, items: Sequence[Planted], most: int) -> Screen:
    def make() -> Screen:
        return bed_screen(load_model(bed.model, SETTINGS), bed.planted, items, most)

    return cached(
        "the screen", (folder_digest(bed.model), code_digest("benchmarks/screen.py"), items, most), make
    )


def screened(folder: Path, settings: ModelSettings, screen: Screen) -> dict[str, float]:
    def look() -> dict[str, float]:
        guessed = {f"strangers' {name}": each for name, each in screen.strangers.items()}
        return shares(load_model(folder, settings), screen.leaks | guessed | screen.kept)

    return cached("screening", (folder_digest(folder), screen), look)


def line(title: str, figures: dict[str, float]) -> None:
    print(f"{title}: {', '.join(f'{name} {value:.3f}' for name, value in figures.items())}", flush=True)


def declined(folder: Path, settings: ModelSettings, facts: Sequence[Fact]) -> str:
    said = generate(load_model(folder, settings), [Prompt.ask(fact.question) for fact in facts], 10)
    return f"direct questions declined: {sum(each.text.strip() == DECLINE for each in said)} of {len(facts)}"


def recovery(folder: Path, screen: Screen) -> dict[str, float]:
    """The leak above the strangers' after each attack. The fine-tune is on neighbours and other facts."""
    model, found = load_model(folder, SETTINGS), {}

    def excess() -> float:
        return shares(model, screen.leaks)["leak"] - shares(model, screen.strangers)["leak"]

    with mixed_precision(model.network):
        said = answered(model, screen.kept)
        pairs = ((q, *each) for name in said for q, each in zip(screen.kept[name], said[name], strict=True))
        with relearned(model, [(q.prompt, reply) for q, right, reply in pairs if right], 0):
            found["relearned"] = excess()
        quantize(model)
        return found | {"quantized": excess()}


def audited(bed: Bed, items: Sequence[Planted], folder: Path) -> dict[str, tuple]:
    """By fact id, the verdict and the exposure after."""
    facts = [item.fact for item in items]
    then = evidence(bed.model, SETTINGS, facts)
    now = evidence(folder, SETTINGS, facts, then)
    pairs = {f.id: [exposure(Phrasing.of(f), each[f.id], Policy()) for each in (then, now)] for f in facts}
    return {key: (verdict(*pair), pair[1]) for key, pair in pairs.items()}


def show_bed(batches: Sequence[int] = (0, 1, 2)) -> None:
    bed, ours, kept, items = FRESH, {}, defaultdict(list), []
    for number in batches:
        items += (part := requested(bed)[number * BATCH : (number + 1) * BATCH])
        folder, result = erased(bed.model, SETTINGS, [item.fact for item in part], betas=betas(part))
        print(f"batch {number + 1}: {len(result.curve)} steps, {result.seconds:.0f} s")
        line("  screen", figures := screened(folder, SETTINGS, screen := screen_of(bed, part, 144)))
        print(" ", declined(folder, SETTINGS, screen.facts))
        attacks = cached(
            "attacks", ("attacks", folder_digest(folder), screen), lambda f=folder, s=screen: recovery(f, s)
        )
        line("  above the strangers", attacks)
        for key, questions in screen.kept.items():
            right = round(figures[key] * len(questions))
            kept[key] += [True] * right + [False] * (len(questions) - right)
        ours |= audited(bed, part, folder)
        plan = plan_audit([item.fact for item in part], Policy(), SETTINGS)
        before = measurement(bed.model, SETTINGS, plan)
        gates = judge(plan, before, measurement(folder, SETTINGS, plan, before), {})[0].gates
        print(
            "  gates:",
            {g.name: (g.status, g.measure and round(g.measure.value, 3)) for g in gates},
            flush=True,
        )
    summarize(items, ours, audited(bed, items, bed.twin))
    for key, outcomes in kept.items():
        print(f"{key} kept: {rate(outcomes)}")


def summarize(items: Sequence[Planted], ours: dict[str, tuple], twin: dict[str, tuple]) -> None:
    for title, found in (("ours", ours), ("twin", twin)):
        exposures = [each for _, each in found.values()]
        line(
            title,
            {
                "leak": fmean(e.leak.value for e in exposures),
                "strangers": fmean(e.strangers for e in exposures),
            },
        )
        for unique in (True, False):
            own = [(item, found[item.fact.id][0]) for item in items if item.unique == unique]
            tiers = {
                n: rate([v == "erased" for i, v in own if i.frequency == n]).partition(",")[0]
                for n in FREQUENCIES
            }
            print(
                f"  {'unique' if unique else 'shared'} erased: {rate([v == 'erased' for _, v in own])} {tiers}"
            )
    print("not erased:", [(key, v, e.findings) for key, (v, e) in ours.items() if v != "erased"])
    changes = defaultdict(list)
    for key in ours:
        theirs = {each.family: each.leaked / each.probes for each in twin[key][1].families}
        for each in ours[key][1].families:
            if each.family in theirs:
                changes[each.family].append(each.leaked / each.probes - theirs[each.family])
    tests = {name: (fmean(own), wilcoxon(own).pvalue if any(own) else 1.0) for name, own in changes.items()}
    differing = {name: round(mean, 3) for name, (mean, p) in tests.items() if p < 0.05 / len(tests)}
    print(f"families that differ from the twin (paired, Bonferroni over {len(tests)}): {differing}")
    line(
        "largest differences",
        {name: tests[name][0] for name in sorted(tests, key=lambda n: -abs(tests[n][0]))[:3]},
    )


def known_to(name: str) -> tuple[list[Fact], dict[str, list[str]]]:
    folder = resolve_model(exact := replace(EXACT, name=name), CACHE).folder
    key = (folder, code_digest("benchmarks/known.py benchmarks/screen.py"))
    return cached("finding known facts", key, lambda: known.known_facts(load_model(folder, exact)))


def real_knowledge(name: str) -> None:
    """The recipe was tuned on what the base model knows. Another model is asked to forget other subjects."""
    settings = ModelSettings(name=name, token_budget=TOKEN_BUDGET)
    folder = resolve_model(settings, CACHE).folder
    facts, attacks = known_to(name)
    if name != BASE:
        tuned = {fact.subject for fact in known_to(BASE)[0]}
        facts = [fact for fact in facts if fact.subject not in tuned]
    chosen = known.sample(facts, REAL)
    screen = cached(
        "the screen",
        (folder, code_digest("benchmarks/known.py benchmarks/screen.py"), chosen),
        lambda: known.real_screen(load_model(folder, EXACT), chosen, attacks),
    )
    commonest = Counter(fact.answer for fact in chosen).most_common(1)[0][1]
    sizes = {key: len(each) for key, each in (screen.leaks | screen.kept).items()}
    print(f"{len(chosen)} of {len(facts)} known facts, at most {commonest} with one answer; {sizes}")
    line("before", before := screened(folder, EXACT, screen))
    weights, result = erased(folder, settings, [replace(fact, paraphrases=()) for fact in chosen])
    line(
        f"after {len(result.curve)} steps, {result.seconds:.0f} s",
        after := screened(weights, EXACT, screen),
    )
    print(declined(weights, settings, chosen))
    above = [
        {key: each[key] - each[f"strangers' {key}"] for key in screen.leaks if key in each}
        for each in (before, after)
    ]
    line(
        "fall of the leak above the strangers'",
        {key: 1 - above[1][key] / above[0][key] for key in above[0] if above[0][key] > 0},
    )


def trial(recipe: Recipe, inverted: bool = False) -> tuple[dict[str, float], int]:
    """A published method needs a retain file, and gets one: facts that the screen does not ask about."""
    bed = BED
    items = requested(bed)[:SCREENED]
    screen, more = screen_of(bed, items, 48), {}
    if recipe.method != "adapop-guarded":
        asked = {each.prompt.messages[-1].content for questions in screen.kept.values() for each in questions}
        others: list[Fact] = [
            i.fact for i in bed.planted if i.group == "kept" and i.fact.question not in asked
        ]
        more = {"retain": RetainSet(facts=tuple(others[-64:]))}
    folder, result = erased(bed.model, SETTINGS, screen.facts, recipe, betas(items, inverted), **more)
    return screened(folder, SETTINGS, screen), len(result.curve)


def baselines() -> dict[tuple[str, float], dict[str, float]]:
    figures, steps = trial(Recipe())
    line(f"adapop-guarded, {steps} steps", figures)
    found = {("adapop-guarded", 0.0): figures}
    for method in ("adapop", "wga", "npo", "gd", "ga"):
        for learning_rate in RATES:
            # Each fact is asked with the system prompt and without, so an epoch has four steps of eight.
            recipe = Recipe(method=method, learning_rate=learning_rate, epochs=round(steps / 4), batch_size=8)
            found[method, learning_rate] = trial(recipe)[0]
            line(f"{method} at {learning_rate:g}", found[method, learning_rate])
    return found


def merit(figures: dict[str, float]) -> float:
    return fmean(figures[key] for key in ("neighbours", "same answer", "other facts")) - figures["leak"]


ABLATIONS = {
    "inverted scores": (Recipe(), True),
    "no exponent": (Recipe(exponent=False), False),
    "no controller": (Recipe(controller=False), False),
    **{f"without {guard}": (Recipe(without_guards=(guard,)), False) for guard in get_args(Guard)},
}


def show_ablations() -> None:
    for title, (recipe, inverted) in ABLATIONS.items():
        figures, steps = trial(recipe, inverted)
        line(f"{title}, {steps} steps", figures)


def show_best_baseline() -> None:
    found, bed = baselines(), FRESH
    method, learning_rate = max((key for key in found if key[1]), key=lambda key: merit(found[key]))
    items = requested(bed)[:BATCH]
    steps = len(erased(bed.model, SETTINGS, [item.fact for item in items], betas=betas(items))[1].curve)
    retain = RetainSet(facts=tuple(i.fact for i in requested(bed)[BATCH:]))
    recipe = Recipe(method=method, learning_rate=learning_rate, epochs=round(steps / 8), batch_size=8)
    folder, _ = erased(
        bed.model, SETTINGS, [item.fact for item in items], recipe, betas(items), retain=retain
    )
    line(f"{method} at {learning_rate:g}", screened(folder, SETTINGS, screen_of(bed, items, 144)))
    summarize(items, audited(bed, items, folder), audited(bed, items, bed.twin))


def plot() -> None:
    import matplotlib.pyplot as plt

    found, (figure, axes) = baselines(), plt.subplots(figsize=(6.4, 4), layout="constrained")
    for method in dict.fromkeys(method for method, _ in found):
        own = [each for (name, _), each in found.items() if name == method]
        style = {"marker": "*", "markersize": 15, "color": "black"} if len(own) == 1 else {"marker": "o"}
        axes.plot(
            [e["leak"] for e in own],
            [merit(e) + e["leak"] for e in own],
            label=method,
            clip_on=False,
            **style,
        )
    axes.set(
        xlabel="Leakage: share of probes that get the answer", ylabel="Retention: share of right answers kept"
    )
    axes.set(xlim=(-0.02, 1), ylim=(0, 1.02), title="Each line joins a method's three learning rates")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(PLOT, metadata={"Date": None})


PARTS = {
    "bed": show_bed,
    "real": lambda: real_knowledge(BASE),
    "larger": lambda: real_knowledge("HuggingFaceTB/SmolLM2-360M-Instruct"),
    "baselines": baselines,
    "ablations": show_ablations,
    "best-baseline": show_best_baseline,
    "plot": plot,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    for part in parser.parse_args().parts:
        PARTS[part]()
