"""One command's work on a batch: what its steps share in memory, and never hand to Prefect."""

import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from efface.core.errors import InputError
from efface.core.events import Details
from efface.core.intake import Source
from efface.core.lifecycle import Batch, full_name
from efface.core.progress import Progress, silent
from efface.core.requests import Fact, RetainSet
from efface.core.results import ModelIdentity
from efface.core.settings import Settings
from efface.core.settings.model import ModelSettings
from efface.core.settings.pipeline import PipelineSettings
from efface.core.statements import Recheck
from efface.intake.benchmarks import load_benchmarks
from efface.operations.artifacts import Artifacts, Weights, checked, release_of, weights_of
from efface.operations.submit import Submission
from efface.operations.watching import Reporter
from efface.operations.workspace import Workspace

if TYPE_CHECKING:
    from efface.adapters import sources
    from efface.adapters.model import LanguageModel
    from efface.audits.benchmarks import Benchmark
    from efface.audits.embedding import Embed
    from efface.audits.forecast import Forecast


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a batch was started with, kept under its key so that a resumed batch ends as it began."""

    settings: Settings
    retain: RetainSet
    base: ModelIdentity


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A request that a run did not take."""

    request_id: str
    reason: str
    waits: bool
    """It still has to be erased from this model, so the run has not passed."""


@dataclass(frozen=True, slots=True)
class Rebase:
    """The wish to apply to the run's model every erasure of a model's live release."""

    source: str | None = None
    """That model. Unset, it is the run's own if that has a release, or else the only one that has."""
    accept_shredded: bool = False


