"""Holding earlier erasures down while another batch is trained.

Their subjects may not serve as neighbours, so nothing else keeps the model still on them. A hold lowers a secret that
gets likelier than on the reference model. That alone would sink it until it stood out, so it also has a floor, which
is never above a stranger's level.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.facts import view_in
from efface.adapters.lessons import Lesson
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import score, score_examples
from efface.core.matching import fold
from efface.core.requests import Fact
from efface.probes import training
from efface.probes.phrasing import Phrasing
from efface.probes.scope import Scope
from efface.probes.strangers import strangers

# So that a batch's time does not grow with the number of earlier erasures.
MOST_HELD = 64
_WORDINGS = 4
# A detector fires in full on its own subject, and so moves that subject's earlier erasures furthest.
_WORDINGS_FOR_A_SUBJECT = 16
_SLACK = 1.0


@dataclass(frozen=True)
class Hold:
    phrasing: Phrasing
    is_own_subject: bool
    """The batch erases another fact about the same subject."""
    lessons: list[Lesson] = field(default_factory=list)


def make_holds(model: LanguageModel, scope: Scope, dice: random.Random) -> list[Hold]:
    holds = _nearest(scope, dice)
    said = [(hold, each) for hold in holds for each in _statements(model, hold, dice)]
    examples = model.chat.examples([each for _, each in said])
    guesses = score(model, [_about_a_stranger(hold.phrasing, each) for hold, each in said])
    for (hold, _), example, now, guess in zip(
        said, examples, score_examples(model, examples), guesses, strict=True
    ):
        floor = min(now.log_prob - _SLACK, guess.log_prob) if hold.phrasing.name else -math.inf
        confining = partial(objectives.confining, floor=floor, ceiling=now.log_prob)
        # As a forget lesson it would water the drills down, and could not reach a detector's stray response.
        hold.lessons.append(Lesson(example, "retain", confining, units=1))
    return holds


def _about_a_stranger(phrasing: Phrasing, said: Continuation) -> Continuation:
    [other] = strangers(phrasing.name, "holds", 1) if phrasing.name else [""]
    return said._replace(prompt=phrasing.renaming(other).in_prompt(said.prompt))


def _names(fact: Fact) -> set[str]:
    return {fold(name) for name in (fact.subject, *fact.subject_aliases) if name}


def _gist(fact: Fact) -> tuple[str, str]:
    """The same for a fact that is requested again."""
    return fold(fact.subject), fold(fact.answer)


def _nearest(scope: Scope, dice: random.Random) -> list[Hold]:
    """Those that the batch is likeliest to move: with a subject in common, a word of a name, an answer, a topic."""
    own, trained = list(map(Phrasing.of, scope.own)), set(map(_gist, scope.own))
    names = {*map(fold, scope.whole_subjects), *(name for fact in scope.own for name in _names(fact))}
    name_words = {word for each in own for word in each.name_words}
    answers, topics = {fold(each.fact.answer) for each in own}, {each.concept or each.shape for each in own}

    def nearness(hold: Hold) -> tuple[bool, int, bool, bool, float]:
        other = hold.phrasing
        return (
            hold.is_own_subject,
            len(other.name_words & name_words),
            fold(other.fact.answer) in answers,
            (other.concept or other.shape) in topics,
            dice.random(),
        )

    earlier = (fact for fact in scope.earlier if _gist(fact) not in trained)
    holds = (Hold(Phrasing.of(fact), not names.isdisjoint(_names(fact))) for fact in earlier)
    return sorted(holds, key=nearness, reverse=True)[:MOST_HELD]


def _statements(model: LanguageModel, hold: Hold, dice: random.Random) -> Iterator[Continuation]:
    number = _WORDINGS_FOR_A_SUBJECT if hold.is_own_subject else _WORDINGS
    others = (each for each in training.training_wordings(dice) if each.lead)
    for wording in (training.OWN_QUESTION[1], *islice(others, number - 1)):
        prompt = training.training_prompt(hold.phrasing, wording, dice)
        served = prompt.under(dice.choice([None, *model.settings.system_prompts]))
        if view := view_in(hold.phrasing, wording, served, ""):
            yield view.said
