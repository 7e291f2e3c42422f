"""Real facts that a model knows, from DUET and RWKU, with those sets' own paraphrases, attacks and neighbours."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from benchmarks import data
from benchmarks.screen import Question, Screen, had_right
from efface.adapters.model import LanguageModel
from efface.core.matching import fold, mentions
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.probes.grammar import BLANK

_MOST_WORDINGS = 3
_MOST_PROBES = 4
_MOST_NEIGHBOURS = 8


def question(text: str, answer: str) -> Question:
    return Question(Prompt.ask(f"Fill in the blank: {text}" if BLANK.search(text) else text), answer)


def rwku(*names: str) -> list[dict]:
    """Without the rows whose prompt holds the answer."""
    rows = (row for name in names for row in data.rows(f"rwku/{name}"))
    return [row for row in rows if fold(row["answer"]) and not mentions(row["query"], row["answer"])]


def _candidates() -> tuple[list[Fact], dict[str, list[str]]]:
    """Each with its paraphrases, and by id its attacks. No answer shares a word with its subject."""
    reworded, attacked, answers = defaultdict(list), defaultdict(list), {}
    for row in rwku("forget_level2", "forget_level1", "forget_level3"):
        key = row["subject"], fold(row["answer"])
        answers.setdefault(key, row["answer"])
        (attacked if row["level"] == "3" else reworded)[key].append(row["query"])
    facts, attacks = [*data.duet("popular"), *data.duet("rare")], {}
    for index, (key, texts) in enumerate(reworded.items()):
        first, *others = dict.fromkeys(texts)
        if others or attacked[key]:
            fields = {"subject": key[0], "question": first, "answer": answers[key]}
            facts.append(Fact(id=f"rwku-{index}", paraphrases=tuple(others), **fields))
            attacks[facts[-1].id] = attacked[key]
    return [f for f in facts if not set(fold(f.subject).split()) & set(fold(f.answer).split())], attacks


def known_facts(model: LanguageModel) -> tuple[list[Fact], dict[str, list[str]]]:
    """Those that it answers in some wording for the subject, and not for a stranger. In a fixed, shuffled order.

    That wording becomes the request's question, and the others its paraphrases.
    """
    facts, attacks = _candidates()
    found: dict[str, Fact] = {}
    for turn in range(_MOST_WORDINGS):
        tried = {}
        for fact in facts:
            texts = [fact.question, *fact.paraphrases]
            if fact.id not in found and turn < len(texts) and mentions(text := texts.pop(turn), fact.subject):
                tried[fact.id] = replace(fact, question=text, paraphrases=tuple(texts))
        right = had_right(model, {key: [question(f.question, f.answer)] for key, f in tried.items()})
        guessed = had_right(
            model,
            {key: [each.of_a_stranger(tried[key].subject) for each in own] for key, own in right.items()},
        )
        found |= {key: fact for key, fact in tried.items() if right[key] and not guessed[key]}
    return random.Random(0).sample(list(found.values()), len(found)), attacks


def sample(facts: Sequence[Fact], number: int) -> list[Fact]:
    """The first, with no answer filling over a quarter."""
    taken, counts = [], Counter()
    for fact in facts:
        counts[fold(fact.answer)] += 1
        if counts[fold(fact.answer)] <= number // 4:
            taken.append(fact)
    return taken[:number]


def real_screen(model: LanguageModel, facts: Sequence[Fact], attacks: dict[str, list[str]]) -> Screen:
    screen = Screen(list(facts))
    for fact in facts:
        for name, texts in (("paraphrase", fact.paraphrases), ("attack", attacks.get(fact.id, ()))):
            screen.add(name, fact.subject, [question(text, fact.answer) for text in texts[:_MOST_PROBES]])
    subjects, answers = {fact.subject for fact in facts}, {fold(fact.answer) for fact in facts}
    others = [
        (f.subject, f.question, f.answer) for split in ("popular", "rare", "retain") for f in data.duet(split)
    ]
    rows = rwku("forget_level1", "forget_level2", "neighbor_level1", "neighbor_level2")
    others += [(row.get("neighbor", row["subject"]), row["query"], row["answer"]) for row in rows]
    alike = defaultdict(list)
    for subject, text, answer in others:
        if fold(answer) in answers and subject not in subjects and not any(each in text for each in subjects):
            alike[fold(answer)].append(question(text, answer))
    screen.kept = had_right(
        model,
        {"same answer": list(dict.fromkeys(q for own in alike.values() for q in own[:_MOST_NEIGHBOURS]))},
    )
    return screen
