"""Testing a live release again: its weights with fresh probes, or the endpoint that serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from efface.core.errors import CheckFailed, InputError
from efface.core.lifecycle import Batch
from efface.core.parts import parts_of
from efface.core.progress import Progress, silent
from efface.core.requests import Fact, Request
from efface.core.results import Standing
from efface.core.settings.policy import Policy
from efface.core.settings.popularity import HelperSettings
from efface.core.statements import Recheck
from efface.operations.artifacts import weights_of
from efface.operations.documents import probed_passages
from efface.operations.earlier import Alarm, Part, confirmed, facts_of, on_weights
from efface.operations.evidence import sign, signed_batch, signed_fields
from efface.operations.keys import check_signing
from efface.operations.releases import live_release
from efface.operations.runs import Run
from efface.operations.workspace import Workspace
from efface.store import batches

REPLY_TOKENS = 512


def reaudit(run: Run, live: Batch) -> Recheck:
    """Each re-audit draws other strangers and decoys. A request that it finds leaking is queued again."""
    from efface.adapters.model import load_model

    workspace, ledger = run.workspace, run.workspace.ledger
    weights, (requests, shredded) = weights_of(workspace, live), _held(workspace, live)
    rounds = len(ledger.events(kind="signed_reaudit")) + 1
    policy = replace(run.settings.policy, seed=run.settings.policy.seed + 2 * rounds)
    alarms = confirmed(
        _parts(workspace, requests), on_weights(run, load_model(weights, run.settings.model), policy, 1)
    )
    not_run = ("the utility gates", "recovery after quantization or a fine-tune")
    record = _record(workspace, live, requests, shredded, alarms, policy, not_run)
    with ledger.transaction(run.actor) as tx:
        _still_live(workspace, live)
        sign(workspace, tx, record)
        batches.relapse(tx, live, _alarmed(requests, alarms, "came_back"))
    return record


def audit_endpoint(
    workspace: Workspace, served: HelperSettings, actor: str, progress: Progress = silent
) -> tuple[Recheck, dict[str, Alarm]]:
    """Returns what was signed, and the alarms by request id. `served.model` may be left empty."""
    from efface.audits.plan import plan_audit
    from efface.audits.served import NOT_RUN, document_as_served, standing_as_served
    from efface.popularity.endpoint import Endpoint

    settings, live = workspace.settings, live_release(workspace)
    requests, shredded = _held(workspace, live)
    if not requests:
        raise CheckFailed(
            f"The vault holds no erasure of {live.id}, so there is nothing to ask the endpoint."
        )
    check_signing(workspace)
    endpoint = Endpoint(str(served.endpoint), served, thinking=True)
    if not endpoint.model:
        if len(offered := endpoint.models()) != 1:
            listed = (
                f"offers {', '.join(offered[:20])}" if offered else "is down, or does not list its models"
            )
            raise InputError(f"The endpoint {listed}. Name the release's model with --served-as.")
        endpoint.model = offered[0]

    def standings(parts: Sequence[Part], fresh: int) -> dict[str, Standing]:
        policy = replace(settings.policy, seed=settings.policy.seed + fresh)
        plan, found = plan_audit([], policy, settings.model, attempt=1 + fresh), {}
        chat = partial(endpoint.chat, max_tokens=REPLY_TOKENS)
        for done, part in enumerate(parts, 1):
            if isinstance(part, Fact):
                found[part.id] = standing_as_served(chat, plan, part)
            else:
                found[part.id] = document_as_served(chat, part, plan.system_prompts)
            progress("Confirming alarms" if fresh else "Probing the endpoint", done, len(parts))
        return found

    alarms = confirmed(_parts(workspace, requests), standings)
    address = urlsplit(endpoint.url)
    record = replace(
        _record(workspace, live, requests, shredded, alarms, settings.policy, NOT_RUN),
        kind="deployment",
        endpoint=f"{address.scheme}://{address.netloc.rpartition('@')[2]}",
    )
    leaking, doubtful = _alarmed(requests, alarms, "came_back"), _alarmed(requests, alarms, "doubtful")
    with workspace.ledger.transaction(actor) as tx:
        _still_live(workspace, live)
        sign(workspace, tx, record)
        tx.record_each("served_leak", {request_id: {} for request_id in leaking}, batch_id=live.id)
        # One leak suggests that the server runs other weights, so its silence on the rest proves little.
        if not leaking:
            batches.deploy(tx, live, [request.id for request in requests if request.id not in doubtful])
    by_request: dict[str, Alarm] = dict.fromkeys(doubtful, "doubtful")
    return record, by_request | dict.fromkeys(leaking, "came_back")


def _parts(workspace: Workspace, requests: list[Request]) -> list[Part]:
    return [*facts_of(requests), *probed_passages(workspace, requests)]


def _held(workspace: Workspace, live: Batch) -> tuple[list[Request], int]:
    entries = workspace.ledger.erased(live.model)
    requests = workspace.ledger.requests(entry.id for entry in entries)
    return requests, len(entries) - len(requests)


def _alarmed(requests: Sequence[Request], alarms: Mapping[str, Alarm], alarm: Alarm) -> list[str]:
    return [r.id for r in requests if any(alarms.get(fact.id) == alarm for fact in parts_of(r))]


def _still_live(workspace: Workspace, live: Batch) -> None:
    if workspace.ledger.live(live.model) != live:
        raise CheckFailed(f"{live.id} stopped being the live release while it was tested. Run this again.")


def _record(
    workspace: Workspace,
    live: Batch,
    requests: Sequence[Request],
    shredded: int,
    alarms: Mapping[str, Alarm],
    policy: Policy,
    not_run: tuple[str, ...],
) -> Recheck:
    cited, audit = signed_batch(workspace, live.id)
    leaking = sum(alarm == "came_back" for alarm in alarms.values())
    return Recheck(
        kind="reaudit",
        batch_id=live.id,
        batch_statement=cited,
        weights_digest=audit.weights_digest,
        endpoint=None,
        facts=len(_parts(workspace, list(requests))),
        leaking=leaking,
        doubtful=len(alarms) - leaking,
        unchecked_erasures=shredded,
        policy=signed_fields(policy),
        not_run=not_run,
    )
