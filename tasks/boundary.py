"""What stands between a step and Prefect, which stores parameters and logs in clear, and pickles errors."""

import errno
import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from efface.core.errors import MachineError, TeamError
from efface.core.events import Details
from efface.core.telemetry import switch_off_telemetry
from efface.operations import batches as batch_operations
from efface.operations.models import configured_models
from efface.operations.notices import notify
from efface.operations.runs import Run
from efface.operations.workspace import Workspace, default_actor
from efface.store import batches

LEAST_TOKEN_BUDGET = 32
FIRST_PAUSE_SECONDS = 5

_current: ContextVar[Run] = ContextVar("run")


class StepFailed(Exception):
    """All that Prefect learns of an error: the step and the error's type."""


@contextmanager
def running(run: Run) -> Iterator[None]:
    """Give the tasks their run by a way that Prefect does not record. At its end the webhook is told."""
    token = _current.set(run)
    try:
        with run.locks:
            yield
    finally:
        _current.reset(token)
        try:
            notify(run.workspace, run.actor, run.stopped)
        except MachineError as error:
            run.show(f"{error} The next run tries again.", 1, 1)


@contextmanager
def unattended(model_id: str | None) -> Iterator[None]:
    """A flow that a schedule starts has no command behind it, and works on `EFFACE_HOME`."""
    if _current.get(None):
        yield
        return
    switch_off_telemetry()
    with _scrubbed("open_workspace", Workspace.open) as workspace:
        run = Run(workspace, default_actor())
        if model_id:
            models = {workspace.ledger.model_id(name): name for name in configured_models(workspace)}
            run.use_model(_scrubbed("find_model", lambda: models[model_id]))
        with running(run):
            yield


def guarded[T](work: Callable[..., T]) -> Task[..., T]:
    """A task that takes and returns ids. `work` gets the run before them."""
    return _task(work.__name__, work)


def step(work: Callable[[Run, str], Details | None]) -> Task[..., None]:
    """A task that is done once for a batch. What `work` returns is kept in the ledger, in clear."""

    def once(run: Run, batch_id: str) -> None:
        ledger = run.workspace.ledger
        if work.__name__ not in ledger.steps(batch_id):
            run.reporter.live = replace(run.reporter.live, step=work.__name__, what="")
            result = work(run, batch_id)
            with ledger.transaction(run.actor) as tx:
                batches.complete_step(tx, batch_id, work.__name__, result)

    return _task(work.__name__, once)


def _task[T](name: str, work: Callable[..., T]) -> Task[..., T]:
    def attempt(run: Run, ids: tuple[str, ...]) -> T:
        try:
            return _persisting(run, lambda: work(run, *ids))
        except Exception as error:
            run.error = _explained(error)
            # The first error is the one to show. A batch that cannot be ended now is found by the next run.
            with suppress(Exception):
                batch_operations.stop(run, name, run.error)
            raise

    def call(*ids: str) -> T:
        return _scrubbed(name, lambda: attempt(_current.get(), ids))

    options: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, "log_prints": False}
    return task(name=name, retries=0, **options)(call)


def _persisting[T](run: Run, work: Callable[[], T]) -> T:
    """Prefect's own retries would see only the scrubbed error, and could not change the micro-batch."""
    pauses = [FIRST_PAUSE_SECONDS * 4**n for n in range(run.workspace.settings.pipeline.retries)]
    while True:
        try:
            return work()
        except Exception as error:
            budget = run.settings.model.token_budget // 2
            if _out_of_memory(error) and not isinstance(error, TeamError) and budget >= LEAST_TOKEN_BUDGET:
                run.show(f"Out of memory: going on with model.token_budget = {budget}", 1, 1)
                run.use_token_budget(budget)
            elif isinstance(error, MachineError | ConnectionError | TimeoutError) and pauses:
                run.show(f"A service failed: trying again in {pauses[0]} s", 1, 1)
                time.sleep(pauses.pop(0))
            else:
                raise
        # Only outside the handler does the traceback let go of the failed try's tensors.
        gc.collect()


def _scrubbed[T](name: str, work: Callable[[], T]) -> T:
    try:
        return work()
    except Exception as error:
        kind = type(error).__name__
    # Raised outside the handler, so that it has no chain that leads to the message.
    raise StepFailed(f"{name} stopped with {kind}. Run the same by hand, with `efface run`, to see why.")


def _out_of_memory(error: Exception) -> bool:
    """On a CPU, torch raises a plain RuntimeError."""
    on_device = (torch := sys.modules.get("torch")) and isinstance(error, torch.OutOfMemoryError)
    return on_device or isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)


def _explained(error: Exception) -> Exception:
    """torch and safetensors have error types of their own for a full memory and a full disk."""
    if _out_of_memory(error):
        return MachineError(
            "Memory ran out even with the smallest micro-batch. Free some; `efface run` then resumes."
        )
    if type(error).__name__ == "SafetensorError" and f"os error {errno.ENOSPC}" in str(error):
        return OSError(errno.ENOSPC, str(error))
    return error
