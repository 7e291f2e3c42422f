"""Signing statements inside the caller's ledger transaction, so that each commits with its state change."""

import os
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from securesystemslib.signer import Signer

from efface.core.errors import InputError
from efface.core.parts import kind_of, parts_of
from efface.core.popularity import PopularitySummary
from efface.core.results import FINDINGS, GATES, AuditResult, Exchange, ModelIdentity, TrainingResult
from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Recipe
from efface.core.statements import BatchAudit, Decision, Record, RequestAudit, Statement, Training
from efface.operations.keys import keyring
from efface.operations.workspace import Workspace
from efface.reports.keys import read_public_keys
from efface.reports.statements import read_statement, sign_statement
from efface.store.transaction import Transaction

LIBRARIES = ("efface", "torch", "transformers", "peft")


def sign(workspace: Workspace, tx: Transaction, *records: Record) -> None:
    """Sign records that cite no other, such as a `Failure` or one `Shredding` for each request."""
    signer = keyring(workspace).signer()
    for record in records:
        _store(tx, record, signer)


def sign_batch(
    workspace: Workspace,
    tx: Transaction,
    batch_id: str,
    audit: AuditResult,
    *,
    base: ModelIdentity,
    weights_digest: str,
    adapter_digest: str | None = None,
    parent_digest: str | None = None,
    registered_as: str | None = None,
    training: TrainingResult | None = None,
    popularity: PopularitySummary | None = None,
) -> None:
    """Sign a batch's statement and one for each of its requests, whether it passed or not.

    `parent_digest` is that of the release that "before" was measured on. An audit has no `training`.
    """
    ledger, signer = workspace.ledger, keyring(workspace).signer()
    members = ledger.members(batch_id)
    batch = BatchAudit(
        batch_id=batch_id,
        base=base,
        parent_digest=parent_digest,
        adapter_digest=adapter_digest,
        weights_digest=weights_digest,
        registered_as=registered_as,
        request_count=len(members),
        policy=signed_fields(audit.policy),
        gates=audit.gates,
        gates_passed=audit.gates_passed,
        tiers=audit.tiers,
        not_run=audit.not_run,
        training=_training(training) if training else None,
        popularity=popularity,
        gate_titles=GATES,
        finding_texts=FINDINGS,
        environment=_environment(),
    )
    _store(tx, batch, signer)
    cited, _ = signed_batch(workspace, batch_id)

    results = {result.fact_id: result for result in audit.facts}
    unfinished = set(training.unfinished if training else ())
    entries = {entry.id: entry for entry in ledger.entries(members)}
    for request in ledger.requests(members):
        entry, fact_ids = entries[request.id], [part.id for part in parts_of(request)]
        untested = Counter(kind_of(fact_id) for fact_id in fact_ids if fact_id not in results)
        record = RequestAudit(
            request_id=request.id,
            batch_id=batch_id,
            batch_statement=cited,
            regulation=entry.regulation,
            received=entry.received,
            deadline=entry.deadline,
            facts=tuple(results[fact_id] for fact_id in fact_ids if fact_id in results),
            unfinished=tuple(fact_id for fact_id in fact_ids if fact_id in unfinished),
            facts_not_processed=untested["fact"],
            subjects_not_processed=untested["subject"],
            documents_not_processed=untested["document"],
        )
        _store(tx, record, signer)


def sign_decision(
    workspace: Workspace,
    tx: Transaction,
    kind: Literal["approval", "rejection", "release", "rollback"],
    batch_id: str,
    *,
    unchecked_erasures: int = 0,
) -> None:
    """Sign a decision on the weights that a batch's statement binds."""
    cited, batch = signed_batch(workspace, batch_id)
    decision = Decision(
        kind=kind,
        batch_id=batch_id,
        batch_statement=cited,
        weights_digest=batch.weights_digest,
        unchecked_erasures=unchecked_erasures,
    )
    sign(workspace, tx, decision)


def signed_batch(workspace: Workspace, batch_id: str) -> tuple[str, BatchAudit]:
    """The digest by which the batch's statement is cited, and its record."""
    for sealed in workspace.ledger.statements(kind="signed_batch", batch_id=batch_id):
        signed = read_statement(
            sealed, read_public_keys(keyring(workspace).public), f"The report of {batch_id}"
        )
        if isinstance(signed.statement.record, BatchAudit):
            return signed.digest, signed.statement.record
    raise InputError(f"{batch_id} has no signed audit.")


def save_exchanges(workspace: Workspace, batch_id: str, exchanges: Sequence[Exchange]) -> None:
    """Keep a batch's probes and replies for the annex, each under the key of its own request."""
    requests = workspace.ledger.requests(workspace.ledger.members(batch_id))
    owner = {fact.id: request.id for request in requests for fact in parts_of(request)}
    own: dict[str, list[Exchange]] = {request.id: [] for request in requests}
    for exchange in exchanges:
        if exchange.fact_id in owner:
            own[owner[exchange.fact_id]].append(exchange)
    workspace.vault.put_all(f"exchanges-{batch_id}", own)


def load_exchanges(
    workspace: Workspace, batch_id: str, request_ids: Sequence[str]
) -> dict[str, tuple[Exchange, ...]]:
    """By request id; shredded requests are left out. Personal data."""
    return workspace.vault.get_all(request_ids, f"exchanges-{batch_id}", tuple[Exchange, ...])


def _store(tx: Transaction, record: Record, signer: Signer) -> None:
    issued = datetime.now().astimezone().replace(microsecond=0)
    statement = Statement(actor=tx.actor, issued=issued, ledger_head=tx.head, record=record)
    tx.record(
        f"signed_{record.kind}",
        batch_id=getattr(record, "batch_id", None),
        request_id=getattr(record, "request_id", None),
        statement=sign_statement(statement, signer),
    )


def _training(result: TrainingResult) -> Training:
    return Training(
        recipe=signed_fields(result.recipe),
        curve=result.curve,
        seconds=result.seconds,
        hardware=result.hardware,
    )


def signed_fields(settings: Policy | Recipe) -> dict[str, Any]:
    """A path can identify a person, and what is signed cannot be taken back."""
    return {
        name: "local folder" if os.sep in str(value) and Path(str(value)).is_dir() else value
        for name, value in asdict(settings).items()
    }


def _environment() -> dict[str, str]:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return {
        **{name: version(name) for name in LIBRARIES},
        "python": platform.python_version(),
        "machine": machine,
    }
