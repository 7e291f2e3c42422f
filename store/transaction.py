"""A change to the ledger: its state, its events and its signed statements commit together or not at all."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from efface.core.events import Details, Event, Head
from efface.store.database import chunks
from efface.store.schema import events

if TYPE_CHECKING:
    from efface.store.ledger import Ledger


@dataclass(frozen=True)
class Transaction:
    """Made by `Ledger.transaction`. The functions of `store.requests` and `store.batches` take it."""

    ledger: Ledger
    connection: sa.Connection
    actor: str

    @property
    def head(self) -> Head:
        """The chain's head, this transaction's own events included."""
        return self.ledger.head()

    def record(
        self,
        kind: str,
        *,
        batch_id: str | None = None,
        request_id: str | None = None,
        details: Details | None = None,
        statement: bytes | None = None,
    ) -> None:
        """Append an event, with a signed envelope if there is one. `details` are stored in clear."""
        self._append(kind, batch_id, [(request_id, details or {})], statement)

    def record_each(self, kind: str, details: Mapping[str, Details], *, batch_id: str | None = None) -> None:
        """Append one event for each request id in `details`."""
        self._append(kind, batch_id, details.items(), None)

    def _append(
        self,
        kind: str,
        batch_id: str | None,
        about: Iterable[tuple[str | None, Details]],
        statement: bytes | None,
    ) -> None:
        head = self.head
        shared = {
            "at": now(),
            "actor": self.actor,
            "kind": kind,
            "batch_id": batch_id,
            "statement_digest": None if statement is None else hashlib.sha256(statement).hexdigest(),
        }
        for chunk in chunks(about):
            rows = []
            for request_id, details in chunk:
                own = {"sequence": head.sequence + 1, "request_id": request_id, "details": details}
                row = shared | own | {"previous": head.digest}
                head = Head(head.sequence + 1, Event(**row).digest)  # type: ignore[arg-type]
                rows.append(row | {"digest": head.digest, "statement": statement})
            self.connection.execute(sa.insert(events), rows)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
