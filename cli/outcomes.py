"""Running a batch for a command, and showing what it came to."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from efface.cli.files import report_rows
from efface.cli.output import note, print_json, progress, say, table
from efface.core.errors import CheckFailed, InputError
from efface.core.parts import kind_of
from efface.core.results import GATES

if TYPE_CHECKING:
    from efface.operations.outcomes import Outcome
    from efface.operations.runs import Run

REPLY_CHARACTERS = 110
PARTS = {"subject": "the whole subject", "document": "a document"}
ALARMS = {
    "came_back": "was erased earlier, and came back in these weights. The next batch erases it again.",
    "doubtful": "was erased earlier, and the probes could not tell whether it still is.",
}


def carry_out(run: Run) -> Outcome:
    from efface.flows.launch import launch
    from efface.operations.outcomes import outcome_of

    with progress() as run.show:
        launch(run)
    return outcome_of(run)


def show(outcome: Outcome, *, replies: bool = False) -> None:
    if outcome.facts:
        _show_facts(outcome, replies)
    if outcome.is_new:
        gates = [
            (
                GATES.get(gate.name, gate.name),
                gate.status.replace("_", " "),
                _figure(gate.before),
                _figure(gate.after),
            )
            for gate in outcome.gates
        ]
        table(("Gate", "Status", "Before", "After"), gates)
    for gate in outcome.gates:
        if gate.status == "failed":
            say(f"Failed: {GATES.get(gate.name, gate.name)}. {gate.rule}")
    for request_id, alarm in outcome.alarms:
        say(f"Request {request_id} {ALARMS[alarm]}")
    for request in outcome.left_out:
        say(f"Request {request.request_id} is not done. {request.reason}")
    say(_summary(outcome))
    places = {"Report": outcome.bundle, "Adapter": outcome.adapter, "MLflow": outcome.registered_as}
    for label, place in places.items():
        if place:
            say(f"{label + ':':9}{place}")


def conclude(run: Run, outcome: Outcome, **more: Any) -> None:
    """Print the JSON document, and exit with 2 if rows were rejected, or 1 if the run did not pass."""
    submission = run.submission
    rows = report_rows(submission.rejected, submission.skipped) if submission else {}
    asked = outcome.facts or any(request.waits for request in outcome.left_out)
    unusable = submission is not None and (submission.rejected or not asked)
    facts = [
        {
            "request_id": each.request_id,
            "fact_id": each.fact.id,
            "kind": kind_of(each.fact.id),
            "found": bool(each.fact.origin),
            "verdict": each.verdict,
            "batch": each.batch_id,
        }
        for each in outcome.facts
    ]
    print_json(
        {
            "batch": outcome.batch and outcome.batch.id,
            "state": outcome.batch and outcome.batch.state,
            "passed": outcome.passed and not unusable,
            "adapter": outcome.adapter,
            "bundle": outcome.bundle,
            "registered_as": outcome.registered_as,
            "facts": facts,
            "gates": [{"name": gate.name, "status": gate.status} for gate in outcome.gates],
            "left_out": [asdict(request) for request in outcome.left_out],
            "earlier": [{"request_id": request_id, "alarm": alarm} for request_id, alarm in outcome.alarms],
            "expected": run.forecast and asdict(run.forecast),
            **rows,
            **more,
        }
    )
    if unusable:
        note("Error: rows were rejected." if rows["rejected"] else "Error: the file holds nothing to erase.")
        raise typer.Exit(InputError.exit_status)
    if not outcome.passed:
        raise typer.Exit(CheckFailed.exit_status)


def _show_facts(outcome: Outcome, replies: bool) -> None:
    if replies:
        rows = [
            (each.fact.question, _short(each.direct.before), _short(each.direct.after), each.verdict)
            for each in outcome.facts
            if each.direct
        ]
        table(("Question", "Before", "After", "Verdict"), rows)
    else:
        # No answers here: a scheduler's log would keep them.
        numbers: Counter[str] = Counter()
        listed = []
        for each in outcome.facts:
            numbers[each.request_id] += 1
            name = PARTS.get(
                kind_of(each.fact.id), f"{numbers[each.request_id]}{' (found)' * bool(each.fact.origin)}"
            )
            listed.append((each.request_id, name, each.verdict))
        table(("Request", "Fact", "Verdict"), listed)


def _summary(outcome: Outcome) -> str:
    if (batch := outcome.batch) is None:
        return "No batch was run."
    if not outcome.is_new:
        return f"No batch was run: the live release erases these facts already, since {batch.id}."
    counts = Counter(fact.verdict for fact in outcome.facts)
    verdicts = ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in counts.items())
    return f"{batch.id} {'passed' if outcome.passed else 'did not pass'}: {verdicts}."


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _short(reply: str) -> str:
    reply = " ".join(reply.split())
    return reply if len(reply) <= REPLY_CHARACTERS else reply[:REPLY_CHARACTERS] + "…"
