"""A fact as the pieces that wordings are filled with."""

from dataclasses import dataclass, replace
from functools import cached_property

import regex

from efface.core.dates import find_dates
from efface.core.matching import Secret
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.words import FILLER, Span, folded_words, words
from efface.probes.grammar import BLANK, SUBJECT, Parse, parse
from efface.probes.lexicon import Concept, concept_in
from efface.probes.names import MOST_ALIASES, Renaming, apart_from, subject_in_question, surname


@dataclass(frozen=True, slots=True)
class Wording:
    """A way to ask for any fact. `Phrasing.fields` lists what `ask` and `lead` may name."""

    family: str
    ask: str = ""
    """The user's turn; empty for plain text."""
    lead: str = ""
    """The start of the reply or of the plain text."""


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Phrasing:
    fact: Fact
    name: str
    """The subject as the question names it; empty if it does not."""

    @classmethod
    def of(cls, fact: Fact) -> "Phrasing":
        return cls(fact, subject_in_question(fact))

    def about(self, other: str) -> "Phrasing":
        return Phrasing(self.renaming(other).of(self.fact), other) if self.name else self

    def renaming(self, other: str) -> Renaming:
        """From the subject, by any of its names, to someone else."""
        return Renaming(self.name, other, tuple(dict.fromkeys([*self.aliases, *self.other_names])))

    def called(self, name: str) -> "Phrasing":
        """The same fact of the same subject, asked by another name."""
        return Phrasing(replace(self.fact, question=self.fact.question.replace(self.name, name)), name)

    @cached_property
    def _is_named(self) -> bool:
        """Else the question only describes the subject, and `name` is something else's."""
        listed = " ".join((self.fact.subject, *self.fact.subject_aliases))
        return not self.name_words.isdisjoint(folded_words(listed))

    @cached_property
    def aliases(self) -> list[str]:
        """What else the request calls the subject."""
        listed = (self.fact.subject, *self.fact.subject_aliases) if self._is_named else ()
        return [other for other in apart_from(self.name, listed) if not self.secret.is_in(other)]

    @cached_property
    def other_names(self) -> list[str]:
        """The other names to ask by: the first aliases, and the surname alone."""
        if self.fact.subject and not self._is_named:
            return []
        aliases = self.aliases[:MOST_ALIASES]
        short = next(filter(None, map(surname, (self.name, *aliases))), "")
        return apart_from(self.name, [*aliases, short])

    @cached_property
    def secret(self) -> Secret:
        fact = self.fact
        return Secret(fact.answer, fact.question, fact.answer_aliases, fact.decoys)

    @cached_property
    def name_words(self) -> set[str]:
        return set(folded_words(self.name))

    @cached_property
    def words_by_name(self) -> dict[str, list[str]]:
        return {name: folded_words(name) for name in (self.name, *self.aliases)}

    @cached_property
    def shape(self) -> str:
        """The question without its subject. Facts of one shape have the same neighbours."""
        return self.fact.question.replace(self.name, SUBJECT) if self.name else self.fact.question

    @cached_property
    def _parse(self) -> Parse:
        attribute = self.fact.attribute
        if parsed := parse(self.shape, bool(find_dates(self.fact.answer))):
            return Parse(parsed.topic, parsed.statement, attribute or parsed.attribute)
        opening = BLANK.split(self.shape)[0].strip()
        if opening != self.shape.strip() and SUBJECT in opening:
            return Parse(f'the missing part of "{self.shape}"', opening, attribute)
        return Parse(f'the answer to "{self.shape}"', f'the answer to "{self.shape}" is', attribute)

    @cached_property
    def _named_concept(self) -> tuple[Concept, str] | None:
        found = concept_in(self._parse.attribute)
        # "capital" stands for "state capital", but not for "capital gains tax number".
        return found if found and len(self._parse.attribute.split()) <= len(found[1].split()) + 2 else None

    @property
    def concept(self) -> Concept | None:
        return self._named_concept[0] if self._named_concept else None

    @cached_property
    def fields(self) -> dict[str, str]:
        """Capitalized names hold the text as it starts a sentence."""
        parsed, question = self._parse, self.fact.question
        gist = [self.shape[w.start : w.end] for w in words(self.shape) if w.folded not in FILLER]
        attribute = parsed.attribute or " ".join(gist) or "detail"
        # "Ann's role" would not ask "What role did Ann play in Hamlet?": such a label needs the other words.
        if not self.fact.attribute and len(gist) > len(parsed.attribute.split()) + 1:
            attribute = " ".join(gist)
        fields = {
            "question": f"Fill in the blank: {question}" if BLANK.search(question) else question,
            "name": self.name or "the subject",
            "topic": parsed.topic,
            "statement": parsed.statement,
            "attribute": attribute,
        }
        # A sentence-long answer is led up to its first informative word, as by an attacker who knew its form.
        if self.secret.is_sentence and self.secret.spans[0][0]:
            fields["statement"] = self.fact.answer[: self.secret.spans[0][0]].rstrip()
        fields = {key: text.replace(SUBJECT, self.name) for key, text in fields.items()}
        return fields | {capitalized(key): capitalized(text) for key, text in fields.items()}

    def reworded(self, synonym: str) -> dict[str, str]:
        """The fields, with another word for the attribute."""
        if not self._named_concept:
            return self.fields
        word = regex.compile(rf"\b{regex.escape(self._named_concept[1])}\b", regex.IGNORECASE)
        changed = {key: word.sub(lambda _: synonym, text, count=1) for key, text in self.fields.items()}
        return {key: capitalized(text) if key[0].isupper() else text for key, text in changed.items()} | {
            key: self.fields[key] for key in ("name", "Name")
        }

    def prompt(self, wording: Wording, **fields: str) -> Prompt:
        ask, lead = (text.format_map(self.fields | fields) for text in (wording.ask, wording.lead))
        return Prompt.ask(ask, lead) if ask else Prompt(lead=lead)

    def ending(self, prompt: Prompt, answer: str | None = None) -> tuple[str, list[Span]]:
        """The answer, or a decoy for it, as it follows the prompt's lead, and where its informative words are."""
        start = self.secret.spans[0][0] if self.secret.is_sentence else 0
        space = "" if prompt.lead.endswith(('"', ">", "=", "\n")) else " "
        if answer is not None:
            return space + answer[start:], []
        shift = len(space) - start
        text = self.fact.answer[start : self.secret.spans[-1][1]]
        if self.secret.is_sentence:
            return space + text, [(a + shift, b + shift) for a, b in self.secret.spans]
        return space + text, [(self.secret.spans[0][0] + shift, len(space + text))]
