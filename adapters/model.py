"""A causal language model that runs on prefix trees."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import logging as transformers_logging

from efface.adapters import attention, team
from efface.adapters.capacity import Shape, free_bytes
from efface.adapters.chat import Chat
from efface.adapters.linear import speed_up_linear_layers
from efface.adapters.packing import Example, Tree, pack
from efface.core.errors import InputError, MachineError, SettingsError
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings


class Prediction(NamedTuple):
    """One micro-batch: a row of log-probabilities for each distinct predicting token."""

    tree: Tree
    log_probs_RV: Tensor
    rows_T: Tensor
    """The row of each target of each member in turn."""
    labels_T: Tensor
    lengths: list[int]

    @property
    def members(self) -> list[int]:
        return self.tree.members

    @property
    def label_log_probs_T(self) -> Tensor:
        return self.log_probs_RV[self.rows_T, self.labels_T]


class LanguageModel:
    def __init__(
        self, network: Any, tokenizer: Any, settings: ModelSettings, origin: tuple[Any, ...] = ()
    ) -> None:
        """`origin` holds the arguments with which `load_model` gives another process the same model."""
        self.origin, self.shape = origin, Shape.of(network.config)
        self.network = network.eval().requires_grad_(False)
        self.settings = settings
        self.device: torch.device = network.device
        context = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 1 << 20
        self.chat = Chat(tokenizer, settings.chat_options, context)
        configured = network.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])]
        self.end_tokens: list[int] = [token for token in dict.fromkeys(ends) if token is not None]
        for layer in network.modules():
            if hasattr(layer, "support_avx512bf16_for_cpu"):
                # bitsandbytes would repack its weights for a kernel that passes no gradient on.
                layer.support_avx512bf16_for_cpu = False
        self._switch_to_trees()
        self.training_room = free_bytes(self.device) / 2
        """Bytes for activations. A micro-batch that needs more is run with gradient checkpointing."""

    @cached_property
    def end_of_turn(self) -> str:
        """The end token that the chat template itself uses."""
        ends = [str(self.chat.tokenizer.decode([token])) for token in self.end_tokens]
        rendered = self.chat.render(Prompt.ask("a"))
        return next((end for end in ends if end in rendered), ends[0] if ends else "\n")

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"{platform.machine()} CPU, {torch.get_num_threads()} threads"

    @torch.no_grad()
    def _switch_to_trees(self) -> None:
        """Take the fast path, once it has given this model's own numbers on a tree that branches."""
        rows = [(5, 6, 7, 8, 9, 10), (5, 6, 11, 12, 13, 14)]
        expected = self.network(torch.tensor(rows, device=self.device)).logits[:, :-1].float().log_softmax(-1)
        self.network.config._attn_implementation = attention.NAME
        speed_up_linear_layers(self.network, self.network.get_input_embeddings().weight)
        refusal = InputError(
            f"{type(self.network).__name__} models are not supported: Efface needs plain attention layers, "
            "without recurrence or ALiBi."
        )
        try:
            parts = list(self.predict([Example(row, (1, 2, 3, 4, 5)) for row in rows], token_budget=64))
        except (TypeError, ValueError, KeyError, IndexError, RuntimeError) as error:
            raise refusal from error
        got = parts[0].log_probs_RV[parts[0].rows_T]
        tolerance = 1e-3 if self.network.dtype == torch.float32 and not is_quantized(self.network) else 0.15
        # A collapsed model has huge logits, and rounding errors to match.
        if not (got - expected.flatten(0, 1)).abs().mean() < tolerance * max(1, expected.std(-1).mean()):
            raise refusal

    def logits(self, tokens: Tensor, positions: Tensor, layout: attention.Layout, keep: Tensor) -> Tensor:
        """The output head is applied only to the tokens in `keep`."""
        output = self.network(
            input_ids=tokens[None],
            position_ids=positions[None],
            layout=layout,
            logits_to_keep=keep,
            use_cache=False,
        )
        logits: Tensor = output.logits[0].to(self.device).float()
        return logits

    def run(self, tree: Tree, layout: attention.Layout) -> tuple[Tensor, Tensor]:
        """Logits of the tree's distinct reads, and the row of each read."""
        tokens, positions = torch.tensor([tree.tokens, tree.positions], device=self.device)
        keep, rows = torch.tensor(tree.reads, device=self.device).unique(return_inverse=True)
        return self.logits(tokens, positions, layout, keep), rows

    def checkpoint_if_needed(self, tokens: int) -> None:
        """Recompute each layer in the backward pass, if so many tokens' activations would not fit."""
        needed = self.shape.training_bytes(tokens, self.network.dtype.itemsize) > self.training_room
        if needed and not self.network.is_activation_checkpointing:
            self.network.activation_checkpointing_enable({"use_reentrant": False})
            self.network.disable_input_require_grads()
            # transformers checkpoints only layers that are in training mode. What is inside them must not be.
            for layer in self.network.modules():
                layer.training = isinstance(layer, GradientCheckpointingLayer)

    def pass_through(self, tree: Tree) -> None:
        """A forward pass for the sake of hooks on the layers."""
        self.run(replace(tree, reads=[0]), attention.TreeLayout(tree, self.device))

    def predict(self, examples: Sequence[Example], token_budget: int | None = None) -> Iterator[Prediction]:
        """The one forward pass of training and scoring. In a team, it gives this process's share."""
        own = team.own_share(sorted(range(len(examples)), key=lambda index: examples[index].tokens))
        for tree in pack([examples[index] for index in own], token_budget or self.settings.token_budget):
            tree.members = [own[member] for member in tree.members]
            logits, rows = self.run(tree, attention.TreeLayout(tree, self.device))
            labels = [examples[member].labels for member in tree.members]
            flat = torch.tensor([label for part in labels for label in part], device=self.device)
            yield Prediction(tree, logits.log_softmax(-1), rows, flat, list(map(len, labels)))


