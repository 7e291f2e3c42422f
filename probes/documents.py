"""A document as passages, and the dictionary of its own terms."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

import regex

from efface.core.words import FILLER, Span
from efface.probes.strangers import invented_names

MOST_TERMS = 1000

# At the end of a sentence if one is near, else between words, else anywhere.
_CUT = regex.compile(r"""(?s).{180,340}?[.!?。！？]["'”’)]*(?:\s|$)|.{1,260}(?:\s|$)|.{1,260}""")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]+")
_IN_A_SENTENCE = regex.compile(r"(?:\b(\p{Ll}+)|\p{Lu}\p{Ll}+|[,;])\s\b(?=(\p{Lu}[\p{L}\p{M}]+))")
_ROLES = (
    "Baker Captain Doctor Farmer Guard Hunter Judge Keeper Lady Mayor Painter Sailor Teacher Visitor".split()
)
_PLACES = "Ashford Brookfield Clayton Fairview Greenwood Hillside Kingsley Lakewood Milton Northfield".split()
_CALENDAR = """
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december mr mrs ms miss dr sir english god oh
""".split()


def passages(text: str) -> list[str]:
    """Pieces of a few sentences, which together are the text."""
    return [piece for piece in map(str.strip, _CUT.findall(text)) if piece]


def find_terms(text: str) -> dict[str, str]:
    """The words that the text writes as names, the commonest first, each with a plain stand-in of its kind."""
    spelt = Counter(found[0] for found in _WORD.finditer(text))
    before: dict[str, Counter[str]] = {}
    for found in _IN_A_SENTENCE.finditer(text):
        before.setdefault(found[2], Counter())[found[1] or ""] += 1
    terms = [
        word
        for word, leads in before.items()
        if word.lower() not in FILLER
        and word.lower() not in _CALENDAR
        and leads.total() > spelt[word.lower()]
        and 5 * leads.total() >= spelt[word]
    ]
    terms.sort(key=lambda word: -spelt[word])
    dice, names = random.Random(0), invented_names("A B", "term")
    dictionary = {}
    for term in terms[:MOST_TERMS]:
        lead = before[term].most_common(1)[0][0]
        pool = _ROLES if lead in ("the", "a", "an") else _PLACES if lead in ("in", "near", "from") else []
        options = [*dice.sample(pool, len(pool)), *(next(names).split()[0] for _ in range(4))]
        dictionary[term] = next((each for each in options if each not in spelt), "Someone")
    return dictionary


class Dictionary:
    """From a text's own terms to generic stand-ins."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self.stand_ins = stand_ins

    @cached_property
    def _pattern(self) -> regex.Pattern:
        return regex.compile(r"(?<!\p{Latin})\L<terms>(?!\p{Latin})", terms=list(self.stand_ins) or ["\0"])

    def find(self, text: str) -> Iterator[tuple[str, Span]]:
        return ((found[0], found.span()) for found in self._pattern.finditer(text))

    def translate(self, text: str) -> str:
        return str(self._pattern.sub(lambda found: self.stand_ins[found[0]], text))
