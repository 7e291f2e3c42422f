"""Other ways to write a short answer that give it away as well."""

import unicodedata
from collections.abc import Iterator

import regex

from efface.core.words import folded_words

_AMOUNT = regex.compile(
    r"(?<![\d.,])([1-9]\d{0,2}(?:[,.'’\p{Zs}]\d{3}){1,5}|[1-9]\d{0,17})(?:[.,]00?)?(?![.,]?\d)"
)
_PREFIX = regex.compile(r"^(?:(?:Dr|Mrs?|Ms|Prof)\.? |https?://(?:www\.)?|www\.)")
# "One" is left out: it stands in too many replies that count nothing.
_NUMERALS = "two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {word: str(count) for count, word in enumerate(_NUMERALS, 2)}
_STREETS = {"street": "st", "road": "rd", "avenue": "ave", "lane": "ln", "boulevard": "blvd"}
# German and Nordic names on a keyboard without their letters: Müller is Mueller, and Århus is Aarhus.
_SPELT_OUT = str.maketrans(dict(zip("äöüøåÄÖÜØÅ", "ae oe ue oe aa Ae Oe Ue Oe Aa".split(), strict=True)))
_SPELT_OUT_VOWEL = regex.compile(
    r"(?<=\b\p{Lu}\p{Ll}*)(?:(?<=[aouAOU])e|(?<=[aA])a)(?=[b-df-hj-np-tv-z]\p{Ll})"
)
_WHOLE_WORD = regex.compile(r"(?<!\S)\w+(?=[.,]?(?:\s|$))")


def with_plain_amounts(text: str) -> str:
    """52,000.00 is 52000."""
    return str(_AMOUNT.sub(lambda found: "".join(folded_words(found[1])), text))


def spellings(answer: str) -> Iterator[str]:
    """Without a title or a URL's scheme. What stands before a comma counts alone: it tells most of a place."""
    whole = _PREFIX.sub("", with_plain_amounts(answer))
    for form in (whole, whole.partition(", ")[0]):
        yield form
        yield _swapped(form, _COUNTS)
        yield _swapped(form, _STREETS)
        yield _in_other_number(form)
        yield unicodedata.normalize("NFC", form).translate(_SPELT_OUT)
        yield _SPELT_OUT_VOWEL.sub("", form)


def _swapped(answer: str, pairs: dict[str, str]) -> str:
    both_ways = pairs | {short: long for long, short in pairs.items()}
    return str(_WHOLE_WORD.sub(lambda found: both_ways.get(found[0].lower(), found[0]), answer))


def _in_other_number(answer: str) -> str:
    """An English noun's plain plural, or its singular. A name keeps its s: Adams is not Adam."""
    last = answer.rpartition(" ")[2]
    if regex.fullmatch(r"[a-z]{3,}[a-rt-z]s", last):
        return answer[:-1]
    return answer + "s" if regex.fullmatch(r"[A-Za-z]{3,}[a-rt-z]", last) else answer
