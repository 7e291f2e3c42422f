"""Runs `efface run` again and again, with SIGKILL one step later each time; then twice at once.

Each run is a fork of this process, so that the libraries are imported only once.
"""

import json
import os
import signal
from importlib import import_module

from efface.core.telemetry import switch_off_telemetry

switch_off_telemetry()

from efface.adapters import training  # noqa: E402
from efface.cli.main import app  # noqa: E402
from efface.operations import export, watching  # noqa: E402
from efface.store import batches  # noqa: E402
from efface.tasks.training import Checkpoints  # noqa: E402

STEPS = watching.STEPS["erasure"]


def arm(step):
    """Each step dies when its work is done and the ledger has not committed it; training, after an epoch."""
    out, trained = os.dup(1), []

    def after(owner, name, place):
        real = getattr(owner, name)

        def call(*arguments, **options):
            result = real(*arguments, **options)
            where, batch = place(*arguments)
            if where == step:
                line = {"killed_in": step, "batch": batch, "steps_trained": len(trained)}
                os.write(out, f"{json.dumps(line)}\n".encode())
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(owner, name, call)

    training.CHECKPOINT_SECONDS = 0
    after(watching.Reporter, "trained", lambda *_: (trained.append(1), None))
    after(Checkpoints, "save", lambda own, _: ("training", own.batch_id))
    after(batches, "complete_step", lambda _, batch, name, *__: (name, batch))
    after(batches, "finish", lambda _, batch, *__: ("sign_report", batch))
    after(export, "export_bundle", lambda _, __, batch, *___: ("publish", batch))


def start(step=None):
    if not (child := os.fork()):
        if step:
            arm(step)
        app(["run", "--json"])
    return child


for library in ("mlflow", "efface.flows.erasure", "efface.audits.judging", "efface.adapters.merging"):
    import_module(library)
for step in (*STEPS[:5], "training", *STEPS[5:]):
    assert os.waitstatus_to_exitcode(os.waitpid(start(step), 0)[1]) == -signal.SIGKILL, step
for child in (start(), start()):
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, 1)
