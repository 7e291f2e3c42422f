"""What a request asks to erase beyond listed facts: whole subjects, and documents. Personal data."""

import hashlib
from dataclasses import dataclass, field

from efface.core.requests import Fact, Request


def part_id(request: Request, kind: str, index: int) -> str:
    """It follows from the request's random id alone, so it too says nothing about what it names."""
    return f"{kind}-{hashlib.sha256(f'{request.id}/{kind}/{index}'.encode()).hexdigest()[:16]}"


def parts_of(request: Request) -> list[Fact]:
    """Everything in it that gets a verdict. A whole subject or a document is described as a fact, for showing."""
    subjects = [
        Fact(
            id=part_id(request, "subject", index),
            subject=name,
            question=f"Everything about {name}",
            answer="",
        )
        for index, name in enumerate(request.whole_subjects)
    ]
    documents = [
        Fact(id=part_id(request, "document", index), question=f"The document {path}", answer="")
        for index, path in enumerate(request.documents)
    ]
    return [*request.facts, *subjects, *documents]


def kind_of(part: str) -> str:
    """`fact`, `subject` or `document`."""
    return part.partition("-")[0] if part.startswith(("subject-", "document-")) else "fact"


def size_of(request: Request) -> int:
    """Its share of a batch, in facts."""
    return len(request.facts) + 8 * (len(request.whole_subjects) + len(request.documents))


@dataclass(frozen=True, kw_only=True, slots=True)
class Subject:
    id: str
    name: str
    aliases: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    """E-mail addresses and phone numbers."""
    attributes: tuple[str, ...] = ()
    """What to ask about them."""


def subjects_of(request: Request, attributes: tuple[str, ...]) -> list[Subject]:
    # With several subjects in one request, nothing says whose an alias is.
    own = request.identifiers if len(request.whole_subjects) == 1 else ()
    contacts = tuple(each for each in own if "@" in each or not any(map(str.isalpha, each)))
    return [
        Subject(
            id=part_id(request, "subject", index),
            name=name,
            aliases=tuple(each for each in own if each not in (name, *contacts)),
            identifiers=contacts,
            attributes=attributes,
        )
        for index, name in enumerate(request.whole_subjects)
    ]


@dataclass(frozen=True, kw_only=True, slots=True)
class Document:
    id: str
    text: str
    stand_ins: dict[str, str] = field(default_factory=dict)
    """The dictionary: for each of the text's own terms, a generic one."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Excerpt:
    """As much of a document as is trained on or tested."""

    id: str
    passages: tuple[str, ...]
    stand_ins: dict[str, str]
