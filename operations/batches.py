"""Starting, resuming and abandoning a batch. A model has one at a time."""

import shutil
from dataclasses import replace

from filelock import Timeout

from efface.core.errors import CheckFailed, EffaceError, InputError, MachineError
from efface.core.lifecycle import OPEN, Batch, full_name
from efface.core.requests import RetainSet
from efface.core.statements import Failure
from efface.operations import selection, submit
from efface.operations.artifacts import Artifacts, follow_ledger, registry
from efface.operations.evidence import sign
from efface.operations.inbox import take_inbox
from efface.operations.keys import check_signing
from efface.operations.models import only_model
from efface.operations.notices import review_deadlines
from efface.operations.runs import Rebase, Run
from efface.operations.shred import apply_retention
from efface.operations.watching import PUBLISHED, model_lock, watch
from efface.operations.workspace import Workspace
from efface.store import batches, requests

NO_MODEL = "No model is named: give --model, or set model.name."


def from_file(run: Run) -> str | None:
    """Enter a file's requests as one batch. Nothing is stored until all that the batch needs is at hand."""
    workspace = run.workspace
    if not (model := run.model) or run.source is None:
        raise InputError(NO_MODEL)
    retain = read_retain_set(run)
    intake = submit.read(workspace, run.source, retain)
    _take_turn(run, model)
    if intake.requests:
        _check_inputs(run, model)
    run.submission = submit.enter(workspace, intake, run.actor, audit_only=run.audit_only)
    if run.audit_only:
        members = [request.id for request in run.submission.added]
    else:
        members = selection.from_file(run, model, run.submission.request_ids)
    if not members:
        return None
    if not run.audit_only and (earlier := _unfinished(run, model)):
        same_requests = earlier.state == "running" and workspace.ledger.members(earlier.id) == members
        if same_requests and run.terms(earlier.id) == run.new_terms(retain):
            run.resume(earlier.id)
            return earlier.id
        if earlier.state == "running":
            _end(workspace, run.actor, earlier.id, "ingest", "replaced by a later batch", failed=False)
    return _start(run, model, members, retain)


def from_queue(run: Run) -> str | None:
    """The model's unfinished batch, else its next one, else nothing."""
    workspace = run.workspace
    if refused := take_inbox(workspace, run.actor):
        run.show(
            f"Files of the inbox that were refused in whole or in part: {refused}. See `efface inbox`.", 1, 1
        )
    review_deadlines(workspace, run.actor)
    model = run.model or only_model(workspace, ["running"]) or only_model(workspace)
    if model is None:
        if workspace.ledger.page(states=OPEN, limit=1):
            raise InputError(NO_MODEL)
        apply_retention(workspace, run.actor)
        return None
    _take_turn(run, model)
    if earlier := _unfinished(run, model):
        run.batch_id = earlier.id
        if earlier.state == "running":
            run.resume(earlier.id)
        return earlier.id
    if not (members := selection.from_queue(run, model)):
        return None
    retain = read_retain_set(run)
    _check_inputs(run, model)
    return _start(run, model, members, retain)


def from_release(run: Run, rebase: Rebase) -> str | None:
    """One batch with every erasure that a live release carries, for a new base model."""
    workspace, ledger = run.workspace, run.workspace.ledger
    if not (model := run.model):
        raise InputError(NO_MODEL)
    _take_turn(run, model)
    source = full_name(rebase.source) if rebase.source else model if ledger.live(model) else None
    source = source or only_model(workspace, ["approved"], "--from")
    if not (source and ledger.live(source)):
        raise InputError("That model has no live release, so there is no erasure to apply again.")
    entries = ledger.erased(source)
    if (shredded := sum(entry.shredded for entry in entries)) and not rebase.accept_shredded:
        raise CheckFailed(
            f"The new base model may give away shredded erasures ({shredded}), which Efface can neither "
            "check nor erase again. Give --accept-shredded to go on."
        )
    retain, afresh = read_retain_set(run), source == model
    _check_inputs(run, model, afresh=afresh)
    held = [entry.id for entry in entries if not entry.shredded]
    with ledger.transaction(run.actor) as tx:
        requests.apply_to(tx, held, model)
        members = selection.from_file(run, model, held, afresh=afresh)
        if not members:
            return None
        return _start(run, model, members, retain, afresh=afresh, unchecked_erasures=shredded)


