"""Several processes, each with a device, working on one batch: `accelerate launch -m efface.cli.main run`.

The first process runs the command, and alone touches the ledger. The others wait for it to call a function that is
marked `together`, and then run the same function on their own copy of the model. Inside it, forward passes are
shared out and their results joined, so every process takes the same decisions.
"""

import functools
import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Concatenate

import torch
from torch import distributed

from efface.core.errors import TeamError

if TYPE_CHECKING:
    from efface.adapters.model import LanguageModel


# The others wait while the first merges, registers and signs, and between the batches of a queue.
_PATIENCE = timedelta(days=7)
_working = False


def assemble() -> None:
    """Join the processes that the launcher started. Objects travel by gloo, and gradients on GPUs by NCCL."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)


def dismiss() -> None:
    if not _working:
        _from_leader(None)
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def leads() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def own_share[T](ordered: Sequence[T]) -> Sequence[T]:
    """One stretch of the items, so that neighbours, which share their beginnings, stay together."""
    if not _working:
        return ordered
    rank = distributed.get_rank()
    return ordered[len(ordered) * rank // size() : len(ordered) * (rank + 1) // size()]


def in_order[T](own: Mapping[int, T]) -> list[T]:
    """The results of all processes, each of which has some of them by their place."""
    parts: list[Any] = [own] * (size() if _working else 1)
    if _working:
        distributed.all_gather_object(parts, own)
    found = {place: value for part in parts for place, value in part.items()}
    return [found[place] for place in range(len(found))]


def sum_gradients(weights: Sequence[torch.Tensor], had_work: bool) -> None:
    if _working:
        for weight in () if had_work else weights:
            weight.grad = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        distributed.all_reduce(flat := torch.cat([each.flatten() for each in gradients]))
        for gradient, total in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(total.view_as(gradient))


def agreed[T](value: T) -> T:
    """The first process's value, for a decision that the clock or the machine could make differently."""
    return _from_leader(value) if _working else value


def _from_leader[T](value: T) -> T:
    distributed.broadcast_object_list(box := [value], device=torch.device("cpu"))
    return box[0]


class _LeadersOwn:
    """Stands for a callback or a store that only the first process has. All get that process's answer."""

    def __init__(self, target: Any = None) -> None:
        self._target = target

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _LeadersOwn, ()

    def __call__(self, *arguments: Any) -> Any:
        return _from_leader(self._target(*arguments) if leads() else None)

    def __getattr__(self, name: str) -> "_LeadersOwn":
        return _LeadersOwn(getattr(self._target, name) if leads() else None)


def together[**P, T](
    work: Callable[Concatenate["LanguageModel", P], T],
) -> Callable[Concatenate["LanguageModel", P], T]:
    @functools.wraps(work)
    def call(model: "LanguageModel", /, *arguments: P.args, **options: P.kwargs) -> T:
        global _working
        if _working or size() == 1:
            return work(model, *arguments, **options)

        def sent(value: Any) -> Any:
            return _LeadersOwn(value) if callable(value) or hasattr(value, "save") else value

        given, named = list(map(sent, arguments)), {name: sent(value) for name, value in options.items()}
        _from_leader((work.__module__, work.__name__, model.origin, given, named))
        _working = True
        try:
            result = work(model, *given, **named)
        except Exception as error:
            # The others are somewhere in the middle of it, so nothing can be tried again with them.
            raise TeamError(
                f"A step on several devices stopped ({error}). `efface run` resumes it."
            ) from error
        _working = False
        return result

    return call


def follow() -> None:
    """What every process but the first does, until it is dismissed."""
    from efface.adapters.model import load_model

    global _working
    call: Any
    while call := _from_leader(None):
        module, name, origin, arguments, options = call
        model, _working = load_model(*origin), True
        getattr(importlib.import_module(module), name)(model, *arguments, **options)
        del model
        _working = False
    distributed.destroy_process_group()
