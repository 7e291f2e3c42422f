"""The commands that change a request: hold, extend, refuse, withdraw, retry, reopen and shred."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from efface.cli.output import ActorOption, JsonOption, print_json, say
from efface.cli.status import show_requests
from efface.core.lifecycle import Entry

if TYPE_CHECKING:
    from efface.operations.workspace import Workspace

_ID_HELP = "Your own request_id, or the ledger's."
Names = Annotated[list[str], typer.Argument(metavar="ID...", help=_ID_HELP)]
Reason = Annotated[str, typer.Option(help="Why. It is kept in the vault, with the request.")]


def hold(names: Names, reason: Reason, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Keep requests out of batches, and from being shredded."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.hold(workspace, names, who, reason))


def lift_hold(names: Names, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """End a hold."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.lift_hold(workspace, names, who))


def extend(names: Names, reason: Reason, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Extend deadlines, once, as far as their regulation allows."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.extend(workspace, names, who, reason))


def refuse(names: Names, reason: Reason, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Refuse requests, with a reason."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.refuse(workspace, names, who, reason))


def withdraw(
    names: Names, reason: Reason = "", actor: ActorOption = None, as_json: JsonOption = False
) -> None:
    """Record that requests were taken back."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.withdraw(workspace, names, who, reason))


def retry(names: Names, reason: Reason = "", actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Queue requests that wait for a decision again."""
    from efface.operations import requests

    _change(actor, lambda workspace, who: requests.retry(workspace, names, who, reason))


def reopen(
    name: Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)],
    prompt: Annotated[
        list[str] | None,
        typer.Option(help="A prompt that still leaks. Every later audit asks it. Repeatable."),
    ] = None,
    fact: Annotated[
        int | None, typer.Option(help="Which of the request's facts it gives away, from 1.")
    ] = None,
    reason: Reason = "",
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Queue a request that has ended again."""
    from efface.operations import requests

    _change(
        actor,
        lambda workspace, who: [
            requests.reopen(workspace, name, who, reason, prompts=prompt or (), fact=fact)
        ],
    )


def shred(
    names: Names,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first on a terminal.")] = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Destroy the keys of requests that have ended, for good."""
    from efface.operations import shred as operation

    if sys.stdin.isatty() and not yes:
        typer.confirm(
            "No later release can be checked against a shredded request. Shred?", abort=True, err=True
        )
    _change(actor, lambda workspace, who: operation.shred(workspace, names, who))


def retention(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and destroy nothing.")] = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Shred the requests that have outlived ledger.retention_days."""
    from efface.operations.shred import apply_retention, expired

    count = _change(actor, (lambda workspace, _: expired(workspace)) if dry_run else apply_retention)
    say(f"Requests {'that would be shredded' if dry_run else 'shredded'}: {count:,}.")


def _change(actor: str | None, change: Callable[[Workspace, str], list[Entry]]) -> int:
    """Make a change, and show the requests as it left them."""
    from efface.operations.status import describe
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        changed = describe(workspace, change(workspace, actor or default_actor()))
    show_requests(changed)
    print_json({"requests": changed})
    return len(changed)


def register(app: typer.Typer) -> None:
    for command in (hold, lift_hold, extend, refuse, withdraw, retry, reopen, shred, retention):
        app.command()(command)
