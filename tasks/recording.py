"""Registering a batch, signing it, and writing its bundle."""

from efface.core.events import Details
from efface.core.lifecycle import Release
from efface.core.parts import parts_of
from efface.core.popularity import Calibration
from efface.core.results import AuditResult, TrainingResult
from efface.operations.artifacts import Artifacts, Weights, follow_ledger, registry, release_of
from efface.operations.evidence import sign_batch
from efface.operations.releases import approve
from efface.operations.runs import Run
from efface.operations.watching import PUBLISHED
from efface.store import batches
from efface.store.registry import Version, version_uri
from efface.tasks.boundary import guarded, step


@step
def register(run: Run, batch_id: str) -> Details:
    """A batch that did not pass is registered too, for comparison. It never gets an alias."""
    workspace, vault = run.workspace, run.workspace.vault
    base = run.base.identity.name
    if run.base.identity.revision is None:
        # MLflow is given a link, because the folder's own path can identify a person.
        link = workspace.home / "models" / run.base.identity.digest
        link.parent.mkdir(exist_ok=True, mode=0o700)
        link.unlink(missing_ok=True)
        link.symlink_to(run.base.folder)
        base = str(link)
    adapter_digest = str(vault.get(batch_id, "weights", Weights).adapter_digest)
    version = registry(workspace).register(
        workspace.ledger.batch(batch_id).model_id,
        batch_id,
        Artifacts(workspace, batch_id).adapter,
        Version(base=base, identity=run.base.identity, adapter_digest=adapter_digest),
        vault.get(batch_id, "training", TrainingResult),
        vault.get(batch_id, "audit", AuditResult),
    )
    return {"version": version}


@guarded
def sign_report(run: Run, batch_id: str) -> None:
    """End the batch: its verdicts and its signed statements commit together, and its key is destroyed."""
    ledger, vault = run.workspace.ledger, run.workspace.vault
    if (batch := ledger.batch(batch_id)).state != "running":
        return
    audit, weights = vault.get(batch_id, "audit", AuditResult), vault.get(batch_id, "weights", Weights)
    verdict = {fact.fact_id: fact.verdict for fact in audit.facts}
    requests = ledger.requests(ledger.members(batch_id))
    verdicts = {
        r.id: {part.id: verdict[part.id] for part in parts_of(r) if part.id in verdict} for r in requests
    }
    base, release, parent = run.terms(batch_id).base, None, None
    if batch.kind == "erasure":
        release = Release(
            version=str(ledger.steps(batch_id)["register"]["version"]),
            base_digest=base.digest,
            adapter_digest=str(weights.adapter_digest),
            weights_digest=weights.digest,
        )
        parent = release_of(earlier).weights_digest if (earlier := run.builds_on(batch_id)) else None
    with ledger.transaction(run.actor) as tx:
        if release:
            batches.finish(tx, batch_id, "candidate" if audit.gates_passed else "failed", verdicts, release)
        else:
            batches.finish(tx, batch_id, "audited", verdicts)
        sign_batch(
            run.workspace,
            tx,
            batch_id,
            audit,
            base=base,
            weights_digest=weights.digest,
            adapter_digest=weights.adapter_digest,
            parent_digest=parent,
            registered_as=version_uri(batch.model_id, release.version) if release else None,
            training=vault.get(batch_id, "training", TrainingResult) if release else None,
            popularity=vault.get(batch_id, "calibration", Calibration).summary,
        )


@guarded
def publish(run: Run, batch_id: str) -> None:
    """What follows from the ledger: an automatic approval, the bundle and the MLflow aliases."""
    from efface.operations.export import export_bundle

    workspace, ledger = run.workspace, run.workspace.ledger
    if workspace.settings.pipeline.auto_approve and ledger.batch(batch_id).state == "candidate":
        approve(workspace, batch_id, "the setting pipeline.auto_approve")
    export_bundle(workspace, run.actor, batch_id, Artifacts(workspace, batch_id).bundle)
    follow_ledger(workspace, ledger.batch(batch_id).model)
    with ledger.transaction(run.actor) as tx:
        tx.record(PUBLISHED, batch_id=batch_id)


@guarded
def goes_on(run: Run, batch_id: str) -> bool:
    """Whether the next batch can start at once. A candidate waits for a person, and the next builds on it."""
    return run.workspace.ledger.batch(batch_id).state in ("failed", "approved")
