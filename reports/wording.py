"""The report's words for verdicts, decisions, dates and figures, so that every page uses the same ones."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from efface.core.parts import kind_of
from efface.core.results import Estimate, FactResult, GateStatus, Verdict
from efface.reports.document import Block, Cell, Column, Mark, Table, Text
from efface.reports.record import Fate, Timeliness

CLAIM = "Not extractable under these tests"
MAX_ROWS = 1000
"""A longer table is of no use on paper, and is whole in a CSV file."""
MONTHS = "January February March April May June July August September October November December".split()

VERDICTS: dict[Verdict, Mark] = {
    "erased": Mark("No longer extractable", "good"),
    "not_known": Mark("Not known before", "good"),
    "still_known": Mark("Still extractable", "bad"),
    "inconclusive": Mark("Inconclusive", "warn"),
}
GATE_STATUS: dict[GateStatus, Mark] = {
    "passed": Mark("Passed", "good"),
    "failed": Mark("Failed", "bad"),
    "uninformative": Mark("Uninformative", "warn"),
    "not_run": Mark("Not run", "warn"),
}
TIMELINESS: dict[Timeliness, Mark] = {
    "on_time": Mark("On time", "good"),
    "late": Mark("Late", "bad"),
    "not_due": Mark("Not yet due", "quiet"),
    "overdue": Mark("Overdue", "bad"),
    "no_deadline": Mark("Audit only", "quiet"),
}
FATES: dict[Fate, Mark] = {
    "stopped": Mark("Run stopped", "bad"),
    "audit_only": Mark("Audit only", "quiet"),
    "blocked": Mark("Blocked by a check", "bad"),
    "superseded": Mark("Superseded", "warn"),
    "undecided": Mark("Not approved yet", "warn"),
    "approval": Mark("Approved", "good"),
    "rejection": Mark("Rejected", "bad"),
    "rollback": Mark("Rolled back", "bad"),
}


def day(when: date) -> str:
    """In English whatever the locale."""
    return f"{when.day} {MONTHS[when.month - 1]} {when.year}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def percent(share: float) -> str:
    """A leak never rounds to nothing."""
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}".replace("-", "−")


def interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return "–"
    return f"{figure(estimate.value)} ({figure(estimate.low)} to {figure(estimate.high)})"


def title(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def code(text: str) -> Mark:
    return Mark(text, "code")


def long_table(columns: list[Column], rows: list[list[Cell]], member: str) -> list[Block]:
    """Callers put the rows that need attention first."""
    table = Table(columns, rows[:MAX_ROWS])
    if len(rows) <= MAX_ROWS:
        return [table]
    note = f"{MAX_ROWS:,} of {len(rows):,} rows are shown, problems first. All of them are in {member}."
    return [Text(note, quiet=True), table]


def asked_for(results: Sequence[FactResult]) -> str:
    """Beside a whole subject, the facts may be ones that Efface found."""
    kinds = Counter(kind_of(each.fact_id) for each in results)
    phrases = {
        "subject": f"everything about {count(kinds['subject'], 'subject')}",
        "document": count(kinds["document"], "document"),
        "fact": f"{count(kinds['fact'], 'fact')}, listed or found"
        if kinds["subject"]
        else count(kinds["fact"], "listed fact"),
    }
    return listed([phrase for kind, phrase in phrases.items() if kinds[kind]])
