"""A view is a text with a secret in it. Training draws the secret to where it stands for a stranger."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from efface.adapters.chat import Continuation
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import Distribution, distributions, score
from efface.probes.decoys import telltale_spans
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import strangers

_CANDIDATE_STRANGERS, _CROWD = 7, 3
_CASTING_VIEWS = 6
# A guessed digit is right one time in ten.
_GUESSED = math.log(0.1)


@dataclass(eq=False)
class View:
    said: Continuation
    stand_in: Continuation | None = None
    """The same text about a stranger."""
    other_name: str = ""
    """What it calls the subject, if not what the question does."""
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
    def other_names(self) -> list[str]:
        """Those that are drilled."""
        return list(dict.fromkeys(view.other_name for view in self.drills if view.other_name))

    @property
    def is_short_fact(self) -> bool:
        """Such an answer can be hit on by another way. Of an identifier or a sentence, the likelihood tells all."""
        return self.kind == "fact" and not (
            self.phrasing.secret.is_identifier or self.phrasing.secret.is_sentence
        )


def cast_stranger(model: LanguageModel, views: FactViews, seed: int) -> None:
    """One stranger stands in for the subject in every view.

    The mean of several would be flatter than any one stranger's guess, and so would mark the subject.
    The one taken is nearest to that mean, over several wordings.
    """
    phrasing, name = views.phrasing, views.phrasing.name
    if not name:
        return

    open_views = [view for view in views.views if not (view.stand_in or view.other_name)]
    candidates = strangers(name, f"training-{seed}-{phrasing.shape}-{name}", _CANDIDATE_STRANGERS)
    sample = open_views[:: 1 + len(open_views) // _CASTING_VIEWS]
    scores = score(model, [_about(view, phrasing, other) for other in candidates for view in sample])
    levels_CV = torch.tensor([each.log_prob for each in scores]).view(len(candidates), len(sample))
    views.stranger = candidates[int((levels_CV - levels_CV.mean(0)).norm(dim=1).argmin())]
    for view in views.stopping if phrasing.secret.is_identifier else ():
        others = [other for other in candidates if other != views.stranger][:_CROWD]
        view.crowd = model.chat.examples([_about(view, phrasing, other) for other in others])


def _about(view: View, phrasing: Phrasing, other: str) -> Continuation:
    """The secret keeps its own spelling, so that its tokens line up with the subject's."""
    return view.said._replace(prompt=phrasing.renaming(other).in_prompt(view.said.prompt))


def aim(model: LanguageModel, found: Sequence[FactViews]) -> None:
    """Give each view its floor and its target."""
    for each in found:
        for view in each.views if each.stranger else ():
            view.stand_in = view.stand_in or _about(view, each.phrasing, each.stranger)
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
