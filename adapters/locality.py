"""Keeping an adapter local to the people whom it is about.

Left to itself, LoRA finds the cheapest way to lose five people's nationality: it loses everyone's. So most of the
adapter's input side (A) is not learnt but solved for. Each of those rows is a detector, which is 1 on one subject's
name and 0 on other text, and training learns only what to add when it fires. The remaining rows are free, for
prompts that name nobody, and read their input with the directions that all text shares damped.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, Tree, pack

_COMMON_DIRECTIONS = 96
_COMMON_SAMPLE = 2048
_SAMPLE_STEP = 7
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

    def sample(self) -> "Focus":
        some = slice(None, None, _SAMPLE_STEP)
        return Focus(
            [Detector(each.mentions[some], each.look_alikes[some]) for each in self.detectors],
            self.others,
        )


def tamed(inputs_ND: Tensor) -> Tensor:
    """A few tokens, such as a text's first, have huge activations, which would leave no precision for the rest."""
    norms_N1 = inputs_ND.norm(dim=1, keepdim=True)
    scales_N1: Tensor = (4 * norms_N1.median() / norms_N1).clamp(max=1)
    return inputs_ND * scales_N1


def _detectors(inputs_ND: Tensor, wanted_NM: Tensor, weights_N1: Tensor) -> Tensor:
    """M × D, by weighted ridge regression."""
    weighted_DN = (inputs_ND * weights_N1.to(inputs_ND)).T
    gram_DD = (weighted_DN @ inputs_ND).float()
    gram_DD.diagonal().add_(_RIDGE * gram_DD.diagonal().mean())
    solution: Tensor = torch.linalg.solve(gram_DD, (weighted_DN @ wanted_NM.to(inputs_ND)).float()).T
    return solution


class Local(nn.Module):
    """A parametrization of one layer's A."""

    def __init__(self, inputs_ND: Tensor, wanted_NM: Tensor, alike_NM: Tensor, detects: bool) -> None:
        super().__init__()
        inputs_ND = tamed(inputs_ND)
        marked_N1 = (wanted_NM + alike_NM).any(1, keepdim=True)
        self.detectors_MD = wanted_NM.new_zeros(wanted_NM.shape[1], inputs_ND.shape[1])
        self.merit_M = wanted_NM.new_zeros(wanted_NM.shape[1])
        self.freedom = 1.0
        """The scale of the free rows."""
        if detects:
            self.detectors_MD = _detectors(inputs_ND, wanted_NM, torch.where(marked_N1, _MENTION_WEIGHT, 1))
            responses_NM = (inputs_ND @ self.detectors_MD.T.to(inputs_ND)).float()
            hit_M = (responses_NM * wanted_NM).sum(0) / wanted_NM.sum(0).clamp(min=1)
            stray_M = (responses_NM**2 * alike_NM).sum(0) / alike_NM.sum(0).clamp(min=1)
            noise_M = responses_NM[~marked_N1[:, 0]].square().mean(0)
            self.merit_M = hit_M.clamp(min=1e-6) / (stray_M + _OTHER_TOKENS * noise_M + 1e-3)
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


class _Solved(Exception):
    """Ends a pass at the last layer that it is for."""


@torch.no_grad()
def localize(model: LanguageModel, layers: Sequence[nn.Module], focus: Focus, rate: float) -> None:
    """`layers` are peft's. Each is solved as a pass reaches it. The later ones need only a sample of the names."""
    count = math.ceil(_EARLY_SHARE * len(layers))
    stride = _STRIDE * math.sqrt(min(1, _BUSY_DETECTORS / max(1, len(focus.detectors))))
    stride *= math.sqrt(min(1, len(focus.detectors) / _FEW_DETECTORS))
    solved: dict[nn.Module, Local] = {}

    def solve_all(part: Sequence[nn.Module], texts: Focus, detects: bool) -> None:
        tree, marks_2NM = _marked_tree(texts, model.device)

        def solve(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
            wanted_NM, alike_NM = marks_2NM.to(output.device)
            solved[layer] = local = Local(inputs[0][0], wanted_NM, alike_NM, detects)
            local.detectors_MD *= stride / rate * float(output[0].float().std(-1).median())
            if all(each in solved for each in part):
                raise _Solved

        with ExitStack() as hooks, suppress(_Solved):
            for layer in part:
                hooks.enter_context(layer.register_forward_hook(solve))
            model.pass_through(tree)

    solve_all(layers[:count], focus, detects=True)
    solve_all(layers[count:], focus.sample(), detects=False)
    # Each detector acts mostly in the layers that best tell its subject from look-alikes and from other text.
    merit_M = torch.stack([local.merit_M.cpu() for local in solved.values()]).sum(0)
    for layer, local in solved.items():
        local.detectors_MD *= (local.merit_M / merit_M.to(local.merit_M.device))[:, None]
        nn.utils.parametrize.register_parametrization(layer.get_submodule("lora_A.default"), "weight", local)
