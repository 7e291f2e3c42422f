"""The rules for a row, as one Great Expectations suite."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from efface.core.errors import MachineError
from efface.core.telemetry import switch_off_telemetry
from efface.intake.limits import MAX_CELL
from efface.intake.rows import ABOUT_A_FACT, Row

Findings = Mapping[str, object]
"""What the rules look at in one row, by name. A rule passes a row for which its finding is missing."""

_TEXTS = ("subject", "question", "attribute", "answer")
_SPREADSHEET_ERROR = r"^#(?:N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!)$"
# No model knows "JosÃ©", "£ukasz Wa³êsa" or "Ïåòðîâ", so the audit would clear a fact that it never asked for.
_GARBLED = r"Ã[¡-¿]|[a-z]{3}³|[^\W\d][³¹¿¼¾][a-zà-ÿ]|[£¯][a-zà-ÿ]{3}|[À-ÿ]{5}|iæ(?:$|[^a-zà-ÿ])|ñsk"
_PLACEHOLDER = r"^[-–—_?.,;:*/`'\x22 ]+$"


def quoted(text: str | None) -> str | None:
    """A cell as a reason shows it: on one line, and short."""
    return None if text is None else repr(text if len(text) <= 80 else f"{text[:80]}…")


def fact_findings(row: Row) -> dict[str, object]:
    """What is checked in the rows of every file, whether their facts are to be erased or kept."""
    cells = row.cells
    prompt = cells.get("question") or cells.get("attribute")
    return {
        **{column: cells.get(column) for column in (*_TEXTS, "value")},
        "damage": row.damage or None,
        "longest": row.longest[0],
        "longest_heading": quoted(row.longest[1]),
        "prompt": prompt,
        "answer_extras": None if prompt else next(filter(row.lists.get, ABOUT_A_FACT), None),
    }


def _expectations() -> list[Any]:
    """Each description is the reason that a row is given, with its findings filled in."""
    from great_expectations import expectations
    from great_expectations.expectations.row_conditions import Column

    gx: Any = expectations  # The package declares no exports.

    def absent(column: str, reason: str) -> Any:
        return gx.ExpectColumnValuesToBeNull(column=column, description=reason)

    def present(column: str, where: Any, reason: str) -> Any:
        return gx.ExpectColumnValuesToNotBeNull(column=column, row_condition=where, description=reason)

    def unlike(column: str, regex: str, reason: str) -> Any:
        return gx.ExpectColumnValuesToNotMatchRegex(column=column, regex=regex, description=reason)

    def within(column: str, low: float | None, high: float | None, reason: str) -> Any:
        return gx.ExpectColumnValuesToBeBetween(
            column=column, min_value=low, max_value=high, description=reason
        )

    def equal(one: str, other: str, reason: str) -> Any:
        return gx.ExpectColumnPairValuesToBeEqual(
            column_A=one, column_B=other, ignore_row_if="either_value_is_missing", description=reason
        )

    def filled(column: str) -> Any:
        return Column(column).is_not_null()

    return [
        absent("damage", "{damage}"),
        within(
            "longest",
            None,
            MAX_CELL,
            f"{{longest_heading}} is past the limit of {MAX_CELL:,} characters a cell.",
        ),
        present("answer", filled("prompt"), "It is half a fact: the answer (or value) is missing."),
        present("prompt", filled("answer"), "It is half a fact: the question (or attribute) is missing."),
        present(
            "answer", filled("answer_extras"), "It is half a fact: it has {answer_extras}, but no answer."
        ),
        present(
            "subject",
            filled("attribute") & Column("question").is_null(),
            "It is half a fact: an attribute needs a subject.",
        ),
        equal("answer", "value", "Its answer and its value differ. Give each fact a row of its own."),
        *(
            unlike(text, _SPREADSHEET_ERROR, f"The {text} is the spreadsheet error {{{text}}}.")
            for text in _TEXTS
        ),
        *(
            unlike(text, "\ufffd", f"The {text} has lost a letter (\ufffd) to a wrong encoding.")
            for text in _TEXTS
        ),
        *(
            unlike(
                text,
                _GARBLED,
                f"The {text} has garbled letters. Save the file as UTF-8, or name its encoding with --encoding.",
            )
            for text in _TEXTS
        ),
        *(unlike(text, _PLACEHOLDER, f"The {text} is only punctuation.") for text in _TEXTS[:3]),
        absent("nothing", "It has {nothing}."),
        absent(
            "unmapped",
            'It has no fact, and is not taken as "everything about me" while nothing maps its filled column '
            "{unmapped}. Correct the heading, or add --column HEADING=COLUMN or --column HEADING=ignore.",
        ),
        absent(
            "cut_short",
            'It has fewer cells than the header, so it is not taken as "everything about me". '
            "If that is meant, end it with the separators of its empty cells.",
        ),
        absent(
            "unknown_type",
            "The request type {unknown_type} is not known. Write erasure, or access to skip it.",
        ),
        absent("bad_identity", "{bad_identity} is not an e-mail address or a phone number."),
        absent(
            "missing_document",
            "The document {missing_document} is not a file. Paths start at this file's folder.",
        ),
        absent("bad_document", "{bad_document}"),
        absent("remote_document", "An upload or a data set from the hub cannot name a document."),
        within(
            "dates", 1, None, "The date received, {received}, is not a date{order}. Write it like 2027-03-04."
        ),
        within(
            "dates",
            None,
            1,
            "The date received, {received}, is ambiguous: the day or the month may come first. "
            "Add --date-order dmy or --date-order mdy.",
        ),
        absent("unknown_regulation", "{unknown_regulation}"),
        equal(
            "regulation",
            "request_regulation",
            "Its regulation is {regulation}, and an earlier row of the request says {request_regulation}.",
        ),
        absent(
            "bad_score",
            "The popularity {bad_score} is not a plain number. Write it like 1234.5, or leave it empty.",
        ),
        within("lowest_score", 0, None, "The popularity is negative."),
        *(
            gx.ExpectColumnValuesToMatchRegex(
                column=column, regex=r"^Q[1-9][0-9]*$", description=f"The {column} is not an id like Q42."
            )
            for column in ("wikidata_id", "answer_wikidata_id")
        ),
        absent("bad_conversation", "{bad_conversation}"),
        absent("retained", "This fact is also in the retain set, and cannot be both erased and kept."),
    ]


def broken_rules(rows: Sequence[Findings]) -> dict[int, str]:
    """The reasons against each row that has any, by its index."""
    switch_off_telemetry()
    import great_expectations
    import pandas
    from great_expectations.data_context.types import base

    if not rows:
        return {}
    expectations = _expectations()
    # In memory only, with no temporary folder.
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    context = great_expectations.get_context(project_config=config, mode="ephemeral")
    checked = {
        getattr(each, key, "damage") for each in expectations for key in ("column", "column_A", "column_B")
    }
    frame = pandas.DataFrame(rows, columns=sorted(checked.union(rows[0])), dtype=object)
    outcome = (
        context.data_sources.add_pandas("intake")
        .read_dataframe(frame)
        .validate(
            great_expectations.ExpectationSuite(name="intake", expectations=expectations),
            # Row numbers only: a result would otherwise carry the offending values.
            result_format={
                "result_format": "COMPLETE",
                "partial_unexpected_count": 0,
                "exclude_unexpected_values": True,
                "return_unexpected_index_query": False,
            },
        )
    )
    broken = {
        result.expectation_config.description: result.result.get("unexpected_index_list")
        for result in outcome.results
        if result.expectation_config
    }
    reasons: dict[int, list[str]] = defaultdict(list)
    for reason in (expectation.description for expectation in expectations):
        if (places := broken.get(reason)) is None:
            raise MachineError(f"A rule could not be checked, so nothing was taken: {reason}")
        for at in places:
            reasons[at].append(reason.format_map(rows[at]))
    # What else is wrong with a damaged row follows from the damage.
    return {at: found[0] if rows[at]["damage"] else " ".join(found) for at, found in reasons.items()}
