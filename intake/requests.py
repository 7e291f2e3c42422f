"""From a source to requests, each taken whole or not at all."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from efface.core.deadlines import regulation_named
from efface.core.errors import InputError
from efface.core.intake import Intake, Rejection, Source
from efface.core.requests import Fact, Request, RetainSet
from efface.core.settings.intake import IntakeSettings
from efface.core.settings.ledger import LedgerSettings
from efface.intake.dates import dates_of
from efface.intake.documents import trouble_with
from efface.intake.exports import EMAIL, PHONE, identity_facts, is_erasure, skip_cause
from efface.intake.retain import Overlap
from efface.intake.rows import ABOUT_A_FACT, Row, read_rows
from efface.intake.rules import Findings, broken_rules, fact_findings, quoted
from efface.intake.sources import folder_of, naming


def read_requests(
    source: Source, settings: IntakeSettings, ledger: LedgerSettings, *, retain: RetainSet | None = None
) -> Intake:
    """The good requests of a source, and why each other row was not taken.

    A fact that `retain` holds too is a bad row. Raises `InputError` if the source cannot be used at all.
    """
    with naming(source):
        rows = read_rows(source, settings)
    reading = _Reading(rows, folder_of(source), settings, ledger, Overlap(retain or RetainSet()))
    skipped: Counter[str] = Counter()
    by_request: dict[str | int, list[Row]] = defaultdict(list)
    for at, row in enumerate(rows):
        if not row.damage and (cause := skip_cause(row.cells)):
            skipped[cause] += 1
        else:
            by_request[row.cells.get("request_id", at)].append(row)
    groups = by_request.values()
    reasons = broken_rules([findings for group in groups for findings in reading.findings(group)])

    requests, numbers, rejected, start = [], {}, set(), 0
    for group in groups:
        own = [reasons.get(at) for at in range(start, start + len(group))]
        start += len(group)
        if bad := next((row for row, reason in zip(group, own, strict=True) if reason), None):
            shared = f"Row {bad.number} of its request was refused, and a request is taken whole."
            rejected |= {
                Rejection(row.number, reason or shared) for row, reason in zip(group, own, strict=True)
            }
        else:
            requests.append(request := reading.request(group))
            numbers[request.id] = _distinct(row.number for row in group)
    return Intake(
        requests=tuple(requests), rows=numbers, rejected=tuple(sorted(rejected)), skipped=dict(skipped)
    )


class _Reading:
    """What a file's rows mean, given the rest of the file and the settings."""

    def __init__(
        self,
        rows: Sequence[Row],
        folder: Path | None,
        settings: IntakeSettings,
        ledger: LedgerSettings,
        retained: Overlap,
    ) -> None:
        self.folder = folder
        self.retained = retained
        self.today = date.today()
        self.order = f" under --date-order {settings.date_order}" if settings.date_order else ""
        self.dates = dates_of(set(_column(rows, "received")), settings.date_order)
        self.default_regulation = regulation_named("", ledger)
        self.regulations: dict[str, str] = {}
        self.unknown_regulations: dict[str, str] = {}
        for text in set(_column(rows, "regulation")):
            try:
                self.regulations[text] = regulation_named(unicodedata.normalize("NFKC", text), ledger)
            except InputError as error:
                self.unknown_regulations[text] = str(error)

    def findings(self, group: Sequence[Row]) -> list[Findings]:
        """For each row of one request."""
        regulation = self._regulation(group)
        return [
            fact_findings(row) | self._findings(row) | {"request_regulation": regulation} for row in group
        ]

    def _findings(self, row: Row) -> dict[str, object]:
        cells = row.cells
        found: dict[str, object] = {}
        if _has_no_fact(row):
            found |= _without_fact(row)
        elif "document" in cells and not self.folder:
            found["remote_document"] = True
        elif "document" in cells and not os.path.isfile(self._document(row)):  # noqa: PTH113 (it never raises)
            found["missing_document"] = quoted(cells["document"])
        elif "document" in cells and (trouble := trouble_with(Path(self._document(row)))):
            found["bad_document"] = f"The document {quoted(cells['document'])} cannot be used. {trouble}"
        if "request_type" in cells and not is_erasure(cells["request_type"]):
            found["unknown_type"] = quoted(cells["request_type"])
        if text := cells.get("received"):
            found |= {"received": quoted(text), "dates": len(self.dates[text]), "order": self.order}
        if text := cells.get("regulation"):
            found["regulation"] = self.regulations.get(text)
            found["unknown_regulation"] = self.unknown_regulations.get(text)
        for column, score in row.scores.items():
            if score is None:
                found["bad_score"] = quoted(cells[column])
        if row.scores:
            found["lowest_score"] = min(score or 0.0 for score in row.scores.values())
        if any(map(self.retained.holds, _facts(row))):
            found["retained"] = True
        return found | {
            column: cells[column] for column in ("wikidata_id", "answer_wikidata_id") if column in cells
        }

    def _regulation(self, group: Sequence[Row]) -> str:
        named = filter(None, map(self.regulations.get, _column(group, "regulation")))
        return next(named, self.default_regulation)

    def _document(self, row: Row) -> str:
        return os.path.normpath(Path(self.folder or "", row.cells["document"].replace("\\", "/")))

    def request(self, group: Sequence[Row]) -> Request:
        facts: dict[tuple[str, str, str], Fact] = {}
        for fact in (fact for row in group for fact in _facts(row)):
            key = fact.subject, fact.question, fact.answer
            facts[key] = _merged(facts[key], fact) if key in facts else fact
        return Request(
            reference=group[0].cells.get("request_id", ""),
            # If its rows differ, the earliest: that deadline is never too late.
            received=min((min(self.dates[text]) for text in _column(group, "received")), default=self.today),
            regulation=self._regulation(group),
            facts=tuple(facts.values()),
            whole_subjects=_distinct(_column(filter(_is_whole_subject, group), "subject")),
            documents=_distinct(self._document(row) for row in group if "document" in row.cells),
            identifiers=_distinct(each for row in group for each in _identifiers(row)),
            models=_distinct(model for row in group for model in row.lists.get("models", ())),
        )


