"""From a file to requests in the ledger, each of them once."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from efface.core.intake import Intake, Rejection, Source
from efface.core.requests import Request, RetainSet
from efface.operations.documents import has_other_text, keep_documents
from efface.operations.workspace import Workspace
from efface.store import requests
from efface.store.tags import content_tag, reference_tag


@dataclass(frozen=True, kw_only=True)
class Submission:
    request_ids: tuple[str, ...]
    """The ledger's ids of the file's good requests, in its order, whether they are new or not."""
    added: tuple[Request, ...]
    rejected: tuple[Rejection, ...]
    skipped: dict[str, int]

    @property
    def already_there(self) -> int:
        return len(self.request_ids) - len(self.added)


def submit(
    workspace: Workspace,
    source: Source,
    actor: str,
    *,
    retain: RetainSet | None = None,
    audit_only: bool = False,
) -> Submission:
    """Validate a file and queue its good requests, all of them or none. `audit_only` stores them unqueued."""
    return enter(workspace, read(workspace, source, retain), actor, audit_only=audit_only)


def read(workspace: Workspace, source: Source, retain: RetainSet | None = None) -> Intake:
    """The file as it is understood. Nothing is stored."""
    from efface.intake.requests import read_requests

    return read_requests(source, workspace.settings.intake, workspace.settings.ledger, retain=retain)


def enter(workspace: Workspace, intake: Intake, actor: str, *, audit_only: bool = False) -> Submission:
    with workspace.ledger.transaction(actor) as tx:
        if audit_only:
            ids = tuple(request.id for request in intake.requests)
            submission = Submission(
                request_ids=ids, added=intake.requests, rejected=intake.rejected, skipped=intake.skipped
            )
        else:
            submission = preview(workspace, intake)
        requests.add(tx, submission.added, audit_only=audit_only)
        for request in submission.added:
            keep_documents(workspace, request)
    return submission


def preview(workspace: Workspace, intake: Intake) -> Submission:
    """What entering these requests would do to the ledger as it is now."""
    ledger, vault, today = workspace.ledger, workspace.vault, date.today()
    contents = [content_tag(vault, request) for request in intake.requests]
    same_content: dict[bytes, dict[date, str]] = defaultdict(dict)
    for tag, entries in ledger.tagged(contents).items():
        same_content[tag] = {entry.received: entry.id for entry in entries if entry.state != "audit_only"}
    references = {r.id: reference_tag(vault, r.reference) for r in intake.requests if r.reference}
    # An id is free again once its request is withdrawn or refused, so that a correction can take it.
    in_use = {
        tag
        for tag, entries in ledger.tagged(references.values()).items()
        if any(entry.state not in ("withdrawn", "refused", "audit_only") for entry in entries)
    }

    ids, added, rejected = [], [], list(intake.rejected)
    for request, content in zip(intake.requests, contents, strict=True):
        twins = same_content[content]
        if request.documents:
            twins = {day: twin for day, twin in twins.items() if not has_other_text(workspace, twin, request)}
        if request.received in twins:
            ids.append(twins[request.received])
        elif twins and request.received == today:
            # A file without dates is dated today each time that it is read.
            ids.append(twins[max(twins)])
        elif references.get(request.id) in in_use:
            reason = (
                f"The ledger already holds a different request {request.reference!r}. "
                "Give this one another request_id, or withdraw that one first."
            )
            rejected += [Rejection(row, reason) for row in intake.rows[request.id]]
        else:
            twins[request.received] = request.id
            ids.append(request.id)
            added.append(request)
    return Submission(
        request_ids=tuple(dict.fromkeys(ids)),
        added=tuple(added),
        rejected=tuple(sorted(rejected)),
        skipped=intake.skipped,
    )
