"""Measuring the model before and after, and judging each fact."""

from dataclasses import replace

from efface.core.events import Details
from efface.core.popularity import Calibration
from efface.core.results import AuditResult, Gate
from efface.operations import batches, earlier, original, rechecks, scoring
from efface.operations.evidence import save_exchanges
from efface.operations.runs import Run
from efface.tasks.boundary import guarded, step


@step
def audit_before(run: Run, batch_id: str) -> None:
    """Fix the probes, before any training, and put them to the reference model."""
    from efface.audits.measuring import measure
    from efface.audits.plan import plan_audit
    from efface.operations.finding import found_in
    from efface.probes.retain import split_retain

    settings, vault = run.settings, run.workspace.vault
    retain = earlier.without_erased(run.terms(batch_id).retain, earlier.held_facts(run, batch_id))
    found, facts, requested = found_in(run, batch_id), run.facts(batch_id), run.requested(batch_id)
    plan = plan_audit(
        facts,
        settings.policy,
        settings.model,
        inquiries=found.inquiries,
        documents=found.probed,
        retain=retain if run.audit_only else split_retain(retain, settings.policy.seed)[1],
        benchmarks=run.benchmarks,
        requested=requested,
        also_asked=run.also_asked(batch_id, {fact.subject for fact in facts}),
        helper=scoring.helper(settings),
        attempt=run.attempt(batch_id, run.workspace.ledger.members(batch_id)),
    )
    before = measure(
        run.reference(batch_id, keep=True), plan, requested=requested, progress=run.stage("Audit before")
    )
    vault.put(batch_id, "plan", plan)
    vault.put(batch_id, "before", before)


@step
def audit_after(run: Run, batch_id: str) -> None:
    from efface.audits.judging import judge
    from efface.audits.measuring import Measurement, measure
    from efface.audits.plan import AuditPlan

    vault = run.workspace.vault
    plan, before = vault.get(batch_id, "plan", AuditPlan), vault.get(batch_id, "before", Measurement)
    after = measure(run.audited(batch_id), plan, before=before, progress=run.stage("Audit after"))
    tiers = vault.get(batch_id, "calibration", Calibration).tiers
    audit, exchanges = judge(plan, before, after, tiers, run.embedder)
    save_exchanges(run.workspace, batch_id, exchanges)
    vault.put(batch_id, "choices", after.choices)
    vault.put(batch_id, "audit", audit)


@step
def recheck_earlier(run: Run, batch_id: str) -> Details:
    """Add the gate that keeps a release from bringing an earlier erasure back."""
    gate, standings = earlier.recheck(run, batch_id)
    if gate:
        _add_gate(run, batch_id, gate)
    return dict(standings)


@step
def compare_original(run: Run, batch_id: str) -> None:
    """Add the gate that keeps small losses from adding up over many releases."""
    if run.builds_on(batch_id):
        _add_gate(run, batch_id, original.compare(run, batch_id))


@guarded
def reaudit_release(run: Run) -> None:
    if live := batches.live_in_turn(run):
        run.recheck = rechecks.reaudit(run, live)


def _add_gate(run: Run, batch_id: str, gate: Gate) -> None:
    audit = run.workspace.vault.get(batch_id, "audit", AuditResult)
    others = tuple(each for each in audit.gates if each.name != gate.name)
    run.workspace.vault.put(batch_id, "audit", replace(audit, gates=(*others, gate)))
