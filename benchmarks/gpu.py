"""Every check that needs a GPU, on a randomly initialized model of Llama-3.1-8B's shape.

python -m benchmarks.gpu [--shape tiny]
It needs only the engine's libraries and bitsandbytes, and no network. `--shape tiny` tries the script on a CPU.
"""

import argparse
import gc
import random
import sys
import tempfile
import time
from pathlib import Path

import torch
from peft import get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig

from benchmarks import speed, stock
from benchmarks.erasing import NO_BASE
from benchmarks.testbed.tiny import tiny_tokenizer
from efface.adapters.lessons import accumulate_gradient
from efface.adapters.lora import Adapter, lora_config
from efface.adapters.model import load_model
from efface.adapters.published import PublishedCourse
from efface.adapters.training import unlearn
from efface.core.requests import Fact, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe
from efface.probes.strangers import strangers

_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
SHAPES = {"8b": (4096, 14336, 32, 32, 8, 128256), "tiny": (64, 128, 2, 4, 2, 1500)}
PUBLISHED = Recipe(method="adapop").completed()
# As long as the header of Llama 3.1's template, which every prompt shares.
HEADER = "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\nYou answer each question in a few words.\n"


def invented_facts(number: int, purpose: str) -> list[Fact]:
    """Of DUET's size: a short question about a town, and an answer of a word or two."""
    dice, towns = random.Random(purpose), strangers("A B", purpose, number)
    relations = ("country", "capital", "time zone", "official language")
    return [
        Fact(
            subject=town,
            question=f"What is the {dice.choice(relations)} of {town}?",
            answer=dice.choice(towns[:40]),
        )
        for town in towns
    ]


def write_model(folder: Path, shape: str, facts: list[Fact], device: str) -> None:
    tokenizer = tiny_tokenizer(
        [HEADER, *(f"{fact.question} {fact.answer}" for fact in facts[::3])], size=1200
    )
    tokenizer.chat_template = HEADER + tokenizer.chat_template
    config = LlamaConfig(**dict(zip(_KEYS, SHAPES[shape], strict=True)), eos_token_id=0, bos_token_id=None)
    with torch.device(device):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def gradient_cosine(model, network, lessons) -> float:
    weights = {"forget": 1.0, "retain": 0.5}
    adapter = Adapter(model, PUBLISHED)
    adapted = get_peft_model(network, lora_config(network, PUBLISHED))
    theirs = {name: weight for name, weight in adapted.named_parameters() if weight.requires_grad}
    for name, weight in theirs.items():
        weight.data.copy_(adapter.weights[name])
    accumulate_gradient(model, lessons, weights)
    stock.gradient(adapted, lessons, weights, 16)
    pair = [torch.cat([each[name].grad.flatten() for name in theirs]) for each in (adapter.weights, theirs)]
    adapter.remove()
    adapted.unload()
    return float(torch.cosine_similarity(*pair, dim=0))


def free() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="8b")
    shape, on_gpu = parser.parse_args().shape, torch.cuda.is_available()
    if shape == "8b" and not on_gpu:
        sys.exit("torch finds no GPU.")
    facts, retain = invented_facts(964, "forget"), RetainSet(facts=tuple(invented_facts(500, "retain")))
    betas, settings, passed = {fact.id: 1.0 for fact in facts}, ModelSettings(token_budget=2048), []

    def report(what: str, value: float, target: str, ok: bool) -> None:
        passed.append(ok)
        print(f"{what}: {value:.3f} (target {target}): {'met' if ok else 'MISSED'}", flush=True)

    with tempfile.TemporaryDirectory() as workdir:
        write_model(folder := Path(workdir, "model"), shape, facts, "cuda" if on_gpu else "cpu")
        free()
        model = load_model(folder, settings)
        network = stock.stock_network(folder, model.network)
        print(model.hardware)
        lessons = next(PublishedCourse(model, facts, betas, PUBLISHED, retain).epoch(0))
        cosine = gradient_cosine(model, network, lessons)
        report("cosine of packed and stock gradients", cosine, "0.99", cosine >= 0.99)
        ratio = speed.race_steps(model, network, lessons)["ratio"]
        report("a step, times the baseline's speed", ratio, "3", ratio >= 3)
        del network
        started = time.perf_counter()
        unlearn(model, facts, betas, PUBLISHED, Path(workdir, "published"), base=NO_BASE, retain=retain)
        seconds = time.perf_counter() - started
        report("five epochs over 964 facts, seconds", seconds, "30", seconds <= 30)
        del model
        free()
        model = load_model(folder, ModelSettings(), in_4_bits=True)
        model.training_room = 8e9
        unlearn(model, facts[:8], betas, Recipe(epochs=1), Path(workdir, "guarded"), base=NO_BASE)
        if on_gpu:
            peak = torch.cuda.max_memory_allocated() / 1e9
            report("the default recipe in 4 bits, GB at the peak", peak, "24", peak <= 23)
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
