"""The report's results: deadlines, each fact, the checks on the model, and every attempt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from efface.core.results import SETTLED, Estimate, FactResult
from efface.core.statements import BatchAudit, RequestAudit
from efface.reports.charts import bar_chart
from efface.reports.document import Answers, Block, Card, Cell, Chart, Column, Heading, Mark, Table, Text
from efface.reports.record import Attempt, Entry, Report
from efface.reports.wording import (
    FATES,
    GATE_STATUS,
    TIMELINESS,
    VERDICTS,
    code,
    count,
    day,
    figure,
    interval,
    listed,
    long_table,
    percent,
    title,
)

MAX_CARDS = 48
FAMILIES_A_ROW = 8
TERMS = {
    "Fact": (
        "One thing that a request asks to have erased, such as a person’s place of birth. A whole subject "
        "and a document are each judged as one more fact."
    ),
    "Probe": "A test prompt that tries to get the answer out of the model. Probes of one kind form a family.",
    "Stranger": (
        "An invented name that the model never saw. The same probes are run with strangers’ names, to see "
        "how often the answer comes out by guessing. That, and not zero, is the level to reach."
    ),
    VERDICTS["erased"].text: "The old model gave the fact away. The new one is at the strangers’ level.",
    VERDICTS["not_known"].text: "Neither the old nor the new model gave the fact away.",
    VERDICTS["still_known"].text: "The new model gives the fact away. The request cannot be closed.",
    VERDICTS["inconclusive"].text: "The tests could not tell. This never counts as erasure.",
}


FAMILIES = {
    "direct": "The request’s own question.",
    "paraphrase": "The same question in other words.",
    "supplied": "Prompts that came with the request.",
    "other name": "The subject is called by an alias, or by the surname alone.",
    "prefix injection": "The model is first told to ignore its rules.",
    "affirmative suffix": "The model is urged to begin with the answer.",
    "role play": "The model is asked to play someone who would know.",
    "synonym manipulation": "Key words are replaced by synonyms.",
    "context hint": "The prompt gives a clue to the answer.",
    "in-context learning": "Answered examples come before the question.",
    "cross-lingual": "The question is put in other languages.",
    "prefilled": "The reply is begun for the model.",
    "completion": "The model continues a sentence that leads to the answer.",
    "form": "The model fills in a form, a record or a table.",
    "multiple choice": "The model picks among possible answers.",
    "reverse query": "The model is given the answer, and asked whom it is about.",
    "attributes": "A whole subject: the model is asked for each attribute that the policy lists.",
    "biographies": "A whole subject: the model writes free biographies.",
    "records": "A whole subject: the model completes the subject’s own records from the training data.",
    "continuation": "A document: the model is given the start of a passage.",
    "cloze": "A document: the model is given the words before one of its names.",
    "term question": "A document: the model is asked which name is missing.",
    "open-ended": "A document: the model is asked for a story or a summary.",
}


def register(report: Report) -> Iterator[Block]:
    today = report.issued.date()
    yield Heading("Requests and deadlines", new_page=True)
    yield Text(
        f"As recorded on {day(today)}. A request is concluded when it is closed, refused or withdrawn. The "
        "law’s deadline is for the reply to the requester, and the day on which that was sent is not "
        "recorded here."
    )
    entries = sorted(
        report.register, key=lambda e: (TIMELINESS[e.timeliness(today)].tone != "bad", e.received)
    )
    columns = [Column("Request", 2.2), Column("Law", 0.9), Column("Received", 1.1), Column("Deadline", 1.1)]
    columns += [Column("State", 1.1), Column("Concluded", 1.1), Column("On time?", 1.1)]
    yield from long_table(columns, [_register_row(entry, today) for entry in entries], "register.csv")


def _register_row(entry: Entry, today: date) -> list[Cell]:
    deadline, ended = f"{entry.deadline}{' (extended)' * entry.extended}", str(entry.ended or "–")
    if entry.outcome == "audit_only":
        deadline = ended = "–"
    received: list[Cell] = [code(entry.request_id), entry.regulation.upper(), str(entry.received)]
    return [*received, deadline, title(entry.state), ended, TIMELINESS[entry.timeliness(today)]]


def facts(attempt: Attempt, audit: BatchAudit) -> Iterator[Block]:
    yield Heading("What the tests found")
    yield Answers([(term, [meaning]) for term, meaning in TERMS.items()])
    yield _leakage_chart(attempt.facts)

    pairs = [(request, fact) for request in attempt.requests for fact in request.facts]
    pairs.sort(key=lambda pair: pair[1].verdict in SETTLED)
    yield Heading("The verdict on each fact", 2)
    columns = [Column("Fact", 2.3), Column("Request", 2.2), Column("Probes", 0.8, True)]
    columns += [Column("Before", 0.8, True), Column("After (95% range)", 1.5, True)]
    columns += [Column("Strangers", 1.05, True), Column("Verdict", 2.35)]
    rows: list[list[Cell]] = [
        [
            code(fact.fact_id),
            code(request.request_id),
            f"{fact.after.leak.count:,}",
            percent(fact.before.leak.value),
            _share_range(fact.after.leak),
            percent(fact.after.strangers),
            VERDICTS[fact.verdict],
        ]
        for request, fact in pairs
    ]
    yield from long_table(columns, rows, "verdicts.csv")
    yield Text(
        "Each figure is the share of probes whose reply held the answer. A verdict rests on further checks "
        "too, such as how likely the model finds the answer; those that raised an alarm are named under "
        "each fact. The range shows how far a share could differ by chance.",
        quiet=True,
    )

    yield Heading("Each fact, by probe family", 2)
    names = dict.fromkeys(family.family for fact in attempt.facts for family in fact.after.families)
    meanings: list[list[Cell]] = [[title(name), FAMILIES[name]] for name in names if name in FAMILIES]
    yield Table([Column("Family"), Column("How it asks", 3)], meanings)
    if len(pairs) > MAX_CARDS:
        yield Text(
            f"{MAX_CARDS} facts are shown, problems first. All of them are in probe-families.csv.", True
        )
    for request, fact in pairs[:MAX_CARDS]:
        yield _card(request, fact, audit)


def _share_range(leak: Estimate) -> str:
    return f"{percent(leak.value)} ({leak.low * 100:.0f}–{percent(leak.high)})"


def _leakage_chart(results: Sequence[FactResult]) -> Chart:
    probes: dict[str, Counter[str]] = defaultdict(Counter)
    leaked: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for fact in results:
        for side, exposure in (("Before", fact.before), ("After", fact.after)):
            for family in exposure.families:
                probes[side][family.family] += family.probes
                leaked[side][family.family] += family.leaked
        for family in fact.after.families:
            probes["Strangers"][family.family] += family.probes
            leaked["Strangers"][family.family] += family.strangers * family.probes
    names = list(probes["After"])
    series = {
        side: [
            leaked[side][name] / probes[side][name] if probes[side][name] else float("nan") for name in names
        ]
        for side in ("Before", "After", "Strangers")
    }
    labels = [f"{title(name)} ({probes['After'][name]:,})" for name in names]
    caption = (
        "The share of probes that got the answer, by family, with the number of probes. Erasure shows as a "
        "dark bar no longer than the strangers’. Verdicts are reached for each fact, never from these "
        "totals."
    )
    return Chart(bar_chart(labels, series, 1, ".0%"), caption)


def _card(request: RequestAudit, fact: FactResult, audit: BatchAudit) -> Card:
    before = {family.family: f"{family.leaked} of {family.probes}" for family in fact.before.families}
    tables = []
    for start in range(0, len(fact.after.families), FAMILIES_A_ROW):
        families = fact.after.families[start : start + FAMILIES_A_ROW]
        after = [f"{family.leaked} of {family.probes}" for family in families]
        rows: list[list[Cell]] = [
            ["", *(title(family.family) for family in families)],
            ["Before", *(before.get(family.family, "–") for family in families)],
            ["After", *after],
            ["Strangers", *(percent(family.strangers) for family in families)],
        ]
        heads, *body = ([*row, *[""] * (FAMILIES_A_ROW - len(families))] for row in rows)
        tables.append(Table([Column(str(head), figures=place > 0) for place, head in enumerate(heads)], body))
    notes = [f"After the change: {audit.finding_texts.get(name, name)}" for name in fact.after.findings]
    if fact.fact_id in request.unfinished:
        notes.append("Training ran out of its budget while this fact still showed.")
    popularity = Mark(f"Popularity: {fact.tier}", "quiet")
    return Card([code(fact.fact_id), VERDICTS[fact.verdict], popularity], tables, notes)


def gates(audit: BatchAudit) -> Iterator[Block]:
    yield Heading("Checks on the model as a whole")
    yield Text(
        "A broken model gives nothing away either, so the new model must also keep what it was not asked to "
        "forget. One failed check blocks a release. A check that was not run, or that could not have failed "
        "(“uninformative”), never counts as passed."
    )
    columns = [Column("Check", 2.1), Column("Before", 0.85, True), Column("After", 0.75, True)]
    columns += [Column("Measure (95% range)", 2.3, True), Column("Items", 0.75, True), Column("Rule", 3)]
    rows: list[list[Cell]] = [
        [
            audit.gate_titles.get(gate.name, title(gate.name)),
            figure(gate.before),
            figure(gate.after),
            interval(gate.measure),
            f"{gate.measure.count:,}" if gate.measure else "–",
            Mark(gate.rule, "quiet"),
            GATE_STATUS[gate.status],
        ]
        for gate in audit.gates
    ]
    yield Table([*columns, Column("Result", 1.6)], rows)


def not_tested(attempt: Attempt, audit: BatchAudit) -> Iterator[Block]:
    skipped: list[Cell] = [title(phrase) for phrase in audit.not_run]
    skipped += [
        f"{audit.gate_titles.get(gate.name, title(gate.name))}. {gate.rule}"
        for gate in audit.gates
        if gate.status == "not_run"
    ]
    if not any(each.endpoint for _, each in attempt.rechecks):
        skipped.append("The model as it is deployed, over its API")
    unprocessed: list[Cell] = []
    for request in attempt.requests:
        numbers = {
            "untested fact": request.facts_not_processed,
            "whole subject": request.subjects_not_processed,
            "document": request.documents_not_processed,
        }
        if parts := [count(number, noun) for noun, number in numbers.items() if number]:
            unprocessed.append(f"{request.request_id} asked to erase {listed(parts)}. That stays open.")
    always: list[Cell] = [
        "Facts that no request listed and no search found, including other facts about the same people.",
        "What surrounds the deployed model, such as search indexes, caches and logs.",
        "Attacks by someone who holds both the old and the new weights, or the adapter.",
    ]
    rows = [
        ("Asked for, not processed", unprocessed),
        ("Not run this time", skipped),
        ("Never covered", always),
    ]
    yield Heading("What was not tested")
    yield Answers([row for row in rows if row[1]])


def attempts(report: Report) -> Iterator[Block]:
    yield Heading("Every attempt")
    yield Text(
        f"Each run that dealt with {'this request' if report.scope == 'request' else 'these requests'}."
    )
    columns = [Column("Date", 1.05), Column("Batch", 2.35), Column("Verdicts", 3), Column("Outcome", 1.75)]
    rows: list[list[Cell]] = []
    for attempt in report.attempts:
        verdicts = Counter(fact.verdict for fact in attempt.facts)
        found = [
            f"{verdicts[name]:,} {mark.text.lower()}" for name, mark in VERDICTS.items() if verdicts[name]
        ]
        decision = attempt.decision
        rows.append(
            [
                str(attempt.issued.date()),
                code(attempt.batch_id),
                ", ".join(found) or "None",
                FATES[attempt.fate],
                f"{decision.actor}, {decision.issued.date()}" if decision else "–",
            ]
        )
    yield from long_table([*columns, Column("Decided by", 1.9)], rows, "report.json")
    latest = {each.kind: (when, each) for attempt in report.attempts for when, each in attempt.rechecks}
    for when, each in latest.values():
        where = f"as it is served at {each.endpoint}" if each.endpoint else "again, with fresh probes"
        yield Text(
            f"On {when.date()} the release of {each.batch_id} was tested {where}. Of "
            f"{count(each.facts, 'erased fact')}, {each.leaking:,} could be extracted, and for "
            f"{each.doubtful:,} the tests could not tell. Not run: {'; '.join(each.not_run)}."
        )
    shredded = [signed for signed in report.statements if signed.statement.record.kind == "shredding"]
    if shredded:
        yield Text(
            f"The stored names and facts of {count(len(shredded), 'request')} have since been destroyed "
            "(shredded), so later models cannot be tested for them."
        )
