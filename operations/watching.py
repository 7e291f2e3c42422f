"""A batch's steps and live progress, for other processes. None of it is personal data."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal

from filelock import FileLock, Timeout

from efface.core.errors import CheckFailed
from efface.core.lifecycle import BatchKind
from efface.core.results import Step
from efface.operations.workspace import Workspace

PUBLISHED = "batch_published"
RUN_STARTED = "run_started"
SECONDS_BETWEEN_REPORTS = 1.0
STEPS: dict[BatchKind, tuple[str, ...]] = {
    "erasure": (
        *(
            "ingest",
            "find_facts",
            "score_popularity",
            "calibrate_beta",
            "audit_before",
            "unlearn",
            "merge_weights",
        ),
        *("audit_after", "recheck_earlier", "compare_original", "register", "sign_report", "publish"),
    ),
    "audit": (
        *("ingest", "find_facts", "score_popularity", "calibrate_beta", "audit_before"),
        *("audit_after", "sign_report", "publish"),
    ),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Live:
    """What a step last reported."""

    step: str = ""
    what: str = ""
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    """Of `what`, at its pace so far. Training can end sooner."""
    curve: tuple[Step, ...] = ()
    """The training so far. Once the batch has ended, its signed statement has the curve."""


@dataclass(frozen=True, slots=True)
class StepState:
    name: str
    state: Literal["done", "running", "stopped", "waiting"]
    finished: str | None
    """UTC, in ISO form."""


@dataclass(frozen=True, slots=True)
class Watched:
    steps: tuple[StepState, ...]
    live: Live
    interrupted: bool
    """The batch is unfinished and no process works on it. The next run resumes it."""


def watch(workspace: Workspace, batch_id: str) -> Watched:
    ledger = workspace.ledger
    batch = ledger.batch(batch_id)
    own_events = {"signed_batch": "sign_report", PUBLISHED: "publish"}
    finished = {
        event.details["step"] if event.kind == "step_completed" else own_events.get(event.kind): event.at
        for event in ledger.events(batch_id=batch_id, request_id=False)
    }
    current = next((name for name in STEPS[batch.kind] if name not in finished), None)
    unfinished = batch.state == "running" or current == "publish"
    active = unfinished and _is_held(model_lock(workspace, batch.model))
    now: Literal["running", "stopped"] = "running" if active else "stopped"
    steps = tuple(
        StepState(
            name, "done" if name in finished else now if name == current else "waiting", finished.get(name)
        )
        for name in STEPS[batch.kind]
    )
    live = workspace.vault.get_all([batch_id], "live", Live).get(batch_id, Live())
    return Watched(steps, live if live.step == current else Live(curve=live.curve), unfinished and not active)


def model_lock(workspace: Workspace, model: str) -> FileLock:
    """Held for the length of a run. A killed process gives it up."""
    return FileLock(workspace.home / "locks" / workspace.ledger.model_id(model), thread_local=False)


def _is_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


@dataclass
class Reporter:
    """The running side. It writes under the batch's key, so nothing of it outlasts the batch."""

    workspace: Workspace
    live: Live = field(default_factory=Live)
    _began: tuple[float, int] = (0.0, 0)
    _written: float = -SECONDS_BETWEEN_REPORTS

    def trained(self, point: Step) -> None:
        """A step that is tried again repeats some of its points."""
        earlier = [each for each in self.live.curve if each.step < point.step]
        self.live = replace(self.live, curve=(*earlier, point))

    def report(self, batch_id: str, what: str, done: int, total: int) -> None:
        """Raises if somebody has cancelled the batch, which is how its run comes to stop."""
        now, same = time.monotonic(), what == self.live.what
        since, first = self._began = self._began if same else (now, done)
        left = (now - since) * (total - done) / (done - first) if done > first else None
        self.live = replace(self.live, what=what, done=done, total=total, seconds_left=left)
        if same and now - self._written < SECONDS_BETWEEN_REPORTS:
            return
        with self.workspace.ledger.database.write():
            if (state := self.workspace.ledger.batch(batch_id).state) == "cancelled":
                raise CheckFailed(f"{batch_id} was cancelled.")
            if state == "running":
                self.workspace.vault.put(batch_id, "live", self.live)
        self._written = now
