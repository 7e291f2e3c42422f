"""The `[pipeline]` table: what a batch takes in, when it runs, and where it is registered."""

from dataclasses import dataclass, field
from pathlib import Path

from efface.core.errors import SettingsError


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    batch_size: int = 32
    """The most facts that `efface run` takes from the queue. A whole subject or a document counts as eight."""
    retain: Path | None = None
    """Facts or conversations that the model must keep."""
    mmlu: bool | Path = True
    """True takes `cais/mmlu` from the hub, a path takes local files, and false leaves the gate out."""
    benchmark_folder: Path | None = None
    """Holds a file for each of `policy.benchmarks`, such as `piqa.jsonl`. Unset, they come from the hub."""
    mlflow_uri: str | None = None
    """An MLflow server. Without it, MLflow runs on SQLite under `EFFACE_HOME`."""
    inbox: Path | None = None
    """Each run queues the files in this folder, and deletes them. Unset, it is `inbox` in `EFFACE_HOME`."""
    schedule: str = "0 2 * * *"
    """When `efface serve` runs the queue: a cron line in UTC, or empty for never."""
    reaudit_schedule: str = "0 14 * * 0"
    """When it audits the live release again."""
    auto_approve: bool = False
    """Approve each candidate at once, without a person."""
    webhook_url: str | None = field(default=None, repr=False)
    """Hears of failures, pending approvals and near deadlines, by id only."""
    retries: int = 3
    """How often a step is tried again after a service has failed."""

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise SettingsError("pipeline.batch_size must be at least 1.")
        if not 0 <= self.retries <= 6:
            raise SettingsError("pipeline.retries must be from 0 to 6.")
        if self.webhook_url and not self.webhook_url.startswith(("http://", "https://")):
            raise SettingsError("pipeline.webhook_url starts with http:// or https://.")
