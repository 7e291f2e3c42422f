"""A request's documents. They are copied into the vault, so that the files can be deleted at once."""

from pathlib import Path

from efface.core.errors import InputError
from efface.core.files import write_whole
from efface.core.parts import Document, Excerpt, part_id
from efface.core.requests import Request
from efface.operations.workspace import Workspace

PROBED = "probed-passages"


def _text_and_terms(path: str) -> tuple[str, dict[str, str] | None]:
    from efface.intake.documents import read_document, read_terms

    try:
        return read_document(Path(path)), read_terms(Path(path))
    except (InputError, OSError) as error:
        raise InputError(f"The document {path} cannot be used. {error}") from error


def _read(path: str, key: str) -> Document:
    from efface.probes.documents import find_terms

    text, own = _text_and_terms(path)
    return Document(id=key, text=text, stand_ins=find_terms(text) if own is None else own)


def keep_documents(workspace: Workspace, request: Request) -> None:
    for index, path in enumerate(request.documents):
        workspace.vault.put(request.id, key := part_id(request, "document", index), _read(path, key))


def has_other_text(workspace: Workspace, owner: str, request: Request) -> bool:
    """Whether a file was edited since the ledger's request `owner` named it."""
    stored = (each for twin in workspace.ledger.requests([owner]) for each in documents_of(workspace, twin))
    return any(
        each.text != _text_and_terms(path)[0] for each, path in zip(stored, request.documents, strict=False)
    )


def documents_of(workspace: Workspace, request: Request) -> list[Document]:
    """A request that was stored with its paths alone gets its copies now."""
    keys = [part_id(request, "document", index) for index in range(len(request.documents))]
    if not all(workspace.vault.has(request.id, key) for key in keys):
        keep_documents(workspace, request)
    return [workspace.vault.get(request.id, key, Document) for key in keys]


def probed_passages(workspace: Workspace, requests: list[Request]) -> list[Excerpt]:
    """What the latest audit of each document tested, for later checks that it is still erased."""
    found = workspace.vault.get_all([each.id for each in requests if each.documents], PROBED, list[Excerpt])
    return [excerpt for excerpts in found.values() for excerpt in excerpts]


def write_terms(document: Path) -> tuple[Path, int]:
    """The dictionary that Efface would use, as a file for the user to edit."""
    from efface.intake.documents import terms_path
    from efface.reports.spreadsheets import to_csv

    if (path := terms_path(document)).exists():
        raise InputError(f"{path} exists, and may hold your edits. Delete it to start again.")
    terms = _read(str(document), "").stand_ins
    write_whole(path, to_csv(("term", "stand_in"), terms.items()))
    return path, len(terms)
