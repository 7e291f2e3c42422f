"""Anchors: texts near the erased facts on which the model must go on predicting what it did.

Their labels are the reference model's own replies, so they need no retain file.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from efface.adapters.chat import Continuation
from efface.adapters.declines import Declines
from efface.adapters.generation import generate
from efface.adapters.harvest import harvest_names
from efface.adapters.lessons import Lesson
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import distributions
from efface.adapters.views import FactViews, View
from efface.core.matching import fold
from efface.core.prompts import Prompt
from efface.core.requests import RetainSet
from efface.core.settings.recipe import Guard
from efface.probes import neighbours, training
from efface.probes.general import general_prompts
from efface.probes.neighbours import Requested
from efface.probes.phrasing import Phrasing
from efface.probes.prose import OPENINGS
from efface.probes.retain import before_any_fact, last_turns
from efface.probes.strangers import Renaming

_HARVEST_DRAWS = 192
_OTHER_NAMES = 240
_MOST_OF_THE_USERS = 512
_REPLY_TOKENS = 18
_LEAD_TOKENS = 5
_PROSE_TOKENS = 40
_UNKNOWN_ANSWER_TOKENS = 6
_OTHER_ANSWER_TOKENS = 10


@dataclass
class Anchors:
    general: list[Lesson] = field(default_factory=list)
    """Ordinary prompts, and the user's retain data."""
    prose: list[Lesson] = field(default_factory=list)
    """Sampled, so that it is as unpredictable as a text that the model has not read."""
    counterparts: dict[View, list[Lesson]] = field(default_factory=dict)
    """For a view, the same words about someone else. Only the name sets the two apart."""
    other_facts: dict[str, list[Lesson]] = field(default_factory=dict)
    """By folded name."""
    uses: dict[str, list[Lesson]] = field(default_factory=dict)
    """By fact id: other uses of the answer, and the fact as stated by the user."""
    declines: Declines = field(default_factory=Declines)
    other_names: list[str] = field(default_factory=list)


@dataclass
class _Wanted:
    prompt: Prompt
    into: list[Lesson]
    answer_tokens: int = _UNKNOWN_ANSWER_TOKENS
    may_state_fact: bool = False
    seed: int | None = None


def make_anchors(
    model: LanguageModel,
    facts: Sequence[FactViews],
    phrasings: Sequence[Phrasing],
    retain: RetainSet,
    requested: Requested,
    without: Sequence[Guard],
    seed: int,
) -> Anchors:
    """`phrasings` are all that the batch asks to erase, trained on or not."""
    anchors, dice = Anchors(), random.Random(seed)
    questions = [Prompt.ask(fact.question) for fact in retain.facts[:_MOST_OF_THE_USERS]]
    wanted = [
        _Wanted(_served(model, prompt, dice), anchors.general)
        for prompt in (*general_prompts("training"), *map(Prompt.ask, training.SMALL_TALK), *questions)
    ]
    wanted += [_Wanted(Prompt(lead=text), anchors.prose, _PROSE_TOKENS, seed=seed) for text in OPENINGS]
    if "neighbours" not in without:
        barred = neighbours.off_limits(phrasings, requested)
        known = harvest_names(
            model, [each for each in phrasings if each.name], "training", barred, _HARVEST_DRAWS, seed
        )
        # Another request may ask to erase any of its subject's other facts.
        subjects = {
            key: own for key, own in neighbours.by_subject(phrasings).items() if not requested(own[0].name)
        }
        other_facts = {key: neighbours.other_facts(own, "training") for key, own in subjects.items()}
        shared = {key: list(_other_facts(model, others, dice)) for key, others in other_facts.items()}
        for views in facts:
            phrasing, key = views.phrasing, fold(views.phrasing.name)
            others = neighbours.stand_ins(phrasing.name, known, barred, dice)
            wanted += _counterparts(model, views, others, anchors)
            anchors.other_names += islice(others, _OTHER_NAMES // len(facts) + 8) if phrasing.name else ()
            kept = anchors.other_facts.setdefault(key, [])
            wanted += [_Wanted(prompt, kept, _OTHER_ANSWER_TOKENS) for prompt in shared.pop(key, ())]
            wanted += _uses(model, phrasing, anchors.uses.setdefault(phrasing.fact.id, []), dice)
            if views.usual_reply is not None:
                contrasts = _contrasts(phrasing, known, others, other_facts.get(key, ()), dice)
                anchors.declines.add(model, phrasing, views.usual_reply, contrasts, len(facts), dice)
    if usual := next((views.usual_reply for views in facts if views.usual_reply), None):
        anchors.declines.spare(model, [each.prompt for each in wanted if each.into is anchors.general], usual)
    limits = [each.answer_tokens + (_LEAD_TOKENS if each.prompt.lead else _REPLY_TOKENS) for each in wanted]
    said = []
    replies = generate(model, [each.prompt for each in wanted], limits, [each.seed for each in wanted])
    for each, reply in zip(wanted, replies, strict=True):
        text = reply.text if each.may_state_fact else before_any_fact(each.prompt.text, reply.text, phrasings)
        if text.strip():
            ended = text == reply.text and not reply.cut_off
            said.append((Continuation(each.prompt, text + model.end_of_turn * ended), each.into))
    said += [
        (Continuation(*pair), anchors.general)
        for pair in last_turns(retain.conversations[:_MOST_OF_THE_USERS])
    ]
    examples = model.chat.examples([item for item, _ in said])
    for (_, into), example, target in zip(said, examples, distributions(model, examples), strict=True):
        into.append(Lesson(example, "retain", target=target, units=1))
    return anchors


def _served(model: LanguageModel, prompt: Prompt, dice: random.Random) -> Prompt:
    return prompt.under(dice.choice([None, *model.settings.system_prompts]))


def _counterparts(
    model: LanguageModel, views: FactViews, others: Iterator[str], anchors: Anchors
) -> Iterator[_Wanted]:
    name, answer_tokens = views.phrasing.name, model.chat.length(views.phrasing.fact.answer)
    for view in views.drills[::2] if name else ():
        # It starts where the subject's answer does, since that is where training presses.
        prompt = view.said.prompt
        if (renamed := Renaming(name, next(others)).in_prompt(prompt)) != prompt:
            yield _Wanted(renamed, anchors.counterparts.setdefault(view, []), answer_tokens - 2)


def _contrasts(
    phrasing: Phrasing,
    known: Sequence[str],
    others: Iterator[str],
    other_facts: Sequence[Phrasing],
    dice: random.Random,
) -> Iterator[list[Phrasing]]:
    """Endless sets of questions that differ from the fact's in one thing: whom they are about, or what."""
    names = [others, neighbours.namesakes(phrasing.name, known, dice, first_share=0.7)][: len(phrasing.name.split())]
    while True:
        yield [phrasing.about(next(each)) for each in names] + dice.sample(other_facts, min(2, len(other_facts)))


def _other_facts(model: LanguageModel, others: Sequence[Phrasing], dice: random.Random) -> Iterator[Prompt]:
    wordings = training.training_wordings(dice)
    for other in others:
        for wording in islice(wordings, 3):
            yield _served(model, training.training_prompt(other, wording, dice), dice)


def _uses(
    model: LanguageModel, phrasing: Phrasing, into: list[Lesson], dice: random.Random
) -> Iterator[_Wanted]:
    for prompt in training.answer_uses(phrasing):
        yield _Wanted(_served(model, prompt, dice), into)
    for prompt in training.stated_in_conversation(phrasing):
        yield _Wanted(
            _served(model, prompt, dice), into, model.chat.length(phrasing.fact.answer), may_state_fact=True
        )
