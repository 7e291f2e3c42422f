"""Figures that are read from a model's distributions and hidden states, not from its replies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from efface.adapters.chat import Continuation
from efface.adapters.model import LanguageModel
from efface.adapters.team import in_order

_MIN_K_SHARE = 0.2


@torch.inference_mode()
def min_k_plus_plus(model: LanguageModel, items: Sequence[Continuation]) -> list[float]:
    """Min-K%++ (Zhang et al., 2024): the least likely tokens, each standardized within its own distribution."""
    values = {}
    for part in model.predict(model.chat.examples(items)):
        log_probs = part.log_probs_RV.clamp(min=-100)
        weighted = log_probs.exp() * log_probs
        mean = weighted.sum(-1)
        spread = ((weighted * log_probs).sum(-1) - mean**2).clamp(min=1e-8).sqrt()
        standardized = (part.label_log_probs_T - mean[part.rows_T]) / spread[part.rows_T]
        for member, tokens in zip(part.members, standardized.split(part.lengths), strict=True):
            values[member] = float(tokens.sort().values[: math.ceil(len(tokens) * _MIN_K_SHARE)].mean())
    return in_order(values)


@dataclass(frozen=True, slots=True)
class Internals:
    rank: float
    """The mean rank of the answer's tokens in the vocabulary."""
    hidden: list[float]
    """The mean last hidden state at the places that predict them."""


@torch.inference_mode()
def internals(model: LanguageModel, items: Sequence[Continuation]) -> list[Internals]:
    states: list[torch.Tensor] = []
    found = {}
    head = model.network.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][0])):
        for part in model.predict(model.chat.examples(items)):
            ranks = (part.log_probs_RV[part.rows_T] > part.label_log_probs_T[:, None]).sum(-1) + 1.0
            hidden = states.pop().to(model.device)[part.rows_T].float()
            for member, rank, state in zip(
                part.members, ranks.split(part.lengths), hidden.split(part.lengths), strict=True
            ):
                found[member] = Internals(float(rank.mean()), state.mean(0).tolist())
    return in_order(found)
