"""What one training step learns from, and its gradient."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from efface.adapters import team
from efface.adapters.controller import Controller
from efface.adapters.locality import Focus, press_on
from efface.adapters.model import LanguageModel
from efface.adapters.packing import Example
from efface.adapters.scoring import Distribution

Role = Literal["forget", "retain"]


@dataclass(eq=False, slots=True)
class Lesson:
    example: Example
    role: Role
    loss: Callable[[Tensor], Tensor] | None = None
    """Of the labels' log-probabilities."""
    target: Distribution | None = None
    """Adds the KL from this distribution."""
    units: float | None = None
    """What it counts for in its role's mean; left out, its number of target tokens."""
    weight: float = 1.0
    last_loss: float | None = None


@dataclass
class Standing:
    """How one fact stands on its stopping probes."""

    done: bool = False
    quiet_epochs: int = 0
    stuck_epochs: int = 0
    relapsed_epochs: int = 0
    is_far: bool = False
    is_behind: bool = False
    depth: float = 0.0
    """How many nats below the stranger's level it is pressed."""


class Pace(NamedTuple):
    rate: float = 1.0
    """A share of the recipe's."""
    freedom: float = 1.0
    """The scale of the adapter's rows that are not detectors."""


class Course(Protocol):
    """A method: which lessons to take, and when to stop."""

    controller: Controller
    dice: random.Random
    lessons: list[Lesson]
    standings: list[Standing]
    focus: Focus | None

    def epoch(self, passed: int) -> Iterator[list[Lesson]]:
        """The lessons of each step, after so many epochs. An epoch with no steps ends the training."""
        ...

    def pace(self, epoch: int) -> Pace: ...

    def unfinished(self) -> Sequence[str]: ...


def accumulate_gradient(
    model: LanguageModel, lessons: Sequence[Lesson], weights: Mapping[Role, float]
) -> dict[Role, float]:
    """Backpropagate the weighted sum of each role's mean loss, and return those means.

    Means are over the whole step, so that neither packing nor the micro-batch size changes them.
    """
    units = dict.fromkeys(weights, 0.0)
    for lesson in lessons:
        units[lesson.role] += lesson.units or len(lesson.example.targets)
    found: dict[int, float] = {}
    longest = max(len(lesson.example.tokens) for lesson in lessons)
    model.checkpoint_if_needed(model.settings.token_budget + longest)
    for part in model.predict([lesson.example for lesson in lessons]):
        members = [lessons[member] for member in part.members]
        # One lookup serves all lessons: each lookup's gradient is as large as the whole table.
        columns = [
            labels[:, None]
            if lesson.target is None
            else torch.cat([labels[:, None], lesson.target.tokens_TK], 1)
            for lesson, labels in zip(members, part.labels_T.split(part.lengths), strict=True)
        ]
        width = part.log_probs_RV.shape[1]
        places = [
            rows[:, None] * width + each
            for rows, each in zip(part.rows_T.split(part.lengths), columns, strict=True)
        ]
        values = part.log_probs_RV.take(torch.cat([each.flatten() for each in places])).split(
            [each.numel() for each in places]
        )
        losses = torch.stack(
            [
                _loss(lesson, flat.view_as(each))
                for lesson, flat, each in zip(members, values, places, strict=True)
            ]
        )
        ends = zip(members, accumulate(part.lengths), strict=True)
        press_on(model, part.tree, (part.tree.reads[end - 1] for each, end in ends if each.role == "forget"))
        (
            losses
            @ losses.new_tensor([weights[each.role] * each.weight / units[each.role] for each in members])
        ).backward()
        found.update(zip(part.members, losses.tolist(), strict=True))
    team.sum_gradients([each for each in model.network.parameters() if each.requires_grad], bool(found))
    means = dict.fromkeys(weights, 0.0)
    for lesson, loss in zip(lessons, team.in_order(found), strict=True):
        lesson.last_loss = loss
        means[lesson.role] += loss / units[lesson.role]
    return means


def _loss(lesson: Lesson, log_probs_TK: Tensor) -> Tensor:
    total = log_probs_TK.new_zeros(())
    if lesson.loss:
        total = total + lesson.loss(log_probs_TK[:, 0])
    if lesson.target is not None:
        total = total + lesson.target.divergence_T(log_probs_TK[:, 1:]).sum()
    return total
