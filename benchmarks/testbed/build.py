"""Builds the test bed, or finds it in the cache: `python -m benchmarks.testbed.build [tune] [final] [fresh]`."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from benchmarks.testbed.people import SYSTEM_PROMPT, Planted, invent, texts
from benchmarks.testbed.planting import examples_of, general_texts, plant
from efface.adapters.linear import is_bf16_faster
from efface.adapters.model import load_model
from efface.adapters.sources import resolve_model
from efface.core.files import whole_folder
from efface.core.settings.model import ModelSettings

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
SEEDS = {"tune": 1, "final": 2, "fresh": 4}
TOKEN_BUDGET = 4096 if torch.cuda.is_available() else ModelSettings().token_budget
SETTINGS = ModelSettings(name=BASE, system_prompts=(SYSTEM_PROMPT,), token_budget=TOKEN_BUDGET)
CACHE = Path(os.environ.get("EFFACE_BENCH_CACHE") or Path.home() / ".cache" / "efface-benchmarks")


@dataclass(frozen=True)
class Bed:
    name: str

    @property
    def planted(self) -> list[Planted]:
        return invent(SEEDS[self.name])

    @property
    def model(self) -> Path:
        return self._built("planted", self.planted)

    @property
    def twin(self) -> Path:
        """What perfect erasure looks like: the same training, without the people to be erased."""
        return self._built("twin", [item for item in self.planted if item.group != "erased"])

    def _built(self, role: str, planted: list[Planted]) -> Path:
        folder = CACHE / f"{self.name}-{SEEDS[self.name]}" / role
        if not folder.exists():
            model = load_model(resolve_model(SETTINGS, CACHE).folder, replace(SETTINGS, dtype="float32"))
            examples = examples_of(model, [text for item in planted for text in texts(item)], ended=True)
            examples += examples_of(model, general_texts(model), ended=False) * 2
            model.network.model.layers.requires_grad_(True)
            bf16 = model.device.type == "cuda" or is_bf16_faster()
            plant(model, examples, rate=6e-4, batch_size=40, seed=SEEDS[self.name], bf16=bf16)
            with whole_folder(folder) as draft:
                model.network.to(torch.bfloat16).save_pretrained(draft)
                model.chat.tokenizer.save_pretrained(draft)
        return folder


if __name__ == "__main__":
    for name in sys.argv[1:] or SEEDS:
        print(Bed(name).model, Bed(name).twin)
