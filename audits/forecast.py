"""What a batch is expected to need, said before its work starts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from efface.adapters import team
from efface.adapters.capacity import free_bytes
from efface.adapters.linear import is_bf16_faster
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import score_examples
from efface.core.parts import size_of
from efface.core.requests import Request
from efface.core.settings import Settings

# In tokens of a plain forward pass, as timed on SmolLM2-135M: a generated or trained token counts for several.
_AUDIT_A_FACT, _AUDIT_FIXED = 5_500, 22_000
_GUARDED_A_FACT, _GUARDED_FIXED, _PUBLISHED_A_FACT = 34_000, 100_000, 1_000
_BF16_SHARE = 0.55
"""Of the time that training takes in fp32, on a processor where it runs in bf16."""
_A_QUESTION = 110
_OTHER_SECONDS = 20
_LIBRARIES_BYTES, _SOLVING_COPIES = 1.2e9, 9


@dataclass(frozen=True, slots=True)
class Forecast:
    seconds: float
    memory_bytes: float
    available_bytes: float

    def __str__(self) -> str:
        minutes = max(1, round(self.seconds / 60))
        time_needed = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
        memory = (
            f"{self.memory_bytes / 1e9:.1f} GB of memory, of {self.available_bytes / 1e9:.1f} GB available"
        )
        return f"Expected: about {time_needed}, and {memory}"


def forecast(model: LanguageModel, settings: Settings, requests: Sequence[Request], trains: bool) -> Forecast:
    """The time is for facts that the model knows, at the pace of one forward pass that is timed now."""
    facts, policy, shape = sum(map(size_of, requests)), settings.policy, model.shape
    prompts = 1 + 0.6 * len(settings.model.system_prompts)
    questions = policy.mmlu_questions * bool(settings.pipeline.mmlu) + policy.benchmark_questions * len(
        policy.benchmarks
    )
    tokens = 2 * (_AUDIT_FIXED + questions * _A_QUESTION) + facts * _AUDIT_A_FACT * prompts * (
        4 if policy.name == "thorough" else 2
    )
    if trains:
        is_guarded = settings.recipe.method == "adapop-guarded"
        trained = _GUARDED_FIXED + facts * _GUARDED_A_FACT if is_guarded else facts * _PUBLISHED_A_FACT
        tokens += trained * (_BF16_SHARE if model.device.type == "cpu" and is_bf16_faster() else 1)
    number_bytes, budget = model.network.dtype.itemsize, settings.model.token_budget
    weights = shape.weight_bytes(number_bytes)
    replies = 24 * budget * shape.depth * shape.cached * number_bytes
    solving = _SOLVING_COPIES * 4 * shape.inner * max(shape.inner, 16_000)
    training = shape.weight_bytes(number_bytes, settings.model.train_in_4_bits) + max(
        shape.training_bytes(budget, number_bytes), solving
    )
    memory = max(weights + replies, training * trains) + _LIBRARIES_BYTES
    return Forecast(
        _OTHER_SECONDS + tokens / _tokens_a_second(model) / team.size(),
        memory,
        free_bytes(model.device) + weights,
    )


def _tokens_a_second(model: LanguageModel) -> float:
    count = max(8, model.settings.token_budget // 64)
    examples = [Example((row % 200, *range(1, 32)), (29, 30, 31)) for row in range(count)]
    started = time.perf_counter()
    score_examples(model, examples)
    if model.device.type == "cuda":
        torch.cuda.synchronize()
    return 32 * count / (time.perf_counter() - started)
