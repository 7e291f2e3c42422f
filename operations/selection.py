"""Which requests go into a batch, and why the others do not."""

import sys
from collections.abc import Sequence

from efface.core.parts import size_of
from efface.operations.earlier import failed_by_new_relapse
from efface.operations.runs import LeftOut, Run


def from_file(run: Run, model: str, request_ids: Sequence[str], *, afresh: bool = False) -> list[str]:
    """The file's requests that this model's live release does not erase yet, or `afresh` all of them."""
    ledger = run.workspace.ledger
    model_id, attempts = ledger.model_id(model), ledger.attempts(request_ids)
    erased = {entry.id for entry in ledger.erased(model)}
    wanted = []
    for entry in ledger.entries(request_ids):
        if entry.id in erased and not afresh:
            run.erased_before[entry.id] = [
                attempt.batch_id
                for attempt in attempts[entry.id]
                if (attempt.model_id, attempt.batch_state, attempt.settled) == (model_id, "approved", True)
            ][-1]
        elif entry.model_ids and model_id not in entry.model_ids:
            run.left_out.append(LeftOut(entry.id, "It applies to other models only.", waits=False))
        elif obstacle := entry.obstacle("run"):
            reason = (
                f"It was {entry.state}." if entry.state in ("refused", "withdrawn") else f"It {obstacle}."
            )
            run.left_out.append(LeftOut(entry.id, reason, waits=not entry.ended))
        else:
            wanted.append(entry.id)
    return wanted


def from_queue(run: Run, model: str) -> list[str]:
    """The earliest deadlines, up to the batch size. The first request is taken even if it is larger."""
    ledger, room = run.workspace.ledger, run.settings.pipeline.batch_size
    taken: list[str] = []
    for request_id in _apart(run, model, [entry.id for entry in ledger.queue(model, sys.maxsize)]):
        (request,) = ledger.requests([request_id])
        if taken and size_of(request) > room:
            break
        taken.append(request_id)
        room -= size_of(request)
    return taken


def _apart(run: Run, model: str, queue: list[str]) -> list[str]:
    """Those that may share the next batch. A failed batch is halved until the harmful request stands alone.

    One that failed alone waits behind all others, and so holds up nobody.
    """
    ledger = run.workspace.ledger
    model_id, failed_in = ledger.model_id(model), {}
    for request_id, attempts in ledger.attempts(queue).items():
        own = [a for a in attempts if a.model_id == model_id and a.counts and a.batch_state != "cancelled"]
        if own and own[-1].batch_state == "failed":
            failed_in[request_id] = own[-1].batch_id
    blameless = {each for each in set(failed_in.values()) if failed_by_new_relapse(run, each)}
    failed_in = {request_id: each for request_id, each in failed_in.items() if each not in blameless}
    if not failed_in:
        return queue
    size = {batch_id: len(ledger.members(batch_id)) for batch_id in set(failed_in.values())}
    first = next((i for i in queue if size.get(failed_in.get(i, "")) != 1), None)
    group = failed_in.get(first or next(i for i in queue if i in failed_in))
    together = [i for i in queue if failed_in.get(i) == group]
    return together[: (size[group] + 1) // 2] if group else together
