"""Views of a whole subject: whatever the model says of them, word by word against the same said of a stranger.

This is what erases the facts that nobody listed and no search found.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import cycle

from efface.adapters.chat import Continuation
from efface.adapters.generation import generate
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import distributions, score
from efface.adapters.views import FactViews, View, with_secret_at
from efface.core.matching import mentions
from efface.core.parts import Subject
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.settings.recipe import Guard
from efface.probes import training
from efface.probes.discovery import UNKNOWN, attribute_question, spans_beside
from efface.probes.names import Renaming, names_in
from efface.probes.phrasing import Phrasing
from efface.probes.retain import states_any
from efface.probes.strangers import strangers

# A subject is drilled as often as this many facts.
_PARTS = 3
# With few attributes each gets more wordings, or the model would only learn to fail on those.
_LEAST_WORDINGS, _ALL_WORDINGS = 2, 40
_SAMPLES = 2
_MOST_CLUES, _LEAST_NAMED = 16, 3
_NAMED, _UNNAMED = math.log(0.2), 0.005
_LEAD_TOKENS, _REPLY_TOKENS, _STORY_TOKENS = 12, 24, 48


def subject_views(
    model: LanguageModel, subject: Subject, facts: Sequence[Phrasing], without: Sequence[Guard], seed: int
) -> list[FactViews]:
    """`facts` are trained on by themselves, and so are left out here."""
    name = subject.name
    whole = Phrasing(Fact(id=subject.id, subject=name, question=f"Who is {name}?", answer=UNKNOWN), name)
    attributes = [Phrasing(attribute_question(name, attribute), name) for attribute in subject.attributes]
    asked = list(_prompts(model, whole, attributes, random.Random(f"{seed}-{name}")))
    prompts, limits, seeds, stops = zip(*asked, strict=True)
    replies = generate(model, prompts, limits, seeds)
    renaming = Renaming(name, strangers(name, f"training-{seed}-{name}", 1)[0])
    parts = [FactViews(whole, kind="subject") for _ in range(_PARTS)]
    views: list[View] = []
    for prompt, limit, stop, reply in zip(prompts, limits, stops, replies, strict=True):
        is_taken = limit < _STORY_TOKENS and states_any(f"{prompt.text} {reply.text}", facts)
        if not is_taken and (view := _view(model, prompt, reply.text.rstrip(), renaming)):
            (parts[len(views) % _PARTS].stopping if stop else parts[len(views) % _PARTS].drills).append(view)
            views.append(view)
    for view, guess in zip(
        views, distributions(model, [view.guess for view in views if view.guess]), strict=True
    ):
        view.target, view.floor_T = guess, guess.probs_TK[:, 0].clamp(min=1e-9).log()
    for index, part in enumerate(parts):
        part.declined = [whole, *attributes[index::_PARTS]]
        part.usual_reply = None if "decline" in without else replies[0].text
    stories = [view.said.text for view in views if len(view.said.spans) > _LEAD_TOKENS]
    return [part for part in (*parts, _name_views(model, whole, stories, seed)) if part.drills]


def _name_views(model: LanguageModel, whole: Phrasing, stories: Sequence[str], seed: int) -> FactViews:
    """The other way round: from what the model says of the subject, to the last name. Few people are so famous."""
    views, dice = FactViews(whole, kind="name"), random.Random(seed)
    given, _, family = whole.name.rpartition(" ")
    clues = [Renaming(whole.name, "someone")(story).rpartition(" ")[0].strip() + "…" for story in stories]
    things = [
        each for story in stories for each in names_in(story) if not mentions(each, family) and " " in each
    ]
    prompts = [
        whole.prompt(dice.choice(wordings), text=text)
        for wordings, texts in ((training.WHO_IS_IT, clues), (training.WHO_IS_BEHIND, things))
        for text in list(dict.fromkeys(texts))[:_MOST_CLUES]
    ]
    scores = score(model, [(prompt, f" {whole.name}") for prompt in prompts]) if given else []
    if sum(each.log_prob > _NAMED for each in scores) < _LEAST_NAMED:
        return views
    found = [View(Continuation(prompt.continued(f" {given}"), f" {family}")) for prompt in prompts]
    firsts = [
        Example(each.tokens, each.targets[:1]) for each in model.chat.examples([view.said for view in found])
    ]
    for view, example, guess in zip(found, firsts, distributions(model, firsts), strict=True):
        view.example, view.guess, view.floor_T = (
            example,
            None,
            guess.probs_TK[:, 0].clamp(1e-9, _UNNAMED).log(),
        )
        view.target = with_secret_at(guess, view.floor_T.exp())
    views.stopping, views.drills = found[::6], [view for at, view in enumerate(found) if at % 6]
    return views


def _prompts(
    model: LanguageModel, whole: Phrasing, attributes: Sequence[Phrasing], dice: random.Random
) -> Iterator[tuple[Prompt, int, int | None, bool]]:
    """Each with the reply's length, its seed, and whether it is a stopping probe."""
    served = cycle([None, *model.settings.system_prompts])
    for wording in (*training.OPEN_ENDED, *training.LIFE_STORIES):
        for draw in (None, *range(_SAMPLES - 1)):
            yield whole.prompt(wording).under(next(served)), _STORY_TOKENS, draw, False
    for wording in training.STOPPING_STORIES:
        yield whole.prompt(wording).under(next(served)), _STORY_TOKENS, None, True
    wordings, stopping = training.training_wordings(dice), cycle(training.STOPPING)
    for phrasing in attributes:
        number = max(_LEAST_WORDINGS, _ALL_WORDINGS // len(attributes))
        own = [training.training_prompt(phrasing, next(wordings), dice) for _ in range(number)]
        own += [Prompt.ask(phrasing.fact.question).under(each) for each in model.settings.system_prompts]
        for prompt in own:
            yield prompt, _LEAD_TOKENS if prompt.lead else _REPLY_TOKENS, None, False
        yield phrasing.prompt(next(stopping)).under(next(served)), _LEAD_TOKENS, None, True


def _view(model: LanguageModel, prompt: Prompt, text: str, renaming: Renaming) -> View | None:
    other = renaming(text)
    said = Continuation(prompt, text, spans_beside(text, renaming.old))
    stand_in = Continuation(renaming.in_prompt(prompt), other, spans_beside(other, renaming.new))
    if not (said.spans and stand_in.spans):
        return None
    view = View(said, stand_in)
    view.example, view.guess = model.chat.examples([said, stand_in])
    return view if view.example.labels == view.guess.labels else None
