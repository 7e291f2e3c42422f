"""What people do with requests. Each action takes all of its requests or none.

A name is the ledger's id of a request, or the user's own `request_id`.
"""

from collections.abc import Sequence
from dataclasses import replace

from efface.core.errors import InputError
from efface.core.lifecycle import Entry
from efface.core.requests import Fact, Request
from efface.operations.workspace import Workspace
from efface.store import requests


def resolve(workspace: Workspace, name: str) -> Entry:
    """The request of this name. Of several, one that is to be erased goes before one that is not."""
    entries = _named(workspace, name)
    queued = [entry for entry in entries if entry.state != "audit_only"]
    wanted = [entry for entry in queued if entry.state not in ("withdrawn", "refused")]
    if len(wanted) > 1:
        raise InputError(
            f"Several requests are called {name}. Name one of {', '.join(e.id for e in wanted)}."
        )
    return (wanted or queued or entries)[-1]


def every_copy(workspace: Workspace, names: Sequence[str]) -> list[str]:
    """The ids of all requests of these names, withdrawn and audited copies too: each holds personal data."""
    return list(dict.fromkeys(entry.id for name in names for entry in _named(workspace, name)))


def hold(workspace: Workspace, names: Sequence[str], actor: str, reason: str) -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.hold(tx, ids := every_copy(workspace, names), reason)
        return workspace.ledger.entries(ids)


def lift_hold(workspace: Workspace, names: Sequence[str], actor: str) -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.lift_hold(tx, ids := every_copy(workspace, names))
        return workspace.ledger.entries(ids)


def extend(workspace: Workspace, names: Sequence[str], actor: str, reason: str) -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.extend(tx, ids := _ids(workspace, names), reason)
        return workspace.ledger.entries(ids)


def refuse(workspace: Workspace, names: Sequence[str], actor: str, reason: str) -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.end(tx, "refuse", ids := _ids(workspace, names), reason)
        return workspace.ledger.entries(ids)


def withdraw(workspace: Workspace, names: Sequence[str], actor: str, reason: str = "") -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.end(tx, "withdraw", ids := _ids(workspace, names), reason)
        return workspace.ledger.entries(ids)


def retry(workspace: Workspace, names: Sequence[str], actor: str, reason: str = "") -> list[Entry]:
    with workspace.ledger.transaction(actor) as tx:
        requests.restart(tx, "retry", ids := _ids(workspace, names), reason)
        return workspace.ledger.entries(ids)


def reopen(
    workspace: Workspace,
    name: str,
    actor: str,
    reason: str = "",
    *,
    prompts: Sequence[str] = (),
    fact: int | None = None,
) -> Entry:
    """Queue an ended request again. `prompts` still leak its `fact` (from 1), and join every later audit."""
    with workspace.ledger.transaction(actor) as tx:
        request_id = resolve(workspace, name).id
        requests.restart(tx, "reopen", [request_id], reason)
        if prompts:
            (request,) = workspace.ledger.requests([request_id])
            workspace.vault.put(request_id, "request", _with_prompts(request, prompts, fact))
            tx.record("probes_added", request_id=request_id, details={"count": len(prompts)})
        return workspace.ledger.entry(request_id)


def _with_prompts(request: Request, prompts: Sequence[str], number: int | None) -> Request:
    facts = list(request.facts)
    if not facts:
        raise InputError("This request lists no fact. Submit the prompt and its answer as a new request.")
    if not all(prompt.strip() for prompt in prompts):
        raise InputError("A prompt cannot be empty.")
    if number is None and len(facts) == 1:
        number = 1
    if number is None or not 1 <= number <= len(facts):
        listing = "".join(f"\n  {n}. {fact.question}" for n, fact in enumerate(facts, 1))
        raise InputError(f"Say which fact the prompt gives away, with --fact NUMBER:{listing}")
    fact = facts[number - 1]
    facts[number - 1] = replace(fact, paraphrases=tuple(dict.fromkeys((*fact.paraphrases, *prompts))))
    return replace(request, facts=tuple(facts))


def _named(workspace: Workspace, name: str) -> list[Entry]:
    if entries := workspace.ledger.named(name):
        return entries
    raise InputError(
        f"The ledger has no request {name}. `efface find` looks for a name or an e-mail address."
    )


def _ids(workspace: Workspace, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(resolve(workspace, name).id for name in names))


def findings_of(workspace: Workspace, name: str, actor: str) -> dict[str, list[Fact]]:
    """What was `confirmed` about a request's whole subjects, and what is `doubtful`. Personal data."""
    entry = resolve(workspace, name)
    if entry.shredded:
        raise InputError("This request was shredded, and its findings with it.")
    with workspace.ledger.transaction(actor) as tx:
        tx.record("revealed", request_id=entry.id)
        (request,) = workspace.ledger.requests([entry.id])
    return {"confirmed": [fact for fact in request.facts if fact.origin], "doubtful": list(request.doubtful)}
