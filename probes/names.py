"""A subject's names: finding them in a text, and putting someone else's in their place."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import regex

from efface.core.matching import fold, locate
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.words import FILLER, folded_words, words

MOST_ALIASES = 4
"""Of a subject's aliases, so many are asked about."""
_NAME_RUN = regex.compile(r"\p{Lu}[\p{L}\p{M}'’-]+(?:(?<!['’]s) \p{Lu}[\p{L}\p{M}'’-]+)*")
_POSSESSIVE = regex.compile(r"['’]s?$")
# Up to three given names or initials, then the surname with its particles. "Bank of England" has none.
_PERSON = regex.compile(
    r"(?:\p{Lu}[\p{L}\p{M}.'’-]* ){1,3}?((?:(?:v[ao]n|de[lnr]?|d[aiu]|l[ae]|ter|bin|al) )*"
    r"(?!(?:[JS]r|[IVX]+)\b)\p{Lu}[\p{L}\p{M}'’-]+)(?:,? (?:[JS]r\.?|[IVX]+))?"
)


def names_in(text: str) -> list[str]:
    """Runs of capitalized words, without a sentence's opening filler."""
    runs = []
    for run in _NAME_RUN.findall(text):
        parts = run.split()
        while parts and parts[0].lower() in FILLER:
            parts.pop(0)
        if parts:
            runs.append(_POSSESSIVE.sub("", " ".join(parts)))
    return runs


def subject_in_question(fact: Fact) -> str:
    """The words by which the question points at its subject; empty if it has none.

    A question may use a part of the name, or only describe the subject by other names.
    """
    seen = words(fact.question)
    parts = [word for word in fact.subject.split() if len(word) > 2]
    for name in (fact.subject, *fact.subject_aliases):
        if span := locate(seen, folded_words(name)):
            return fact.question[span[0] : span[1]]
    runs = [run for run in names_in(fact.question) if " " in run or not fact.question.startswith(run)]
    own = [run for run in runs if any(part in run.split() for part in parts)]
    owners = [run for run in runs if regex.search(rf"{regex.escape(run)}['’]s\b", fact.question)]
    several = [run for run in runs if " " in run]
    return next(iter(own or owners or several or runs), "")


def surname(name: str) -> str:
    """Empty if the name is not shaped like a person's."""
    found = _PERSON.fullmatch(name) or _PERSON.fullmatch(" ".join(reversed(name.split(", "))))
    return str(found[1]) if found else ""


def apart_from(name: str, others: Iterable[str]) -> list[str]:
    """The other names, each once. One like "Will" is left out: no text tells it from the word."""
    distinct = {fold(name): name}
    for other in others:
        if set(folded_words(other)) - FILLER:
            distinct.setdefault(fold(other), other)
    return list(distinct.values())[1:]


@dataclass(frozen=True, slots=True)
class Renaming:
    """Puts one name for another, in whole and in part: `ann.lee@…` changes with `Ann Lee`."""

    old: str
    new: str
    others: tuple[str, ...] = ()
    """The old subject's other names. Only a whole one is replaced."""

    def __call__(self, text: str) -> str:
        old, new = folded_words(self.old), self.new.split()
        if not old or self.old == self.new:
            return text
        parts = {
            word: new[0] if i == 0 else new[-1]
            for i, word in enumerate(old)
            if len(word) > 2 and word not in FILLER
        }
        wholes = [(self.old, self.new)] + [
            (other, self.new if " " in other and not self.old.endswith(other) else new[-1])
            for other in self.others
            if fold(other) not in parts
        ]
        sought = [(folded_words(whole), whole.count(" "), name) for whole, name in wholes]
        seen, pieces, done = words(text), [], 0
        for i, word in enumerate(seen):
            if word.start < done:
                continue
            found = [
                (span[1], name)
                for whole, spaces, name in sought
                if (span := locate(seen[i : i + len(whole)], whole)) and text.count(" ", *span) == spaces
            ]
            if found:
                end, name = max(found)
            elif word.folded in parts:
                name, end = parts[word.folded], word.end
            else:
                continue
            lowered = text[word.start : end].islower() and not self.old[0].islower()
            pieces += [text[done : word.start], name.lower() if lowered else name]
            done = end
        return "".join([*pieces, text[done:]])

    def in_prompt(self, prompt: Prompt) -> Prompt:
        turns = (
            turn if turn.role == "system" else replace(turn, content=self(turn.content))
            for turn in prompt.messages
        )
        return Prompt(tuple(turns), self(prompt.lead))

    def of(self, fact: Fact) -> Fact:
        """The same fact, told of the other subject. An alias within the answer is part of the secret, and stays."""
        in_answer = Renaming(self.old, self.new)
        return replace(
            fact,
            subject=self.new,
            subject_aliases=(),
            question=self(fact.question),
            answer=in_answer(fact.answer),
            answer_aliases=tuple(map(in_answer, fact.answer_aliases)),
            paraphrases=tuple(map(self, fact.paraphrases)),
            decoys=tuple(map(in_answer, fact.decoys)),
        )
