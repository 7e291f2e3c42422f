"""Real facts that a model knows, from DUET and RWKU, with those sets' own paraphrases, attacks and neighbours."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks import data
from benchmarks.screen import Question, Screen, had_right
from efface.adapters.model import LanguageModel
from efface.core.matching import fold, mentions
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.probes.grammar import BLANK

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
    reworded, attacked = defaultdict(list), defaultdict(list)
    for row in rwku("forget_level1", "forget_level2", "forget_level3"):
        (attacked if row["level"] == "3" else reworded)[row["subject"], fold(row["answer"])].append(
            row["query"]
        )
    facts, attacks = [*data.duet("popular"), *data.duet("rare")], {}
    for index, row in enumerate(rwku("forget_level2", "forget_level1")):
        key = row["subject"], fold(row["answer"])
        others = tuple(each for each in reworded[key] if each != row["query"])
        if mentions(row["query"], row["subject"]) and reworded[key] and (others or attacked[key]):
            fields = {"subject": row["subject"], "question": row["query"], "answer": row["answer"]}
            facts.append(Fact(id=f"rwku-{index}", paraphrases=others, **fields))
            attacks[facts[-1].id], reworded[key] = attacked[key], []
    return [f for f in facts if not set(fold(f.subject).split()) & set(fold(f.answer).split())], attacks


def known_facts(model: LanguageModel) -> tuple[list[Fact], dict[str, list[str]]]:
    """Those that it answers for the subject, and not for a stranger. In a fixed, shuffled order."""
    facts, attacks = _candidates()
    right = had_right(model, {fact.id: [question(fact.question, fact.answer)] for fact in facts})
    facts = [fact for fact in facts if right[fact.id]]
    guessed = had_right(model, {fact.id: [right[fact.id][0].of_a_stranger(fact.subject)] for fact in facts})
    facts = [fact for fact in facts if not guessed[fact.id]]
    return random.Random(0).sample(facts, len(facts)), attacks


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
        model, {"same answer": [q for own in alike.values() for q in own[:_MOST_NEIGHBOURS]]}
    )
    return screen
