"""Steering a decline in, on a real, tiny model."""

import pytest

from efface.adapters import declines, steering
from efface.adapters.chat import Continuation
from efface.adapters.declines import Declines, teach_declines
from efface.adapters.generation import generate
from efface.adapters.lora import Adapter
from efface.adapters.model import load_model
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.training import DECLINE


@pytest.fixture
def teach(tiny_bed, monkeypatch):
    """Gives the drift, and the reply to the question that is to be declined."""
    model = load_model(tiny_bed.folder, ModelSettings())
    own, *others = [Prompt.ask(fact.question) for fact in (tiny_bed.known[2], *tiny_bed.known[3::3])]
    said = model.chat.examples(
        [Continuation(*each) for each in zip(others, replies(model, others), strict=True)]
    )
    texts = Declines(
        wanted=model.chat.examples([Continuation(own, DECLINE + model.end_of_turn)] * 32),
        unwanted=model.chat.examples([Continuation(each, "I") for each in others]),
        held_out=said[:2],
        facts=4,
    )

    def run(most_stir, most_drift):
        monkeypatch.setattr(steering, "_MOST_STIR", most_stir)
        adapter = Adapter(model, Recipe().completed(), spare_rows=len(texts.tokens))
        found = teach_declines(adapter, texts, said[2:], most_drift), replies(model, [own])[0]
        adapter.remove()
        return found

    return run


def replies(model, prompts):
    return [reply.text for reply in generate(model, prompts, 24)]


def test_a_decline_is_left_out_if_it_is_not_said_or_costs_too_much(tiny_bed, teach, monkeypatch):
    unchanged = teach(most_stir=1, most_drift=10)
    # Two layers are too far from linear for the whole decline to come out.
    monkeypatch.setattr(declines, "_LEAST_SAID", 0)
    cost, steered = teach(most_stir=10, most_drift=10)

    assert unchanged[0] == 0 and tiny_bed.known[2].answer in unchanged[1]
    assert cost > 0 and steered != unchanged[1]
    assert teach(most_stir=10, most_drift=cost / 2) == unchanged
