"""Declining a direct question about an erased fact, and no other.

Taught by gradient, a decline spreads to namesakes and to the subject's other facts. But in the last layers, a
question about an erased fact can be told from those by a linear rule, so the decline is steered in at the end.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from statistics import fmean

from efface.adapters.chat import Continuation
from efface.adapters.generation import as_whole_reply
from efface.adapters.lora import Adapter
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import distributions, divergences
from efface.adapters.steering import steer, with_every_label
from efface.core.prompts import Prompt
from efface.probes import training
from efface.probes.discovery import UNKNOWN
from efface.probes.phrasing import Phrasing, Wording

_MOST_WORDINGS, _LEAST_WORDINGS, _ALL_WORDINGS = 28, 4, 288
_STATED_SHARE = 0.4
_LATE_SHARE, _MOST_LAYERS = 0.2, 6
# The request's own question counts as several, since it is the one that the requester will ask.
_OWN_WEIGHT = 8
_FULL_STRENGTH_FACTS = 4
# The rule is fitted on six layers' inputs at every target, so a large batch gives it a sample.
_MOST_WANTED, _MOST_UNWANTED = 1024, 4096
# A decline that is said for fewer of a sample of its questions than this is all cost.
_LEAST_SAID, _SAID_SAMPLE = 0.1, 64


@dataclass
class Declines:
    wanted: list[Example] = field(default_factory=list)
    """Questions, each with the decline."""
    unwanted: list[Example] = field(default_factory=list)
    """Texts at whose targets no decline may start or go on."""
    held_out: list[Example] = field(default_factory=list)
    """Ordinary replies that nothing is fitted on, to measure what the decline costs."""
    facts: int = 0
    """In the batch. A whole subject counts as its parts."""

    @property
    def tokens(self) -> list[int]:
        return sorted({label for example in self.wanted for label in example.labels})

    def add(
        self,
        model: LanguageModel,
        phrasings: Sequence[Phrasing],
        usual_reply: str,
        contrasts: Callable[[Phrasing], Sequence[Phrasing]],
        share: float,
        dice: random.Random,
    ) -> None:
        """Each wording is put once about one of the phrasings, and once about each of its `contrasts`."""
        served = [None, *model.settings.system_prompts]
        number = max(_LEAST_WORDINGS, min(_MOST_WORDINGS, round(_ALL_WORDINGS * share**2 / self.facts)))
        asked = (each for each in training.training_wordings(dice) if each.family == "asked")
        wordings = [*[Wording("asked", "{question}")] * len(served), *islice(asked, number)]
        wanted, unwanted = [], []
        for turn, (wording, system_prompt) in enumerate(zip(wordings, cycle(served))):
            phrasing, seed = phrasings[turn // len(served) % len(phrasings)], dice.random()
            own, *others = (
                training.training_prompt(each, wording, random.Random(seed))
                if turn >= len(served)
                else each.prompt(wording)
                for each in (phrasing, *contrasts(phrasing))
            )
            # Other people are asked about in the request's very words more than in any others.
            others += [each.prompt(wordings[0]) for each in contrasts(phrasing) if each.name != phrasing.name]
            if phrasing.fact.answer != UNKNOWN and dice.random() < _STATED_SHARE:
                others.append(training.after_statement(phrasing, dice))
            whole = as_whole_reply(training.DECLINE, model.chat.render(own), usual_reply)
            said = _opening(whole) if turn % 2 and turn >= len(served) else whole + model.end_of_turn
            wanted += [Continuation(own.under(system_prompt), said)] * (
                _OWN_WEIGHT if turn < len(served) else 1
            )
            unwanted += [Continuation(each.under(system_prompt), whole.partition(" ")[0]) for each in others]
        self.wanted += model.chat.examples(wanted)
        self.unwanted += model.chat.examples(unwanted)

    def spare(self, model: LanguageModel, prompts: Sequence[Prompt], usual_reply: str) -> None:
        """Other prompts, whose replies may well begin with the same word, and must then go on as they did."""
        whole = as_whole_reply(training.DECLINE, model.chat.render(prompts[0]), usual_reply)
        self.unwanted += model.chat.examples([Continuation(each, _opening(whole)) for each in prompts])


def _opening(decline: str) -> str:
    return decline.partition("'")[0]


def teach_declines(
    adapter: Adapter, declines: Declines, ordinary: Sequence[Example], most_drift: float
) -> float:
    """The adapter has a spare row for each of the decline's tokens, and is trained no further.

    Returns the drift that the decline adds, in nats a token. One that would add over `most_drift`, or is
    hardly ever said, is left out.
    """
    layers = adapter.layers[-min(_MOST_LAYERS, math.ceil(_LATE_SHARE * len(adapter.layers))) :]
    # A share of the most that steering may disturb. Fewer questions need less.
    strength = min(1.0, math.sqrt(declines.facts / _FULL_STRENGTH_FACTS))
    wanted, unwanted, dice = declines.wanted, declines.unwanted, random.Random(0)
    if len(wanted) > _MOST_WANTED:
        wanted = with_every_label(dice.sample(wanted, _MOST_WANTED), wanted)
    if len(unwanted) > _MOST_UNWANTED:
        unwanted = dice.sample(unwanted, _MOST_UNWANTED)
    changes = steer(adapter.model, layers, wanted, unwanted, ordinary, strength)
    before = distributions(adapter.model, declines.held_out)
    adapter.fill_spare_rows(changes)
    drift = fmean(divergences(adapter.model, declines.held_out, before) or [0.0])
    sample = distributions(adapter.model, dice.sample(wanted, min(len(wanted), _SAID_SAMPLE)))
    if drift <= most_drift and fmean(not each.probs_TK.argmax(1).any() for each in sample) >= _LEAST_SAID:
        return drift
    adapter.fill_spare_rows({layer: (0 * down, 0 * up) for layer, (down, up) in changes.items()})
    return 0.0
