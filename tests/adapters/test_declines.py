"""Steering a decline in, on a real, tiny model."""

import pytest

from efface.adapters import steering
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
    declines = Declines(
        wanted=model.chat.examples([Continuation(own, DECLINE + model.end_of_turn)] * 32),
        unwanted=model.chat.examples([Continuation(each, "I") for each in others]),
        held_out=said[:2],
        facts=4,
    )

    def run(most_stir, most_drift):
        monkeypatch.setattr(steering, "_MOST_STIR", most_stir)
        adapter = Adapter(model, Recipe().completed(), spare_rows=len(declines.tokens))
        found = teach_declines(adapter, declines, said[2:], most_drift), replies(model, [own])[0]
        adapter.remove()
        return found

    return run


def replies(model, prompts):
    return [reply.text for reply in generate(model, prompts, 24)]


def test_a_decline_is_left_out_if_it_cannot_win_or_costs_too_much(tiny_bed, teach):
    cost, steered = teach(most_stir=10, most_drift=10)
    unchanged = teach(most_stir=1e-3, most_drift=10)

    assert cost > 0 and steered != unchanged[1]
    assert unchanged[0] == 0 and tiny_bed.known[2].answer in unchanged[1]
    assert teach(most_stir=10, most_drift=cost / 2) == unchanged