def live_in_turn(run: Run) -> Batch | None:
    """The model's live release, once no batch is running on the model."""
    if not (model := run.model or only_model(run.workspace, ["approved"])):
        return None
    _take_turn(run, model)
    return run.workspace.ledger.live(model)


def cancel(workspace: Workspace, batch_id: str, actor: str) -> None:
    """End a running batch from any process. Its requests are queued again, and no miss is counted."""
    step = next((each.name for each in watch(workspace, batch_id).steps if each.state != "done"), "")
    _end(workspace, actor, batch_id, step, "cancelled by a person", failed=False)


def stop(run: Run, step: str, error: Exception) -> None:
    """End the batch, unless only the machine failed: then `efface run` can resume it."""
    run.stopped = {"batch": run.batch_id, "step": step, "cause": type(error).__name__}
    if run.batch_id is None:
        return
    if (state := run.workspace.ledger.batch(run.batch_id).state) == "cancelled":
        run.error, run.stopped = CheckFailed(f"{run.batch_id} was cancelled."), None
        shutil.rmtree(Artifacts(run.workspace, run.batch_id).folder, ignore_errors=True)
    elif state == "running" and (run.audit_only or not isinstance(error, MachineError | OSError)):
        # Bad input or settings are not held against the requests.
        failed = isinstance(error, CheckFailed) or not isinstance(error, EffaceError)
        _end(run.workspace, run.actor, run.batch_id, step, type(error).__name__, failed=failed)


def _take_turn(run: Run, model: str) -> None:
    """Wait for the model's lock, which a killed process gives up. Then clear what such a process left."""
    workspace = run.workspace
    run.use_model(model)
    if not run.has_turn:
        lock = model_lock(workspace, model)
        try:
            run.locks.enter_context(lock.acquire(blocking=False))
        except Timeout:
            run.show("Waiting for the batch that is running on this model", 0, 1)
            run.locks.enter_context(lock.acquire())
        run.has_turn = True
    for batch in workspace.ledger.batches(model=model, states=["running"]):
        if batch.kind == "audit":
            _end(workspace, run.actor, batch.id, "ingest", "interrupted", failed=False)
    apply_retention(workspace, run.actor)
    follow_ledger(workspace, model)


def _unfinished(run: Run, model: str) -> Batch | None:
    """A batch that is running, or one that was signed and cut short before its bundle was written."""
    ledger = run.workspace.ledger
    last = next((batch for batch in ledger.batches(model=model) if batch.kind == "erasure"), None)
    if (
        last
        and (last.state == "running" or last.release)
        and not ledger.events(kind=PUBLISHED, batch_id=last.id)
    ):
        return last
    return None


def read_retain_set(run: Run) -> RetainSet:
    if run.settings.pipeline.retain is None:
        return RetainSet()
    from efface.intake.retain import read_retain

    retain = read_retain(run.settings.pipeline.retain, run.settings.intake)
    # With ids by position, the same file always gives the same terms.
    return replace(retain, facts=tuple(replace(f, id=f"retain-{n}") for n, f in enumerate(retain.facts)))


def _check_inputs(run: Run, model: str, *, afresh: bool = False) -> None:
    """Whatever can be found wrong without training stops the run now."""
    workspace = run.workspace
    if not (run.audit_only or afresh) and (live := workspace.ledger.live(model)):
        run.keep_base_of(live)
    _ = run.base, run.benchmarks, run.embedder
    check_signing(workspace)
    if not run.audit_only:
        registry(workspace).check()


def _start(run: Run, model: str, members: list[str], retain: RetainSet, **noted: int) -> str:
    with run.workspace.ledger.transaction(run.actor) as tx:
        batch = batches.start(tx, model, members, kind="audit" if run.audit_only else "erasure")
        run.workspace.vault.put(batch.id, "terms", terms := run.new_terms(retain))
        batches.complete_step(tx, batch.id, "ingest", {"revision": terms.settings.model.revision, **noted})
    run.batch_id = batch.id
    return batch.id


def _end(workspace: Workspace, actor: str, batch_id: str, step: str, cause: str, *, failed: bool) -> None:
    with workspace.ledger.transaction(actor) as tx:
        batches.finish(tx, batch_id, "failed" if failed else "cancelled")
        sign(workspace, tx, Failure(batch_id=batch_id, step=step, cause=cause))
    shutil.rmtree(Artifacts(workspace, batch_id).folder, ignore_errors=True)
