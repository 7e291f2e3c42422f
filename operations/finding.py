"""From whole subjects and documents to what can be trained on and tested: facts, and passages."""

from dataclasses import dataclass, replace

from efface.audits.claims import Inquiry
from efface.core.parts import Excerpt, subjects_of
from efface.core.requests import Fact, Request
from efface.operations import earlier
from efface.operations.documents import PROBED, documents_of
from efface.operations.runs import Run
from efface.probes.phrasing import Phrasing


@dataclass(frozen=True)
class Found:
    inquiries: list[Inquiry]
    trained: list[Excerpt]
    probed: list[Excerpt]


def found_in(run: Run, batch_id: str) -> Found:
    return run.workspace.vault.get_all([batch_id], "found", Found).get(batch_id, Found([], [], []))


def find(run: Run, batch_id: str) -> None:
    """Confirmed findings join their request's facts for good, so that later batches and releases test them too."""
    from efface.audits.discovery import inquire
    from efface.audits.documents import survey
    from efface.popularity.records import records_about

    workspace, policy = run.workspace, run.settings.policy
    requests = workspace.ledger.requests(workspace.ledger.members(batch_id))
    subjects = {request.id: subjects_of(request, policy.attributes) for request in requests}
    everyone = [subject for own in subjects.values() for subject in own]
    relapsed = earlier.relapsed_documents(run, batch_id)
    if not (everyone or relapsed or any(request.documents for request in requests)):
        return
    model, records = run.reference(batch_id, keep=True), records_about(everyone, run.settings.popularity)
    found, seed = Found([], [], []), policy.seed + run.attempt(batch_id, list(subjects))
    for request in requests:
        inquiries: list[Inquiry] = []
        for subject in subjects[request.id]:
            run.progress("Looking for facts", len(found.inquiries) + len(inquiries), len(everyone))
            inquiries.append(inquire(model, subject, records[subject.id]))
        excerpts = [survey(model, each, seed, run.progress) for each in documents_of(workspace, request)]
        found.inquiries.extend(inquiries)
        found.trained.extend(trained for trained, _ in excerpts)
        found.probed.extend(probed for _, probed in excerpts)
        with workspace.ledger.transaction(run.actor):
            (current,) = workspace.ledger.requests([request.id])
            workspace.vault.put(request.id, "request", _with_findings(current, inquiries))
            if excerpts:
                workspace.vault.put(request.id, PROBED, [probed for _, probed in excerpts])
    found.trained.extend(survey(model, each, seed)[0] for each in relapsed)
    run.progress("Looking for facts", len(everyone), len(everyone))
    workspace.vault.put(batch_id, "found", found)


def _with_findings(request: Request, inquiries: list[Inquiry]) -> Request:
    def is_new(fact: Fact, known: tuple[Fact, ...]) -> bool:
        own = (each for each in known if each.subject == fact.subject)
        return not any(Phrasing.of(each).secret.is_in(fact.answer) for each in own)

    confirmed, doubtful = (
        [f for each in inquiries for f in each.believed(b)] for b in ("confirmed", "doubtful")
    )
    facts = (*request.facts, *(fact for fact in confirmed if is_new(fact, request.facts)))
    doubts = (*request.doubtful, *(fact for fact in doubtful if is_new(fact, request.doubtful)))
    return replace(request, facts=facts, doubtful=tuple(fact for fact in doubts if is_new(fact, facts)))
