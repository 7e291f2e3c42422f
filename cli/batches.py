"""The commands that run a batch: erase, run, rebase and audit."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from efface.cli.files import (
    ColumnOption,
    DateOrderOption,
    EncodingOption,
    FileArgument,
    SheetOption,
)
from efface.cli.outcomes import carry_out, conclude, show
from efface.cli.output import ActorOption, JsonOption, say
from efface.cli.popularity import ScaleOption, with_scale
from efface.cli.rechecks import audit_endpoint, audit_live_release
from efface.core.errors import InputError
from efface.core.settings import Settings
from efface.core.settings.popularity import HelperSettings
from efface.core.settings.recipe import Method
from efface.operations.intake_options import with_intake_options
from efface.operations.settings import load_settings

PolicyName = Literal["standard", "thorough"]

ModelOption = Annotated[
    str | None, typer.Option("--model", help="A hub name, a model folder, or a PEFT fine-tune.")
]
RetainOption = Annotated[
    Path | None, typer.Option("--retain", help="Facts or conversations that the model must keep.")
]
MethodOption = Annotated[Method | None, typer.Option("--method", help="How the adapter is trained.")]
PolicyOption = Annotated[
    PolicyName | None, typer.Option("--policy", help="`thorough` adds quantization and relearning attacks.")
]
MmluOption = Annotated[
    Path | None, typer.Option("--mmlu", help="MMLU as a local folder or file, instead of cais/mmlu.")
]
NoMmluOption = Annotated[bool, typer.Option("--no-mmlu", help="Leave the MMLU gate out; the report says so.")]

NEXT = {
    "candidate": "`efface approve {batch}` makes it the live release, and closes its erased requests.",
    "approved": "pipeline.auto_approve has made it the live release.",
    "failed": "It failed a gate, so it cannot be approved. `efface run` takes its requests again, by halves.",
    "superseded": "The live release changed while it ran, so it cannot be approved. Its requests stay open.",
}


def erase(
    file: FileArgument,
    model: ModelOption = None,
    retain: RetainOption = None,
    method: MethodOption = None,
    policy: PolicyOption = None,
    scale: ScaleOption = None,
    mmlu: MmluOption = None,
    no_mmlu: NoMmluOption = False,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
    sheet: SheetOption = None,
    column: ColumnOption = None,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Submit a file of requests, and erase them as one batch."""
    settings = with_intake_options(load_settings(), encoding, date_order, sheet, column)
    _run(with_options(settings, model, retain, method, policy, scale, mmlu, no_mmlu), actor, source=file)


def run(
    model: ModelOption = None,
    retain: RetainOption = None,
    method: MethodOption = None,
    policy: PolicyOption = None,
    scale: ScaleOption = None,
    mmlu: MmluOption = None,
    no_mmlu: NoMmluOption = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Resume the unfinished batch, or else erase the queued requests that are due first."""
    _run(with_options(load_settings(), model, retain, method, policy, scale, mmlu, no_mmlu), actor)


def rebase(
    model: Annotated[str | None, typer.Option("--model", help="The new base model.")] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", help="The model whose erasures to apply, if several have a release."),
    ] = None,
    accept_shredded: Annotated[
        bool, typer.Option("--accept-shredded", help="Go on even though shredded erasures cannot be applied.")
    ] = False,
    retain: RetainOption = None,
    method: MethodOption = None,
    policy: PolicyOption = None,
    mmlu: MmluOption = None,
    no_mmlu: NoMmluOption = False,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Apply every erasure of the live release to a new base model, as one batch."""
    from efface.operations.runs import Rebase

    settings = with_options(load_settings(), model, retain, method, policy, None, mmlu, no_mmlu)
    _run(settings, actor, rebase=Rebase(source, accept_shredded))


def audit(
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="The requests that were unlearned.")
    ] = None,
    model: Annotated[str | None, typer.Option("--model", help="The model before unlearning.")] = None,
    adapter: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A PEFT adapter for that model.")
    ] = None,
    candidate: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Or: full weights after unlearning.")
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Or, with no file: the OpenAI-compatible API that serves the live release."
        ),
    ] = None,
    served_as: Annotated[str, typer.Option(help="The model's name at the endpoint, if it has several.")] = "",
    api_key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable with the endpoint's key.")
    ] = None,
    retain: RetainOption = None,
    policy: PolicyOption = None,
    scale: ScaleOption = None,
    mmlu: MmluOption = None,
    no_mmlu: NoMmluOption = False,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
    sheet: SheetOption = None,
    column: ColumnOption = None,
    actor: ActorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit unlearning that was done with any tool, or the live release as served. Nothing is queued."""
    if endpoint:
        if file or adapter or candidate:
            raise InputError(
                "--endpoint tests every erasure of the live release, so it takes no file or weights."
            )
        served = HelperSettings(model=served_as, endpoint=endpoint, api_key_variable=api_key_variable)
        audit_endpoint(with_options(load_settings(), model), served, actor)
        return
    if file is None or (adapter is None) == (candidate is None):
        raise InputError("Give a file with either --adapter DIR or --candidate DIR, or give --endpoint URL.")
    settings = with_intake_options(load_settings(), encoding, date_order, sheet, column)
    settings = with_options(settings, model, retain, None, policy, scale, mmlu, no_mmlu)
    _run(settings, actor, source=file, adapter=adapter, candidate=candidate)


def reaudit(model: ModelOption = None, actor: ActorOption = None, as_json: JsonOption = False) -> None:
    """Put fresh probes to the live release, and queue again the requests that it gives away."""
    audit_live_release(with_options(load_settings(), model), actor)


def with_options(
    settings: Settings,
    model: str | None = None,
    retain: Path | None = None,
    method: Method | None = None,
    policy: PolicyName | None = None,
    scale: str | None = None,
    mmlu: Path | None = None,
    no_mmlu: bool = False,
) -> Settings:
    if mmlu and no_mmlu:
        raise InputError("Give either --mmlu PATH or --no-mmlu.")
    if settings.model.name and model not in (None, settings.model.name):
        # The configured revision is a commit of the configured model.
        settings = replace(settings, model=replace(settings.model, revision=None))
    mmlu_source = False if no_mmlu else mmlu and mmlu.absolute()
    return replace(
        with_scale(settings, scale),
        model=_given(settings.model, name=model),
        recipe=_given(settings.recipe, method=method),
        policy=_given(settings.policy, name=policy),
        pipeline=_given(settings.pipeline, retain=retain and retain.absolute(), mmlu=mmlu_source),
    )


def _given[T](table: T, **options: object) -> T:
    return replace(table, **{name: value for name, value in options.items() if value is not None})  # type: ignore[type-var]


def _run(settings: Settings, actor: str | None, **inputs: Any) -> None:
    from efface.operations.runs import Run
    from efface.operations.workspace import Workspace, default_actor

    with Workspace.open(settings=settings) as workspace:
        work = Run(workspace, actor or default_actor(), **inputs)
        outcome = carry_out(work)
    show(outcome)
    if outcome.batch and outcome.is_new and outcome.batch.state in NEXT:
        say(NEXT[outcome.batch.state].format(batch=outcome.batch.id))
    conclude(work, outcome)


def register(app: typer.Typer) -> None:
    for command in (erase, run, rebase, audit, reaudit):
        app.command()(command)
