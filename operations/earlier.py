"""The erasures that the live release already carries. A new batch must not bring one back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from efface.core.parts import Document, Excerpt
from efface.core.requests import Fact, Request, RetainSet
from efface.core.results import Gate, Standing
from efface.core.settings.policy import Policy
from efface.operations.documents import documents_of, probed_passages
from efface.operations.evidence import signed_batch
from efface.operations.runs import Run
from efface.operations.screening import cleared_gaps, keep_cleared, suspects_among
from efface.probes.neighbours import namesakes_among
from efface.probes.phrasing import Phrasing

if TYPE_CHECKING:
    from efface.adapters.model import LanguageModel

GATE = "earlier_erasures"
STEP = "recheck_earlier"

Alarm = Literal["came_back", "doubtful"]
Part = Fact | Excerpt
Standings = Callable[[Sequence[Part], int], dict[str, Standing]]
"""Probes facts and documents, in a first round (0) or with fresh probes (1), and gives their standings by id."""


def recheck(run: Run, batch_id: str) -> tuple[Gate | None, dict[str, Alarm]]:
    """Screen the new weights for every earlier fact in the vault. Returns the gate, and alarms by fact id."""
    requests, shredded = _erased(run, batch_id)
    unchecked = f" Shredded requests, which cannot be checked: {shredded}." if shredded else ""
    if not requests:
        return Gate(name=GATE, status="not_run", rule=unchecked.strip()) if shredded else None, {}
    model, facts = run.audited(batch_id), facts_of(requests)
    attempt = run.attempt(batch_id, [request.id for request in requests])
    vault = run.workspace.vault
    cleared = cleared_gaps(vault, requests)
    gaps = suspects_among(facts, cleared, model, run.settings.model.system_prompts, run.progress)
    suspects = [fact for fact in facts if fact.id in gaps]
    documents = probed_passages(run.workspace, requests)
    alarms = confirmed([*suspects, *documents], on_weights(run, model, run.settings.policy, attempt))
    still_clear = {fact_id: gap for fact_id, gap in (cleared | gaps).items() if fact_id not in alarms}
    keep_cleared(vault, [each for each in requests if any(f.id in gaps for f in each.facts)], still_clear)
    back = sum(alarm == "came_back" for alarm in alarms.values())
    rule = (
        f"Facts of earlier releases that were screened: {len(facts)}; then audited in full: {len(suspects)}. "
        + f"Documents audited: {len(documents)}. " * bool(documents)
        + f"Came back: {back}; none may. In doubt: {len(alarms) - back}.{unchecked}"
    )
    return Gate(name=GATE, status="failed" if back else "passed", rule=rule), alarms


def alarm(first: Standing, second: Standing) -> Alarm | None:
    """Among hundreds of facts some raise an alarm by chance, so blocking a release takes two rounds."""
    if "leaks" in (first, second):
        return "doubtful" if "clear" in (first, second) else "came_back"
    return None if "clear" in (first, second) else "doubtful"


def relapsed(run: Run, batch_id: str, held: Sequence[Fact]) -> list[Fact]:
    """The earlier facts that came back in a failed try on the same release. This batch trains on them too."""
    back = _came_back(run, batch_id)
    return [fact for fact in held if fact.id in back]


def relapsed_documents(run: Run, batch_id: str) -> list[Document]:
    requests = _erased(run, batch_id)[0] if (back := _came_back(run, batch_id)) else []
    return [each for request in requests for each in documents_of(run.workspace, request) if each.id in back]


def failed_by_new_relapse(run: Run, batch_id: str) -> bool:
    """Its one fault is an earlier erasure that it was not trained on, so the same batch can pass next time."""
    if _relapses_in(run, batch_id) <= _came_back(run, batch_id):
        return False
    gates = signed_batch(run.workspace, batch_id)[1].gates
    return all(gate.name == GATE for gate in gates if gate.status == "failed")


def _came_back(run: Run, batch_id: str) -> set[str]:
    """In the other batches that failed on the same release."""
    ledger = run.workspace.ledger
    batch = ledger.batch(batch_id)
    return {
        fact_id
        for failed in ledger.batches(model=batch.model, states=["failed"])
        if failed.parent_id == batch.parent_id and failed.id != batch_id
        for fact_id in _relapses_in(run, failed.id)
    }


def _relapses_in(run: Run, batch_id: str) -> set[str]:
    alarms = run.workspace.ledger.steps(batch_id).get(STEP, {})
    return {fact_id for fact_id, alarm in alarms.items() if alarm == "came_back"}


def without_erased(retain: RetainSet, held: Sequence[Fact]) -> RetainSet:
    """A retain file that is older than an erasure would teach its fact back."""
    if not (retain.facts and held):
        return retain
    from efface.intake.retain import Overlap

    erased = Overlap(RetainSet(facts=tuple(held)))
    return replace(retain, facts=tuple(fact for fact in retain.facts if not erased.holds(fact)))


def held_facts(run: Run, batch_id: str) -> list[Fact]:
    """The facts that the release which the batch builds on erases, as far as the vault still holds them."""
    return facts_of(_erased(run, batch_id)[0])


def with_namesakes(facts: Sequence[Fact], held: Sequence[Fact]) -> set[str]:
    """The facts' subjects, and their namesakes among the earlier erasures, whom training could take for them."""
    own = {fact.subject for fact in facts}
    return own.union(*map(namesakes_among(fact.subject for fact in held), own))


