"""Utility against the base model. Each batch's own gates see only what that batch lost."""

from dataclasses import replace

from efface.core.results import GATES, Gate
from efface.operations.earlier import held_facts, held_subjects
from efface.operations.runs import Run
from efface.store.vault import WORKSPACE

GATE = "original"


def compare(run: Run, batch_id: str) -> Gate:
    """One gate for all the utility gates. Its figures are those of the neighbours."""
    from efface.adapters.model import load_model
    from efface.audits.benchmarks import choices_made
    from efface.audits.gates import gates
    from efface.audits.measuring import Measurement
    from efface.audits.plan import AuditPlan, other_facts_in
    from efface.audits.retention import retention_after, retention_before
    from efface.probes.scope import Scope

    vault, progress = run.workspace.vault, run.stage("Against the original model")
    plan = vault.get(batch_id, "plan", AuditPlan)
    # The base model knows the earlier facts too, and they must not count as something to keep.
    facts = (*plan.facts, *held_facts(run, batch_id))
    whole_subjects = (*plan.whole_subjects, *held_subjects(run, batch_id))
    also_asked = run.also_asked(batch_id, {fact.subject for fact in facts})
    requested = run.requested(batch_id)
    others = other_facts_in(Scope(facts, whole_subjects, requested, also_asked))
    plan = replace(plan, facts=facts, whole_subjects=whole_subjects, other_facts=others)
    progress("Measuring utility", 0, 2)
    model, choices = load_model(run.base.folder, run.settings.model), {}
    for benchmark in plan.benchmarks:
        decided_by = run.base.identity, run.settings.model.chat_options, benchmark
        name = f"choices-{vault.tag('choices', repr(decided_by)).hex()}"
        if not vault.has(WORKSPACE, name):
            vault.put(WORKSPACE, name, choices_made(model, benchmark))
        choices[benchmark.name] = vault.get(WORKSPACE, name, list[int])
    retention = retention_before(model, plan, requested)
    before = Measurement(evidence=[], internals=[], retention=retention, choices=choices)
    del model
    progress("Measuring utility", 1, 2)
    after = replace(
        before,
        retention=retention_after(run.audited(batch_id), plan, before.retention),
        choices=vault.get(batch_id, "choices", dict[str, list[int]]),
    )
    progress("Measuring utility", 2, 2)

    found = {gate.name: gate for gate in gates(plan, before, after, [])}
    failed, passed = (
        [g.name for g in found.values() if g.status == status] for status in ("failed", "passed")
    )
    rule = "The utility gates must also hold against the base model; the figures are for other subjects."
    if failed:
        rule += f" These do not: {'; '.join(GATES[name] for name in failed)}."
    status = "failed" if failed else "passed" if passed else "uninformative"
    return replace(found["neighbours"], name=GATE, status=status, rule=rule)  # type: ignore[arg-type]
