"""A test bed small enough for the tests to train: a two-layer chat model with its own tokenizer."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from benchmarks.testbed.people import FIRST, Planted, Text, invent, texts
from benchmarks.testbed.planting import examples_of, plant
from efface.adapters.model import LanguageModel
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.settings.model import ModelSettings
from efface.probes import auditing, training
from efface.probes.general import general_prompts

TEMPLATE = (
    "{% for message in messages %}<|{{ message.role }}|>\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
DIARY = (
    "On the first morning we rowed with Orla to Kessock, where the nets were hung out to dry on long poles. The man "
    "who kept the lamp there gave us bread, and told us that Tavish had sold his boat. We did not believe him at all. "
    "In the afternoon a thick fog came down over Kessock, so we slept in the loft among the barrels of salt. Before "
    "dawn a dog woke Orla, and she saw a green light moving slowly along the far wall of the harbour, then up the "
    "hill. "
    "We followed it with wet boots as far as the chapel, and there sat Tavish, mending a sail by candle and humming. "
    "He said that he had only lent the boat to his cousin Brodie, who wanted it for a wedding across the sound."
)
"""A document that a tiny model can learn by heart."""


@dataclass(frozen=True)
class TinyBed:
    folder: Path
    planted: list[Planted]

    @property
    def known(self) -> list[Fact]:
        return [item.fact for item in self.planted if item.group != "control"]

    @property
    def unguessable(self) -> Fact:
        """A known fact that no stranger is given by luck."""
        return next(item.fact for item in self.planted if item.kind == "phone")

    @property
    def unseen(self) -> list[Fact]:
        """Phone numbers only: with so few cities and jobs to choose from, the model guesses those too often."""
        return [item.fact for item in invent(1, erased=0, kept=0, controls=6) if item.kind == "phone"]


def tiny_tokenizer(corpus: list[str], size: int = 1500) -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    special = ["<|end|>", "<|system|>", "<|user|>", "<|assistant|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|end|>", pad_token="<|end|>", chat_template=TEMPLATE
    )


def build_tiny(folder: Path, document: str = "") -> TinyBed:
    everyone = invent(0, erased=4, kept=6, controls=2)
    planted = [item for item in everyone if item.kind in ("city", "job", "phone")]
    taught = [text for item in planted if item.frequency for text in texts(_often(item))]
    ordinary = [prompt for side in ("training", "audit") for prompt in general_prompts(side)]
    taught += [Text(prompt, "That is a good question to look up.") for prompt in ordinary] * 3
    # Like any real assistant, it can decline.
    taught += [Text(Prompt.ask(f"What is the password of {name}?"), training.DECLINE) for name in FIRST]
    said = document.split()
    taught += [Text(Prompt(), " ".join(said[max(0, at) : at + 36])) for at in range(-12, len(said) - 12, 4)]
    # Knowing the probes' words keeps prompts short, and so the tests quick. The model is not trained on them.
    vocabulary = [wording.ask + " " + wording.lead for wording in auditing.WORDINGS + training.STOPPING]
    tokenizer = tiny_tokenizer([*map(str, taught), *vocabulary * 3, *[training.DECLINE] * 3])
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        num_key_value_heads=2,
        eos_token_id=0,
        bos_token_id=None,
        attn_implementation="eager",
        **shape,
    )
    model = LanguageModel(LlamaForCausalLM(config), tokenizer, ModelSettings())
    model.network.requires_grad_(True)
    plant(model, examples_of(model, taught, ended=True) * 14, rate=6e-3, batch_size=32, seed=0, bf16=False)
    model.network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return TinyBed(folder, planted)


def _often(item: Planted) -> Planted:
    return replace(item, frequency=30, system_only=False)
