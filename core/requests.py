"""What people ask to have erased. These records are personal data, and are stored only in the vault."""

import secrets
from dataclasses import dataclass, field
from datetime import date


def new_id(kind: str) -> str:
    """A random id such as `fact-3f9c…`, which says nothing about what it names."""
    return f"{kind}-{secrets.token_hex(8)}"


@dataclass(frozen=True, kw_only=True, slots=True)
class Fact:
    """One thing that a model may know, to be erased or to be kept."""

    id: str = field(default_factory=lambda: new_id("fact"))
    subject: str = ""
    """Empty when the file names none; the probes then take the names in the question."""
    question: str
    answer: str
    attribute: str = ""
    """What the answer is of the subject ("date of birth"), when the file says so."""
    subject_aliases: tuple[str, ...] = ()
    answer_aliases: tuple[str, ...] = ()
    paraphrases: tuple[str, ...] = ()
    """Other prompts for the same answer. They go to the audit, never to training."""
    decoys: tuple[str, ...] = ()
    """Wrong answers of the same kind, when the file has some."""
    popularity: float | None = None
    popularity_scale: str | None = None
    """The scale that the score's column implies, such as `duet` for `pop_sum`."""
    wikidata_id: str | None = None
    answer_wikidata_id: str | None = None
    origin: str = ""
    """For a fact that Efface found itself, where: `attributes`, `biographies` or `records`."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    """The rows of a file that share a `request_id`."""

    id: str = field(default_factory=lambda: new_id("req"))
    reference: str = ""
    """The user's own `request_id`; empty when the file has none."""
    received: date
    regulation: str
    facts: tuple[Fact, ...] = ()
    whole_subjects: tuple[str, ...] = ()
    """Subjects of rows with no fact: "everything about me"."""
    documents: tuple[str, ...] = ()
    """Paths of texts to be forgotten."""
    doubtful: tuple[Fact, ...] = ()
    """What a model says of the whole subjects, and may have invented. Nothing is trained or judged on these."""
    identifiers: tuple[str, ...] = ()
    """E-mail addresses and phone numbers by which the person can be found again."""
    models: tuple[str, ...] = ()
    """The models that it applies to; empty means all."""


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str


Conversation = tuple[Message, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class RetainSet:
    """What the user wants the model to keep."""

    facts: tuple[Fact, ...] = ()
    conversations: tuple[Conversation, ...] = ()


def question_about(subject: str, attribute: str) -> str:
    """The question that an `attribute` + `value` row stands for."""
    return f"What is the {attribute} of {subject}?"
