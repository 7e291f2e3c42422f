"""Page one: what was asked, what came of it and what remains, in plain words."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from efface.core.results import SETTLED
from efface.reports.charts import bar_chart
from efface.reports.document import Answers, Banner, Block, Cell, Chart, Mark, Text, Tiles, Tone
from efface.reports.record import Attempt, Report, Timeliness
from efface.reports.wording import (
    CLAIM,
    GATE_STATUS,
    TIMELINESS,
    VERDICTS,
    asked_for,
    count,
    day,
    listed,
    percent,
)

ELSEWHERE: list[Cell] = [
    "The original (base) model and older releases still hold the facts, and the adapter, the file that holds "
    "the change, points to them. Keep them all out of service, and restrict or destroy them.",
    "The training data was not touched. Remove the facts from it, and from any search index or log: "
    "a model trained on it again would learn them again.",
    "Reply to each requester, and tell anyone who was given the data or an earlier model.",
]
DEADLINES: dict[Timeliness, str] = {
    "overdue": "open and overdue",
    "late": "concluded late",
    "on_time": "concluded on time",
    "not_due": "open and not yet due",
}


def page_one(report: Report) -> list[Block]:
    if report.scope == "period":
        return _period(report)
    attempt = report.focus
    problems = list(_problems(report, attempt))
    blocks: list[Block] = [_banner(attempt, problems)]
    if attempt and attempt.facts:
        verdicts = Counter(fact.verdict for fact in attempt.facts)
        blocks.append(Tiles([_tile(verdicts[verdict], mark) for verdict, mark in VERDICTS.items()]))
    rows: list[tuple[str, list[Cell]]] = [
        ("What was asked", [_asked(report, attempt)]),
        ("The deadline", [_deadline(report)]),
        ("What was done", [_done(attempt)]),
        ("The result", [_result(attempt)]),
        ("Who approved", [_approval(attempt)]),
        ("What risk remains", [_risk(attempt)]),
        ("What must still happen", [*_next_steps(report, attempt), *ELSEWHERE]),
    ]
    chart = [_chart(attempt)] if attempt and attempt.facts else []
    return [*blocks, Answers(rows), *chart, _privacy_note(report)]


def _problems(report: Report, attempt: Attempt | None) -> Iterator[Banner]:
    """Whatever stands against the claim, gravest first."""
    outcome = report.register[0].outcome if report.scope == "request" else None
    if outcome in ("refused", "withdrawn"):
        yield Banner("quiet", f"The request was {outcome}", "This report makes no claim of erasure.")
    if attempt is None:
        yield Banner("warn", "Not processed yet", "No model has been changed or tested for this request.")
        return
    if attempt.audit is None:
        yield Banner(
            "bad", "The run stopped without a result", "Nothing was erased, and no model was released."
        )
        return

    verdicts, facts = Counter(fact.verdict for fact in attempt.facts), count(len(attempt.facts), "fact")
    if attempt.fate == "rollback":
        yield Banner("bad", "The release was rolled back", "The results below are for a withdrawn model.")
    if attempt.fate == "rejection":
        yield Banner("bad", "The new model was rejected", "The model was rejected, and will not be released.")
    if attempt.fate == "superseded":
        yield Banner(
            "warn", "The new model was superseded", "It cannot be released: the live model has changed."
        )
    if known := verdicts["still_known"]:
        text = "A request stays open while the new model gives away any of its facts."
        yield Banner("bad", f"{known:,} of {facts} can still be extracted", text)
    if not attempt.audit.gates_passed:
        text = "The model did not pass the checks that it is otherwise sound, and cannot be released."
        yield Banner("bad", "The new model did not pass its checks", text)
    if unclear := verdicts["inconclusive"]:
        text = f"For {count(unclear, 'fact')} the tests could not tell, which does not count as erasure."
        yield Banner("warn", f"No conclusion for {unclear:,} of {facts}", text)
    if skipped := _not_processed(report, attempt):
        text = (
            f"{count(skipped, 'request')} asked for more than listed facts, such as everything about a "
            "person or a whole document. That part was neither erased nor tested, and stays open."
        )
        yield Banner("warn", "Not everything that was asked has been processed", text)
    settled = {request.request_id for request in attempt.requests if request.settled}
    still_open = [e for e in report.register if e.outcome == "open" and e.request_id in settled]
    if still_open and attempt.fate == "approval":
        text = (
            "A request that passed these tests is open if it was reopened since, or waits for deployment "
            "or for another model."
        )
        yield Banner("warn", f"Approved, but {count(len(still_open), 'request')} still open", text)


def _not_processed(report: Report, attempt: Attempt) -> int:
    tested = [request for request in attempt.requests if request.facts and not request.not_processed]
    return max(len(report.register), len(attempt.requests)) - len(tested)


def _banner(attempt: Attempt | None, problems: list[Banner]) -> Banner:
    if problems or attempt is None:
        return Banner(problems[0].tone, problems[0].title, " ".join(problem.text for problem in problems))
    facts = "the fact" if len(attempt.facts) == 1 else f"any of the {len(attempt.facts):,} facts"
    text = f"The new model did not give away {facts} beyond what it guesses about anyone."
    if attempt.fate == "undecided":
        text += " It has not been approved yet, so the model in service is unchanged."
    return Banner("good", CLAIM, text)


def _tile(number: int, mark: Mark) -> tuple[Mark, str]:
    return Mark(f"{number:,}", mark.tone if number else "quiet"), mark.text


def _asked(report: Report, attempt: Attempt | None) -> str:
    if not report.register:
        return "No request was recorded."
    what = "personal data"
    if attempt and attempt.facts:
        what = asked_for(attempt.facts) + " and more" * bool(_not_processed(report, attempt))
    received = _span([entry.received for entry in report.register])
    laws = listed(sorted({entry.regulation.upper() for entry in report.register}))
    requests = count(len(report.register), "request")
    return f"{requests} to erase {what} from a language model, received {received} ({laws})."


def _deadline(report: Report) -> Cell:
    entries = [entry for entry in report.register if entry.outcome != "audit_only"]
    if not entries:
        return "None is recorded."
    states = Counter(entry.timeliness(report.issued.date()) for entry in entries)
    missed = states["late"] + states["overdue"]
    answer = "Missed" if missed else "Not yet due" if states["not_due"] else "Met"
    due = _span([entry.deadline for entry in entries])
    if len(entries) == 1:
        (entry,) = entries
        ending = f"was {entry.outcome} on {day(entry.ended)}" if entry.ended else "is still open"
        text = f"{answer}. Due {due}{', after an extension' * entry.extended}; the request {ending}."
    else:
        parts = [
            f"{count(states[state], 'request')} {phrase}"
            for state, phrase in DEADLINES.items()
            if states[state]
        ]
        text = f"{answer}: {', '.join(parts)}. Due {due}."
    return Mark(text, "bad") if missed else text


def _span(days: list[date]) -> str:
    first, last = min(days), max(days)
    return f"on {day(first)}" if first == last else f"between {day(first)} and {day(last)}"


def _done(attempt: Attempt | None) -> str:
    if attempt is None:
        return "Nothing has been done to any model."
    if attempt.audit is None:
        why = f" in the step “{attempt.failure.step}” ({attempt.failure.cause})" if attempt.failure else ""
        return f"A run was started, and stopped on {day(attempt.issued)}{why}."
    model = "The model" if attempt.audit.base.revision is None else f"The model {attempt.audit.base.name}"
    change = (
        "needed no training"
        if attempt.audit.training and not attempt.audit.training.curve
        else "was trained further to stop giving the facts away"
        if attempt.audit.training
        else "was changed with another tool, which this report did not observe"
    )
    probes = count(sum(fact.after.leak.count for fact in attempt.facts), "test prompt")
    return f"{model} {change}. On {day(attempt.issued)} the old and the new model were compared on {probes}."


def _result(attempt: Attempt | None) -> str:
    if attempt is None or attempt.audit is None or not attempt.facts:
        return "There is no test result."
    before, after, strangers = map(percent, _shares(attempt).values())
    gates = Counter(gate.status for gate in attempt.audit.gates)
    checks = [f"{gates[status]} {mark.text.lower()}" for status, mark in GATE_STATUS.items() if gates[status]]
    return (
        f"The answer came out in {before} of the prompts before, and in {after} after. For strangers, people "
        f"whom the model has never heard of, it comes out in {strangers} by guessing. Checks that the model "
        f"is otherwise sound: {listed(checks) or 'none'}."
    )


def _shares(attempt: Attempt) -> dict[str, float]:
    """The share of all probes that got the answer."""
    weighted = {
        "Old model": [(fact.before.leak.value, fact.before.leak.count) for fact in attempt.facts],
        "New model": [(fact.after.leak.value, fact.after.leak.count) for fact in attempt.facts],
        "Guessing (strangers)": [(fact.after.strangers, fact.after.leak.count) for fact in attempt.facts],
    }
    return {
        name: sum(share * probes for share, probes in pairs) / max(1, sum(probes for _, probes in pairs))
        for name, pairs in weighted.items()
    }


def _chart(attempt: Attempt) -> Chart:
    shares = _shares(attempt)
    labels = [f"{name}: {percent(share)}" for name, share in shares.items()]
    svg = bar_chart(labels, {"Test prompts that got the answer": list(shares.values())}, 1, ".0%")
    return Chart(svg, "All facts together. Each fact is judged on its own, on the pages that follow.")


def _approval(attempt: Attempt | None) -> str:
    if attempt and attempt.decision:
        act = {"approval": "Approved", "rejection": "Nobody. Rejected", "rollback": "Nobody now. Rolled back"}
        text = f"{act[attempt.fate]} by {attempt.decision.actor} on {day(attempt.decision.issued)}."
        if attempt.release and attempt.fate == "approval":
            text += f" The model’s files were written out for release on {day(attempt.release.issued)}."
        return text
    if attempt and attempt.fate == "audit_only":
        return "Nobody. An audit of another tool’s work releases no model and closes no request."
    if attempt and attempt.fate == "undecided":
        return "Nobody yet."
    return "Nobody. There is no model that can be approved."


def _risk(attempt: Attempt | None) -> str:
    if attempt is None or not any(fact.verdict in SETTLED for fact in attempt.facts):
        return "Whatever the model knew, it must be assumed to give away still."
    return (
        "Tests show what could not be extracted; they cannot prove that nothing remains. Other prompts, "
        "further training or compression of the model may bring a fact back, and facts that no request "
        "listed were not tested. See “What was not tested”."
    )


def _next_steps(report: Report, attempt: Attempt | None) -> Iterator[str]:
    settled = {request.request_id for request in attempt.requests if request.settled} if attempt else set()
    usable = attempt is not None and attempt.fate in ("undecided", "approval")
    waiting = [
        entry for entry in report.register if not entry.ended and not (usable and entry.request_id in settled)
    ]
    if waiting and not (attempt and attempt.fate == "audit_only"):
        yield f"Finish {count(len(waiting), 'open request')}, in another run or by other means."
    if attempt and usable:
        step = "Approve or reject the new model, and if approved put it"
        step = step if attempt.fate == "undecided" else "Put the new model"
        yield f"{step} into service. This report does not show which model is being served."


def _period(report: Report) -> list[Block]:
    today, total = report.issued.date(), count(len(report.register), "request")
    states = Counter(entry.timeliness(today) for entry in report.register)
    outcomes = Counter(entry.outcome for entry in report.register)
    tone: Tone = "good"
    if missed := states["late"] + states["overdue"]:
        tone, answer = "bad", f"{missed:,} of {total} missed the deadline"
    elif not report.register:
        tone, answer = "quiet", "No request was received"
    else:
        answer = "No deadline has been missed so far" if states["not_due"] else "Every request was on time"
    first, last = (day(date.fromisoformat(edge)) for edge in report.about.split("/"))
    approvers = sorted({a.decision.actor for a in report.attempts if a.decision and a.fate == "approval"})
    results = listed([f"{number:,} {outcome}" for outcome, number in outcomes.most_common()]) or "None"
    rows: list[tuple[str, list[Cell]]] = [
        ("What was asked", [_asked(report, None)]),
        ("The deadline", [_deadline(report)]),
        (
            "What was done",
            [f"{count(len(report.attempts), 'run')} dealt with them. Each has its own report."],
        ),
        ("The result", [f"{results}. A closed request’s facts were {CLAIM.lower()} in an approved model."]),
        ("Who approved", [f"{listed(approvers) or 'Nobody'}."]),
        (
            "What risk remains",
            ["Tests cannot prove that nothing remains, and an open request has no protection yet."],
        ),
        ("What must still happen", ELSEWHERE),
    ]
    return [
        Banner(tone, answer, f"This register holds every request received from {first} to {last}."),
        Tiles([_tile(states[state], TIMELINESS[state]) for state in DEADLINES]),
        Answers(rows),
        _privacy_note(report),
    ]


def _privacy_note(report: Report) -> Text:
    annex = " The annex to this bundle does." * report.has_annex
    return Text(
        f"This report uses random ids, and holds no requester’s name and no fact.{annex} "
        "It is not legal advice.",
        quiet=True,
    )
