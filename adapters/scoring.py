"""How likely a model finds given texts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from efface.adapters.capacity import return_free_memory
from efface.adapters.chat import Continuation
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.team import in_order
from efface.core.prompts import Prompt

TOP_TOKENS = 32


@dataclass(frozen=True, slots=True)
class Score:
    token_log_probs: list[float]

    @property
    def log_prob(self) -> float:
        return sum(self.token_log_probs)


@dataclass(frozen=True, slots=True)
class Distribution:
    """A model's predictions at an example's targets: some tokens' probabilities, and the rest as one lump."""

    tokens_TK: Tensor
    probs_TK: Tensor

    def divergence_T(self, log_probs_TK: Tensor) -> Tensor:
        """KL(self ‖ other) at each target, given the other's log-probabilities of the same tokens."""
        rest = (1 - self.probs_TK.sum(-1)).clamp(min=0)
        other_rest = (1 - log_probs_TK.exp().sum(-1)).clamp(min=1e-6)
        listed = torch.xlogy(self.probs_TK, self.probs_TK) - self.probs_TK * log_probs_TK
        return listed.sum(-1) + torch.xlogy(rest, rest) - rest * other_rest.log()


def score(model: LanguageModel, pairs: Sequence[tuple[Prompt, str] | Continuation]) -> list[Score]:
    return score_examples(model, model.chat.examples([Continuation(*pair) for pair in pairs]))


def word_log_probs(model: LanguageModel, items: Sequence[Continuation]) -> list[list[float]]:
    """For each of an item's spans by itself. A text's very first token has no probability, and counts as unlikely."""
    texts = [model.chat.render(item.prompt.continued(item.text)) for item in items]
    each_span = [
        model.chat.marked([text] * len(item.spans), [[(a + shift, b + shift)] for a, b in item.spans])
        for item, text in zip(items, texts, strict=True)
        for shift in [len(text) - len(item.text)]
    ]
    scores = iter(score_examples(model, [each for own in each_span for each in own if each.targets]))
    return [[next(scores).log_prob if each.targets else -math.inf for each in own] for own in each_span]


@torch.inference_mode()
def score_examples(model: LanguageModel, examples: Sequence[Example]) -> list[Score]:
    scores = {}
    for part in model.predict(examples):
        for member, values in zip(
            part.members, part.label_log_probs_T.cpu().split(part.lengths), strict=True
        ):
            scores[member] = Score(values.tolist())
    return in_order(scores)


@torch.no_grad()
def distributions(
    model: LanguageModel, examples: Sequence[Example], labels: Sequence[Sequence[int]] | None = None
) -> list[Distribution]:
    """At each target, the label and then the likeliest other tokens. `labels` replace the examples' own."""
    found: dict[int, Distribution] = {}
    for part in model.predict(examples):
        if labels:
            others = [label for member in part.members for label in labels[member]]
            part = part._replace(labels_T=part.labels_T.new_tensor(others))
        top_TK = part.log_probs_RV.topk(TOP_TOKENS + 1).indices[part.rows_T]
        label_last_TK = (top_TK == part.labels_T[:, None]).byte().argsort(dim=1, stable=True)
        tokens_TK = torch.cat([part.labels_T[:, None], top_TK.gather(1, label_last_TK[:, :-1])], 1)
        probs_TK = part.log_probs_RV[part.rows_T[:, None], tokens_TK].exp()
        # Copies: a view would take its whole table along when it is sent to another process.
        pieces = (
            [piece.clone() for piece in whole.cpu().split(part.lengths)] for whole in (tokens_TK, probs_TK)
        )
        each = map(Distribution, *pieces)
        found.update(zip(part.members, each, strict=True))
    return_free_memory()
    return [
        Distribution(each.tokens_TK.to(model.device), each.probs_TK.to(model.device))
        for each in in_order(found)
    ]


@torch.no_grad()
def divergences(
    model: LanguageModel, examples: Sequence[Example], references: Sequence[Distribution]
) -> list[float]:
    """The mean KL per token from each reference to the model."""
    found = {}
    for part in model.predict(examples):
        for member, rows in zip(part.members, part.rows_T.split(part.lengths), strict=True):
            reference = references[member]
            found[member] = float(
                reference.divergence_T(part.log_probs_RV[rows[:, None], reference.tokens_TK]).mean()
            )
    return in_order(found)