@dataclass
class Run:
    workspace: Workspace
    actor: str
    source: Source | None = None
    """The file of requests. Without one, the run takes the queue."""
    adapter: Path | None = None
    """Someone else's unlearning, to be audited: an adapter, or else `candidate`, full weights."""
    candidate: Path | None = None
    rebase: Rebase | None = None
    show: Progress = silent
    """Tells the user who started the run."""

    reporter: Reporter = field(init=False)
    settings: Settings = field(init=False)
    """The workspace's settings, until the batch's own terms replace them."""
    submission: Submission | None = field(default=None, init=False)
    left_out: list[LeftOut] = field(default_factory=list, init=False)
    erased_before: dict[str, str] = field(default_factory=dict, init=False)
    """The file's requests that the live release erases already, each with the batch that did it."""
    batch_id: str | None = field(default=None, init=False)
    forecast: Forecast | None = field(default=None, init=False)
    recheck: Recheck | None = field(default=None, init=False)
    error: Exception | None = field(default=None, init=False)
    """What stopped a step. Its message may quote a request, so only the user is shown it."""
    stopped: Details | None = field(default=None, init=False)
    """The same for the webhook: the step and the error's type."""
    has_turn: bool = field(default=False, init=False)
    locks: ExitStack = field(default_factory=ExitStack, init=False)
    _reference: LanguageModel | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.settings, self.reporter = self.workspace.settings, Reporter(self.workspace)

    @property
    def audit_only(self) -> bool:
        return bool(self.adapter or self.candidate)

    @property
    def model(self) -> str | None:
        return full_name(self.settings.model.name) if self.settings.model.name else None

    def use_model(self, name: str) -> None:
        # A configured revision is a commit of the configured model.
        revision = self.settings.model.revision if self.model in (None, name) else None
        self.settings = replace(
            self.settings, model=replace(self.settings.model, name=name, revision=revision)
        )

    def use_token_budget(self, budget: int) -> None:
        self.settings = replace(self.settings, model=replace(self.settings.model, token_budget=budget))
        self._reference = None

    def progress(self, what: str, done: int, total: int) -> None:
        self.show(what, done, total)
        if self.batch_id:
            self.reporter.report(self.batch_id, what, done, total)

    def stage(self, name: str) -> Progress:
        return lambda what, done, total: self.progress(f"{name}: {what}", done, total)

    def resolve(self, model: ModelSettings) -> sources.Source:
        from efface.adapters.sources import resolve_model

        return resolve_model(model, self.workspace.home / "models")

    @cached_property
    def base(self) -> sources.Source:
        self.progress("Reading the model", 0, 1)
        base = self.resolve(self.settings.model)
        self.progress("Reading the model", 1, 1)
        return base

    @cached_property
    def benchmarks(self) -> list[Benchmark]:
        policy = self.settings.policy
        loaded = load_benchmarks(self.settings.pipeline, policy, self.workspace.home / "benchmarks")
        from efface.audits.benchmarks import build_benchmark

        return [build_benchmark(each.name, each.rows, policy, each.dev_rows) for each in loaded]

    @cached_property
    def embedder(self) -> Embed | None:
        from efface.audits.embedding import load_embedder

        return load_embedder(self.settings.policy)

    def keep_base_of(self, live: Batch) -> None:
        """Stay on the hub commit that the live release builds on, and refuse other weights."""
        model, pinned = self.settings.model, self.workspace.ledger.steps(live.id)["ingest"]["revision"]
        if pinned and not model.revision:
            self.settings = replace(self.settings, model=replace(model, revision=str(pinned)))
        if self.base.identity.digest != release_of(live).base_digest:
            raise InputError(
                f"{live.model} no longer holds the weights that the live release, {live.id}, builds on. "
                "Put them back, or apply every erasure to the new weights with `efface rebase`."
            )

    def new_terms(self, retain: RetainSet) -> Terms:
        """Only what decides results: the keys, MLflow and the hardware can change under a batch."""
        now, identity, plain = self.settings, self.base.identity, ModelSettings()
        model = replace(
            now.model,
            revision=identity.revision or now.model.revision,
            device=plain.device,
            token_budget=plain.token_budget,
        )
        settings = Settings(
            model=model,
            popularity=now.popularity,
            recipe=now.recipe,
            policy=now.policy,
            pipeline=PipelineSettings(
                retain=now.pipeline.retain,
                mmlu=now.pipeline.mmlu,
                benchmark_folder=now.pipeline.benchmark_folder,
            ),
        )
        return Terms(settings=settings, retain=retain, base=identity)

    def terms(self, batch_id: str) -> Terms:
        return self.workspace.vault.get(batch_id, "terms", Terms)

    def resume(self, batch_id: str) -> None:
        """Go on under the settings that the batch began with."""
        self.batch_id, terms, now = batch_id, self.terms(batch_id), self.settings.model
        model = replace(terms.settings.model, device=now.device, token_budget=now.token_budget)
        self.settings = replace(terms.settings, model=model)
        self.progress(f"Resuming {batch_id} with the settings that it began with", 1, 1)
        for draft in Artifacts(self.workspace, batch_id).folder.glob(".draft-*"):
            shutil.rmtree(draft)
        if self.base.identity != terms.base:
            raise InputError(
                f"The model has changed since {batch_id} began, so its requests are queued again."
            )

    def builds_on(self, batch_id: str) -> Batch | None:
        """The release that the batch starts from. None if it starts from the base model."""
        ledger = self.workspace.ledger
        parent = ledger.batch(batch_id).parent_id
        if parent is None or self.audit_only or ledger.steps(batch_id)["ingest"].get("afresh"):
            return None
        return ledger.batch(parent)

    def facts(self, batch_id: str) -> list[Fact]:
        ledger = self.workspace.ledger
        return [fact for request in ledger.requests(ledger.members(batch_id)) for fact in request.facts]

    def attempt(self, batch_id: str, request_ids: Sequence[str]) -> int:
        """The most misses that any of the requests has had on this model. Each retry gets fresh wordings."""
        ledger = self.workspace.ledger
        model_id = ledger.batch(batch_id).model_id
        tries = ledger.attempts(request_ids).values()
        return max(sum(each.missed and each.model_id == model_id for each in own) for own in tries)

    def requested(self, batch_id: str) -> Callable[[str], bool]:
        """Whether more than this batch's facts is to be forgotten about a name: it is then not retained."""
        ledger = self.workspace.ledger
        own = {r.id for r in ledger.requests(ledger.members(batch_id)) if not r.whole_subjects}

        @cache
        def elsewhere(name: str) -> bool:
            entries = ledger.find(name)
            others = [entry for entry in entries if entry.id not in own]
            if len(others) == len(entries):
                return bool(others)
            # For the batch's own subject, an audited or corrected copy of a request asks for nothing more.
            return any(entry.state not in ("audit_only", "withdrawn") for entry in others)

        return elsewhere

    def also_asked(self, batch_id: str, names: Collection[str]) -> dict[str, list[Fact]]:
        """For each of these subjects, the facts that other requests list, if they ask for no more than those."""
        ledger, found = self.workspace.ledger, {}
        members = set(ledger.members(batch_id))
        for name in set(names) - {""}:
            others = [
                e.id
                for e in ledger.find(name)
                if e.id not in members and e.state not in ("audit_only", "withdrawn")
            ]
            requests = ledger.requests(others)
            if len(requests) == len(others) and not any(
                each.whole_subjects or each.documents for each in requests
            ):
                found[name] = [fact for request in requests for fact in request.facts]
        return dict(sorted(found.items()))

    def audited(self, batch_id: str) -> LanguageModel:
        """The weights that would ship, read back from disk and checked against the digest that is signed."""
        from efface.adapters.model import load_model

        self._reference = None
        weights = self.workspace.vault.get(batch_id, "weights", Weights)
        return load_model(checked(weights.folder, weights.digest), self.settings.model)

    def reference(self, batch_id: str, *, keep: bool, trains: bool = False) -> LanguageModel:
        """The live release, or else the base model. `keep` saves the next step from loading it again."""
        from efface.adapters.model import load_model

        in_4_bits = trains and self.settings.model.train_in_4_bits
        model, self._reference = None if in_4_bits else self._reference, None
        if model is None:
            parent = self.builds_on(batch_id)
            folder = weights_of(self.workspace, parent) if parent else self.base.folder
            model = load_model(folder, self.settings.model, in_4_bits)
        if keep:
            self._reference = model
        return model
