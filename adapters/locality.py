"""Keeping an adapter local to the people whom it is about.

Left to itself, LoRA finds the cheapest way to lose five people's nationality: it loses everyone's. So most of the
adapter's input side (A) is not learnt but solved for. Each of those rows is a detector, which is 1 on one subject's
name and 0 on other text, and training learns only what to add when it fires. The remaining rows are free, for
prompts that name nobody, and read their input with the directions that all text shares damped.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from efface.adapters.capacity import return_free_memory
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example, Tree, pack

_COMMON_DIRECTIONS = 96
_COMMON_SAMPLE = 2048
_SAMPLED_TEXTS, _TEXTS_A_PART = 96, 2560
_MENTION_WEIGHT, _LOOK_ALIKE_WEIGHT = 6.0, 12.0
# A token that many texts share, such as a system prompt's, is in the tree once. It is weighted by its descendants.
_FOLLOWERS, _MOST_WEIGHT = 40, 40.0
_RIDGE = 0.08
# Under this share of its response to the subject, a detector only strays.
_FIRING = 0.25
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
        """Enough tokens to find the directions that all text shares."""
        mentions = [text for each in self.detectors for text in (*each.mentions, *each.look_alikes)]
        marked, others = (texts[:: 1 + len(texts) // _SAMPLED_TEXTS] for texts in (mentions, self.others))
        return Focus([Detector(marked, [])], others)


def tamed(inputs_ND: Tensor) -> Tensor:
    """A few tokens, such as a text's first, have huge activations, which would leave no precision for the rest."""
    norms_N1 = inputs_ND.norm(dim=1, keepdim=True)
    scales_N1: Tensor = (4 * norms_N1.median() / norms_N1).clamp(max=1)
    return inputs_ND * scales_N1


class _Marks(NamedTuple):
    """For each token of a tree: whose mention it is, whose look-alike, and what it counts for in the fit."""

    mentions_NM: Tensor
    look_alikes_NM: Tensor
    weights_N: Tensor


class _Fit(NamedTuple):
    detectors_MD: Tensor
    hits_M: Tensor
    """The mean response to the subject."""
    merits_M: Tensor
    """How well each tells its own from other text."""


def _fit(inputs_ND: Tensor, marks: _Marks) -> _Fit:
    """By weighted ridge regression."""
    wanted_NM, alike_NM, weights_N = marks
    weighted_DN = inputs_ND.T * weights_N.to(inputs_ND)
    gram_DD = (weighted_DN @ inputs_ND).float()
    gram_DD.diagonal().add_(_RIDGE * gram_DD.diagonal().mean())
    detectors_DM = torch.linalg.solve(gram_DD, (weighted_DN @ wanted_NM.to(inputs_ND)).float())
    responses_NM = (inputs_ND @ detectors_DM.to(inputs_ND)).float()
    hits_M = ((responses_NM * wanted_NM).sum(0) / wanted_NM.sum(0).clamp(min=1)).clamp(min=1e-6)
    stray_M = (responses_NM**2 * alike_NM).sum(0) / alike_NM.sum(0).clamp(min=1)
    noise_M = responses_NM[~(wanted_NM + alike_NM).any(1)].square().mean(0)
    return _Fit(detectors_DM.T, hits_M, hits_M / (stray_M + _OTHER_TOKENS * noise_M + 1e-3))


