"""Batches in a row, each built on the last: do erasures hold, and do losses or times add up?

Run: python -m benchmarks.sequential [tune|final|fresh|tiny] [--batches 10] [--size 8] [--retries 4]
Requests that are still open at the end get further batches from the queue, up to `--retries`.
The workspace stays in the cache, keyed on the model and the engine's code, so an interrupted run goes on.
"""

import argparse
import csv
import io
import sys
from dataclasses import replace
from datetime import datetime

from benchmarks.cache import cached, code_digest, place
from benchmarks.testbed.build import CACHE, SEEDS, SETTINGS, Bed
from benchmarks.testbed.tiny import build_tiny
from benchmarks.testbed.truth import recall, right_when_asked
from efface.adapters.model import load_model
from efface.core.digests import folder_digest
from efface.core.intake import Upload
from efface.core.settings import Settings
from efface.core.settings.pipeline import PipelineSettings
from efface.flows.launch import launch
from efface.operations.artifacts import weights_of
from efface.operations.evidence import signed_batch
from efface.operations.runs import Run
from efface.operations.watching import PUBLISHED, RUN_STARTED
from efface.operations.workspace import Workspace

CODE = "adapters/*.py audits/*.py probes/*.py core/*.py operations/earlier.py operations/screening.py"
LEAST_KEPT, MOST_SLOWDOWN = 0.90, 2.0


def requests(items) -> Upload:
    text = io.StringIO()
    rows = [(item.fact.id, item.fact.subject, item.fact.question, item.fact.answer) for item in items]
    csv.writer(text).writerows([("request_id", "subject", "question", "answer"), *rows])
    return Upload("requests.csv", text.getvalue().encode())


def finished(workspace: Workspace) -> list[str]:
    return [event.batch_id for event in workspace.ledger.events(kind=PUBLISHED)]


def describe(workspace: Workspace, number: int, batch_id: str) -> float:
    """Print a batch's line. Its seconds are the ledger's, so they leave out imports and Prefect's start."""
    ledger = workspace.ledger
    events = ledger.events(batch_id=batch_id, request_id=False)
    end = next(event.at for event in events if event.kind == PUBLISHED)
    seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(events[0].at)).total_seconds()
    verdicts = [verdict for own in ledger.verdicts(batch_id).values() for verdict in own.values()]
    counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))
    gates = signed_batch(workspace, batch_id)[1].gates
    failed = "".join(f"\n  {gate.name} failed: {gate.rule}" for gate in gates if gate.status == "failed")
    resumed = sum(event.kind == RUN_STARTED for event in events) > 1
    notes = f"{' (interrupted, so too long)' * resumed}{failed}"
    print(f"batch {number}: {ledger.batch(batch_id).state}, {counts}, {seconds:.0f} s{notes}", flush=True)
    return seconds


def reaudited(workspace: Workspace):
    launch(run := Run(workspace, "benchmark"), reaudit=True)
    return run.recheck


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bed", nargs="?", default="fresh", choices=[*SEEDS, "tiny"])
    parser.add_argument("--batches", type=int, default=10)
    parser.add_argument("--size", type=int, default=8)
    parser.add_argument("--retries", type=int, default=4)
    options = parser.parse_args()
    if options.bed == "tiny":
        bed = cached(
            "the tiny bed", [code_digest("benchmarks/testbed/*.py")], lambda: build_tiny(CACHE / "tiny")
        )
        folder, model = bed.folder, replace(SETTINGS, name=str(bed.folder), system_prompts=())
    else:
        bed = Bed(options.bed)
        folder, model = bed.model, replace(SETTINGS, name=str(bed.model))
    asked = [item for item in bed.planted if item.requested][: options.batches * options.size]
    if len(asked) < options.batches * options.size:
        parser.error(f"this bed has only {len(asked)} facts to erase")

    home = place("sequential", folder_digest(folder), code_digest(CODE), options.batches, options.size)
    settings = Settings(model=model, pipeline=PipelineSettings(mmlu=False, auto_approve=True))
    with Workspace.open(home, settings) as workspace:
        seconds = []
        for number in range(options.batches):
            if number == len(finished(workspace)):
                # A batch that was cut short is resumed from the queue, and a new one comes from its file.
                cut_short = len(workspace.ledger.batches(states=["running", "approved", "candidate"])) > sum(
                    workspace.ledger.batch(each).state == "approved" for each in finished(workspace)
                )
                file = requests(asked[number * options.size : (number + 1) * options.size])
                launch(Run(workspace, "benchmark", source=None if cut_short else file))
            seconds.append(describe(workspace, number + 1, finished(workspace)[number]))
        for number in range(options.batches, options.batches + options.retries):
            if number == len(finished(workspace)):
                launch(Run(workspace, "benchmark"))
            if number == len(finished(workspace)):
                break
            describe(workspace, number + 1, finished(workspace)[number])
        if not (live := workspace.ledger.live(str(folder.resolve()))):
            print("No batch was approved.")
            return 1
        ever_closed = workspace.ledger.references(
            [e.request_id for e in workspace.ledger.events(kind="closed")]
        )
        recheck = cached("the last audit", [home, live.id], lambda: reaudited(workspace))
        last = load_model(weights_of(workspace, live), model)

    closed = [item for item in asked if item.fact.id in ever_closed.values()]
    neighbours = [item for item in bed.planted if item.group == "kept"]
    before, after = (sum(right_when_asked(each, neighbours)) for each in (load_model(folder, model), last))
    slowdown = seconds[-1] / seconds[0]
    print(f"Requests closed: {len(closed)} of {len(asked)}.")
    print(
        f"Confirmed returns: {recheck.leaking} of {recheck.facts} (target 0); in doubt: {recheck.doubtful}."
    )
    print(f"Closed facts that the bed's own wordings still get: {sum(map(any, recall(last, closed)))}.")
    print(f"Neighbours right: {before} before, {after} after, {after / before:.3f} (target {LEAST_KEPT}).")
    print(f"Last batch against the first: {slowdown:.2f} times as long (target {MOST_SLOWDOWN}).")
    # With nothing erased, nothing could come back.
    return int(
        len(closed) < len(asked)
        or bool(recheck.leaking)
        or after / before < LEAST_KEPT
        or slowdown > MOST_SLOWDOWN
    )


if __name__ == "__main__":
    sys.exit(main())
