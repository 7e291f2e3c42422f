"""The report record, `report.json`. The HTML, the PDF and the CSV files only draw it."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import TypeAdapter

from efface.core.events import Head
from efface.core.results import FactResult
from efface.core.statements import (
    FORMAT,
    BatchAudit,
    Decision,
    Failure,
    Purge,
    Recheck,
    RequestAudit,
    Scrub,
    Shredding,
    Statement,
)
from efface.reports.statements import JSON, Signed

Outcome = Literal["open", "closed", "refused", "withdrawn", "audit_only"]
Timeliness = Literal["on_time", "late", "not_due", "overdue", "no_deadline"]
Fate = Literal[
    "stopped", "audit_only", "blocked", "superseded", "undecided", "approval", "rejection", "rollback"
]


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """A request as the ledger had it when the report was issued."""

    request_id: str
    regulation: str
    received: date
    deadline: date
    extended: bool
    state: str
    outcome: Outcome
    ended: date | None
    """When it was closed, refused or withdrawn."""

    def timeliness(self, today: date) -> Timeliness:
        if self.outcome == "audit_only":
            return "no_deadline"
        if self.ended:
            return "on_time" if self.ended <= self.deadline else "late"
        return "not_due" if today <= self.deadline else "overdue"


@dataclass(kw_only=True)
class Attempt:
    """One batch's statements, as far as a report holds them."""

    batch_id: str
    issued: datetime
    superseded: bool
    audit: BatchAudit | None = None
    failure: Failure | None = None
    requests: list[RequestAudit] = field(default_factory=list)
    decision: Statement | None = None
    """The last approval, rejection or rollback."""
    release: Statement | None = None
    rechecks: list[tuple[datetime, Recheck]] = field(default_factory=list)

    @property
    def facts(self) -> list[FactResult]:
        return [fact for request in self.requests for fact in request.facts]

    @property
    def fate(self) -> Fate:
        match self.decision:
            case Statement(record=Decision(kind=kind)) if kind != "release":
                return kind
        if self.audit is None:
            return "stopped"
        if self.audit.training is None:
            return "audit_only"
        if not self.audit.gates_passed:
            return "blocked"
        return "superseded" if self.superseded else "undecided"


@dataclass(frozen=True, kw_only=True)
class Report:
    """Everything that an export says about a batch, a request or a period."""

    __pydantic_config__ = JSON

    format: int = FORMAT
    scope: Literal["batch", "request", "period"]
    about: str
    """The batch's or request's id, or the period as `first day/last day`."""
    organization: str
    issued: datetime
    issued_by: str
    ledger_head: Head
    key_id: str
    has_annex: bool
    register: tuple[Entry, ...]
    superseded: tuple[str, ...]
    """Batches that can no longer be approved, because the live release changed."""
    statements: tuple[Signed, ...]
    """In the ledger's order."""

    @cached_property
    def attempts(self) -> list[Attempt]:
        attempts: dict[str, Attempt] = {}
        for statement in (signed.statement for signed in self.statements):
            record = statement.record
            if isinstance(record, Shredding | Purge | Scrub):
                continue
            if record.batch_id not in attempts:
                attempts[record.batch_id] = Attempt(
                    batch_id=record.batch_id,
                    issued=statement.issued,
                    superseded=record.batch_id in self.superseded,
                )
            attempt = attempts[record.batch_id]
            match record:
                case BatchAudit():
                    attempt.audit, attempt.issued = record, statement.issued
                case RequestAudit():
                    attempt.requests.append(record)
                case Failure():
                    attempt.failure = record
                case Recheck():
                    attempt.rechecks.append((statement.issued, record))
                case Decision(kind="release"):
                    attempt.release = statement
                case Decision():
                    attempt.decision = statement
        return list(attempts.values())

    @cached_property
    def focus(self) -> Attempt | None:
        """The attempt whose results the report sets out. A period has none."""
        if self.scope != "request":
            return next((attempt for attempt in self.attempts if attempt.batch_id == self.about), None)
        closed = self.register[0].outcome == "closed"
        approved = [attempt for attempt in self.attempts if closed and attempt.fate == "approval"]
        return next(reversed(approved or self.attempts), None)


_REPORT = TypeAdapter(Report)


def to_json(report: Report) -> bytes:
    return _REPORT.dump_json(report)


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_REPORT.json_schema()}