def _has_no_fact(row: Row) -> bool:
    """Whether it names a person and nothing else: not even half a fact, or a document."""
    return row.cells.keys().isdisjoint({"question", "attribute", "answer", "document"})


def _is_whole_subject(row: Row) -> bool:
    # What an export asks to erase is its identities, when it has any.
    return _has_no_fact(row) and not (row.is_export and _contacts(row))


def _without_fact(row: Row) -> dict[str, object]:
    contacts = _contacts(row)
    unused = row.unmapped + ["messages"] * ("messages" in row.cells)
    unmapped = ", ".join(str(quoted(heading)) for heading in unused[:5])
    if not contacts and "subject" not in row.cells:
        wanted = (
            "name, e-mail address or phone number in clear" if row.is_export else "subject, fact or document"
        )
        return {"nothing": f"no {wanted}" + (f", only {unmapped}" if unmapped else "")}
    forms = {"email": EMAIL, "phone": PHONE}
    bad = (
        text
        for column, form in forms.items()
        for text in row.lists.get(column, ())
        if not form.fullmatch(text)
    )
    found: dict[str, object] = {"bad_identity": quoted(next(bad, None))}
    if _is_whole_subject(row):
        found |= {"unmapped": unmapped or None, "cut_short": row.is_short or None}
    return found


def _contacts(row: Row) -> list[str]:
    return row.lists.get("email", []) + row.lists.get("phone", [])


def _facts(row: Row) -> list[Fact]:
    """Beside a fact, an address only says how to reach the person. Alone, it is what they want erased."""
    if not _has_no_fact(row):
        return [row.fact] if row.fact else []
    return identity_facts(
        row.cells.get("subject", ""), row.lists.get("email", []), row.lists.get("phone", [])
    )


def _identifiers(row: Row) -> list[str]:
    """What finds the person again, and is in no fact or whole subject already."""
    named = [row.cells["subject"]] if "subject" in row.cells and "document" in row.cells else []
    contacts = [text for text in _contacts(row) if EMAIL.fullmatch(text) or PHONE.fullmatch(text)]
    return contacts + ([] if row.fact else named + row.lists.get("subject_aliases", []))


def _merged(fact: Fact, again: Fact) -> Fact:
    """A fact that a request lists twice is one fact, with what both rows add to it."""
    lists: dict[str, Any] = {
        column: _distinct(getattr(fact, column) + getattr(again, column))
        for column in ("subject_aliases", *ABOUT_A_FACT)
    }
    return replace(fact, **lists)


def _column(rows: Iterable[Row], column: str) -> list[str]:
    return [row.cells[column] for row in rows if column in row.cells]


def _distinct[T](items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
