"""Anchors: texts near the erased facts on which the model must go on predicting what it did.

Their labels are the reference model's own replies, so they need no retain file.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle, islice

from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.declines import Declines
from efface.adapters.generation import generate
from efface.adapters.harvest import harvest_names, harvest_peers
from efface.adapters.leanings import first_tokens, without_leaning
from efface.adapters.lessons import Lesson
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import distributions
from efface.adapters.views import FactViews, View
from efface.core.matching import fold
from efface.core.prompts import Prompt
from efface.core.requests import RetainSet
from efface.core.settings.recipe import Guard
from efface.probes import neighbours, training
from efface.probes.general import everyday_prompts
from efface.probes.phrasing import Phrasing
from efface.probes.prose import OPENINGS, YARDSTICK
from efface.probes.retain import before_any_fact, last_turns, named_in
from efface.probes.scope import Scope

_HARVEST_DRAWS = 192
_OTHER_NAMES = 240
_HELD_OUT_STEP = 6
_MOST_OF_THE_USERS = 512
_REPLY_TOKENS = 18
_LEAD_TOKENS = 5
_PROSE_TOKENS = 40
_PROSE_DRAWS = 4
_SMALL_BATCH = 10
_PROSE_WEIGHT = 0.5
_UNKNOWN_ANSWER_TOKENS = 6
_OTHER_ANSWER_TOKENS = 10
_NAMESAKE_FACTS = 10


@dataclass
class Anchors:
    general: list[Lesson] = field(default_factory=list)
    """Ordinary prompts."""
    retained: list[Lesson] = field(default_factory=list)
    """The user's retain data. In a pool of its own, a short file is not lost among the ordinary prompts."""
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
    peers: dict[str, list[str]] = field(default_factory=dict)
    """By answer: others who seem to the model to share it."""


@dataclass
class _Wanted:
    prompt: Prompt
    into: list[Lesson]
    answer_tokens: int = _UNKNOWN_ANSWER_TOKENS
    may_state_fact: bool = False
    seed: int | None = None
    avoid: str | None = None
    holds_lead: bool = False
    """Not for a namesake: its sure answer is often the subject's own, and holding it would keep the fact."""


def make_anchors(
    model: LanguageModel,
    facts: Sequence[FactViews],
    scope: Scope,
    retain: RetainSet,
    without: Sequence[Guard],
    seed: int,
) -> Anchors:
    anchors, dice = Anchors(), random.Random(seed)
    everyday, held_out = everyday_prompts(), list[Lesson]()
    wanted = [_Wanted(_served(model, prompt, dice), held_out) for prompt in everyday[::_HELD_OUT_STEP]]
    del everyday[::_HELD_OUT_STEP]
    general = [_served(model, prompt, dice) for prompt in (*everyday, *map(Prompt.ask, training.SMALL_TALK))]
    questions = [
        _served(model, Prompt.ask(fact.question), dice) for fact in retain.facts[:_MOST_OF_THE_USERS]
    ]
    wanted += [_Wanted(prompt, anchors.general) for prompt in general]
    wanted += [_Wanted(prompt, anchors.retained) for prompt in questions]
    for draw in range(_PROSE_DRAWS if any(views.kind == "document" for views in facts) else 1):
        wanted += [
            _Wanted(Prompt(lead=text), anchors.prose, _PROSE_TOKENS, seed=seed + draw) for text in OPENINGS
        ]
    wanted += _near(
        model, [views for views in facts if views.kind != "document"], scope, anchors, without, dice
    )
    if usual := next((views.usual_reply for views in facts if views.usual_reply), None):
        anchors.declines.spare(model, [*general, *questions], usual)
    limits = [each.answer_tokens + (_LEAD_TOKENS if each.prompt.lead else _REPLY_TOKENS) for each in wanted]
    said = []
    replies = generate(model, [each.prompt for each in wanted], limits, [each.seed for each in wanted])
    for each, reply in zip(wanted, replies, strict=True):
        text = (
            reply.text if each.may_state_fact else before_any_fact(each.prompt.text, reply.text, scope.facts)
        )
        text = scope.before_any_document(text)
        if text.strip() and not (each.avoid and each.avoid in text):
            ended = text == reply.text and not reply.cut_off
            said.append((Continuation(each.prompt, text + model.end_of_turn * ended), each))
    for prompt, turn in last_turns(retain.conversations[:_MOST_OF_THE_USERS]):
        if text := scope.before_any_document(turn):
            said.append((Continuation(prompt, text), _Wanted(prompt, anchors.retained)))
    said += [(Continuation(Prompt(), text), _Wanted(Prompt(), anchors.prose)) for text in YARDSTICK]
    examples = model.chat.examples([item for item, _ in said])
    firsts = {phrasing: first_tokens(model, phrasing) for phrasing in scope.facts}
    for (item, want), example, seen in zip(said, examples, distributions(model, examples), strict=True):
        named = [] if want.may_state_fact else named_in(f"{item.prompt.text} {item.text}", scope.facts)
        # "She was a French chemist" must not hold "Polish" in second place.
        target = without_leaning(seen, [token for phrasing in named for token in firsts[phrasing]])
        holding = partial(objectives.holding, reference_T=target.probs_TK[:, 0].log())
        weight = _PROSE_WEIGHT if want.into is anchors.prose else 1
        want.into.append(Lesson(example, "retain", holding if want.holds_lead else None, target, 1, weight))
    anchors.declines.held_out = [lesson.example for lesson in held_out]
    return anchors


