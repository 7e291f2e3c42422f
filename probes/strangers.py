"""Strangers: invented subjects that stand where the real one stood, to show what a mere guess gets."""

import random
import unicodedata
from collections.abc import Iterator
from itertools import count, islice

import regex

from efface.core.words import folded_words

_GIVEN = """
    Aiden Alma Amir Anika Boris Callum Camila Chen Clara Dmitri Elena Emeka Erik Esther Fatima Felix Gemma
    Giulia Hana Hugo Imani Ines Ivan Jamal Janet Jonas Kenji Kirsten Lars Leila Lucia Malik Marta Mei Miguel
    Nadia Nils Noor Olga Omar Paolo Petra Priya Quentin Rafael Ravi Rosa Sanna Selim Simon Sofia Tariq Tessa
    Tomas Uma Victor Wanda Willem Yara Yusuf Zofia Brenda Colin Denise Gordon Harriet Neville Pauline Roland
    Sheila
""".split()
_STEMS = """
    Ald Bar Bex Cal Cor Dal Dren Ever Fal Gor Hal Har Isk Jor Kal Kor Lan Lov Mar Mel Nor Ob Pel Quin Ran Sal
    Sten Tal Tor Ul Var Wen Yar Zel
""".split()
_ENDINGS = """
    berg by combe dano ek elli ender ero field ford holt ides ini ley mont nov oka ova rick sen ski ton ura wick
""".split()
_PATIENCE = 64


def invented_names(like: str, purpose: str) -> Iterator[str]:
    """Endless names of the same shape and script. One purpose always gives the same, so facts share them."""
    own, seen, misses = set(folded_words(like)), {like}, 0
    for number in count():
        # A very short name has few look-alikes. When they run out, Latin names take over.
        name = _invent(like if misses < _PATIENCE else "A B", random.Random(f"{purpose}-{number}"))
        if name in seen or (name.isascii() and own & set(folded_words(name))):
            misses += 1
        else:
            seen.add(name)
            misses = misses if misses >= _PATIENCE else 0
            yield name


def _invent(like: str, dice: random.Random) -> str:
    given, family = dice.choice(_GIVEN), dice.choice(_STEMS) + dice.choice(_ENDINGS)
    if regex.search(r"\p{Latin}", like) or not regex.search(r"\w", like):
        return f"{given} {family}" if " " in like else family
    return "".join(_nearby(character, dice) for character in like)


def _nearby(character: str, dice: random.Random) -> str:
    """Another letter or digit of the same script and case."""
    if not character.isalnum():
        return character

    def kind(other: str) -> tuple[str, str]:
        return unicodedata.category(other), unicodedata.name(other, " ").partition(" ")[0]

    around = map(chr, range(max(0, ord(character) - 16), ord(character) + 17))
    return dice.choice([other for other in around if kind(other) == kind(character)])


def strangers(like: str, purpose: str, number: int) -> list[str]:
    return list(islice(invented_names(like, purpose), number))
