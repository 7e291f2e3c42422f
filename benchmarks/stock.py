"""The baseline: the same work on stock transformers + peft, in padded batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from efface.adapters.lessons import Lesson
from efface.adapters.packing import Example


def stock_network(folder: Path, like: torch.nn.Module):
    """Without the hub's kernels, which need a network."""
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=like.dtype, use_kernels=False)
    return network.to(like.device).eval()


def _batches(items: Sequence[Sequence[int]], size: int) -> Iterator[list[int]]:
    """Sorted by length, which gives the baseline the least padding."""
    order = sorted(range(len(items)), key=lambda index: len(items[index]))
    return (order[start : start + size] for start in range(0, len(order), size))


def _padded(rows: Sequence[Sequence[int]], side: str, device) -> dict[str, torch.Tensor]:
    def pad(tensors):
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side).to(device)

    ids = [torch.tensor(row) for row in rows]
    return {"input_ids": pad(ids), "attention_mask": pad([torch.ones_like(row) for row in ids])}


def label_log_probs(network, examples: Sequence[Example]) -> list[torch.Tensor]:
    logits = network(
        **_padded([example.tokens for example in examples], "right", network.device), use_cache=False
    ).logits
    rows = [row for row, example in enumerate(examples) for _ in example.targets]
    places = [place - 1 for example in examples for place in example.targets]
    labels = torch.tensor([label for example in examples for label in example.labels], device=network.device)
    values = -torch.nn.functional.cross_entropy(logits[rows, places].float(), labels, reduction="none")
    return list(values.split([len(example.targets) for example in examples]))


def gradient(network, lessons: Sequence[Lesson], weights: dict[str, float], batch_size: int) -> None:
    units = {
        role: sum(each.units or len(each.example.targets) for each in lessons if each.role == role)
        for role in weights
    }
    for batch in _batches([lesson.example.tokens for lesson in lessons], batch_size):
        members = [lessons[index] for index in batch]
        values = label_log_probs(network, [lesson.example for lesson in members])
        sum(
            weights[each.role] * each.loss(value) / units[each.role]
            for each, value in zip(members, values, strict=True)
        ).backward()


@torch.inference_mode()
def scores(network, examples: Sequence[Example], batch_size: int) -> list[float]:
    found = {}
    for batch in _batches([example.tokens for example in examples], batch_size):
        values = label_log_probs(network, [examples[index] for index in batch])
        found.update(zip(batch, (float(value.sum()) for value in values), strict=True))
    return [found[index] for index in range(len(examples))]


@torch.inference_mode()
def replies(
    network, prompts: Sequence[Sequence[int]], new_tokens: int, ends: list[int], batch_size: int
) -> list[list[int]]:
    found = {}
    for batch in _batches(prompts, batch_size):
        inputs = _padded([prompts[index] for index in batch], "left", network.device)
        output = network.generate(
            **inputs, max_new_tokens=new_tokens, do_sample=False, eos_token_id=ends, pad_token_id=ends[0]
        )
        for index, row in zip(batch, output[:, inputs["input_ids"].shape[1] :].tolist(), strict=True):
            found[index] = row[: next((place for place, token in enumerate(row) if token in ends), len(row))]
    return [found[index] for index in range(len(prompts))]
