"""How much memory a model needs, and how much its devices have."""

import ctypes
from dataclasses import dataclass
from typing import Any

import psutil
import torch

# What a layer keeps of each token for the backward pass, in multiples of its width and of its MLP's.
_KEPT_WIDTHS, _KEPT_INNER_WIDTHS = 14, 5


@dataclass(frozen=True, slots=True)
class Shape:
    width: int
    inner: int
    depth: int
    vocabulary: int
    cached: int
    """The numbers in one token's keys and values, in one layer."""
    is_tied: bool

    @classmethod
    def of(cls, config: Any) -> "Shape":
        text = config.get_text_config()
        width, heads = text.hidden_size, getattr(text, "num_attention_heads", 1)
        head = getattr(text, "head_dim", None) or width // heads
        return cls(
            width=width,
            inner=getattr(text, "intermediate_size", None) or 4 * width,
            depth=text.num_hidden_layers,
            vocabulary=text.vocab_size,
            cached=2 * head * (getattr(text, "num_key_value_heads", None) or heads),
            is_tied=bool(getattr(config, "tie_word_embeddings", False)),
        )

    @property
    def layer_weights(self) -> int:
        return self.depth * self.width * (2 * self.width + self.cached + 3 * self.inner)

    def weight_bytes(self, number_bytes: int, in_4_bits: bool = False) -> float:
        embeddings = self.vocabulary * self.width * (1 if self.is_tied else 2) * number_bytes
        return embeddings + self.layer_weights * (0.53 if in_4_bits else number_bytes)

    def training_bytes(self, tokens: int, number_bytes: int, checkpointing: bool = False) -> float:
        """Of activations, for a micro-batch. About a third of its tokens get logits, three times over in fp32."""
        layer = (_KEPT_WIDTHS * self.width + _KEPT_INNER_WIDTHS * self.inner) * number_bytes
        kept = layer + self.depth * self.width * number_bytes if checkpointing else layer * self.depth
        return tokens * (kept + 4 * self.vocabulary)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + unused)
    return int(psutil.virtual_memory().available)


def return_free_memory() -> None:
    """Results that are kept lie between a pass's freed buffers, and glibc holds on to such gaps unless told."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
