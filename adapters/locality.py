"""Keeping an adapter local to the people whom it is about.

Left to itself, LoRA finds the cheapest way to lose five people's nationality: it loses everyone's. So most of the
adapter's input side (A) is not learnt but solved for. Each of those rows is a detector, which is 1 on one subject's
name and 0 on other text, and training learns only what to add when it fires. The remaining rows are free, for
prompts that name nobody, and read their input with the directions that all text shares damped.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from efface.adapters.capacity import return_free_memory
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, Tree, pack

T = TypeVar("T")

_COMMON_DIRECTIONS = 96
_COMMON_SAMPLE = 2048
_SAMPLED_TEXTS, _TEXTS_A_PART = 256, 2560
_MENTION_WEIGHT = 12.0
_RIDGE = 0.2
# How far one step of Adam moves what the detectors add, over all layers, in units of a layer's usual output.
_STRIDE = 0.22
# Adam takes longer steps for a detector that is seldom drilled. Up to this many, each is drilled in most steps.
_BUSY_DETECTORS = 16
# With fewer than this, each gets several drills in every step, and a full stride would only cost the neighbours.
_FEW_DETECTORS = 4
# Deeper in, one name is hardly told from another of its kind, and detectors would fire on neighbours.
_EARLY_SHARE = 0.45
# A text has about this many other tokens for each name.
_OTHER_TOKENS = 10


@dataclass(frozen=True)
class Detector:
    mentions: list[Example]
    """Texts whose targets are the tokens on which it fires."""
    look_alikes: list[Example]
    """Texts whose targets it could take for those, such as a namesake's name."""


