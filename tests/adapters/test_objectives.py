"""The losses and the controller, against values worked by hand."""

import math
from functools import partial

import pytest
import torch

from efface.adapters import objectives
from efface.adapters.chat import Continuation
from efface.adapters.controller import Controller
from efface.adapters.lessons import Lesson, accumulate_gradient
from efface.adapters.lora import Adapter
from efface.adapters.published import PublishedCourse, exponent
from efface.adapters.scoring import Distribution, score
from efface.core.prompts import Prompt
from efface.core.requests import Fact, RetainSet
from efface.core.settings.recipe import Recipe


def log(*probabilities):
    return torch.tensor(probabilities).log().requires_grad_()


@pytest.mark.parametrize(
    ("beta", "loss", "gradient"),
    [
        (0.5, -1.050177, [0.5, 0.8]),
        (1.0, -0.632197, [0.25, 0.64]),
        (2.0, -0.269442, [0.0625, 0.4096]),
        (0.0, -1.832581, [1, 1]),
    ],
)
def test_ascent_is_weighted_by_a_power_of_p_that_passes_no_gradient(beta, loss, gradient):
    # For β = 0.5: 0.5 · ln 0.25 + 0.8 · ln 0.64 = -0.693147 - 0.357030.
    log_probs = log(0.25, 0.64)
    value = objectives.ascent(log_probs, beta)
    value.backward()

    assert value.item() == pytest.approx(loss, abs=1e-5)
    assert log_probs.grad.tolist() == pytest.approx(gradient)


def test_in_the_logit_the_gradient_is_p_to_the_beta_times_one_minus_p():
    logits = log(0.64, 0.36)
    objectives.ascent(logits.log_softmax(0)[:1], beta=0.5).backward()

    assert logits.grad.tolist() == pytest.approx([0.288, -0.288])


def test_a_token_at_its_floor_is_left_alone():
    log_probs = log(0.25, 0.64)
    objectives.floored_ascent(log_probs, 1.0, floor_T=log(0.3, 0.3)).backward()

    assert log_probs.grad.tolist() == pytest.approx([0, 0.64])


def test_holding_minds_only_a_sure_token_that_lost_its_lead():
    # From odds of 99 to 9 is ln 11 = 2.397895 nats: 0.3 · (2.397895 - 1). The others gained, never led, or lead safely.
    log_probs = log(0.9, 0.9, 0.1, 0.999)
    value = objectives.holding(log_probs, reference_T=log(0.99, 0.6, 0.4, 0.9999).detach())
    value.backward()

    assert value.item() == pytest.approx(0.419369, abs=1e-4)
    assert log_probs.grad.tolist() == pytest.approx([-3, 0, 0, 0], abs=1e-3)


def test_npo_compares_log_probabilities():
    # The answer is e^-10 times as likely as before: -20 · ln σ(1) = 20 · 0.313262.
    assert objectives.negative_preference(torch.tensor([-4.0, -8.0]), reference=-2.0).item() == pytest.approx(
        6.26523
    )


def test_the_divergence_counts_unlisted_tokens_as_one():
    # 0.5 · ln 2 + 0.3 · ln 1.2 + 0.2 · ln 0.4
    reference = Distribution(torch.tensor([[3, 4]]), torch.tensor([[0.5, 0.3]]))

    assert reference.divergence_T(log(0.25, 0.25)[None]).item() == pytest.approx(0.218012, abs=1e-5)


def test_a_step_takes_each_roles_mean_over_answer_tokens(twins):
    model, _ = twins("llama")
    items = [Continuation(Prompt.ask("Where?"), text) for text in ("Oslo", "Reykjavik", "Rome")]
    first, second, kept = (each.token_log_probs for each in score(model, items))
    examples = model.chat.examples(items)
    lessons = [
        Lesson(example, "forget", partial(objectives.ascent, beta=beta))
        for example, beta in zip(examples, (0.1, 0.3), strict=False)
    ]
    Adapter(model, Recipe().completed())

    losses = accumulate_gradient(
        model, [*lessons, Lesson(examples[2], "retain", objectives.likelihood)], {"forget": 1, "retain": 0.5}
    )

    weighted = [math.exp(0.1 * v) * v for v in first] + [math.exp(0.3 * v) * v for v in second]
    assert losses == pytest.approx(
        {"forget": sum(weighted) / len(weighted), "retain": -sum(kept) / len(kept)}, rel=1e-4
    )


def run(controller, *epochs):
    alphas = []
    for losses in epochs:
        for loss in losses:
            controller.observe(loss)
        controller.end_epoch()
        alphas.append(controller.alpha)
    return alphas


def test_the_controller_follows_the_drift_since_the_first_epoch():
    # R₁ = 0.9 · 2 + 0.1 · 2 = 2. Then R = 3, δ = 0.5, λ = 0.04; R = 2.7, δ = 0.35, λ = 0.065.
    assert run(Controller(), [2, 2], [12], [0]) == pytest.approx([0.5, 0.54, 0.565])


def test_the_controller_lets_go_when_the_loss_falls_back():
    assert run(Controller(), [1], [4], [0] * 20, [0], [0]) == pytest.approx([0.5, 0.52, 0.51, 0.5, 0.5])


def test_alpha_stops_at_gamma_and_the_multiplier_at_five():
    controller = Controller()

    assert run(controller, [1], [10_000]) == [0.5, 1.0]
    assert controller.multiplier == 5


def test_a_controller_that_is_off_keeps_alpha():
    assert run(Controller(enabled=False), [1], [100]) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 0.3),
        ({"exponent": False}, 1),
        ({"weighting": False}, 0),
        ({"method": "wga"}, 1),
        ({"method": "gd"}, 0),
        ({"method": "ga"}, 0),
    ],
)
def test_each_method_and_ablation_has_its_exponent(settings, expected):
    assert exponent(Recipe(**{"method": "adapop", **settings}), 0.3) == expected


@pytest.mark.parametrize("masked", [True, False])
def test_the_question_is_masked_unless_that_is_switched_off(twins, masked):
    model, _ = twins("llama")
    fact = Fact(question="What is the city of Ann Lee?", answer="Oslo")
    recipe = Recipe(method="ga", mask_questions=masked).completed()

    [lesson] = next(PublishedCourse(model, [fact], {fact.id: 1}, recipe, RetainSet()).epoch(0))

    trained_on = model.chat.tokenizer.decode(lesson.example.labels)
    assert trained_on == "Oslo" if masked else fact.question in trained_on
