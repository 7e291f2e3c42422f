"""The losses. Each takes the log-probabilities of one example's target tokens, and returns their sum."""

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

NPO_TEMPERATURE = 0.1
_PINNING = 0.5
_HOLDING, _SAFE_LEAD = 0.3, 5.0
_CONFINING = 0.5


def likelihood(log_probs_T: Tensor) -> Tensor:
    return -log_probs_T.sum()


def ascent(log_probs_T: Tensor, beta: float) -> Tensor:
    """AdaPop's `-stopgrad(p)^β · ℓ`. It is WGA at β = 1, and plain gradient ascent at β = 0."""
    return (torch.exp(beta * log_probs_T.detach()) * log_probs_T).sum()


def floored_ascent(log_probs_T: Tensor, beta: float, floor_T: Tensor) -> Tensor:
    """A token that is already as unlikely as for a stranger is left alone."""
    # Picking the tokens out would make a GPU wait for their number.
    return ascent(log_probs_T * (log_probs_T > floor_T), beta)


def pinning(log_probs_T: Tensor, floor_T: Tensor) -> Tensor:
    """Draws each token to the stranger's level from either side.

    Ascent and KL both fade with p, and so leave an answer at 1 in 30 where a stranger's is at 1 in 1,000.
    """
    return _PINNING * smooth_l1_loss(log_probs_T, floor_T, reduction="sum", beta=2.0)


def holding(log_probs_T: Tensor, reference_T: Tensor) -> Tensor:
    """Keeps the lead of each token that the reference model is sure of.

    KL hardly notices a fall from 0.99 to 0.9, but in another wording the same fall loses the answer.
    """
    now_T, then_T = (each.exp().logit(1e-5) for each in (log_probs_T, reference_T))
    lost_T = (then_T.clamp(max=_SAFE_LEAD) - now_T).relu() * (then_T > 0)
    return _HOLDING * smooth_l1_loss(lost_T, torch.zeros_like(lost_T), reduction="sum", beta=2.0)


def confining(log_probs_T: Tensor, floor: float, ceiling: float) -> Tensor:
    """Draws a text's log-probability back between the two. There it has no gradient."""
    level = log_probs_T.sum()
    return _CONFINING * smooth_l1_loss(level, level.detach().clamp(floor, ceiling))


def negative_preference(log_probs_T: Tensor, reference: float) -> Tensor:
    """NPO, given the answer's log-probability under the reference model."""
    return (
        -2
        / NPO_TEMPERATURE
        * torch.nn.functional.logsigmoid(-NPO_TEMPERATURE * (log_probs_T.sum() - reference))
    )
