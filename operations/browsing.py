"""Listing and finding requests, and revealing what the vault holds of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from efface.core.lifecycle import ENDED, OPEN, Entry, State
from efface.core.requests import Request
from efface.core.results import Exchange
from efface.operations.evidence import load_exchanges
from efface.operations.status import Document, describe
from efface.operations.workspace import Workspace
from efface.store import browsing
from efface.store.browsing import Filter, Order

View = Literal["open", "overdue", "due_soon", "held", "ended", "all"] | State


@dataclass(frozen=True, slots=True)
class Page[T]:
    items: Sequence[T]
    number: int
    """Counted from 1."""
    size: int
    total: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))


def page_of[T](items: Sequence[T], number: int, size: int) -> Page[T]:
    """A page past the end is the last one."""
    number = min(number, Page(items, number, size, len(items)).last)
    return Page(items[(number - 1) * size : number * size], number, size, len(items))


def count(workspace: Workspace, view: View) -> int:
    return browsing.count(workspace.ledger, _filter(workspace, view))


def listing(
    workspace: Workspace,
    view: View,
    *,
    order: Order = "deadline",
    descending: bool = False,
    number: int = 1,
    size: int = 50,
) -> Page[Document]:
    total = count(workspace, view)
    number, wanted = page_of(range(total), number, size).number, _filter(workspace, view)
    entries = browsing.page(workspace.ledger, wanted, order, descending, (number - 1) * size, size)
    return Page(describe(workspace, entries), number, size, total)


def search(workspace: Workspace, text: str, actor: str, *, people: bool) -> list[Entry]:
    """Requests by id, and with `people` by name, address or number. The ledger notes who found a person."""
    ledger, text = workspace.ledger, text.strip()
    named, about = ledger.named(text), ledger.find(text) if people else []
    if about:
        with ledger.transaction(actor) as tx:
            tx.record_each("found", {entry.id: {} for entry in about})
    return list(dict.fromkeys([*named, *about]))


@dataclass(frozen=True, slots=True)
class Revealed:
    """Personal data. A shredded request has none."""

    request: Request | None
    reasons: dict[int, str]
    """By the sequence number of the event that each was given for."""
    exchanges: dict[str, tuple[Exchange, ...]]
    """By batch."""


def reveal(workspace: Workspace, request_id: str, actor: str) -> Revealed:
    """Nothing is decrypted until the ledger has recorded who asked."""
    ledger = workspace.ledger
    with ledger.transaction(actor) as tx:
        tx.record("revealed", request_id=ledger.entry(request_id).id)
    events, attempts = ledger.events(request_id=request_id), ledger.attempts([request_id])[request_id]
    return Revealed(
        request=next(iter(ledger.requests([request_id])), None),
        reasons={event.sequence: reason for event in events if (reason := ledger.reason(event))},
        exchanges={
            attempt.batch_id: load_exchanges(workspace, attempt.batch_id, [request_id]).get(request_id, ())
            for attempt in attempts
        },
    )


def _filter(workspace: Workspace, view: View) -> Filter:
    today = date.today()
    match view:
        case "open":
            return Filter(OPEN)
        case "overdue":
            return Filter(OPEN, due=(date.min, today - timedelta(days=1)))
        case "due_soon":
            return Filter(OPEN, due=(today, today + timedelta(days=workspace.settings.ledger.due_soon_days)))
        case "held":
            return Filter((*OPEN, *ENDED), held=True)
        case "ended":
            return Filter(ENDED)
        case "all":
            return Filter((*OPEN, *ENDED))
    return Filter([view])
