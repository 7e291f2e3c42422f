"""Writing a copy of a training corpus without what was asked to be erased, with signed counts."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from efface.core.digests import tree_digest
from efface.core.errors import InputError
from efface.core.files import whole_folder, write_whole
from efface.core.parts import subjects_of
from efface.core.statements import Scrub
from efface.operations.documents import documents_of
from efface.operations.evidence import sign
from efface.operations.keys import check_signing, keyring
from efface.operations.workspace import Workspace
from efface.popularity.corpus_text import find_files
from efface.popularity.records import Finder
from efface.popularity.scrubbing import copy_without
from efface.probes.names import subject_in_question
from efface.reports.bundle import STATEMENTS, pack


@dataclass(frozen=True, slots=True)
class Scrubbed:
    record: Scrub
    out: Path
    bundle: Path


def scrub(workspace: Workspace, corpus: Path, out: Path | None, actor: str) -> Scrubbed:
    """For every request that was not refused or withdrawn. The corpus itself is never changed."""
    corpus, ledger = corpus.resolve(), workspace.ledger
    if not corpus.exists():
        raise InputError(f"There is no file or folder {corpus}.")
    out = (out or corpus.with_name(f"scrubbed-{corpus.name}")).resolve()
    if out.exists() or out.is_relative_to(corpus):
        raise InputError(f"{out} exists, or lies inside the corpus. Name a new place with --out.")
    entries = [each for each in ledger.page() if each.state not in ("refused", "withdrawn")]
    if not (held := ledger.requests(entry.id for entry in entries)):
        raise InputError("The ledger holds no request whose records could be removed. Submit some first.")
    check_signing(workspace)
    finder = Finder()
    for request in held:
        for subject in subjects_of(request, ()):
            finder.add_subject(request.id, subject)
        for fact in request.facts:
            finder.add_fact(request.id, fact, fact.subject or subject_in_question(fact))
        for document in documents_of(workspace, request):
            finder.add_document(request.id, document.text)

    counts, by_request = Counter[bool](), Counter[str]()

    def keeps(text: str) -> bool:
        by_request.update(keys := finder.keys_in(text))
        counts[not keys] += 1
        return not keys

    files = find_files([corpus])
    with whole_folder(out.with_name(f".{out.name}.draft")) as draft:
        for file in files:
            target = (
                draft / corpus.name / (file.relative_to(corpus) if file.is_relative_to(corpus) else file.name)
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            copy_without(file, target, keeps)
        record = Scrub(
            files=len(files),
            records=counts.total(),
            removed=counts[False],
            by_request=dict(by_request),
            unchecked_erasures=len(entries) - len(held),
            copy_digest=tree_digest(draft / corpus.name),
        )
        (draft / corpus.name).rename(out)
    out.with_name(f".{out.name}.draft").rmdir()
    with ledger.transaction(actor) as tx:
        sign(workspace, tx, record)
        statement = ledger.statements(kind="signed_scrub")[-1]
    issued, bundle = (
        datetime.now().astimezone().replace(microsecond=0),
        out.with_name(f"{out.name}.signed.zip"),
    )
    write_whole(bundle, pack({STATEMENTS: statement + b"\n"}, issued, None, keyring(workspace).signer()))
    return Scrubbed(record, out, bundle)
