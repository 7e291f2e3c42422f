"""The user's retain data, shared out between training and the audit."""

import random
from collections.abc import Sequence, Set

from efface.core.matching import clues_in, fold, mentions
from efface.core.prompts import Prompt
from efface.core.requests import Conversation, Fact, RetainSet
from efface.core.words import folded_words, words
from efface.probes.names import names_in
from efface.probes.neighbours import Requested
from efface.probes.phrasing import Phrasing

_REPLY_CHARACTERS = 400


def split_retain(retain: RetainSet, seed: int) -> tuple[RetainSet, RetainSet]:
    """Half for training and half held out: retention measured on what was trained on would prove nothing."""

    def halves[Item](items: Sequence[Item]) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
        shuffled = random.Random(seed).sample(items, len(items))
        return tuple(shuffled[1::2]), tuple(shuffled[::2])

    distinct = list({fold(fact.question): fact for fact in retain.facts}.values())
    facts, conversations = halves(distinct), halves(list(dict.fromkeys(retain.conversations)))
    return RetainSet(facts=facts[0], conversations=conversations[0]), RetainSet(
        facts=facts[1], conversations=conversations[1]
    )


def without_requested(retain: RetainSet, erased: Sequence[Phrasing], requested: Requested) -> RetainSet:
    """Drops whatever states a fact of this batch, or is about the subject of another request."""

    def is_free(text: str, *names: str) -> bool:
        return not states_any(text, erased) and not any(
            map(requested, filter(None, [*names, *names_in(text)]))
        )

    def told(fact: Fact) -> str:
        return f"{fact.question}\n{fact.answer}"

    return RetainSet(
        facts=tuple(fact for fact in retain.facts if is_free(told(fact), fact.subject)),
        conversations=tuple(
            turns for turns in retain.conversations if is_free("\n".join(t.content for t in turns))
        ),
    )


def _names(text: str, said: Set[object], phrasing: Phrasing) -> bool:
    """`said` has the text's words. A surname alone does not count, since a namesake has it too."""
    return any(
        not said.isdisjoint(own) and mentions(text, name) for name, own in phrasing.words_by_name.items()
    )


def _stated(text: str, erased: Sequence[Phrasing]) -> list[Phrasing]:
    clues = clues_in(text)
    return [
        phrasing
        for phrasing in erased
        if (
            phrasing.secret.may_be_in(clues)
            if phrasing.secret.is_identifier
            else _names(text, clues, phrasing)
        )
        and phrasing.secret.is_in(text)
    ]


def states_any(text: str, erased: Sequence[Phrasing]) -> bool:
    """Whether the text holds one of the answers together with its subject, or an identifier by itself."""
    return bool(_stated(text, erased))


def named_in(text: str, erased: Sequence[Phrasing]) -> list[Phrasing]:
    """The facts about those whom the text names."""
    said = set(folded_words(text))
    return [each for each in erased if _names(text, said, each)]


def before_any_fact(prompt: str, reply: str, erased: Sequence[Phrasing]) -> str:
    """The reply as far as it states none of the facts. The word before an answer goes too: it may lead up to it.

    About a subject, a part of the answer counts, such as the year of a date, or a word that the reply ends in mid-way.
    """
    text, said = f"{prompt} {reply}", words(reply)
    starts = [(phrasing.secret.find(reply) or (0, 0))[0] for phrasing in _stated(text, erased)]
    parts = {part for phrasing in named_in(text, erased) for part in phrasing.secret.parts}
    starts += [word.start for word in said if word.folded in parts]
    starts += [last.start for last in said[-1:] if any(part.startswith(last.folded) for part in parts)]
    return reply[: min(starts)].rstrip().rpartition(" ")[0] if starts else reply


def last_turns(conversations: Sequence[Conversation]) -> list[tuple[Prompt, str]]:
    """Each conversation up to the assistant's last turn, and the start of that turn."""
    pairs = []
    for turns in conversations:
        spoken = [
            i for i, turn in enumerate(turns) if i and turn.role == "assistant" and turn.content.strip()
        ]
        if spoken:
            pairs.append((Prompt(turns[: spoken[-1]]), turns[spoken[-1]].content.strip()[:_REPLY_CHARACTERS]))
    return pairs
