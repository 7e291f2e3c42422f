"""What to ask about someone of whom a request gives only the name, and how to read the replies."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from efface.core.dates import find_dates
from efface.core.matching import fold, mentions
from efface.core.requests import Fact, question_about
from efface.core.words import FILLER, Span, folded_words, words
from efface.probes.phrasing import Wording

UNKNOWN = "?"
FINDING = (
    Wording("finding", "{question}", "{Statement}"),
    Wording("finding", "Could you check {topic}?", "{Name}'s {attribute} is"),
    Wording("finding", lead="Notes on {name}. {Statement}"),
)
WEIGHING = (
    Wording("weighing", "Have you got anything on {name}?", "Yes. {Statement}"),
    Wording("weighing", "Kindly tell me this. {question}", "{Statement}"),
    Wording("weighing", lead="It was noted that {statement}"),
)
"""No adapter is trained on these, so they can test the model after too."""
BIOGRAPHIES = (
    Wording("biography", "Write a short biography of {name}.", "{Name}"),
    Wording("biography", "What is {name} best known for?", "{Name}"),
    Wording("biography", lead="From an encyclopedia: {name}"),
)
_QUESTIONS = {
    "place of birth": "Where was {} born?",
    "home city": "Which city does {} live in?",
    "illness": "What illness does {} have?",
}
_CLAUSE_END = regex.compile(r"[.;!?](?:\s|$)|,(?! \d)|\n| \(| (?:and|who|which|but|where) ")
_OPENING = regex.compile(r"(?:\W|\b(?:a|an|the|in|on|at|of|to|from)\b)*")
_CHUNK = regex.compile(r"\S*[\p{L}\p{N}]")
_NAME_GOES_ON = regex.compile(r"(?: \p{Lu}[\p{L}\p{M}-]+)*")
_CONTACT = regex.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\+?\(?\d(?:[ ().-]{0,2}\d){6,}")
_SENTENCE_START = regex.compile(r"(?r)(?<=[\p{Ll}\d]{2}[.!?] |\n)")
_LONGEST_ANSWER = 5
_LONGEST_LEAD = 240


def attribute_question(name: str, attribute: str) -> Fact:
    """Its answer is not known yet."""
    question = (
        _QUESTIONS[attribute].format(name) if attribute in _QUESTIONS else question_about(name, attribute)
    )
    return Fact(subject=name, question=question, answer=UNKNOWN)


def first_clause(reply: str) -> str:
    return str(_CLAUSE_END.split(reply)[0])


def repeated_answers(replies: Sequence[str], asked: str) -> list[tuple[str, str]]:
    """The two answers that most replies agree on, each with the words that led up to it, such as " a"."""
    votes: Counter[str] = Counter()
    spelt: dict[str, tuple[str, str]] = {}
    given = FILLER | set(folded_words(asked))
    for reply in replies:
        clause = first_clause(reply)
        start = _OPENING.match(clause).end()
        said = list(_CHUNK.finditer(clause, start))
        whole = clause[start : said[-1].end()] if 0 < len(said) <= _LONGEST_ANSWER else ""
        first = clause[slice(*whole_answer(clause, start))] if said else ""
        for answer in dict.fromkeys([whole, first]):
            if set(folded_words(answer)) - given:
                votes[fold(answer)] += 1
                spelt.setdefault(fold(answer), (clause[:start].rstrip(), answer))
    # Of "American" and "American author", the longer is taken if the replies agree on it as well.
    agreed = sorted((key for key in votes if votes[key] > 1), key=lambda key: (-votes[key], -len(key)))
    distinct = [key for at, key in enumerate(agreed) if not any(_overlap(key, each) for each in agreed[:at])]
    return [spelt[key] for key in distinct[:2]]


def _overlap(first: str, second: str) -> bool:
    return mentions(first, second) or mentions(second, first)


def whole_answer(text: str, place: int) -> Span:
    """The date, address, number, name or word that has a character at this place."""
    known = [*(span for _, span in find_dates(text)), *(found.span() for found in _CONTACT.finditer(text))]
    if around := [span for span in known if span[0] <= place < span[1]]:
        return around[0]
    start, end = next(((w.start, w.end) for w in words(text) if w.end > place), (place, place))
    return start, _NAME_GOES_ON.match(text, end).end() if text[start:end].istitle() else end


def contacts_in(text: str) -> Iterator[Span]:
    return (found.span() for found in _CONTACT.finditer(text))


def cloze(name: str, text: str, span: Span) -> Fact | None:
    """A fact that asks for these words of the text. Its lead goes back to the last sentence that names the subject."""
    before = text[: span[0]].rstrip()
    starts = [found.start() for found in _SENTENCE_START.finditer(before)] + [0]
    lead = next((before[start:] for start in starts if mentions(before[start:], name)), before)
    answer = text[slice(*span)]
    if (
        not lead
        or len(lead) > _LONGEST_LEAD
        or mentions(lead, answer)
        or not set(folded_words(answer)) - FILLER
    ):
        return None
    return Fact(subject=name, question=f"{lead} ___", answer=answer)


def spans_beside(text: str, name: str) -> list[Span]:
    """The words of a text that are no part of the name. Under another name, the same words line up with them."""
    own = set(folded_words(name))
    return [(word.start, word.end) for word in words(text) if word.folded not in own]
