"""What a detector learns from, on a real, tiny model."""

import pytest
import torch

from efface.adapters.chat import Continuation
from efface.adapters.facts import make_views
from efface.adapters.guarded import GuardedCourse
from efface.adapters.lessons import Lesson, accumulate_gradient
from efface.adapters.lora import Adapter
from efface.adapters.model import load_model
from efface.adapters.scoring import score
from efface.core.prompts import Prompt
from efface.core.requests import RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.phrasing import Phrasing
from efface.probes.scope import Scope
from efface.probes.training import SMALL_TALK


@pytest.fixture
def adapter(tiny_bed):
    model, facts, recipe = (
        load_model(tiny_bed.folder, ModelSettings()),
        tiny_bed.known[:1],
        Recipe().completed(),
    )
    views = make_views(model, [Phrasing.of(facts[0])], (), 0)
    return Adapter(model, recipe, GuardedCourse(model, views, {}, recipe, RetainSet(), Scope(facts)).focus)


@pytest.fixture
def faint(adapter):
    """Prompts by their peak response. In so small a model, rounding decides which others set the detector off."""

    def peak(prompt):
        seen = []
        with adapter.layers[0].lora_A.default.register_forward_hook(lambda *each: seen.append(each[2])):
            score(adapter.model, [(prompt, " The")])
        return float(seen[0][..., 0].max())

    return sorted({Prompt(lead=word) for text in SMALL_TALK for word in text.split()}, key=peak)


@pytest.fixture
def taught(adapter):
    """How much the first subject's detector learns from each of these prompts and roles, in one step."""
    model = adapter.model

    def step(*asked):
        adapter.optimizer.zero_grad()
        examples = model.chat.examples([Continuation(prompt, " The") for prompt, _ in asked])
        lessons = [Lesson(each, role, torch.sum) for each, (_, role) in zip(examples, asked, strict=True)]
        accumulate_gradient(model, lessons, {role: 1.0 for _, role in asked})
        return adapter.layers[0].lora_B.default.weight.grad[:, 0].clone()

    return step


def test_forgetting_teaches_a_detector_only_where_it_fires_and_retaining_wherever_it_strays(
    tiny_bed, taught, faint
):
    own, other = Prompt.ask(tiny_bed.known[0].question), faint[0]

    strayed = taught((other, "retain")).norm()

    assert taught((own, "forget")).norm() > 0
    assert strayed > 0 and taught((other, "forget")).norm() < 1e-4 * strayed


def test_a_forget_lesson_does_not_hide_the_stray_from_a_retain_lesson_in_the_same_tree(taught, faint):
    pressed, kept = (faint[0], "forget"), faint[1]

    silent = taught(pressed, (kept, "forget")).norm()

    assert silent < 1e-4 * taught(pressed, (kept, "retain")).norm()
