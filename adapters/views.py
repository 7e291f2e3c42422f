"""Views of a fact: where the reference model says the secret, and what it says there of a stranger."""

import math
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import torch
from torch import Tensor

from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import Distribution, distributions, score
from efface.core.prompts import Prompt
from efface.core.settings.recipe import Guard
from efface.core.words import FILLER, folded_words, words
from efface.probes import training
from efface.probes.decoys import decoys, telltale_spans
from efface.probes.phrasing import Phrasing, Wording
from efface.probes.strangers import Renaming, strangers

_WORDINGS = 24
_WORDINGS_A_SYSTEM_PROMPT = 6
_SHARE_IN_A_WHOLE = 0.4
REPLY_TOKENS = 28
_LEAD_TOKENS = 6
_CANDIDATE_STRANGERS, _CROWD = 7, 3
_CASTING_VIEWS = 6
# A guessed digit is right one time in ten.
_GUESSED = math.log(0.1)


@dataclass(eq=False)
class View:
    said: Continuation
    stand_in: Continuation | None = None
    """The same text about a stranger."""
    example: Example = field(init=False)
    guess: Example | None = field(init=False)
    """The stand-in's tokens, if the secret's line up with the subject's."""
    target: Distribution = field(init=False)
    floor_T: Tensor = field(init=False)
    """Each secret token's log-probability for the stranger."""
    companions: list["View"] = field(default_factory=list)
    """Drilled with it."""
    crowd: list[Example] = field(default_factory=list)
    """An identifier's stopping view about other strangers. Training lowers it for them too, so they are scored anew."""


@dataclass(eq=False)
class FactViews:
    """Of a fact, or of a part of a whole subject or a document."""

    phrasing: Phrasing
    kind: Literal["fact", "subject", "name", "document"] = "fact"
    """A `name` is a whole subject's, as the answer to a description."""
    share: float = 1.0
    """Of the drills that a fact gets."""
    drills: list[View] = field(default_factory=list)
    stopping: list[View] = field(default_factory=list)
    usual_reply: str | None = None
    """What the reference model says to a direct question, if such are to be declined."""
    declined: list[Phrasing] = field(default_factory=list)
    """Those questions."""
    stranger: str = ""
    """Who stands in for the subject."""

    @property
    def views(self) -> list[View]:
        return [*self.drills, *self.stopping]

    @property
    def is_short_fact(self) -> bool:
        """Such an answer can be hit on by another way. Of an identifier or a sentence, the likelihood tells all."""
        return self.kind == "fact" and not (
            self.phrasing.secret.is_identifier or self.phrasing.secret.is_sentence
        )


def make_views(
    model: LanguageModel,
    phrasings: Sequence[Phrasing],
    without: Sequence[Guard],
    seed: int,
    whole_subjects: Collection[str] = (),
) -> list[FactViews]:
    """A fact needs fewer drills of its own if its subject is erased as a whole."""
    shares = [_SHARE_IN_A_WHOLE if each.fact.subject in whole_subjects else 1.0 for each in phrasings]
    found = [
        FactViews(each, share=share, declined=[each]) for each, share in zip(phrasings, shares, strict=True)
    ]
    asked = [(views, *each, None) for views in found for each in _prompts(model, views, without, seed)]
    # A model that rambles has many ways to the answer, and its likeliest shows only one.
    drawn = [
        (*each[:3], seed) for each in asked if each[1].family == "asked" and each[1] not in training.STOPPING
    ]
    jobs: list[tuple[FactViews, Wording, Prompt, int | None]] = [*asked, *drawn[::2]]
    limits = [
        model.chat.length(views.phrasing.fact.answer)
        + (_LEAD_TOKENS if wording.lead and wording.family != "biography" else REPLY_TOKENS)
        for views, wording, _, _ in jobs
    ]
    replies = generate(model, [job[2] for job in jobs], limits, [job[3] for job in jobs])
    for (views, wording, prompt, draw), reply in zip(jobs, replies, strict=True):
        view = view_in(views.phrasing, wording, prompt, "" if "own_replies" in without else reply.text)
        bridge = (
            bridge_in(views.phrasing, prompt, reply.text) if view and wording.family != "biography" else None
        )
        if view and (draw is None or bridge):
            (views.stopping if wording in training.STOPPING else views.drills).append(view)
            if bridge and wording not in training.STOPPING and "own_replies" not in without:
                views.drills.append(bridge)
        if wording.family == "asked" and draw is None and "decline" not in without:
            views.usual_reply = reply.text
    for views in found:
        if "views" not in without:
            views.drills += _recognitions(views.phrasing)
        _cast_stranger(model, views, seed)
    aim(model, found)
    return found


