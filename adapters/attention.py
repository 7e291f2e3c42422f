"""Attention over a prefix tree, in time that grows with the tree's size and not with its square.

Queries are taken in blocks. Each block sees only the keys on its members' paths to the root.
Shapes: B blocks, Q queries a block, K keys a block, N tokens, H query heads, G key heads, D head size.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from efface.adapters.packing import Tree

NAME = "efface_tree"
_TREE_BLOCK = 32
_REPLY_BLOCK = 8


class Layout:
    """Which keys each block of queries sees."""

    slots_N: Tensor
    """Each token's place in the grid of B × Q queries."""
    sees_BQK: Tensor
    distance_BQK: Tensor

    def __init__(self) -> None:
        self._biases: dict[int | None, Tensor] = {}

    def keys_and_values(self, layer: nn.Module, key_GND: Tensor, value_GND: Tensor) -> tuple[Tensor, Tensor]:
        """Both as B × G × K × D."""
        raise NotImplementedError

    def bias(self, window: int | None, group: int, dtype: torch.dtype) -> Tensor:
        """The additive mask, with a row for each query and each head of a key head's group."""
        if window not in self._biases:
            sees = self.sees_BQK & (self.distance_BQK < window) if window else self.sees_BQK
            bias = torch.where(sees, 0.0, torch.finfo(dtype).min / 2).to(dtype)
            self._biases[window] = bias.repeat_interleave(group, dim=1)[:, None]
        return self._biases[window]


def _blocks(
    tree: Tree, queries: Sequence[int], keys: list[list[int]], size: int, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """The padded key nodes of each block, which of them each query node sees, and how far back they are."""
    width = max(map(len, keys))
    key_BK = torch.tensor([block + [-1] * (width - len(block)) for block in keys], device=device)
    query_BQ1 = torch.tensor([*queries, *[queries[-1]] * (-len(queries) % size)], device=device).view(
        -1, size, 1
    )
    ends, positions = torch.tensor([tree.ends(), tree.positions], device=device)
    key_B1K = key_BK[:, None]
    sees = (key_B1K >= 0) & (key_B1K <= query_BQ1) & (query_BQ1 < ends[key_B1K])
    return key_BK.clamp(min=0), sees, positions[query_BQ1] - positions[key_B1K]


def _gather(states_GND: Tensor, nodes_BK: Tensor) -> Tensor:
    picked = states_GND.transpose(0, 1).index_select(0, nodes_BK.flatten())
    return picked.view(*nodes_BK.shape, *picked.shape[1:]).transpose(1, 2)


class TreeLayout(Layout):
    """A whole tree in one pass. With `remember`, it keeps the keys and values for the replies to follow."""

    def __init__(self, tree: Tree, device: torch.device, remember: bool = False) -> None:
        super().__init__()
        count = len(tree.tokens)
        # In depth-first order, whatever a block sees outside itself is an ancestor of its first node.
        keys = [
            [*tree.ancestors(first), *range(first, min(first + _TREE_BLOCK, count))]
            for first in range(0, count, _TREE_BLOCK)
        ]
        self._nodes_BK, self.sees_BQK, self.distance_BQK = _blocks(
            tree, range(count), keys, _TREE_BLOCK, device
        )
        self.slots_N = torch.arange(count, device=device)
        self._remember = remember
        self.memory: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def keys_and_values(self, layer: nn.Module, key_GND: Tensor, value_GND: Tensor) -> tuple[Tensor, Tensor]:
        if self._remember:
            self.memory[layer] = key_GND, value_GND
        return _gather(key_GND, self._nodes_BK), _gather(value_GND, self._nodes_BK)


class ReplyLayout(Layout):
    """One more token for each unfinished reply. The replies of a block share their prompts' common keys."""

    def __init__(self, tree: Tree, prompts: TreeLayout, steps: int) -> None:
        super().__init__()
        device, size = prompts.slots_N.device, _REPLY_BLOCK
        keys = [
            sorted({node for leaf in tree.reads[i : i + size] for node in (leaf, *tree.ancestors(leaf))})
            for i in range(0, len(tree.reads), size)
        ]
        nodes_BK, self.sees_BQK, self.distance_BQK = _blocks(tree, tree.reads, keys, size, device)
        self._own_BQQ = torch.eye(size, dtype=torch.bool, device=device).expand(len(keys), -1, -1)
        self._memory: dict[nn.Module, Tensor] = {}
        while prompts.memory:
            layer, states = prompts.memory.popitem()
            heads, _, head_size = states[0].shape
            memory = states[0].new_empty(2, len(keys), heads, nodes_BK.shape[1] + steps * size, head_size)
            for store, state in zip(memory, states, strict=True):
                store[:, :, : nodes_BK.shape[1]] = _gather(state, nodes_BK)
            self._memory[layer] = memory

    def advance(self, unfinished_N: Tensor) -> None:
        self.slots_N = unfinished_N
        self.sees_BQK = torch.cat([self.sees_BQK, self._own_BQQ], dim=2)
        self.distance_BQK = nn.functional.pad(self.distance_BQK + 1, (0, _REPLY_BLOCK))
        self._biases.clear()

    def keys_and_values(self, layer: nn.Module, key_GND: Tensor, value_GND: Tensor) -> tuple[Tensor, Tensor]:
        memory = self._memory[layer][:, :, :, : self.sees_BQK.shape[2]]
        for store, state in zip(memory, (key_GND, value_GND), strict=True):
            store[:, :, -_REPLY_BLOCK:] = _grid(state, self).transpose(1, 2)
        return memory[0], memory[1]


def _grid(states_HND: Tensor, layout: Layout) -> Tensor:
    """B × Q × H × D, with zeros where a block has no token."""
    blocks, size, _ = layout.sees_BQK.shape
    heads, _, head_size = states_HND.shape
    grid = states_HND.new_zeros(blocks * size, heads, head_size)
    return grid.index_copy_(0, layout.slots_N, states_HND.transpose(0, 1)).view(
        blocks, size, heads, head_size
    )


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    layout: Layout,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    # In a model that is spread over several GPUs, attention runs on the first, where the layout is.
    home = query.device
    query, key, value = (each.to(layout.slots_N.device) for each in (query, key, value))
    heads, groups = query.shape[1], key.shape[1]
    key_BGKD, value_BGKD = layout.keys_and_values(module, key[0].to(value.dtype), value[0])
    # The heads that share a key head become more queries of that one head.
    grouped = _grid(query[0].to(value.dtype), layout).unflatten(2, (groups, -1)).transpose(1, 2).flatten(2, 3)
    bias = layout.bias(sliding_window, heads // groups, value.dtype)
    # On a CPU, the fused kernel's backward pass in bf16 takes three times as long as plain products.
    if softcap is None and not (value.is_cpu and value.dtype == torch.bfloat16):
        mixed = nn.functional.scaled_dot_product_attention(grouped, key_BGKD, value_BGKD, bias, scale=scaling)
    else:
        scores = grouped @ key_BGKD.mT * (scaling or query.shape[-1] ** -0.5)
        if softcap is not None:
            scores = torch.tanh(scores / softcap) * softcap
        mixed = (scores + bias).softmax(-1) @ value_BGKD
    mixed_SHD = mixed.unflatten(2, (-1, heads // groups)).transpose(1, 2).reshape(-1, heads, value.shape[-1])
    return mixed_SHD.index_select(0, layout.slots_N)[None].to(home), None


AttentionInterface.register(NAME, _attend)
