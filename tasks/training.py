"""Making the weights that are audited."""

import shutil
from dataclasses import dataclass, replace

from efface.core.digests import folder_digest
from efface.core.events import Details
from efface.core.popularity import Calibration
from efface.operations.artifacts import Artifacts, Weights, checked, release_of
from efface.operations.earlier import held_facts, relapsed, with_namesakes, without_erased
from efface.operations.runs import Run
from efface.store.vault import Vault
from efface.tasks.boundary import step


@dataclass(frozen=True)
class Checkpoints:
    """Under the batch's key: the optimizer's state and the lessons give the facts away."""

    vault: Vault
    batch_id: str

    def load(self) -> bytes | None:
        stored = self.vault.has(self.batch_id, "checkpoint")
        return self.vault.get_bytes(self.batch_id, "checkpoint") if stored else None

    def save(self, content: bytes) -> None:
        self.vault.put_bytes(self.batch_id, "checkpoint", content)


@step
def unlearn(run: Run, batch_id: str) -> Details:
    """Train on the reference model, and write one adapter that carries the earlier erasures too."""
    from efface.adapters import merging, training
    from efface.audits.judging import clear_parts
    from efface.audits.measuring import Measurement
    from efface.audits.plan import AuditPlan
    from efface.operations.finding import found_in
    from efface.probes.retain import split_retain

    workspace, files = run.workspace, Artifacts(run.workspace, batch_id)
    held = held_facts(run, batch_id)
    retain = without_erased(run.terms(batch_id).retain, held)
    parent = run.builds_on(batch_id)
    earlier = workspace.ledger.steps(parent.id).get("unlearn", {}) if parent else {}
    spent = float(earlier.get("decline_drift") or 0)
    plan, before = (
        workspace.vault.get(batch_id, "plan", AuditPlan),
        workspace.vault.get(batch_id, "before", Measurement),
    )
    facts = [*run.facts(batch_id), *relapsed(run, batch_id, held)]
    result = training.unlearn(
        run.reference(batch_id, keep=False, trains=True),
        facts,
        workspace.vault.get(batch_id, "calibration", Calibration).betas,
        run.settings.recipe,
        files.change if parent else files.adapter,
        base=run.base.identity,
        subjects=[inquiry.subject for inquiry in plan.inquiries],
        documents=found_in(run, batch_id).trained,
        retain=split_retain(retain, run.settings.policy.seed)[0],
        requested=run.requested(batch_id),
        also_asked=run.also_asked(batch_id, with_namesakes(facts, held)),
        earlier=held,
        unknown=clear_parts(plan, before),
        decline_budget=training.DECLINE_SHARE * run.settings.policy.max_drift - spent,
        progress=run.progress,
        on_step=run.reporter.trained,
        checkpoints=Checkpoints(workspace.vault, batch_id),
    )
    if parent:
        digest = release_of(parent).adapter_digest
        merging.stack(checked(Artifacts(workspace, parent.id).adapter, digest), files.change, files.adapter)
        shutil.rmtree(files.change)
    workspace.vault.put(batch_id, "training", result)
    return {"decline_drift": round(spent + result.decline_drift, 4)}


@step
def merge_weights(run: Run, batch_id: str) -> None:
    from efface.adapters.merging import merge

    files = Artifacts(run.workspace, batch_id)
    adapter = run.adapter or files.adapter
    digest = merge(run.base.folder, adapter, files.weights, run.settings.model)
    run.workspace.vault.put(batch_id, "weights", Weights(files.weights, digest, folder_digest(adapter)))


@step
def read_candidate(run: Run, batch_id: str) -> None:
    """Someone else's full weights are audited where they lie."""
    source = run.resolve(replace(run.settings.model, name=str(run.candidate), revision=None))
    run.workspace.vault.put(batch_id, "weights", Weights(source.folder, source.identity.digest, None))
