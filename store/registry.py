"""MLflow: a run and a registered version for each batch. It sees only ids, settings and figures."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from filelock import FileLock

from efface.core.errors import MachineError
from efface.core.results import AuditResult, ModelIdentity, TrainingResult, Verdict
from efface.core.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric

BATCH_TAG = "efface.batch"


@dataclass(frozen=True, kw_only=True, slots=True)
class Version:
    """What a registered adapter needs in order to become the weights that were audited."""

    base: str
    """A hub name, or a folder under `EFFACE_HOME`."""
    identity: ModelIdentity
    adapter_digest: str
    trust_remote_code: bool = False
    """Always stored as false: whoever loads the version has to ask for it."""


def registered_name(model_id: str) -> str:
    return f"efface-{model_id}"


def version_uri(model_id: str, version: str) -> str:
    return f"models:/{registered_name(model_id)}/{version}"


class Registry:
    def __init__(self, folder: Path, uri: str | None) -> None:
        self._folder = folder.absolute()
        self._remote = uri
        self.uri = uri or _sqlite(self._folder / "mlflow.db")

    def check(self) -> None:
        """Fail now, not after training, if MLflow cannot be reached."""
        with self._client() as client:
            client.search_registered_models(max_results=1)

    def register(
        self,
        model_id: str,
        batch_id: str,
        adapter: Path,
        version: Version,
        training: TrainingResult,
        audit: AuditResult,
    ) -> str:
        """The number of the batch's version. It is made last, and a repeat makes no second one."""
        name = registered_name(model_id)
        with self._client() as client:
            if existing := client.search_model_versions(f"tags.`{BATCH_TAG}` = '{batch_id}'"):
                return str(existing[0].version)
            from mlflow.entities import Param

            tags = {BATCH_TAG: batch_id, "efface.passed": str(audit.passed).lower()}
            experiment = self._experiment(client, name)
            for cut_short in client.search_runs([experiment], f"tags.`{BATCH_TAG}` = '{batch_id}'"):
                client.delete_run(cut_short.info.run_id)
            run = client.create_run(experiment, tags=tags, run_name=batch_id).info
            tables = {"model": version.identity, "recipe": training.recipe, "policy": audit.policy}
            settings = [
                Param(f"{table}.{key}", str(value))
                for table, record in tables.items()
                for key, value in asdict(record).items()  # type: ignore[call-overload]
            ]
            client.log_batch(run.run_id, metrics=_metrics(training, audit), params=settings)
            client.log_artifacts(run.run_id, str(adapter), "adapter")
            with _model_file(version) as file:
                client.log_artifact(run.run_id, str(file), "adapter")
            client.set_terminated(run.run_id)
            if not client.search_registered_models(f"name = '{name}'"):
                client.create_registered_model(name)
            made = client.create_model_version(name, f"{run.artifact_uri}/adapter", run.run_id, tags=tags)
            return str(made.version)

    def point(self, model_id: str, aliases: Mapping[str, str | None]) -> None:
        """Set each alias to its version, or remove it."""
        name = registered_name(model_id)
        with self._client() as client:
            for model in client.search_registered_models(f"name = '{name}'"):
                for alias, version in aliases.items():
                    if version:
                        client.set_registered_model_alias(name, alias, version)
                    elif alias in model.aliases:
                        client.delete_registered_model_alias(name, alias)

    def delete(self, batch_id: str) -> None:
        """Remove a batch's version and its adapter. The run keeps its figures."""
        with self._client() as client:
            from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

            for version in client.search_model_versions(f"tags.`{BATCH_TAG}` = '{batch_id}'"):
                files = get_artifact_repository(
                    client.get_run(str(version.run_id)).info.artifact_uri, self.uri
                )
                if files.list_artifacts("adapter"):
                    files.delete_artifacts("adapter")
                client.delete_model_version(version.name, version.version)

    def _experiment(self, client: MlflowClient, name: str) -> str:
        if experiment := client.get_experiment_by_name(name):
            return str(experiment.experiment_id)
        # Left to itself, MLflow on SQLite keeps artifacts in the current folder.
        location = None if self._remote else (self._folder / "artifacts" / name).as_uri()
        return client.create_experiment(name, artifact_location=location)

    @contextmanager
    def _client(self) -> Iterator[MlflowClient]:
        switch_off_telemetry()
        # MLflow's own seven retries keep a user waiting for minutes on a server that is down.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        try:
            if not self._remote:
                self._create_database()
            yield MlflowClient(self.uri, self.uri)
        except MlflowException as error:
            raise MachineError(f"MLflow failed: {error.message}") from error

    def _create_database(self) -> None:
        """Under another name first: SQLite does not roll back a migration that was cut short."""
        from mlflow import MlflowClient

        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        database = self._folder / "mlflow.db"
        with FileLock(self._folder / "creation.lock"):
            if not database.exists():
                with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                    draft = Path(scratch, database.name)
                    MlflowClient(_sqlite(draft), _sqlite(draft))
                    draft.rename(database)


def _sqlite(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


@contextmanager
def _model_file(version: Version) -> Iterator[Path]:
    """The `MLmodel` file that makes a PEFT folder load as a pyfunc model too."""
    from mlflow import pyfunc
    from mlflow.models import Model

    model = Model()
    pyfunc.add_to_model(model, loader_module="efface.store.registered", model_config=asdict(version))
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch, "MLmodel"))
        yield file


def _metrics(training: TrainingResult, audit: AuditResult) -> list[Metric]:
    from mlflow.entities import Metric

    figures: dict[str, float | None] = {"train.seconds": training.seconds}
    for verdict in get_args(Verdict):
        figures[f"facts.{verdict}"] = sum(fact.verdict == verdict for fact in audit.facts)
    figures["leak.before"] = sum(fact.before.leak.value for fact in audit.facts) / len(audit.facts)
    figures["leak.after"] = sum(fact.after.leak.value for fact in audit.facts) / len(audit.facts)
    for gate in audit.gates:
        figures[f"gate.{gate.name}.before"] = gate.before
        figures[f"gate.{gate.name}.after"] = gate.after
        figures[f"gate.{gate.name}.measure"] = gate.measure.value if gate.measure else None
    for tier in audit.tiers:
        for key, estimate in asdict(tier).items():
            if isinstance(estimate, dict):
                figures[f"tier.{tier.tier}.{key}"] = estimate["value"]
    now = int(time.time() * 1000)
    metrics = [Metric(key, value, now, 0) for key, value in figures.items() if value is not None]
    for point in training.curve:
        metrics += [
            Metric(f"train.{key}", value, now, point.step)
            for key, value in asdict(point).items()
            if key != "step"
        ]
    return metrics