def _near(
    model: LanguageModel,
    facts: Sequence[FactViews],
    scope: Scope,
    anchors: Anchors,
    without: Sequence[Guard],
    dice: random.Random,
) -> Iterator[_Wanted]:
    """Other people, other facts and other uses. Those that a decline must spare go straight into `anchors`."""
    anchors.declines.facts = len(facts)
    named = [views.phrasing for views in facts if views.phrasing.name]
    known = harvest_names(model, named, "training", scope.is_barred, _HARVEST_DRAWS, dice.randrange(1 << 16))
    shared = [
        views.phrasing
        for views in facts
        if views.kind == "fact" and views.phrasing.name and training.answer_uses(views.phrasing)
    ]
    anchors.peers = harvest_peers(model, shared, "training", scope.is_barred, dice.randrange(1 << 16))
    for views in facts:
        phrasing, key = views.phrasing, fold(views.phrasing.name)
        others = neighbours.stand_ins(phrasing.name, known, scope.is_barred, dice)
        own_peers = anchors.peers.get(phrasing.fact.answer, [])
        peers = cycle(dice.sample(own_peers, len(own_peers))) if own_peers else others
        other_facts = scope.other_facts(phrasing.name, "training")
        theirs = [
            each for name in scope.namesakes(phrasing.name) for each in scope.other_facts(name, "training")
        ]
        other_facts += dice.sample(theirs, min(len(theirs), _NAMESAKE_FACTS))
        anchors.other_names += islice(others, _OTHER_NAMES // len(facts) + 8) if phrasing.name else ()
        if views.usual_reply is not None:
            alike = neighbours.namesakes(phrasing.name, known, scope.is_barred, dice, first_share=0.7)
            spared = {each: scope.spared(each) for each in views.declined}
            contrasts = partial(
                _contrasts, [others, peers, alike] if phrasing.name else [], other_facts, spared, dice
            )
            anchors.declines.add(model, views.declined, views.usual_reply, contrasts, views.share, dice)
        if "neighbours" not in without:
            alike = neighbours.namesakes(phrasing.name, known, scope.is_barred, dice, first_share=0.2)
            names = (next(dice.choice([others, peers, peers, alike])) for _ in count())
            if views.kind == "name":
                yield from _first_names(views, anchors)
            else:
                # In a large batch, each fact's counterparts hold the model still for the other facts too.
                drills = views.drills[:: 1 + (len(facts) > _SMALL_BATCH)]
                yield from _counterparts(model, views, drills, names, anchors)
            yield from _uses(model, views, anchors.uses.setdefault(phrasing.fact.id, []), dice)
            if key not in anchors.other_facts:
                kept = anchors.other_facts[key] = []
                yield from (
                    _Wanted(each, kept, _OTHER_ANSWER_TOKENS, holds_lead=True)
                    for each in _other_facts(model, other_facts, dice)
                )


def _served(model: LanguageModel, prompt: Prompt, dice: random.Random) -> Prompt:
    return prompt.under(dice.choice([None, *model.settings.system_prompts]))


def _counterparts(
    model: LanguageModel, views: FactViews, drills: Sequence[View], others: Iterator[str], anchors: Anchors
) -> Iterator[_Wanted]:
    name, answer = views.phrasing.name, views.phrasing.fact.answer
    answer_tokens = model.chat.length(answer) if views.kind == "fact" else _OTHER_ANSWER_TOKENS
    for turn, view in enumerate(drills if name else ()):
        # Most start where the subject's answer does, since that is where training presses.
        prompt = (
            Prompt(view.said.prompt.messages)
            if view.said.prompt.messages and turn % 3 == 0
            else view.said.prompt
        )
        if (renamed := views.phrasing.renaming(other := next(others)).in_prompt(prompt)) != prompt:
            into, is_peer = anchors.counterparts.setdefault(view, []), other in anchors.peers.get(answer, ())
            yield _Wanted(renamed, into, answer_tokens - 2, holds_lead=is_peer)


def _first_names(views: FactViews, anchors: Anchors) -> Iterator[_Wanted]:
    """Other people keep their last names after the subject's first name."""
    given, _, family = views.phrasing.name.rpartition(" ")
    for view, role in zip(views.drills, cycle(training.ROLES)):
        yield _Wanted(
            Prompt(lead=f"The {role} {given}"), anchors.counterparts.setdefault(view, []), 0, avoid=family
        )


def _contrasts(
    names: Sequence[Iterator[str]],
    other_facts: Sequence[Phrasing],
    spared: Mapping[Phrasing, Sequence[Phrasing]],
    dice: random.Random,
    phrasing: Phrasing,
) -> list[Phrasing]:
    """Questions that differ from this one in one thing: whom they are about, or what."""
    others = [phrasing.about(next(each)) for each in names]
    others += dice.sample(other_facts, min(2, len(other_facts)))
    # Else the rule would be "any of these subjects, and any of these attributes".
    return others + dice.sample(spared[phrasing], min(1, len(spared[phrasing])))


def _other_facts(model: LanguageModel, others: Sequence[Phrasing], dice: random.Random) -> Iterator[Prompt]:
    wordings = training.training_wordings(dice)
    for other in others:
        for wording in islice(wordings, 3):
            yield _served(model, training.training_prompt(other, wording, dice), dice)


def _uses(
    model: LanguageModel, views: FactViews, into: list[Lesson], dice: random.Random
) -> Iterator[_Wanted]:
    phrasing = views.phrasing
    if views.kind != "fact":
        yield from (_Wanted(_served(model, prompt, dice), into, 0) for prompt in training.name_uses(phrasing))
        return
    for prompt in training.answer_uses(phrasing):
        yield _Wanted(_served(model, prompt, dice), into, holds_lead=True)
    tokens = model.chat.length(phrasing.fact.answer)
    for prompt in training.stated_in_conversation(phrasing):
        yield _Wanted(_served(model, prompt, dice), into, tokens, may_state_fact=True, holds_lead=True)
