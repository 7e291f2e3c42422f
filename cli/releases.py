"""The commands that decide a release: approve, reject, rollback, release and purge."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from efface.cli.batches import with_options
from efface.cli.output import ActorOption, JsonOption, print_json, say
from efface.core.lifecycle import Batch
from efface.operations.settings import load_settings

if TYPE_CHECKING:
    from efface.operations.workspace import Workspace

BatchArgument = Annotated[str, typer.Argument(metavar="BATCH", help="`efface status` lists the batches.")]
WhichModel = Annotated[str | None, typer.Option("--model", help="The model, if several have a release.")]


def approve(batch: BatchArgument, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Make a candidate the live release, and close the requests that it erases."""
    from efface.operations import releases
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        approved = releases.approve(workspace, batch, actor or default_actor())
        _show(workspace, approved, "is the live release. `efface release --out DIR` writes its weights")


def reject(
    batch: BatchArgument,
    reason: Annotated[
        str, typer.Option(help="Kept in the vault, with each request.")
    ] = "No reason was given.",
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn a candidate down, and queue its requests again."""
    from efface.operations import releases
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        _show(workspace, releases.reject(workspace, batch, actor or default_actor(), reason), "is rejected")


def rollback(
    batch: Annotated[str | None, typer.Argument(metavar="[BATCH]", help="Default: the live release.")] = None,
    model: WhichModel = None,
    accept_shredded: Annotated[
        bool, typer.Option("--accept-shredded", help="Go on even if that undoes shredded erasures.")
    ] = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take the live release back, and reopen the requests that it erased."""
    from efface.operations import releases
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open(settings=with_options(load_settings(), model)) as workspace:
        undone = releases.roll_back(
            workspace, batch, actor or default_actor(), accept_shredded=accept_shredded
        )
        _show(workspace, undone, f"is rolled back, to {undone.parent_id or 'the base model'}")


def release(
    out: Annotated[Path, typer.Option(help="A new or an empty folder.")],
    model: WhichModel = None,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the live release's merged weights, exactly as they were audited."""
    from efface.operations import releases
    from efface.operations.artifacts import release_of
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open(settings=with_options(load_settings(), model)) as workspace:
        batch = releases.write_release(workspace, out, actor or default_actor())
    digest = release_of(batch).weights_digest
    say(f"Wrote the weights of {batch.id} to {out}. Their digest is {digest}.")
    say("Serve these, and keep the base model and the adapters restricted: they still hold the facts.")
    print_json({"batch": batch.id, "out": out.absolute(), "digest": digest})


def purge(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first on a terminal.")] = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete superseded adapters and weights, here and in MLflow, and sign what remains."""
    from efface.operations import releases
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        if sys.stdin.isatty() and not yes and (count := len(releases.purgeable(workspace))):
            typer.confirm(
                f"Delete the files of {count} batches? No rollback to them is possible after.",
                abort=True,
                err=True,
            )
        purged = [batch.id for batch in releases.purge(workspace, actor or default_actor())]
    say(f"Batches whose adapter and weights were deleted: {len(purged)}. Backups keep their own copies.")
    print_json({"purged": purged})


def _show(workspace: Workspace, batch: Batch, what: str) -> None:
    ledger = workspace.ledger
    names = ledger.references(members := ledger.members(batch.id))
    requests = [{"request_id": names[entry.id], "state": entry.state} for entry in ledger.entries(members)]
    states = Counter(request["state"].replace("_", " ") for request in requests)
    say(f"{batch.id} {what}.")
    say(f"Its requests: {', '.join(f'{count} {state}' for state, count in states.items())}.")
    print_json({"batch": batch.id, "state": batch.state, "requests": requests})


def register(app: typer.Typer) -> None:
    for command in (approve, reject, rollback, release, purge):
        app.command()(command)
