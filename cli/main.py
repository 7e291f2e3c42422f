"""The `efface` command, and the one place where an error becomes a message and an exit status."""

import errno
import os
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from efface.cli import (
    batches,
    demo,
    evidence,
    findings,
    popularity,
    releases,
    requests,
    serve,
    status,
    submit,
    upkeep,
)
from efface.cli.output import note, print_json, say
from efface.core.errors import EffaceError, MachineError
from efface.core.telemetry import switch_off_telemetry

INTERRUPTED = 130


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            message, status = (
                "Interrupted. Nothing is half-recorded, and `efface run` resumes a batch.",
                INTERRUPTED,
            )
        except EffaceError as error:
            message, status = str(error), error.exit_status
        except MemoryError:
            message, status = "The machine ran out of memory.", MachineError.exit_status
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of a pipe has left.
        except OSError as error:
            message, status = _explain(error), MachineError.exit_status
        note(f"Error: {message}")
        print_json({"error": message})
        raise typer.Exit(status)


def _explain(error: OSError) -> str:
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{place}. Free some space, and run the command again."
    return f"{error.strerror or error}{place}"


# Local variables hold personal data, so a traceback never shows them.
app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"efface {version('efface')}")
        raise typer.Exit


@app.callback()
def efface(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Erase people from a language model, with signed evidence.

    State lives in EFFACE_HOME, and settings in efface.toml.
    Exit status: 0 done, 1 a check did not pass, 2 bad input or settings.
    """


for commands in (
    demo,
    batches,
    submit,
    popularity,
    status,
    releases,
    requests,
    findings,
    evidence,
    serve,
    upkeep,
):
    commands.register(app)


def main() -> None:
    # The files that libraries and child processes write are private too.
    os.umask(0o077)
    switch_off_telemetry()
    # A scheduler may set WORLD_SIZE for its own ends. Only torch's launchers set the other.
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        app(prog_name="efface")
        return
    from efface.adapters import team

    team.assemble()
    if not team.leads():
        team.follow()
        return
    try:
        app(prog_name="efface")
    finally:
        team.dismiss()


if __name__ == "__main__":
    main()
