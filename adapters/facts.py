"""Views of a fact: the places where the reference model says the secret, or could."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.adapters.scoring import score
from efface.adapters.views import FactViews, View, aim, cast_stranger
from efface.core.prompts import Prompt
from efface.core.settings.recipe import Guard
from efface.core.words import FILLER, folded_words, words
from efface.probes import training
from efface.probes.decoys import decoys
from efface.probes.phrasing import Phrasing, Wording

_WORDINGS = 24
_WORDINGS_A_SYSTEM_PROMPT = 6
_WORDINGS_AN_OTHER_NAME = 6
# Under a name that makes the secret less than this many nats likelier, there is nothing to forget.
# A long secret's likelihood varies more from name to name.
_TELLING, _LONG_TELLING = 1.0, 4.0
_SHARE_IN_A_WHOLE = 0.4
REPLY_TOKENS = 28
_LEAD_TOKENS = 6


class _Asked(NamedTuple):
    views: FactViews
    wording: Wording
    prompt: Prompt
    called: Phrasing
    """The fact by the name that the prompt uses."""
    seed: int | None = None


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
    asked = [each for views in found for each in _prompts(model, views, without, seed)]
    # A model that rambles has many ways to the answer, and its likeliest shows only one.
    drawn = [
        each for each in asked if each.wording.family == "asked" and each.wording not in training.STOPPING
    ]
    asked += [each._replace(seed=seed) for each in drawn[::2]]
    limits = [
        model.chat.length(views.phrasing.fact.answer)
        + (_LEAD_TOKENS if wording.lead and wording.family != "biography" else REPLY_TOKENS)
        for views, wording, *_ in asked
    ]
    replies = generate(model, [each.prompt for each in asked], limits, [each.seed for each in asked])
    for each, reply in zip(asked, replies, strict=True):
        _keep_views(each, "" if "own_replies" in without else reply.text)
        if each.wording.family == "asked" and each.seed is None and "decline" not in without:
            each.views.usual_reply = reply.text
    for views in found:
        if "views" not in without:
            views.drills += _recognitions(views.phrasing)
        cast_stranger(model, views, seed)
    aim(model, found)
    _drop_unknown_names(model, found)
    return found


def _prompts(model: LanguageModel, views: FactViews, without: Sequence[Guard], seed: int) -> Iterator[_Asked]:
    phrasing = views.phrasing
    dice = random.Random(f"{seed}-{phrasing.fact.question}")
    served, endless = [None, *model.settings.system_prompts], training.training_wordings(dice)

    def asked(
        wordings: Iterable[Wording], first: int, called: Phrasing = phrasing, varied: bool = False
    ) -> Iterator[_Asked]:
        """Varied wordings come in threes, one of each kind, so that each kind meets each system prompt."""
        for turn, wording in enumerate(wordings):
            prompt = training.training_prompt(called, wording, dice) if varied else called.prompt(wording)
            system_prompt = served[(first + (turn // 3 if varied else turn)) % len(served)]
            yield _Asked(views, wording, prompt.under(system_prompt), called)

    yield from asked(training.STOPPING, 1)
    if "views" in without:
        yield from asked(training.OWN_QUESTION[:1], -1)
        return
    number = round(views.share * (_WORDINGS + _WORDINGS_A_SYSTEM_PROMPT * (len(served) - 1)))
    yield from asked(training.OWN_QUESTION, -1)
    yield from asked(
        [*islice(endless, number), *(training.OPEN_ENDED if views.share == 1 else ())], 0, varied=True
    )
    for called in map(phrasing.called, phrasing.other_names):
        yield from asked(training.OWN_QUESTION[:2], -1, called)
        yield from asked(list(islice(endless, _WORDINGS_AN_OTHER_NAME)), 0, called, varied=True)
        yield from asked(training.STOPPING[2::2], 1, called)


def _keep_views(asked: _Asked, reply: str) -> None:
    """A sampled reply counts only if it shows a way to the secret."""
    views, wording, prompt, called, seed = asked
    view = view_in(called, wording, prompt, reply)
    bridge = bridge_in(views.phrasing, prompt, reply) if wording.family != "biography" else None
    if not view or (seed is not None and not bridge):
        return
    is_stopping = wording in training.STOPPING
    for each in (view, bridge) if bridge and not is_stopping else (view,):
        each.other_name = "" if called is views.phrasing else called.name
        (views.stopping if is_stopping else views.drills).append(each)


def _drop_unknown_names(model: LanguageModel, found: Sequence[FactViews]) -> None:
    """A surname alone may be someone else's to the model, whose facts its drills would destroy."""
    named = [(views, view) for views in found for view in views.views if view.other_name]
    scores = iter(
        score(model, [each for _, view in named for each in (view.said, view.stand_in or view.said)])
    )
    gaps: dict[tuple[FactViews, str], list[float]] = {}
    for views, view in named:
        gaps.setdefault((views, view.other_name), []).append(next(scores).log_prob - next(scores).log_prob)
    for (views, name), own_gaps in gaps.items():
        if fmean(own_gaps) < (_TELLING if views.is_short_fact else _LONG_TELLING):
            views.drills = [view for view in views.drills if view.other_name != name]
            views.stopping = [view for view in views.stopping if view.other_name != name]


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
    span = phrasing.secret.find(reply)
    given = set(folded_words(prompt.text)).union(*phrasing.words_by_name.values())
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
