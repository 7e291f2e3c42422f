"""What a run came to, read back from the ledger and the vault for the user who started it. Personal data."""

from dataclasses import dataclass
from pathlib import Path

from efface.core.lifecycle import Batch
from efface.core.parts import parts_of
from efface.core.requests import Fact
from efface.core.results import SETTLED, Exchange, Gate, Verdict
from efface.operations import earlier
from efface.operations.artifacts import Artifacts
from efface.operations.evidence import load_exchanges, signed_batch
from efface.operations.runs import LeftOut, Run


@dataclass(frozen=True, kw_only=True, slots=True)
class FactOutcome:
    request_id: str
    """The user's own, where the file gave one."""
    fact: Fact
    verdict: Verdict
    batch_id: str
    direct: Exchange | None
    """The request's own question, with the replies before and after."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    batch: Batch | None = None
    """The run's batch; or, if all of the file is erased already, the last approved batch that did it."""
    is_new: bool = False
    facts: tuple[FactOutcome, ...] = ()
    gates: tuple[Gate, ...] = ()
    gates_passed: bool = True
    left_out: tuple[LeftOut, ...] = ()
    alarms: tuple[tuple[str, str], ...] = ()
    """Earlier requests, each with the alarm that one of its facts raised."""
    registered_as: str | None = None
    adapter: Path | None = None
    bundle: Path | None = None

    @property
    def passed(self) -> bool:
        return (
            self.gates_passed
            and all(fact.verdict in SETTLED for fact in self.facts)
            and not any(request.waits for request in self.left_out)
            and not (self.batch and self.batch.state == "superseded")
        )


def outcome_of(run: Run) -> Outcome:
    workspace, ledger = run.workspace, run.workspace.ledger
    members = ledger.members(run.batch_id) if run.batch_id else []
    decided_in = run.erased_before | dict.fromkeys(members, run.batch_id or "")
    in_order = [i for i in run.submission.request_ids if i in decided_in] if run.submission else members
    left_out = run.left_out
    names = ledger.references([request.request_id for request in left_out])
    named = tuple(LeftOut(names[each.request_id], each.reason, each.waits) for each in left_out)
    wanted = {run.batch_id, *run.erased_before.values()}
    if (batch := next((batch for batch in ledger.batches() if batch.id in wanted), None)) is None:
        return Outcome(left_out=named)
    _, signed = signed_batch(workspace, batch.id)
    files = Artifacts(workspace, batch.id)
    return Outcome(
        batch=batch,
        is_new=bool(run.batch_id),
        facts=tuple(fact for i in in_order for fact in _facts(run, i, decided_in[i])),
        gates=signed.gates,
        gates_passed=signed.gates_passed,
        left_out=named,
        alarms=_alarms(run, batch) if run.batch_id else (),
        registered_as=signed.registered_as,
        adapter=files.adapter if batch.release else None,
        bundle=files.bundle,
    )


def _facts(run: Run, request_id: str, batch_id: str) -> list[FactOutcome]:
    ledger = run.workspace.ledger
    verdicts = ledger.verdicts(batch_id)[request_id]
    exchanges = load_exchanges(run.workspace, batch_id, [request_id]).get(request_id, ())
    direct = {each.fact_id: each for each in reversed(exchanges)}
    return [
        FactOutcome(
            request_id=request.reference or request.id,
            fact=fact,
            verdict=verdicts[fact.id],
            batch_id=batch_id,
            direct=direct.get(fact.id),
        )
        for request in ledger.requests([request_id])
        for fact in parts_of(request)
        if fact.id in verdicts
    ]


def _alarms(run: Run, batch: Batch) -> tuple[tuple[str, str], ...]:
    ledger = run.workspace.ledger
    if not (alarms := ledger.steps(batch.id).get(earlier.STEP)):
        return ()
    requests = ledger.requests(entry.id for entry in ledger.erased(batch.model))
    found = (
        (r.reference or r.id, str(alarms[f.id])) for r in requests for f in parts_of(r) if f.id in alarms
    )
    return tuple(dict.fromkeys(found))