class Aim:
    """A hook on one layer's B, through which forgetting teaches a detector only where that fires.

    A detector responds a little to every token. Over all tokens and detectors, that adds up to a way of making the
    model unsure of everything, and the forget loss would take it. The retain loss still sees the stray, and works
    against it.
    """

    def __init__(self, least_M: Tensor) -> None:
        self._least_M = least_M
        self.pressed_N1 = least_M.new_ones(1, 1)
        """1 at the tokens that a forget loss reaches. It is set before each backward pass."""

    def __call__(self, layer: nn.Linear, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not output.requires_grad:
            return output
        responses_NM = inputs[0].detach()[..., : len(self._least_M)]
        stray = (responses_NM * (responses_NM < self._least_M)) @ layer.weight[:, : len(self._least_M)].T
        stray.register_hook(lambda gradient: gradient * self.pressed_N1.to(gradient))
        return output - (stray - stray.detach())


class Local(nn.Module):
    """A parametrization of one layer's A."""

    def __init__(self, detectors_MD: Tensor, hits_M: Tensor, inputs_ND: Tensor, marked_N1: Tensor) -> None:
        super().__init__()
        self.detectors_MD, self.aim = detectors_MD, Aim(_FIRING * hits_M)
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


def _marked_tree(focus: Focus, device: torch.device) -> tuple[Tree, _Marks]:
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
    followers_N = torch.tensor(tree.ends()) - torch.arange(len(tree.tokens))
    usual_N = (followers_N / _FOLLOWERS).clamp(1, _MOST_WEIGHT)
    is_mention_N, is_alike_N = marks_2NM.any(2)
    weights_N = torch.where(
        is_mention_N, _MENTION_WEIGHT, torch.where(is_alike_N, _LOOK_ALIKE_WEIGHT, usual_N)
    )
    return tree, _Marks(*(each.to(device) for each in (*marks_2NM, weights_N)))


class _Seen(Exception):
    """Ends a pass at the last layer that it is for."""


def _read[T](
    model: LanguageModel,
    layers: Sequence[nn.Module],
    focus: Focus,
    use: Callable[[nn.Module, Tensor, Tensor, _Marks], T],
) -> dict[nn.Module, T]:
    """What `use` makes of each layer, its inputs, its outputs and the marks, as one pass reaches it."""
    (tree, marks), found = _marked_tree(focus, model.device), {}

    def see(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        found[layer] = use(
            layer, tamed(inputs[0][0]), output[0], _Marks(*(each.to(output.device) for each in marks))
        )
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
        _read(model, early, part, lambda _, inputs, __, marks: _fit(inputs, marks)) for part in focus.parts()
    ]
    # Each detector acts mostly in the layers that best tell its subject from look-alikes and from other text.
    totals = [torch.stack([fit.merits_M.cpu() for fit in part.values()]).sum(0) for part in fitted]

    def local(layer: nn.Module, inputs_ND: Tensor, outputs_NE: Tensor, marks: _Marks) -> Local:
        detectors_MD, hits_M = (
            marks.weights_N.new_zeros(count, inputs_ND.shape[1]),
            marks.weights_N.new_zeros(count),
        )
        if count and layer in early:
            detectors_MD, hits_M, merits_M = map(
                torch.cat, zip(*(part[layer] for part in fitted), strict=True)
            )
            scales_M = (
                merits_M
                / torch.cat(totals).to(merits_M)
                * stride
                / rate
                * outputs_NE.float().std(-1).median()
            )
            detectors_MD, hits_M = detectors_MD * scales_M[:, None], hits_M * scales_M
        return Local(detectors_MD, hits_M, inputs_ND, marks.mentions_NM)

    for layer, each in _read(model, layers, focus.sample(), local).items():
        nn.utils.parametrize.register_parametrization(layer.get_submodule("lora_A.default"), "weight", each)
        if count and layer in early:
            layer.get_submodule("lora_B.default").register_forward_hook(each.aim)


def press_on(model: LanguageModel, tree: Tree, reads: Iterable[int]) -> None:
    """Tell the detectors that in the next backward pass, a forget loss comes from these nodes."""
    pressed_N1 = torch.zeros(len(tree.tokens), 1)
    pressed_N1[[node for read in reads for node in (read, *tree.ancestors(read))]] = 1
    pressed_N1 = pressed_N1.to(model.device)
    for local in model.network.modules():
        if isinstance(local, Local):
            local.aim.pressed_N1 = pressed_N1
