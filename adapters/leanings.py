"""Where a model leans toward an answer without saying it: the answer's first token is likely, but another wins."""

from collections.abc import Collection

import torch
from torch import Tensor

from efface.adapters.model import LanguageModel
from efface.adapters.scoring import Distribution
from efface.core.matching import Secret
from efface.probes.phrasing import Phrasing

_UNLIKELY = 1e-3


def first_tokens(model: LanguageModel, phrasing: Phrasing) -> dict[int, str]:
    """Those of the answer and its aliases, each with the text that it starts. A digit or one letter tells nothing."""
    fact, tokenizer, found = phrasing.fact, model.chat.tokenizer, {}
    for answer in () if phrasing.secret.is_sentence else (*fact.answer_aliases, fact.answer):
        text = answer[Secret(answer, fact.question).spans[0][0] :]
        for form in (text, f" {text}"):
            for token in tokenizer(form, add_special_tokens=False)["input_ids"][:1]:
                if sum(map(str.isalpha, tokenizer.decode([token]))) > 1:
                    found[token] = form
    return found


def _rivals_TK(seen: Distribution, tokens: Collection[int]) -> Tensor:
    """Where these stand, other than as the label."""
    found_TK = torch.isin(seen.tokens_TK, seen.tokens_TK.new_tensor(list(tokens)))
    found_TK[:, 0] = False
    return found_TK


def without_leaning(target: Distribution, tokens: Collection[int]) -> Distribution:
    """The other tokens share what these give up."""
    if not tokens:
        return target
    rivals_TK, capped_TK = _rivals_TK(target, tokens), target.probs_TK.clamp(max=_UNLIKELY)
    had_T1, have_T1 = (1 - (each * rivals_TK).sum(1, keepdim=True) for each in (target.probs_TK, capped_TK))
    shared_TK = target.probs_TK * have_T1 / had_T1.clamp(min=1e-6)
    return Distribution(target.tokens_TK, torch.where(rivals_TK, capped_TK, shared_TK))