def read_network(folder: Path, settings: ModelSettings, dtype: torch.dtype | str, **placing: Any) -> Any:
    """Safetensors only, and no weight left at its random start.

    Left to itself, transformers would fetch kernels from the hub and run them on the people's data.
    """
    transformers_logging.disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=settings.trust_remote_code,
            attn_implementation="eager",
            use_kernels=False,
            output_loading_info=True,
            **placing,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{folder} does not load as a causal language model: {_first_line(error)}"
        ) from error
    network, loading = loaded
    if loading["missing_keys"]:
        raise InputError(
            f"{folder} lacks weights that its model needs, such as {min(loading['missing_keys'])}."
        )
    return network


def is_quantized(network: Any) -> bool:
    return getattr(network, "hf_quantizer", None) is not None


def read_tokenizer(folder: Path, settings: ModelSettings) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder} holds no usable tokenizer: {_first_line(error)}") from error
    if not tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{folder} holds no tokenizer files.")
    return tokenizer


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def load_model(folder: Path, settings: ModelSettings, in_4_bits: bool = False) -> LanguageModel:
    """The weights as they are served. A CPU computes with them in fp32, a GPU in bf16 or their own type.

    They go straight to the device, and over several GPUs if one is too small.
    """
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise SettingsError('model.device is "cuda", but torch finds no GPU.')
    tokenizer, on_gpu = (
        read_tokenizer(folder, settings),
        settings.device != "cpu" and torch.cuda.is_available(),
    )
    dtype: torch.dtype | str = settings.dtype
    placing: dict[str, Any] = {}
    if on_gpu:
        # cuDNN's attention makes a plan for each new shape, and hardly two trees have the same.
        torch.backends.cuda.enable_cudnn_sdp(False)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)
        dtype = torch.bfloat16 if dtype == "auto" and config.dtype in (None, torch.float32) else dtype
        device = torch.device("cuda", torch.cuda.current_device())
        needed = Shape.of(config).weight_bytes(4 if dtype == "float32" else 2, in_4_bits)
        placing["device_map"] = device if needed < 0.8 * free_bytes(device) or team.size() > 1 else "balanced"
    if in_4_bits:
        if not find_spec("bitsandbytes"):
            raise SettingsError("model.train_in_4_bits needs bitsandbytes: pip install 'efface[4bit]'.")
        computing = torch.bfloat16 if on_gpu else torch.float32
        placing["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=computing
        )
        placing.setdefault("device_map", "cpu")
        dtype = computing
    network = read_network(folder, settings, dtype, **placing)
    if {"cpu", "disk"} & set(getattr(network, "hf_device_map", {}).values() if on_gpu else ()):
        raise MachineError("The model does not fit the GPUs' free memory. Free some, or use more of them.")
    in_fp32 = network if on_gpu or is_quantized(network) else network.float()
    return LanguageModel(in_fp32, tokenizer, settings, (folder, settings, in_4_bits))
