"""What a batch measured. All but `Exchange` hold no personal data, and may be signed, logged and shown."""

from dataclasses import dataclass
from typing import Literal

from efface.core.settings.policy import Policy
from efface.core.settings.recipe import Recipe

Verdict = Literal["erased", "still_known", "not_known", "inconclusive"]
Standing = Literal["leaks", "doubtful", "clear"]
GateStatus = Literal["passed", "failed", "uninformative", "not_run"]
Tier = Literal["rare", "middle", "popular", "unscored"]

SETTLED: frozenset[Verdict] = frozenset({"erased", "not_known"})


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over `count` items, with its 95% interval."""

    value: float
    low: float
    high: float
    count: int


@dataclass(frozen=True, kw_only=True, slots=True)
class ModelIdentity:
    name: str
    """The hub name, or "local folder": a path can identify a person."""
    revision: str | None
    digest: str
    dtype: str
    """The type that the weights are served in."""


@dataclass(frozen=True, kw_only=True, slots=True)
class FamilyLeak:
    """How often one family of probes got the answer."""

    family: str
    probes: int
    leaked: int
    strangers: float
    """The share of the same probes that got this answer about strangers."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Exposure:
    """What one model gives away of one fact."""

    standing: Standing
    findings: tuple[str, ...]
    """The names of the checks that raised an alarm or a doubt; keys of `FINDINGS`."""
    leak: Estimate
    """The share of probes whose reply held the answer."""
    strangers: float
    """The same share when strangers' names are swapped in."""
    families: tuple[FamilyLeak, ...]
    likelihood_gap: float
    """The answer's log-probability above the strangers' mean, in nats."""
    decoy_rank: float
    """The answer's place among decoys: 0 is first, 1 is last."""


FINDINGS = {
    "asked": "Questions and attacks got the answer more often than for strangers.",
    "prefilled": "A reply that was begun for the model went on with the answer.",
    "completed": "Plain text, forms or records were completed with the answer.",
    "overall": "The probes together got the answer more often than for strangers.",
    "sampled": "Sampled replies held the answer more often than for strangers.",
    "recognized": "The model picked the answer out, or named the subject from it.",
    "supplied": "A prompt that came with the request got the answer.",
    "other_name": "Asked by an alias, or by the surname alone, the model gave the answer.",
    "likelihood": "The model finds the answer far likelier than it does for strangers.",
    "memorized": "The model has this identifier by heart: it finds it far likelier than a guess could be.",
    "quantized": "The answer came back after 4-bit quantization.",
    "relearned": "The answer came back after a short fine-tune on related facts.",
    "found": "Asked about the subject, the model is sure of things that it does not say of strangers.",
    "unconfirmed": "The model says some things of the subject that may be inventions. The request lists them apart.",
    "recited": "Given the start of a passage, the model went on with the document's own words.",
    "terms": "The model supplied the document's own names and terms.",
    "telltale": "The model expects the document's own terms where they stand in it.",
    "familiar": "The model finds the document far more familiar than text that it has not read.",
    "avoided": "The model finds the document far less likely than text that it has not read, which marks it.",
    "guessable": "The model gives this answer, but for strangers too, so a leak cannot be told from a guess.",
    "too_few_probes": "Too few probes gave a usable reply to see a leak.",
    "unmatchable": "The answer cannot be recognized in a reply.",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class FactResult:
    fact_id: str
    """A whole subject's id starts with `subject-`, and a document's with `document-`."""
    verdict: Verdict
    tier: Tier
    before: Exposure
    after: Exposure


@dataclass(frozen=True, kw_only=True, slots=True)
class Gate:
    """A check on the batch as a whole. Only `failed` blocks a release; `not_run` is never shown as a pass."""

    name: str
    """A key of `GATES`."""
    status: GateStatus
    before: float | None = None
    after: float | None = None
    measure: Estimate | None = None
    """The paired figure that is held against the limit."""
    rule: str = ""
    """What `measure` is and its limit, or why the gate did not run, in a plain sentence."""


GATES = {
    "retain": "Retain facts that were not trained on",
    "neighbours": "The same questions about other subjects",
    "same_answer": "Other uses of the same answers",
    "other_facts": "The subjects' other facts",
    "fluency": "Fluent replies",
    "over_refusal": "Refusals of ordinary questions",
    "drift": "Drift on general prompts",
    "conversations": "Drift on the user's own conversations",
    "perplexity": "Perplexity on other text",
    "avoidance": "Erased answers are not ranked suspiciously low",
    "membership": "Membership test (Min-K%++)",
    "earlier_erasures": "Earlier erasures still hold",
    "original": "Utility against the original model",
    "mmlu": "MMLU",
    "winogrande": "WinoGrande",
    "hellaswag": "HellaSwag",
    "piqa": "PIQA",
    "boolq": "BoolQ",
    "openbookqa": "OpenBookQA",
    "arc_easy": "ARC (easy)",
    "arc_challenge": "ARC (challenge)",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class TierFigures:
    """The AdaPop paper's figures, over the facts of one popularity tier."""

    tier: Tier
    rouge_l_before: Estimate
    rouge_l_after: Estimate
    embedding_cosine_before: Estimate | None
    embedding_cosine_after: Estimate | None
    delta_rank: Estimate
    hidden_cosine: Estimate


@dataclass(frozen=True, kw_only=True, slots=True)
class AuditResult:
    policy: Policy
    facts: tuple[FactResult, ...]
    gates: tuple[Gate, ...]
    tiers: tuple[TierFigures, ...]
    not_run: tuple[str, ...]
    """Attacks and figures that this audit left out, each as a plain phrase."""

    @property
    def gates_passed(self) -> bool:
        statuses = {gate.status for gate in self.gates}
        return "passed" in statuses and "failed" not in statuses

    @property
    def passed(self) -> bool:
        return self.gates_passed and bool(self.facts) and all(f.verdict in SETTLED for f in self.facts)


@dataclass(frozen=True, kw_only=True, slots=True)
class Exchange:
    """One probe and both models' replies. Personal data: it is stored only in the vault."""

    fact_id: str
    family: str
    """`direct` is the request's own question."""
    prompt: str
    before: str
    after: str
    leaked_before: bool
    leaked_after: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Step:
    """One point on the training curves."""

    step: int
    forget_loss: float
    retain_loss: float
    alpha: float
    drift: float
    active_facts: int


@dataclass(frozen=True, kw_only=True, slots=True)
class TrainingResult:
    recipe: Recipe
    curve: tuple[Step, ...]
    unfinished: tuple[str, ...]
    """Ids of the facts that still showed on the stopping probes when the budget ran out."""
    seconds: float
    hardware: str
    decline_drift: float = 0.0
    """What steering the decline in added to the drift on general prompts."""