def held_subjects(run: Run, batch_id: str) -> list[str]:
    return [name for request in _erased(run, batch_id)[0] for name in request.whole_subjects]


def facts_of(requests: Sequence[Request]) -> list[Fact]:
    return [fact for request in requests for fact in request.facts]


def confirmed(facts: Sequence[Part], standings: Standings) -> dict[str, Alarm]:
    """Probe the facts, and the suspects among them once more. Returns the alarms by fact id."""
    first = standings(facts, 0) if facts else {}
    suspects = [fact for fact in facts if first[fact.id] != "clear"]
    second = standings(suspects, 1) if suspects else {}
    return {fact_id: raised for fact_id in second if (raised := alarm(first[fact_id], second[fact_id]))}


def on_weights(run: Run, model: LanguageModel, policy: Policy, attempt: int) -> Standings:
    """Every probe of the audit."""
    from efface.audits.documents import document_exposure, document_probes, read_document
    from efface.audits.measuring import examine_all
    from efface.audits.plan import plan_audit
    from efface.audits.standing import exposure

    def of_document(excerpt: Excerpt) -> Standing:
        probes = document_probes(excerpt, run.settings.model.system_prompts)
        return document_exposure(excerpt, probes, read_document(model, excerpt)).standing

    def standings(parts: Sequence[Part], fresh: int) -> dict[str, Standing]:
        facts = [part for part in parts if isinstance(part, Fact)]
        own = replace(policy, seed=policy.seed + fresh)
        plan = plan_audit(facts, own, run.settings.model, attempt=attempt + fresh)
        what = "Confirming alarms" if fresh else "Probing earlier erasures"
        found = zip(facts, examine_all(model, plan, None, what, run.progress), strict=True)
        of_facts = {fact.id: exposure(Phrasing.of(fact), evidence, own).standing for fact, evidence in found}
        return of_facts | {part.id: of_document(part) for part in parts if isinstance(part, Excerpt)}

    return standings


def _erased(run: Run, batch_id: str) -> tuple[list[Request], int]:
    """The live release's requests that are still in the vault, and how many are not."""
    ledger = run.workspace.ledger
    entries = ledger.erased(parent.model) if (parent := run.builds_on(batch_id)) else []
    requests = ledger.requests(entry.id for entry in entries)
    rebased = int(ledger.steps(batch_id)["ingest"].get("unchecked_erasures") or 0)
    return requests, len(entries) - len(requests) + rebased
