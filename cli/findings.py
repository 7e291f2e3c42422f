"""The commands for requests that list no facts: findings, terms and scrub."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from efface.cli.output import ActorOption, JsonOption, note, print_json, say, table


def findings(
    name: Annotated[str, typer.Argument(metavar="ID", help="A request.")],
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the model was found to say of a request's subjects. The ledger notes who looked."""
    from efface.operations.requests import findings_of
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        found = findings_of(workspace, name, actor or default_actor())
    titles = {
        "confirmed": "Confirmed, and so erased and tested as the request's facts:",
        "doubtful": "Doubtful. These may be the model's inventions; submit any that are true as facts:",
    }
    columns = {"subject": "Subject", "question": "Question", "answer": "Answer", "origin": "Found in"}
    rows = {kind: [{key: getattr(fact, key) for key in columns} for fact in found[kind]] for kind in titles}
    for kind, title in titles.items():
        say(title if rows[kind] else f"No {kind} findings.")
        if rows[kind]:
            table(tuple(columns.values()), (row.values() for row in rows[kind]))
    print_json(rows)


def terms(
    document: Annotated[Path, typer.Argument(help="A plain text or Markdown file.")],
    as_json: JsonOption = False,
) -> None:
    """Write the dictionary of a document's own terms beside it, to be edited before it is submitted."""
    from efface.operations.documents import write_terms

    path, count = write_terms(document)
    say(f"Wrote {path}. Terms: {count:,}. Add, remove or change rows, then submit the document.")
    print_json({"file": path.absolute(), "terms": count})


def scrub(
    corpus: Annotated[Path, typer.Argument(help="A file or folder of training data.")],
    out: Annotated[
        Path | None, typer.Option(help="The copy. Unset, it is scrubbed-NAME beside the corpus.")
    ] = None,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a training corpus without the records that requests ask to erase, and sign the counts."""
    from efface.operations import scrub as scrubbing
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open() as workspace:
        done = scrubbing.scrub(workspace, corpus, out, actor or default_actor())
    say(f"Wrote {done.out}, without {done.record.removed:,} of {done.record.records:,} records.")
    say(f"The signed counts are in {done.bundle}. The corpus itself is unchanged.")
    if shredded := done.record.unchecked_erasures:
        note(f"Shredded requests, whose records cannot be found and may still be in the copy: {shredded:,}.")
    print_json({"out": done.out, "bundle": done.bundle, **asdict(done.record)})


def register(app: typer.Typer) -> None:
    for command in (findings, terms, scrub):
        app.command()(command)
