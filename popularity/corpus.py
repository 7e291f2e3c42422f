"""Scoring a fact by how often the model's training data states it."""

import math
import statistics
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain

import regex

from efface.core.popularity import FactScore, Scores
from efface.core.progress import Progress
from efface.core.requests import Fact
from efface.core.settings.popularity import PopularitySettings, Profile
from efface.popularity.corpus_text import Part, find_files, read_part
from efface.popularity.counting import Count, Query, count
from efface.popularity.profiles import two_digits
from efface.probes.names import subject_in_question

NAME = regex.compile(r"\b\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)+\b")
SAMPLE_BYTES = 1_000_000
REFERENCE_NAMES = 1000
# DUET's anchors are this far apart. Closer ones would make much of small differences.
MIN_POPULAR = 30
BYTES_PER_WORD = 6


def corpus_scores(facts: Sequence[Fact], settings: PopularitySettings, progress: Progress) -> Scores:
    parts: list[Part] = [*find_files(settings.corpus), *settings.corpus_datasets]
    size = 0

    def read() -> Iterator[bytes]:
        nonlocal size
        for done, part in enumerate(parts):
            progress("Counting the corpus", done, len(parts))
            for block in read_part(part, settings.corpus_columns):
                size += len(block)
                yield block
        progress("Counting the corpus", len(parts), len(parts))

    blocks, opening = read(), []
    for block in blocks:
        opening.append(block)
        if size >= SAMPLE_BYTES:
            break
    queries = [
        Query(
            (fact.subject or subject_in_question(fact), *fact.subject_aliases),
            (fact.answer, *fact.answer_aliases),
        )
        for fact in facts
    ]
    counts = count(
        [*queries, *_reference(b"".join(opening).decode(errors="replace"))], chain(opening, blocks)
    )
    return Scores(
        facts=tuple(map(_score, facts, counts[: len(facts)], strict=True)),
        fitted={"corpus": _fit(counts[len(facts) :], size)},
    )


def _reference(opening: str) -> list[Query]:
    """Names that the corpus itself supplies, so that its profile owes nothing to the batch."""
    names = sorted(set(NAME.findall(opening)), key=lambda name: (zlib.crc32(name.encode()), name))
    return [Query((name,)) for name in names[:REFERENCE_NAMES]]


def _fit(reference: Sequence[Count], size: int) -> Profile:
    """One statement is rare in any corpus. Popular is as often as its best-known names are mentioned."""
    mentions = [found.mentions for found in reference]
    best_known = statistics.quantiles(mentions, n=20, method="inclusive")[-1] if len(mentions) > 1 else 0
    # Scripts without capitals yield no names, which leaves the corpus's size to go by.
    by_size = math.sqrt(size / BYTES_PER_WORD)
    return Profile(rare=1, popular=two_digits(max(best_known, by_size, MIN_POPULAR)))


def _score(fact: Fact, found: Count) -> FactScore:
    if not found.mentions:
        # That is no sign of rarity: the model may know the subject from data that the user does not hold.
        return FactScore(fact_id=fact.id, notes=("The corpus does not mention the subject.",))
    return FactScore(
        fact_id=fact.id,
        source="corpus",
        # An answer that was never found may stand there in other words, so it counts as half a statement.
        score=math.sqrt(found.mentions * max(found.together, 0.5)),
        scale="corpus",
        notes=(f"Mentions of the subject: {found.mentions}; with the answer: {found.together}.",),
    )