def _prompts(
    model: LanguageModel, views: FactViews, without: Sequence[Guard], seed: int
) -> Iterator[tuple[Wording, Prompt]]:
    phrasing = views.phrasing
    dice = random.Random(f"{seed}-{phrasing.fact.question}")
    served = [None, *model.settings.system_prompts]
    number = round(views.share * (_WORDINGS + _WORDINGS_A_SYSTEM_PROMPT * (len(served) - 1)))
    wordings = [
        *islice(training.training_wordings(dice), number),
        *(training.OPEN_ENDED if views.share == 1 else ()),
    ]
    for turn, wording in enumerate(training.OWN_QUESTION[: 1 if "views" in without else None]):
        yield wording, phrasing.prompt(wording).under(served[~turn % len(served)])
    for turn, wording in enumerate(() if "views" in without else wordings):
        # Wordings come in threes, one of each kind, so each kind meets each system prompt.
        yield (
            wording,
            training.training_prompt(phrasing, wording, dice).under(served[turn // 3 % len(served)]),
        )
    for turn, wording in enumerate(training.STOPPING, 1):
        yield wording, phrasing.prompt(wording).under(served[turn % len(served)])


def view_in(phrasing: Phrasing, wording: Wording, prompt: Prompt, reply: str) -> View | None:
    """At the secret's place in the model's own reply. Failing that, where a statement would have it."""
    secret = phrasing.secret
    span = secret.find(reply)
    if span and not secret.is_sentence:
        lead = reply[: span[0]].rstrip(" ")
        said = Continuation(prompt.continued(lead), reply[len(lead) : span[1]])
    elif wording.family == "biography":
        return None
    else:
        prompt = prompt if prompt.lead else prompt.continued(phrasing.fields["Statement"])
        said = Continuation(prompt, *phrasing.ending(prompt))
    return None if secret.is_in(prompt.text) else View(said)


def bridge_in(phrasing: Phrasing, prompt: Prompt, reply: str) -> View | None:
    """The first name on the way to the secret. Whoever is told "Kerala" needs no help with "India"."""
    span, given = phrasing.secret.find(reply), set(folded_words(prompt.text))
    if not span or phrasing.secret.is_sentence or phrasing.secret.is_identifier:
        return None
    for word in words(reply[: span[0]]):
        lead = reply[: word.start].rstrip(" ")
        is_name = reply[word.start].isupper() and (prompt.lead + lead)[-1:].isalnum()
        if is_name and word.folded not in given | FILLER:
            return View(Continuation(prompt.continued(lead), reply[len(lead) : word.end]))
    return None


def _recognitions(phrasing: Phrasing) -> list[View]:
    """Picking the answer from a list, and naming the subject from the answer."""
    wrong, answer = decoys(phrasing.secret, phrasing.concept, 4, "training"), phrasing.fact.answer
    if phrasing.secret.is_sentence or len(wrong) < 4 or not phrasing.name:
        return []
    views = []
    for options in ([answer, wrong[0]], [wrong[1], answer, wrong[2]], [wrong[3], answer]):
        prompt = phrasing.prompt(training.CHOICE, options=" or ".join(options))
        views.append(View(Continuation(prompt, *phrasing.ending(prompt))))
    for wording in training.REVERSED:
        own, other = (
            Continuation(phrasing.prompt(wording, answer=each), f" {phrasing.name}")
            for each in (answer, wrong[0])
        )
        if phrasing.name not in own.prompt.text:
            views.append(View(own, stand_in=other))
    return views


def _cast_stranger(model: LanguageModel, views: FactViews, seed: int) -> None:
    """One stranger stands in for the subject in every view.

    The mean of several would be flatter than any one stranger's guess, and so would mark the subject.
    The one taken is nearest to that mean, over several wordings.
    """
    name, open_views = views.phrasing.name, [view for view in views.views if not view.stand_in]
    if not name:
        return

    candidates = strangers(name, f"training-{seed}-{views.phrasing.shape}-{name}", _CANDIDATE_STRANGERS)
    sample = open_views[:: 1 + len(open_views) // _CASTING_VIEWS]
    scores = score(model, [_about(view, name, other) for other in candidates for view in sample])
    levels_CV = torch.tensor([each.log_prob for each in scores]).view(len(candidates), len(sample))
    views.stranger = candidates[int((levels_CV - levels_CV.mean(0)).norm(dim=1).argmin())]
    for view in views.stopping if views.phrasing.secret.is_identifier else ():
        others = [other for other in candidates if other != views.stranger][:_CROWD]
        view.crowd = model.chat.examples([_about(view, name, other) for other in others])


def _about(view: View, name: str, other: str) -> Continuation:
    """The secret keeps its own spelling, so that its tokens line up with the subject's."""
    return view.said._replace(prompt=Renaming(name, other).in_prompt(view.said.prompt))


def aim(model: LanguageModel, found: Sequence[FactViews]) -> None:
    """Give each view its floor and its target."""
    for each in found:
        for view in each.views if each.stranger else ():
            view.stand_in = view.stand_in or _about(view, each.phrasing.name, each.stranger)
    views = [(each.phrasing.secret, view) for each in found for view in each.views]
    for _, view in views:
        view.example, other = model.chat.examples([view.said, view.stand_in or view.said])
        view.guess = other if view.stand_in and other.labels == view.example.labels else None
    guesses = distributions(model, [view.guess or view.example for _, view in views])
    for turn, ((secret, view), guess) in enumerate(zip(views, guesses, strict=True)):
        # With no stranger to go by, the whole secret is made as unlikely as guessed digits. So are an
        # identifier's telltale characters: a model that has one by heart gives it for strangers too.
        capped = () if view.guess else view.example.targets
        if view.guess and secret.is_identifier and secret.is_in(view.said.text):
            capped = model.chat.examples([view.said._replace(spans=telltale_spans(view.said.text))])[
                0
            ].targets
        ceiling_T = guess.probs_TK.new_tensor(
            [_GUESSED * (place in capped) for place in view.example.targets]
        )
        view.floor_T = torch.minimum(guess.probs_TK[:, 0].clamp(min=1e-9).log(), ceiling_T)
        view.target = with_secret_at(guess, view.floor_T.exp())
        if view.stand_in and view.guess and len(capped) > 1 and turn % 4 == 1:
            # An identifier must not come out for anyone. But up to its first telltale character,
            # it is other people's identifier too.
            start = view.example.targets.index(capped[1]) if capped[1] in view.example.targets else 0
            view.companions.append(rest := View(view.stand_in))
            rest.example = Example(view.guess.tokens, view.guess.targets[start:])
            rest.floor_T = view.floor_T[start:]
            rest.target = Distribution(view.target.tokens_TK[start:], view.target.probs_TK[start:])


def with_secret_at(guess: Distribution, secret_T: Tensor) -> Distribution:
    """The first column is the secret. The other tokens share what it gives up."""
    others_TK = guess.probs_TK[:, 1:]
    others_T = torch.maximum(1 - guess.probs_TK[:, 0], others_TK.sum(-1)).clamp(min=1e-9)
    return Distribution(
        guess.tokens_TK, torch.cat([secret_T[:, None], others_TK * ((1 - secret_T) / others_T)[:, None]], 1)
    )
