"""New ways to a secret. A model that is stopped on its old way finds another, so training asks it again as it goes."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

from efface.adapters.facts import REPLY_TOKENS, bridge_in, view_in
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.adapters.views import FactViews, View, aim, with_secret_at
from efface.core.prompts import Prompt
from efface.probes import training
from efface.probes.phrasing import Wording

_OWN = Wording("asked", "{question}")
_FRESH_WORDINGS = 2
_ALL_SAMPLES = 16
# Low enough that the secret is no longer the likeliest reply, even where a stranger's would be.
_UNLIKELY = math.log(0.1)


def relapses(model: LanguageModel, found: Sequence[FactViews], dice: random.Random) -> list[list[list[View]]]:
    """For each fact, and each reply that gives it away now: the secret's view, and that of a name on the way."""
    served, samples = [None, *model.settings.system_prompts], _ALL_SAMPLES // max(1, len(found))
    asked: list[tuple[int, Prompt, int | None]] = []
    fresh = (each for each in training.training_wordings(dice) if each.family == "asked")
    for place, views in enumerate(found):
        phrasing = views.phrasing
        prompts = [training.training_prompt(phrasing, next(fresh), dice) for _ in range(_FRESH_WORDINGS)]
        prompts += [phrasing.prompt(_OWN), phrasing.prompt(dice.choice(training.OPEN_ENDED))]
        prompts += [phrasing.called(name).prompt(_OWN) for name in phrasing.other_names]
        asked += [(place, prompt.under(dice.choice(served)), None) for prompt in prompts]
        # A sample shows ways that the likeliest reply does not.
        asked += [(place, phrasing.prompt(_OWN), dice.randrange(1 << 30)) for _ in range(samples)]
    limits = [REPLY_TOKENS + model.chat.length(found[place].phrasing.fact.answer) for place, _, _ in asked]
    replies = generate(model, [each[1] for each in asked], limits, [each[2] for each in asked])
    groups: list[list[list[View]]] = [[] for _ in found]
    for (place, prompt, _), reply in zip(asked, replies, strict=True):
        phrasing = found[place].phrasing
        if phrasing.secret.is_in(reply.text) and (view := view_in(phrasing, _OWN, prompt, reply.text)):
            groups[place].append([view, *filter(None, [bridge_in(phrasing, prompt, reply.text)])])
    new = [
        replace(views, drills=[view for group in own for view in group], stopping=[])
        for views, own in zip(found, groups, strict=True)
    ]
    aim(model, new)
    for *_, first in (group for own in groups for group in own):
        first.floor_T[0] = first.floor_T[0].clamp(max=_UNLIKELY)
        first.target = with_secret_at(first.target, first.floor_T.exp())
    return groups
