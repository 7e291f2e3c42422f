"""Frozen linear layers of a model on a CPU, on oneDNN, which torch ships but does not use for fp32 by default.

On AMD processors its default BLAS reaches less than half of oneDNN's speed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _product(gradients[0].contiguous(), ctx.weight.T), None, None


class _FrozenLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if self.weight.requires_grad:
            return super().forward(input)
        inputs = input.to(self.weight.dtype)
        if inputs.requires_grad:
            product: Tensor = _FrozenProduct.apply(inputs, self.weight, self.bias)
            return product
        return _product(inputs, self.weight, self.bias)


def speed_up_linear_layers(network: nn.Module, embedding: Tensor) -> None:
    if (
        embedding.device.type != "cpu"
        or embedding.dtype != torch.float32
        or not torch.backends.mkldnn.is_available()
    ):
        return
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _FrozenLinear
            if layer.weight is not embedding:
                # Stored column by column, few rows multiply about twice as fast.
                layer.weight.data = layer.weight.data.T.contiguous().T


def is_bf16_faster() -> bool:
    """On AMD's processors, which alone have SSE4a, it doubles the speed. Intel's lose a third of it without AMX."""
    has = torch.cpu.get_capabilities().get
    return bool(has("amx_bf16") or (has("avx512_bf16") and has("sse4a")))


@contextmanager
def mixed_precision(network: Any) -> Iterator[None]:
    """Multiply in bf16 where that is faster and the weights lose nothing by it.

    Its rounding varies with the batch, which training can bear and a verdict cannot.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, _FrozenLinear)]
    weights = {weight for layer in layers for weight in layer.parameters() if weight.dtype == torch.float32}
    if not (weights and is_bf16_faster()) or not all(
        torch.equal(weight, weight.bfloat16().float()) for weight in weights
    ):
        weights = set()
    embedding = network.get_input_embeddings()
    shared = embedding.weight in weights
    for weight in weights:
        weight.data = weight.data.bfloat16()
    try:
        # The residual stream stays in fp32, also where the embedding shares the head's weights.
        with embedding.register_forward_hook(lambda _, __, output: output.float() if shared else None):
            yield
    finally:
        for weight in weights:
            weight.data = weight.data.float()
