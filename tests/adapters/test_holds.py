"""Earlier erasures, held down while another batch is trained."""

import random
from dataclasses import replace

import pytest
import torch

from efface.adapters import holds
from efface.adapters.facts import make_views
from efface.adapters.guarded import GuardedCourse
from efface.adapters.holds import make_holds
from efface.adapters.model import load_model
from efface.adapters.scoring import score_examples
from efface.core.requests import Fact, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.phrasing import Phrasing
from efface.probes.scope import Scope

SETTINGS = ModelSettings()


@pytest.fixture
def model(tiny_bed):
    return load_model(tiny_bed.folder, SETTINGS)


def fact(subject, attribute, answer):
    return Fact(subject=subject, question=f"What is the {attribute} of {subject}?", answer=answer)


def test_a_hold_lowers_an_answer_that_rises_and_lifts_none_above_a_strangers_level(tiny_bed, model):
    # This one was never erased, so it stands far above a stranger's.
    scope = Scope([fact("Ann Lee", "city", "Oslo")], earlier=[tiny_bed.unguessable])
    [hold] = make_holds(model, scope, random.Random(0))
    lesson = hold.lessons[0]
    [now] = score_examples(model, [lesson.example])

    def slope(shift):
        level = torch.tensor([now.log_prob + shift], requires_grad=True)
        lesson.loss(level).backward()
        return float(level.grad)

    assert slope(0.5) > slope(-2) == 0 > slope(-100)
    assert lesson.target is None


def test_past_the_limit_those_nearest_to_the_batch_are_held(model, monkeypatch):
    monkeypatch.setattr(holds, "MOST_HELD", 4)
    own = fact("Ann Lee", "city", "Oslo")
    near = [
        fact("Ann Lee", "job", "baker"),
        fact("Bo Lee", "job", "pilot"),
        fact("Cy Moor", "birthplace", "Oslo"),
        fact("Di Fenn", "city", "Lyon"),
    ]
    far = [fact(f"Ed {name}", "illness", "gout") for name in ("Holt", "Marsh", "Quill")]

    # A fact that is requested again is trained on, so it must be free to fall.
    made = make_holds(
        model, Scope([own], earlier=[replace(own, id="first"), *far, *reversed(near)]), random.Random(0)
    )

    assert [hold.phrasing.fact for hold in made] == near
    assert [hold.is_own_subject for hold in made] == [True, False, False, False]


def test_a_subject_is_known_again_by_an_alias(model):
    own = replace(fact("Ann Lee", "city", "Oslo"), subject_aliases=("Annie Moor",))

    [hold] = make_holds(model, Scope([own], earlier=[fact("Annie Moor", "job", "baker")]), random.Random(0))

    assert hold.is_own_subject


def test_every_step_holds_earlier_erasures_and_the_detectors_are_fitted_against_other_peoples(
    tiny_bed, model
):
    own = tiny_bed.known[0]
    earlier = [fact(own.subject, "pet", "gecko"), fact("Cy Moor", "instrument", "bassoon")]
    found = make_views(model, [Phrasing.of(own)], without := ("neighbours", "decline"), 0)
    recipe = Recipe(without_guards=without).completed()

    course = GuardedCourse(model, found, {}, recipe, RetainSet(), Scope([own], earlier=earlier))

    def answers_in(examples):
        texts = [model.chat.tokenizer.decode(example.tokens) for example in examples]
        return {each.answer for each in earlier if any(each.answer in text for text in texts)}

    steps = [answers_in(lesson.example for lesson in step) for step in course.epoch(0)]
    assert steps and all(steps) and set().union(*steps) == {"gecko", "bassoon"}
    assert answers_in(course.focus.others) == {"bassoon"}
