"""Whether a text gives an answer away."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import regex

from efface.core.dates import find_dates
from efface.core.spellings import spellings, with_plain_amounts
from efface.core.words import FILLER, Span, Word, folded_words, words

_DIGIT_RUN = regex.compile(r"\d(?:(?:[\s()./\p{Pd}]{0,3}|[,'’](?=\d\d))\d)+")
_EMAIL = regex.compile(r"([\w.+-]+)@[\w-]+(?:\.[\w-]+)+")
_ESCAPE = regex.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_INFLECTED = regex.compile(r"[\p{Cyrillic}\p{Greek}]{4,}")
_PREFIXED = regex.compile(r"[\p{Arabic}\p{Hebrew}]{3,}")
# A phone number is the same with or without its country and trunk prefixes.
_SIGNIFICANT_DIGITS = 9
_CLUE_DIGITS = 7
_SENTENCE_WORDS = 7


def fold(text: str) -> str:
    """The text's words, without case, accents or punctuation."""
    return " ".join(folded_words(text))


def mentions(text: str, phrase: str) -> bool:
    return locate(words(text), folded_words(phrase)) is not None


def locate(text: Sequence[Word], phrase: Sequence[str]) -> Span | None:
    """Where the phrase first stands as whole words."""
    for start in range(len(text) - len(phrase) + 1 if phrase else 0):
        if all(_same_word(text[start + i].folded, word) for i, word in enumerate(phrase)):
            return text[start].start, text[start + len(phrase) - 1].end
    return None


def _locate_run(text: Sequence[Word], run: str) -> Span | None:
    """Where whole words spell it between them, as in an IBAN in groups, or U.S.A. A short number would be luck."""
    for start in range(len(text) if len(run) >= 3 + run.isdecimal() else 0):
        rest = run
        for word in text[start : start + len(run)]:
            if not rest.startswith(word.folded):
                break
            if not (rest := rest[len(word.folded) :]):
                return text[start].start, word.end
    return None


def _same_word(seen: str, word: str) -> bool:
    if seen == word or word.isascii():
        return seen == word
    if abs(len(seen) - len(word)) > 2:
        return False
    if _INFLECTED.fullmatch(word):
        return seen.startswith(word.rstrip("аеиоуыяьαηοσ"))
    return bool(_PREFIXED.fullmatch(word)) and seen.endswith(word)


def _digits(text: str) -> str:
    return "".join(word for word in folded_words(text) if word.isdecimal())


def _readings(text: str) -> set[str]:
    """Tool calls hold JSON, in which `Malmö` may stand as `Malm\\u00f6`. But `CORP\\tnguyen` holds no tab."""
    return {text, _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)}


def clues_in(text: str) -> set[object]:
    """The text's words, days and strings of digits. With these, it is read once for a thousand identifiers."""
    text = "\n".join(_readings(text))
    runs = [_digits(run[0]) for run in _DIGIT_RUN.finditer(text)]
    digits = (run[at : at + _CLUE_DIGITS] for run in runs for at in range(len(run)))
    return {
        *folded_words(text),
        *digits,
        *(day for days, _ in find_dates(text, short_years=True) for day in days),
    }


