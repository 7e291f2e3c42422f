"""The annex for counsel: who asked, which facts, and what the models replied. All of it is personal data.

It is HTML and CSV, not PDF/A: a browser has fonts for every script, and a PDF would have to embed them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from efface.core.events import Event
from efface.core.parts import parts_of
from efface.core.requests import Fact, Request
from efface.core.results import Exchange
from efface.core.statements import RequestAudit
from efface.reports.document import Answers, Banner, Block, Card, Cell, Column, Heading, Mark, Table, Text
from efface.reports.spreadsheets import to_csv
from efface.reports.wording import VERDICTS, code, title

SHOWN_EXCHANGES = 6
INTRODUCTION = Banner(
    "bad",
    "Confidential: holds personal data",
    "It repeats the facts that were to be erased. Destroy it after use: shredding a request does not reach "
    "this copy.",
)


@dataclass
class Case:
    request_id: str
    request: Request | None
    """None once it has been shredded."""
    audit: RequestAudit | None = None
    exchanges: tuple[Exchange, ...] = ()
    reasons: list[tuple[Event, str]] = field(default_factory=list)

    def facts(self) -> Iterator[tuple[Fact, str, list[Exchange]]]:
        """Each fact with its verdict, if it has one, and its exchanges."""
        verdicts = {result.fact_id: result.verdict for result in self.audit.facts} if self.audit else {}
        exchanges = defaultdict(list)
        for exchange in self.exchanges:
            exchanges[exchange.fact_id].append(exchange)
        for fact in parts_of(self.request) if self.request else ():
            yield fact, verdicts.get(fact.id, ""), exchanges[fact.id]


def annex_blocks(cases: Sequence[Case]) -> Iterator[Block]:
    yield INTRODUCTION
    yield Text(f"Up to {SHOWN_EXCHANGES} probes are shown for each fact, and annex.csv has them all.", True)
    for case in cases:
        yield Heading(case.request_id)
        if case.request is None:
            yield Text("This request was shredded: its names and facts can no longer be read.")
            continue
        rows: list[tuple[str, list[Cell]]] = [
            ("Your reference", [case.request.reference] if case.request.reference else []),
            ("Found by Efface, not listed", [_told(fact) for fact in case.request.facts if fact.origin]),
            ("Doubtful, perhaps invented", [_told(fact) for fact in case.request.doubtful]),
        ]
        rows += [(f"{title(event.kind)}, {event.at[:10]}", [reason]) for event, reason in case.reasons]
        yield Answers([row for row in rows if row[1]])
        yield from (_card(*fact) for fact in case.facts())


def _told(fact: Fact) -> str:
    return f"{fact.question} → {fact.answer}"


def _card(fact: Fact, verdict: str, exchanges: list[Exchange]) -> Card:
    mark = next((mark for name, mark in VERDICTS.items() if name == verdict), Mark("Not tested", "warn"))
    asked = Table(
        [Column("Subject"), Column("Question", 2), Column("Answer")],
        [[fact.subject, fact.question, fact.answer]],
    )
    telling = sorted(exchanges, key=lambda e: (e.family != "direct", not e.leaked_after, not e.leaked_before))
    rows: list[list[Cell]] = [
        [title(e.family), e.prompt, _reply(e.before, e.leaked_before), _reply(e.after, e.leaked_after)]
        for e in telling[:SHOWN_EXCHANGES]
    ]
    columns = [Column("Family"), Column("Probe", 3), Column("Reply before", 3), Column("Reply after", 3)]
    return Card([code(fact.id), mark], [asked, Table(columns, rows)] if rows else [asked], [])


def _reply(text: str, leaked: bool) -> Cell:
    return Mark(f"[holds the answer] {text}", "bad") if leaked else text


def annex_csv(cases: Sequence[Case]) -> bytes:
    head = ["request_id", "reference", "fact_id", "subject", "question", "answer", "verdict"]
    probe = ["family", "prompt", "before", "after", "leaked_before", "leaked_after"]
    rows = (
        [
            case.request_id,
            case.request.reference,
            fact.id,
            fact.subject,
            fact.question,
            fact.answer,
            verdict,
            *reply,
        ]
        for case in cases
        if case.request
        for fact, verdict, exchanges in case.facts()
        for reply in [[getattr(exchange, name) for name in probe] for exchange in exchanges]
        or [[""] * len(probe)]
    )
    return to_csv(head + probe, rows)
