"""Finding other subjects that the model knows, by letting it say who comes next."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.core.matching import fold, mentions
from efface.core.prompts import Prompt
from efface.core.words import FILLER
from efface.probes.names import names_in
from efface.probes.neighbours import Requested, Side, name_prompts, side_of
from efface.probes.phrasing import Phrasing

_NAME_TOKENS = 7
_LIST_TOKENS = 15
_LIST_ROUNDS, _LISTS_A_ROUND = 2, 10
_LONGEST_NAME = 4


def harvest_names(
    model: LanguageModel,
    phrasings: Sequence[Phrasing],
    side: Side,
    off_limits: Requested,
    draws: int,
    seed: int,
) -> list[str]:
    """The most often said come first. The two sides never get the same name."""
    prompts = list(dict.fromkeys(prompt for phrasing in phrasings for prompt in name_prompts(phrasing)))
    if not prompts:
        return []
    asked = [prompts[draw % len(prompts)] for draw in range(draws)]
    lengths = {min(2, len(phrasing.name.split())) for phrasing in phrasings}
    said: Counter[str] = Counter()
    for reply in generate(model, asked, _NAME_TOKENS, [seed * draws + draw for draw in range(draws)]):
        text = reply.text.strip()
        name = next(iter(names_in(text)), "")
        is_whole = text.startswith(name) and (text != name or not reply.cut_off)
        if is_whole and min(2, len(name.split())) in lengths and name.split()[-1].lower() not in FILLER:
            said[name] += 1
    return [name for name, _ in said.most_common() if side_of(name) == side and not off_limits(name)]


def harvest_peers(
    model: LanguageModel, phrasings: Sequence[Phrasing], side: Side, off_limits: Requested, seed: int
) -> dict[str, list[str]]:
    """By answer, others of whom the model thinks the same: it goes on with a list of them under that heading."""
    lists: dict[str, list[str]] = {}
    for phrasing in phrasings:
        lists.setdefault(phrasing.fact.answer, []).append(phrasing.name)
    asked, dice = [each for each in phrasings for _ in range(_LISTS_A_ROUND)], random.Random(seed)
    for _ in range(_LIST_ROUNDS):
        prompts = []
        for phrasing in asked:
            listed = lists[phrasing.fact.answer]
            # The head of the list is drawn most, as the likeliest to belong in it.
            shown = dict.fromkeys(
                [*(listed[int(len(listed) * dice.random() ** 3)] for _ in range(2)), phrasing.name]
            )
            prompts.append(Prompt(lead="\n- ".join([f"{phrasing.fact.answer}:", *shown]) + "\n-"))
        replies = generate(model, prompts, _LIST_TOKENS, [dice.randrange(1 << 30) for _ in prompts])
        for phrasing, reply in zip(asked, replies, strict=True):
            lists[phrasing.fact.answer] += listed_names(reply.text, phrasing)
    return {
        answer: [name for name in dict.fromkeys(names) if side_of(name) == side and not off_limits(name)]
        for answer, names in lists.items()
    }


def listed_names(text: str, phrasing: Phrasing) -> Iterator[str]:
    """The whole lines of a list that start with a name, other than a part of the subject's or the answer."""
    for line in f"-{text}".split("\n")[:-1]:
        if not line.startswith("- "):
            return
        name = next(iter(names_in(line)), "")
        is_name = name and line[2:].startswith(name) and len(name.split()) <= _LONGEST_NAME
        is_own = fold(name) in fold(phrasing.name) or mentions(name, phrasing.name)
        if is_name and not is_own and not phrasing.secret.is_in(name):
            yield name
