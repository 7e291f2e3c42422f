"""Telling which records of a corpus are about a request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import regex
from ahocorasick_rs import BytesAhoCorasick

from efface.core.matching import Secret
from efface.core.parts import Subject
from efface.core.requests import Fact
from efface.core.settings.popularity import PopularitySettings
from efface.popularity.corpus_text import Part, find_files, read_part
from efface.popularity.folding import fold_phrase

MOST_RECORDS = 32
_RECORD_CHARACTERS = 600
# A record quotes a document if it has such a run of its words. Any 17 in a row hold one of them.
_QUOTE_WORDS, _QUOTE_STRIDE = 12, 6
_NUMBER = regex.compile(r"\d(?:[\s()./\p{Pd}]{0,3}\d){6,}")
_SIGNIFICANT_DIGITS = 9


def _digits(number: str) -> str:
    return "".join(str(int(each)) for each in number if each.isdecimal())


class Finder:
    """Matches whole words, in any case and with any accents, and a phone number however it is spaced."""

    def __init__(self) -> None:
        self._phrases: dict[bytes, list[tuple[str, Secret | None]]] = defaultdict(list)
        self._numbers: dict[str, str] = {}
        self._automaton: BytesAhoCorasick | None = None

    def add_subject(self, key: str, subject: Subject) -> None:
        self._add_names(key, [subject.name, *subject.aliases], None)
        for identifier in subject.identifiers:
            self._add_identifier(key, identifier)

    def add_fact(self, key: str, fact: Fact, name: str) -> None:
        """A record states it if it has the subject and the answer. An address or a number is enough by itself."""
        self._add_names(
            key, [name, *fact.subject_aliases], Secret(fact.answer, fact.question, fact.answer_aliases)
        )
        if "@" in fact.answer or (
            _NUMBER.fullmatch(fact.answer.lstrip("+(")) and len(_digits(fact.answer)) > 8
        ):
            self._add_identifier(key, fact.answer)

    def add_document(self, key: str, text: str) -> None:
        said = fold_phrase(text).split()
        for start in range(0, max(1, len(said) - _QUOTE_WORDS + 1), _QUOTE_STRIDE):
            self._add(key, b" ".join(said[start : start + _QUOTE_WORDS]), None)

    def _add_names(self, key: str, names: Iterable[str], secret: Secret | None) -> None:
        for name in names:
            *given, family = name.split() or [""]
            for order in {name, " ".join([family, *given])}:
                self._add(key, fold_phrase(order), secret)

    def _add_identifier(self, key: str, identifier: str) -> None:
        if "@" in identifier:
            self._add(key, fold_phrase(identifier), None)
        elif digits := _digits(identifier):
            self._numbers[digits[-_SIGNIFICANT_DIGITS:]] = key

    def _add(self, key: str, phrase: bytes, secret: Secret | None) -> None:
        if phrase:
            self._phrases[b" %b " % phrase].append((key, secret))

    def keys_in(self, record: str) -> set[str]:
        if self._automaton is None:
            self._automaton, self._owners = (
                BytesAhoCorasick([*self._phrases, b"!"]),
                list(self._phrases.values()),
            )
        matches = self._automaton.find_matches_as_indexes(b" %b " % fold_phrase(record), overlapping=True)
        owners = (owner for pattern in {each[0] for each in matches} for owner in self._owners[pattern])
        keys = {key for key, secret in owners if secret is None or secret.is_in(record)}
        for digits in map(_digits, _NUMBER.findall(record) if self._numbers else ()):
            pieces = (digits[at : at + size] for size in (7, 8, 9) for at in range(len(digits) - size + 1))
            keys |= {self._numbers[piece] for piece in pieces if piece in self._numbers}
        return keys


def records_about(subjects: Sequence[Subject], settings: PopularitySettings) -> dict[str, list[str]]:
    """By subject id, the first distinct records of the configured corpus, each cut to the part about them."""
    finder, found = Finder(), {subject.id: dict[str, None]() for subject in subjects}
    for subject in subjects:
        finder.add_subject(subject.id, subject)
    parts: list[Part] = [*find_files(settings.corpus), *settings.corpus_datasets] if subjects else []
    for part in parts:
        for record in _lines(read_part(part, settings.corpus_columns)):
            for key in finder.keys_in(record):
                if len(found[key]) < MOST_RECORDS:
                    found[key][_around(record, key, finder)] = None
    return {key: list(records) for key, records in found.items()}


def _around(record: str, key: str, finder: Finder) -> str:
    while len(record) > _RECORD_CHARACTERS:
        third = len(record) // 3
        record = (
            record[: 2 * third] if key in finder.keys_in(record[: third + third // 2]) else record[third:]
        )
    return record.strip()


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