@dataclass(frozen=True)
class Focus:
    detectors: list[Detector]
    others: list[Example]
    """Texts on which none fires."""

    @property
    def size(self) -> int:
        return sum(len(each.mentions) + len(each.look_alikes) for each in self.detectors)

    def parts(self) -> Iterator["Focus"]:
        """Each is fitted by itself, so that memory does not grow with the batch."""
        step = math.ceil(len(self.detectors) / (1 + self.size // _TEXTS_A_PART)) or 1
        for start in range(0, len(self.detectors), step):
            yield Focus(self.detectors[start : start + step], self.others)

    def sample(self) -> "Focus":
        some = slice(None, None, 1 + self.size // _SAMPLED_TEXTS)
        mentions = [text for each in self.detectors for text in (*each.mentions, *each.look_alikes)]
        return Focus([Detector(mentions[some], [])], self.others)


def tamed(inputs_ND: Tensor) -> Tensor:
    """A few tokens, such as a text's first, have huge activations, which would leave no precision for the rest."""
    norms_N1 = inputs_ND.norm(dim=1, keepdim=True)
    scales_N1: Tensor = (4 * norms_N1.median() / norms_N1).clamp(max=1)
    return inputs_ND * scales_N1


def _fit(inputs_ND: Tensor, wanted_NM: Tensor, alike_NM: Tensor) -> tuple[Tensor, Tensor]:
    """The detectors, M × D, by weighted ridge regression, and how well each tells its own from other text."""
    marked_N = (wanted_NM + alike_NM).any(1)
    weighted_DN = inputs_ND.T * torch.where(marked_N, _MENTION_WEIGHT, 1).to(inputs_ND)
    gram_DD = (weighted_DN @ inputs_ND).float()
    gram_DD.diagonal().add_(_RIDGE * gram_DD.diagonal().mean())
    detectors_DM = torch.linalg.solve(gram_DD, (weighted_DN @ wanted_NM.to(inputs_ND)).float())
    responses_NM = (inputs_ND @ detectors_DM.to(inputs_ND)).float()
    hit_M = (responses_NM * wanted_NM).sum(0) / wanted_NM.sum(0).clamp(min=1)
    stray_M = (responses_NM**2 * alike_NM).sum(0) / alike_NM.sum(0).clamp(min=1)
    noise_M = responses_NM[~marked_N].square().mean(0)
    return detectors_DM.T, hit_M.clamp(min=1e-6) / (stray_M + _OTHER_TOKENS * noise_M + 1e-3)


class Local(nn.Module):
    """A parametrization of one layer's A."""

    def __init__(self, detectors_MD: Tensor, inputs_ND: Tensor, marked_N1: Tensor) -> None:
        super().__init__()
        self.detectors_MD = detectors_MD
        self.freedom = 1.0
        """The scale of the free rows."""
        step = -(-len(inputs_ND) // _COMMON_SAMPLE)
        sample_SD = inputs_ND[::step].float() * (1 + 2 * marked_N1[::step])
        count = max(1, min(_COMMON_DIRECTIONS, min(sample_SD.shape) // 4))
        _, strengths_K, self._common_DK = torch.svd_lowrank(sample_SD, q=count, niter=1)
        self._damped_KD = (self._common_DK * (1 - strengths_K[-1] / strengths_K)).T

    def forward(self, weight_RD: Tensor) -> Tensor:
        free = self.freedom * weight_RD[len(self.detectors_MD) :]
        return torch.cat([self.detectors_MD, free - free @ self._common_DK @ self._damped_KD])


def _marked_tree(focus: Focus, device: torch.device) -> tuple[Tree, Tensor]:
    """All the texts, and for mentions and for look-alikes which detector each token is one of."""
    marked = [
        (each, side, owner)
        for owner, detector in enumerate(focus.detectors)
        for side, group in enumerate((detector.mentions, detector.look_alikes))
        for each in group
    ]
    # A tree reads a target at the node before it.
    examples = [Example(each.tokens, tuple(place + 1 for place in each.targets)) for each, _, _ in marked]
    examples += [Example(each.tokens, (len(each.tokens),)) for each in focus.others]
    [tree] = pack(examples, 1 << 62)
    marks_2NM, reads = torch.zeros(2, len(tree.tokens), len(focus.detectors)), iter(tree.reads)
    for member in tree.members:
        nodes = [next(reads) for _ in examples[member].targets]
        if member < len(marked):
            marks_2NM[marked[member][1], nodes, marked[member][2]] = 1
    return tree, marks_2NM.to(device)


class _Seen(Exception):
    """Ends a pass at the last layer that it is for."""


def _read(
    model: LanguageModel,
    layers: Sequence[nn.Module],
    focus: Focus,
    use: Callable[[nn.Module, Tensor, Tensor, Tensor], T],
) -> dict[nn.Module, T]:
    """What `use` makes of each layer, its inputs, its outputs and the marks, as one pass reaches it."""
    (tree, marks_2NM), found = _marked_tree(focus, model.device), {}

    def see(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        found[layer] = use(layer, tamed(inputs[0][0]), output[0], marks_2NM.to(output.device))
        if len(found) == len(layers):
            raise _Seen

    with ExitStack() as hooks, suppress(_Seen):
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(see))
        model.pass_through(tree)
    return_free_memory()
    return found


@torch.no_grad()
def localize(model: LanguageModel, layers: Sequence[nn.Module], focus: Focus, rate: float) -> None:
    """`layers` are peft's."""
    early, count = layers[: math.ceil(_EARLY_SHARE * len(layers))], len(focus.detectors)
    stride = _STRIDE * math.sqrt(min(1, _BUSY_DETECTORS / max(1, count)) * min(1, count / _FEW_DETECTORS))
    fitted = [
        _read(model, early, part, lambda _, inputs, __, marks: _fit(inputs, *marks)) for part in focus.parts()
    ]
    # Each detector acts mostly in the layers that best tell its subject from look-alikes and from other text.
    totals = [torch.stack([merit_M.cpu() for _, merit_M in part.values()]).sum(0) for part in fitted]

    def local(layer: nn.Module, inputs_ND: Tensor, outputs_NE: Tensor, marks_2NM: Tensor) -> Local:
        detectors_MD = marks_2NM.new_zeros(count, inputs_ND.shape[1])
        if count and layer in early:
            pairs = zip((part[layer] for part in fitted), totals, strict=True)
            detectors_MD = torch.cat(
                [own_MD * (merit_M / total_M.to(merit_M))[:, None] for (own_MD, merit_M), total_M in pairs]
            )
        return Local(
            detectors_MD * stride / rate * outputs_NE.float().std(-1).median(), inputs_ND, marks_2NM[0]
        )

    for layer, each in _read(model, layers, focus.sample(), local).items():
        nn.utils.parametrize.register_parametrization(layer.get_submodule("lora_A.default"), "weight", each)
