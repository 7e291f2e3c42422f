"""From requests to a batch whose facts each have a β."""

from prefect.runtime import flow_run

from efface.core.popularity import Scores
from efface.operations import batches
from efface.operations.earlier import held_facts, relapsed
from efface.operations.runs import Run
from efface.operations.watching import RUN_STARTED
from efface.popularity.calibration import calibrate
from efface.popularity.sources import score_facts
from efface.tasks.boundary import guarded, step


@guarded
def ingest(run: Run) -> str | None:
    """Read and validate the file into the vault, or go to the queue. Returns the batch, if there is one."""
    if run.rebase:
        batch_id = batches.from_release(run, run.rebase)
    else:
        batch_id = batches.from_queue(run) if run.source is None else batches.from_file(run)
    if batch_id:
        with run.workspace.ledger.transaction(run.actor) as tx:
            tx.record(RUN_STARTED, batch_id=batch_id, details={"flow_run": flow_run.id})
    return batch_id


@step
def find_facts(run: Run, batch_id: str) -> None:
    """Say what the batch will need. Then ask the model about whole subjects, and have it read the documents."""
    from efface.audits.forecast import forecast
    from efface.operations.finding import find

    ledger = run.workspace.ledger
    if "score_popularity" not in ledger.steps(batch_id):
        requests = ledger.requests(ledger.members(batch_id))
        run.forecast = forecast(
            run.reference(batch_id, keep=True), run.settings, requests, not run.audit_only
        )
        run.progress(str(run.forecast), 1, 1)
        find(run, batch_id)


@step
def score_popularity(run: Run, batch_id: str) -> None:
    facts = [*run.facts(batch_id), *relapsed(run, batch_id, held_facts(run, batch_id))]
    scores = score_facts(facts, run.settings, run.progress)
    run.workspace.vault.put(batch_id, "scores", scores)


@step
def calibrate_beta(run: Run, batch_id: str) -> None:
    ledger, vault = run.workspace.ledger, run.workspace.vault
    calibration = calibrate(vault.get(batch_id, "scores", Scores), run.settings.popularity)
    vault.put(batch_id, "calibration", calibration)
    # Each request keeps its own scores after the batch's key is gone.
    scored = {fact.fact_id: fact for fact in calibration.facts}
    requests = ledger.requests(ledger.members(batch_id))
    vault.put_all(f"popularity-{batch_id}", {r.id: [scored[fact.id] for fact in r.facts] for r in requests})
