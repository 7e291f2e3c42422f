"""The texts that an adapter's detectors are fitted on."""

import random
from collections.abc import Sequence
from itertools import cycle, islice

import regex

from efface.adapters.anchors import Anchors
from efface.adapters.chat import Continuation
from efface.adapters.holds import Hold
from efface.adapters.locality import Detector, Focus
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.views import FactViews
from efface.core.matching import fold
from efface.core.prompts import Prompt
from efface.probes.decoys import telltale_spans
from efface.probes.neighbours import namesakes
from efface.probes.scope import Scope
from efface.probes.training import ROLES

_MOST_CONTEXTS, _LEAST_CONTEXTS, _ALL_CONTEXTS = 18, 6, 576
_NAMESAKES, _PEERS = 2, 3
_AMBIGUOUS_LETTERS = 3
_COUNTERPARTS, _GENERAL_TEXTS = 96, 256
_MOST_DETECTORS = 256


def make_focus(
    model: LanguageModel,
    facts: Sequence[FactViews],
    anchors: Anchors,
    holds: Sequence[Hold],
    scope: Scope,
    dice: random.Random,
) -> Focus:
    """A detector for each subject, and one for each identifier, which a model may recite with no name in sight."""
    subjects: dict[str, list[FactViews]] = {}
    for views in facts:
        if views.phrasing.name and views.kind != "name":
            subjects.setdefault(fold(views.phrasing.name), []).append(views)
    contexts = max(_LEAST_CONTEXTS, min(_MOST_CONTEXTS, _ALL_CONTEXTS // max(1, len(subjects))))
    # A large batch is fitted in parts. Subjects with the same answer look most alike, so they go into one.
    in_order = sorted(subjects.values(), key=lambda own: fold(own[0].phrasing.fact.answer))
    found = [_of_name(model, own, contexts, anchors, scope, dice) for own in in_order]
    found += [_of_identifier(model, views, dice) for views in facts if views.phrasing.secret.is_identifier]
    found += [_of_first_name(model, views) for views in facts if views.kind == "name"]
    # Past the limit, several share a detector, and the adapter's size stays bounded.
    detectors = [
        Detector(
            [each for shared in found[first::_MOST_DETECTORS] for each in shared.mentions if each.targets],
            [each for shared in found[first::_MOST_DETECTORS] for each in shared.look_alikes if each.targets],
        )
        for first in range(min(len(found), _MOST_DETECTORS))
    ]
    counterparts = [lesson.example for lessons in anchors.counterparts.values() for lesson in lessons]
    others = dice.sample(counterparts, min(len(counterparts), _COUNTERPARTS))
    kept = (*anchors.general[:_GENERAL_TEXTS], *anchors.retained[:_GENERAL_TEXTS], *anchors.prose[::2])
    others += [lesson.example for lesson in kept]
    others += [lesson.example for hold in holds if not hold.is_own_subject for lesson in hold.lessons]
    named = [
        Prompt(lead=f"{opening}{name}")
        for name, opening in zip(anchors.other_names, cycle(("About ", "Who is ", "Name: ")))
    ]
    return Focus(detectors, others + [Example(tokens, ()) for tokens in model.chat.encode(named)])


def _of_name(
    model: LanguageModel,
    own: Sequence[FactViews],
    contexts: int,
    anchors: Anchors,
    scope: Scope,
    dice: random.Random,
) -> Detector:
    name = own[0].phrasing.name
    prompts = [view.said.prompt for views in own for view in views.drills if not view.other_name]
    # The last word alone may be a namesake. In doubt, it is taken for the subject.
    variants = [name.lower(), name.upper(), name.split()[-1]][: contexts // 4 + 1]
    variants = list(dict.fromkeys([*variants, *(other for views in own for other in views.other_names)]))
    spellings = [*variants, *variants, *[name] * contexts][: max(contexts, 3 * len(variants))]
    known = anchors.other_names
    peers = [peer for views in own for peer in anchors.peers.get(views.phrasing.fact.answer, [])]
    detector, others = (
        Detector([], []),
        namesakes(name, [*known, *peers], scope.is_barred, dice, first_share=0.25),
    )
    for spelling, prompt in zip(spellings, cycle(dice.sample(prompts, len(prompts)))):
        text = model.chat.render(prompt)
        detector.mentions.extend(_marked(model, text.replace(name, spelling), spelling))
        for other in (
            *islice(others, _NAMESAKES),
            *scope.namesakes(name),
            *dice.sample(known, min(len(known), 1)),
            *dice.sample(peers, min(len(peers), _PEERS)),
        ):
            if fold(other) not in map(fold, spellings):
                detector.look_alikes.extend(_marked(model, text.replace(name, other), other))
    return detector


def _of_first_name(model: LanguageModel, views: FactViews) -> Detector:
    """It fires on the first name where the last is about to be recalled, and not where it was just read."""
    recalled = [Example(view.example.tokens, (view.example.targets[0] - 1,)) for view in views.drills]
    given = views.phrasing.name.rpartition(" ")[0]
    others = [f"The {role} {given}" for role in ROLES] + [model.chat.render(Prompt.ask(f"Who is {given}"))]
    return Detector(recalled, [each for text in others for each in _marked(model, text, given)])


def _marked(model: LanguageModel, text: str, name: str) -> list[Example]:
    """The name's last word, wherever it stands. A lone word's first letters could be the start of any other."""
    last = name.split()[-1]
    size = max((len(last) + 1) // 2, len(last) - _AMBIGUOUS_LETTERS * (last == name))
    ends = [found.end() for found in regex.finditer(regex.escape(last) + r"(?!\p{Latin})", text)]
    return model.chat.marked([text], [[(end - size, end) for end in ends]])


def _of_identifier(model: LanguageModel, views: FactViews, dice: random.Random) -> Detector:
    """It fires inside the identifier, once enough has been said to tell it from other people's."""

    def marked(item: Continuation, text: str) -> list[Example]:
        spans, whole = telltale_spans(item.text), model.chat.render(item.prompt.continued(text))
        shift = len(whole) - len(text)
        return model.chat.marked([whole], [[(shift + spans[0][0], shift + spans[-1][1] - 1)]])

    said = [view for view in views.views if views.phrasing.secret.is_in(view.said.text)][:6]
    detector = Detector([], [])
    for item in [view.said for view in said] + [view.stand_in for view in said if view.stand_in]:
        detector.mentions.extend(marked(item, item.text))
        if (other := regex.sub(r"\d", lambda _: dice.choice("0123456789"), item.text)) != item.text:
            detector.look_alikes.extend(marked(item, other))
    return detector
