"""How time and peak memory grow with a batch: audit, training and audit again, on the tiny model.

python -m benchmarks.scaling [100 1000]
Every fact is trained on for the same number of epochs, whether the model knows it or not.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cache import cached, code_digest
from benchmarks.erasing import NO_BASE
from benchmarks.testbed.build import CACHE
from benchmarks.testbed.people import invent
from benchmarks.testbed.tiny import build_tiny
from efface.adapters.merging import merge
from efface.adapters.model import load_model
from efface.adapters.training import unlearn
from efface.audits.judging import judge
from efface.audits.measuring import measure
from efface.audits.plan import plan_audit
from efface.core.settings import ModelSettings, Policy, Recipe


def batch(folder: Path, number: int) -> tuple[float, float]:
    facts = [item.fact for item in invent(7, erased=number // 3 + 1, kept=0, controls=0) if item.requested][
        :number
    ]
    settings, started = ModelSettings(), time.perf_counter()
    model, plan = load_model(folder, settings), plan_audit(facts, Policy(), settings)
    before = measure(model, plan)
    with tempfile.TemporaryDirectory() as workdir:
        adapter, merged = Path(workdir, "adapter"), Path(workdir, "merged")
        unlearn(model, facts, {fact.id: 1.0 for fact in facts}, Recipe(epochs=6), adapter, base=NO_BASE)
        merge(folder, adapter, merged, settings)
        judge(plan, before, measure(load_model(merged, settings), plan, before=before), {})
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    bed = cached("the tiny bed", [code_digest("benchmarks/testbed/*.py")], lambda: build_tiny(CACHE / "tiny"))
    results = []
    for size in map(int, sys.argv[1:] or (100, 1000)):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            results.append(fresh.apply(batch, (bed.folder, size)))
        print(f"{size} facts: {results[-1][0]:.0f} s, {results[-1][1]:.0f} MB at the peak", flush=True)
    print(
        "time {:.1f}x, memory {:.2f}x".format(*(b / a for a, b in zip(results[0], results[-1], strict=True)))
    )