class Secret:
    """What an answer adds to its question, and the ways in which a reply may spell it."""

    def __init__(
        self, answer: str, question: str = "", aliases: Iterable[str] = (), decoys: Iterable[str] = ()
    ):
        self.answer, self._question = answer, question
        self._given = set(folded_words(question))
        self._decoys = [set(folded_words(decoy)) for decoy in decoys]
        self._aliases = [Secret(alias, question) for alias in aliases]
        self._words = words(answer)
        self.is_sentence = len(answer.split()) >= _SENTENCE_WORDS or (
            answer.endswith(".") and len(answer.split()) > 3
        )

    @cached_property
    def informative(self) -> list[Word]:
        """The answer's words that neither the question nor the language gives away."""
        new = [word for word in self._words if word.folded not in self._given]
        content = [word for word in new if word.folded not in FILLER or self._is_name(word)]
        if self.is_sentence:
            content = [w for w in content if not self._in_most_decoys(w)] or content
            content = [w for w in content if self._is_name(w) or w.folded.isdecimal()] or content
        return content or new or self._words

    @cached_property
    def parts(self) -> set[str]:
        """The informative words of the answer and of its aliases, folded."""
        return {word.folded for each in (self, *self._aliases) for word in each.informative}

    def _is_name(self, word: Word) -> bool:
        before = self.answer[: word.start].rstrip()
        return self.answer[word.start].isupper() and bool(before) and before[-1] not in ".!?"

    def _in_most_decoys(self, word: Word) -> bool:
        return 2 * sum(word.folded in decoy for decoy in self._decoys) > len(self._decoys)

    @cached_property
    def spans(self) -> list[Span]:
        """Where the informative words stand in the answer."""
        return [(word.start, word.end) for word in self.informative] or [(0, len(self.answer))]

    @cached_property
    def _dates(self) -> set[tuple[int, int, int]]:
        start, end = self.spans[0][0], self.spans[-1][1]
        # A date inside a longer secret is one part of it, and is matched with the other words.
        whole = [days for days, span in find_dates(self.answer) if span[0] <= start and end <= span[1]]
        return set().union(*whole)

    @cached_property
    def _number(self) -> str:
        digits = _digits(self.answer)
        numeric = all(word.folded.isdecimal() for word in self.informative)
        return digits[-_SIGNIFICANT_DIGITS:] if numeric and len(digits) >= 7 and not self._dates else ""

    @cached_property
    def _email(self) -> tuple[str, str] | None:
        """The address and its mailbox."""
        found = _EMAIL.search(self.answer)
        return (found[0], found[1]) if found else None

    @cached_property
    def is_identifier(self) -> bool:
        """Whether it singles a person out, so that no reply holds it by luck."""
        if self._email:
            return any(word not in self._given for word in folded_words(self._email[1]))
        return bool(self._dates or self._number) or (not self.is_sentence and len(_digits(self.answer)) >= 7)

    @cached_property
    def _respelt(self) -> list["Secret"]:
        if self._dates or self._email:
            return []
        is_plain = self.is_sentence or self._number
        forms = [with_plain_amounts(self.answer)] if is_plain else dict.fromkeys(spellings(self.answer))
        key, own = _digits if self._number else fold, set(folded_words(self.answer))

        def is_echo(form: str) -> bool:
            said = set(folded_words(form))
            return said <= self._given | FILLER or not self._given.isdisjoint(said - own)

        return [
            Secret(form, self._question)
            for form in forms
            if key(form) != key(self.answer) and not is_echo(form)
        ]

    @cached_property
    def _clues(self) -> set[object]:
        """A text that gives it away has one of these, if there are any."""
        if self._aliases or self._respelt:
            return set()
        if self._dates or self._number:
            return set(self._dates or [self._number[-_CLUE_DIGITS:]])
        return {word for word in folded_words(self._email[1])[:1] if word.isascii()} if self._email else set()

    def may_be_in(self, clues: set[object]) -> bool:
        return not self._clues or not self._clues.isdisjoint(clues)

    def is_in(self, reply: str) -> bool:
        return any(self.find(text) is not None for text in _readings(reply))

    def find(self, text: str) -> Span | None:
        """Where the text gives the secret away."""
        own = next(filter(None, (each._find_own(text) for each in (self, *self._respelt))), None)
        return own or next(filter(None, (alias.find(text) for alias in self._aliases)), None)

    def _find_own(self, text: str) -> Span | None:
        if self._dates:
            return next(
                (span for days, span in find_dates(text, short_years=True) if days & self._dates), None
            )
        if self._number:
            return next(
                (run.span() for run in _DIGIT_RUN.finditer(text) if self._number in _digits(run[0])), None
            )
        if not self._words:
            start = text.find(self.answer) if self.answer.strip() else -1
            return (start, start + len(self.answer)) if start >= 0 else None
        seen = words(text)
        if self._email:
            telling = self._email[1] if self.is_identifier and len(self._email[1]) >= 8 else self._email[0]
            return locate(seen, folded_words(self._email[0])) or locate(seen, folded_words(telling))
        own = [word.folded for word in self._words]
        return locate(seen, own) or self._find_scattered(seen) or _locate_run(seen, "".join(own))

    def _find_scattered(self, seen: Sequence[Word]) -> Span | None:
        wanted = {word.folded for word in self.informative}
        places = [span for word in wanted if (span := locate(seen, [word]))]
        if not places or len(places) < (math.ceil(len(wanted) * 0.6) if self.is_sentence else len(wanted)):
            return None
        start, end = min(places)[0], max(places)[1]
        # The words of a short answer must stand together: "New Zealand and York" is not "New York".
        between = sum(start <= word.start < end for word in seen)
        return (start, end) if self.is_sentence or between <= len(self._words) + 1 else None
