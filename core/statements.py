"""What gets signed. Nothing here holds personal data, and a statement is never rewritten.

Signed statements must open in every later release. So these records, and those of `results` and
`popularity` inside them, may gain a field only with a default; any other change needs a new `FORMAT`.
Policies and recipes change freely, so they are signed as plain names and values, and the meaning of each
gate and finding is signed beside its name.
"""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from efface.core.events import Head
from efface.core.popularity import PopularitySummary
from efface.core.results import SETTLED, FactResult, Gate, ModelIdentity, Step, TierFigures

FORMAT = 1


@dataclass(frozen=True, kw_only=True, slots=True)
class Training:
    recipe: dict[str, Any]
    curve: tuple[Step, ...]
    seconds: float
    hardware: str


@dataclass(frozen=True, kw_only=True, slots=True)
class BatchAudit:
    """What was done and measured for a batch as a whole. It holds nothing per request."""

    kind: Literal["batch"] = "batch"
    batch_id: str
    base: ModelIdentity
    parent_digest: str | None
    """The release that "before" was measured on; none when that was the base model."""
    adapter_digest: str | None
    weights_digest: str
    """The merged weights that were audited."""
    registered_as: str | None
    request_count: int
    policy: dict[str, Any]
    gates: tuple[Gate, ...]
    gates_passed: bool
    tiers: tuple[TierFigures, ...]
    not_run: tuple[str, ...]
    training: Training | None
    """None when the batch audits unlearning that was done elsewhere."""
    popularity: PopularitySummary | None
    gate_titles: dict[str, str]
    finding_texts: dict[str, str]
    environment: dict[str, str]
    """Versions and hardware."""


@dataclass(frozen=True, kw_only=True, slots=True)
class RequestAudit:
    """One request's verdicts in one batch."""

    kind: Literal["request"] = "request"
    request_id: str
    batch_id: str
    batch_statement: str
    """The SHA-256 of the batch statement's payload."""
    regulation: str
    received: date
    deadline: date
    facts: tuple[FactResult, ...]
    unfinished: tuple[str, ...]
    """Ids of the facts that still showed when training ran out of budget."""
    facts_not_processed: int
    subjects_not_processed: int
    documents_not_processed: int

    @property
    def not_processed(self) -> int:
        return self.facts_not_processed + self.subjects_not_processed + self.documents_not_processed

    @property
    def settled(self) -> bool:
        return bool(self.facts) and not self.not_processed and all(f.verdict in SETTLED for f in self.facts)


@dataclass(frozen=True, kw_only=True, slots=True)
class Failure:
    """A batch that stopped before it had verdicts."""

    kind: Literal["failure"] = "failure"
    batch_id: str
    step: str
    cause: str
    """A fixed phrase or an error's type: an error's message can quote a request."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    """What was decided about a batch's weights. `release` says that they were written out."""

    kind: Literal["approval", "rejection", "release", "rollback"]
    batch_id: str
    batch_statement: str
    weights_digest: str
    unchecked_erasures: int = 0
    """Shredded erasures that a rollback or a new base model could not check, as acknowledged by the actor."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Shredding:
    """A request's vault key was destroyed."""

    kind: Literal["shredding"] = "shredding"
    request_id: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Recheck:
    """A later test of all that a live release erases: on its weights, or at the endpoint that serves it."""

    kind: Literal["reaudit", "deployment"]
    batch_id: str
    batch_statement: str
    weights_digest: str
    endpoint: str | None
    """Its scheme, host and port."""
    facts: int
    leaking: int
    """Facts whose alarm a second round of probes did not clear."""
    doubtful: int
    unchecked_erasures: int
    """Shredded requests."""
    policy: dict[str, Any]
    not_run: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return bool(self.facts) and not (self.leaking or self.doubtful)


@dataclass(frozen=True, kw_only=True, slots=True)
class Purge:
    """A model's superseded adapters and weights were deleted."""

    kind: Literal["purge"] = "purge"
    batch_id: str | None
    """The live release, if there was one."""
    deleted: tuple[str, ...]
    """Batches."""
    kept: dict[str, dict[str, str]]
    """For each batch that still has files, the digests of its `adapter` and its `weights`."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Scrub:
    """A training corpus was copied without the records that requests ask to erase."""

    kind: Literal["scrub"] = "scrub"
    files: int
    records: int
    removed: int
    by_request: dict[str, int]
    """A record may count for several."""
    unchecked_erasures: int
    """Shredded requests."""
    copy_digest: str


Record = BatchAudit | RequestAudit | Failure | Decision | Shredding | Recheck | Purge | Scrub


@dataclass(frozen=True, kw_only=True, slots=True)
class Statement:
    """The predicate of an in-toto statement."""

    actor: str
    issued: datetime
    ledger_head: Head
    """The last event before the one that stores this statement."""
    record: Record
