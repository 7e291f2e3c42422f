"""Other ways to write a short answer that mean the very same."""

import regex

from efface.core.words import folded_words

_AMOUNT = regex.compile(
    r"(?<![\d.,])([1-9]\d{0,2}(?:[,.'’\p{Zs}]\d{3}){1,5}|[1-9]\d{0,17})(?:[.,]00?)?(?![.,]?\d)"
)
# "One" is left out: it stands in too many replies that count nothing.
_NUMERALS = "two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {a: b for n, word in enumerate(_NUMERALS, 2) for a, b in ((str(n), word), (word, str(n)))}


def with_amounts(answer: str, separator: str) -> str:
    """52,000.00 is 52000, and with a comma as `separator`, 52,000."""
    return str(_AMOUNT.sub(lambda found: format(int("".join(folded_words(found[1]))), separator), answer))


def with_other_count(answer: str) -> str:
    """3 is three, and "three children" is "3 children"."""
    first, space, rest = answer.partition(" ")
    return _COUNTS.get(first.lower(), first) + space + rest


def in_other_number(answer: str) -> str:
    """An English noun's plain plural, or its singular. A name keeps its s: Adams is not Adam."""
    last = answer.rpartition(" ")[2]
    if regex.fullmatch(r"[a-z]{3,}[a-rt-z]s", last):
        return answer[:-1]
    return answer + "s" if regex.fullmatch(r"[A-Za-z]{3,}[a-rt-z]", last) else answer
