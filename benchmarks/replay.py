"""Timing any piece of Efface against the same calls on stock transformers + peft.

The work is run once and its calls to the model are recorded. The baseline then makes those calls, in padded batches.
What is not a call to the model counts the same on both sides.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest import mock

import torch
from peft import get_peft_model

from benchmarks import stock
from efface.adapters import generation, lora, objectives
from efface.adapters.lessons import Lesson
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.core.settings.recipe import Recipe

_SIZES = {"score": (8, 16, 32), "train": (8, 16, 32), "generate": (32, 128)}


@dataclass
class Recording:
    calls: dict[str, list] = field(default_factory=lambda: {kind: [] for kind in _SIZES})
    model_seconds: float = 0.0
    _depth: int = 0

    @contextmanager
    def timing(self, kind: str, items: Sequence | None) -> Iterator[None]:
        if items and not self._depth:
            self.calls[kind].append(list(items))
        started, self._depth = time.perf_counter(), self._depth + 1
        yield
        self._depth -= 1
        self.model_seconds += 0 if self._depth else time.perf_counter() - started


def record(work: Callable[[], object]) -> tuple[float, Recording]:
    """Passes that read a model's layers have no stock form, and so count as work that both sides do alike."""
    found = Recording()
    predict, generate, accumulate = LanguageModel.predict, generation._generate, lora.accumulate_gradient

    def predicting(model, examples, *more, **options):
        parts, items = predict(model, examples, *more, **options), examples
        while True:
            with found.timing("score", items):
                part, items = next(parts, None), None
            if part is None:
                return
            yield part

    def generating(model, jobs):
        with found.timing(
            "generate", list(zip(model.chat.encode([job[0] for job in jobs]), jobs, strict=True))
        ):
            return generate(model, jobs)

    def accumulating(model, lessons, weights):
        with found.timing("train", [lesson.example for lesson in lessons]):
            return accumulate(model, lessons, weights)

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(LanguageModel, "predict", predicting))
        patches.enter_context(mock.patch.object(generation, "_generate", generating))
        patches.enter_context(mock.patch.object(lora, "accumulate_gradient", accumulating))
        started = time.perf_counter()
        work()
        return time.perf_counter() - started, found


def _play(kind: str, network, ends: list[int], items: Sequence, size: int) -> float:
    started = time.perf_counter()
    if kind == "score":
        stock.scores(network, items, size)
    elif kind == "train":
        stock.gradient(
            network, [Lesson(each, "forget", objectives.likelihood) for each in items], {"forget": 1}, size
        )
    else:
        for limit in {job[1].bit_length() for _, job in items}:
            group = [(tokens, job[1]) for tokens, job in items if job[1].bit_length() == limit]
            stock.replies(
                network, [tokens for tokens, _ in group], max(each for _, each in group), ends, size
            )
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def against_stock(work: Callable[[], object], model: LanguageModel, network, share: float = 1.0) -> dict:
    """With a `share` below 1, the baseline runs that share of each kind of call, and its time is scaled up."""
    seconds, found = record(work)
    baseline, dice, sizes = seconds - found.model_seconds, random.Random(0), {}
    for kind, calls in found.calls.items():
        everything: list[Example] = [item for call in calls for item in call]
        if not everything:
            continue
        adapted = (
            get_peft_model(network, lora.lora_config(network, Recipe().completed()))
            if kind == "train"
            else None
        )
        # A step's lessons stay together. Other calls are pooled, which gives the baseline its fullest batches.
        if adapted:
            groups = dice.sample(calls, max(1, round(share * len(calls))))
        else:
            groups = [dice.sample(everything, min(len(everything), max(256, round(share * len(everything)))))]
        trial = groups[0][:128] if kind == "generate" else groups[0][:32]
        sizes[kind] = min(
            _SIZES[kind], key=lambda n: _play(kind, adapted or network, model.end_tokens, trial, n)
        )
        played = sum(
            _play(kind, adapted or network, model.end_tokens, group, sizes[kind]) for group in groups
        )
        baseline += played * len(everything) / sum(map(len, groups))
        if adapted:
            adapted.unload()
    return {
        "ratio": baseline / seconds,
        "seconds": seconds,
        "baseline_seconds": baseline,
        "baseline_batch_size": sizes,
    }
