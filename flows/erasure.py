"""The pipelines. Only random ids pass between their tasks."""

from prefect import flow

from efface.tasks.auditing import (
    audit_after,
    audit_before,
    compare_original,
    reaudit_release,
    recheck_earlier,
)
from efface.tasks.boundary import unattended
from efface.tasks.preparing import calibrate_beta, find_facts, ingest, score_popularity
from efface.tasks.recording import goes_on, publish, register, sign_report
from efface.tasks.training import merge_weights, read_candidate, unlearn


@flow(name="erasure", persist_result=False, log_prints=False, retries=0)
def erasure() -> str | None:
    """Erase a file's requests, or else resume the unfinished batch or take the next from the queue."""
    with unattended(None):
        batch = ingest()
        if batch:
            find_facts(batch)
            score_popularity(batch)
            calibrate_beta(batch)
            audit_before(batch)
            unlearn(batch)
            merge_weights(batch)
            audit_after(batch)
            recheck_earlier(batch)
            compare_original(batch)
            register(batch)
            sign_report(batch)
            publish(batch)
        return batch


@flow(name="audit", persist_result=False, log_prints=False, retries=0)
def audit(merged: bool) -> str | None:
    """Audit unlearning that was done elsewhere: an adapter, or weights that are merged already."""
    batch = ingest()
    if batch:
        (read_candidate if merged else merge_weights)(batch)
        find_facts(batch)
        score_popularity(batch)
        calibrate_beta(batch)
        audit_before(batch)
        audit_after(batch)
        sign_report(batch)
        publish(batch)
    return batch


@flow(name="queue", persist_result=False, log_prints=False, retries=0)
def queue(model_id: str | None = None) -> None:
    """What the schedule runs: batch after batch, until the queue is empty or a candidate awaits approval."""
    while True:
        with unattended(model_id):
            if not ((batch := erasure()) and goes_on(batch)):
                return


@flow(name="reaudit", persist_result=False, log_prints=False, retries=0)
def reaudit(model_id: str | None = None) -> None:
    """Put fresh probes to the live release, and queue again the requests that it gives away."""
    with unattended(model_id):
        reaudit_release()
