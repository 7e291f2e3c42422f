"""The `[recipe]` table: how the adapter is trained. The defaults need no tuning."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from efface.core.errors import SettingsError

Method = Literal["adapop-guarded", "adapop", "wga", "npo", "gd", "ga", "whp"]
Guard = Literal["own_replies", "views", "relapses", "floor", "target", "neighbours", "decline", "locality"]

_PUBLISHED: dict[str, Any] = {"learning_rate": 1e-4, "epochs": 5, "rank": 32, "layers": "attention"}
_DOCUMENT_RANK = 64
_TUNED_SIZE = 576 * 30
_GUARDED: dict[str, Any] = {"learning_rate": 1.5e-3, "epochs": 14, "rank": 8, "layers": "mlp_output"}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: Method = "adapop-guarded"
    seed: int = 0

    # Left out, each of these four is the method's own.
    learning_rate: float | None = None
    epochs: int | None = None
    """The budget. `adapop-guarded` stops sooner when every fact is done."""
    rank: int | None = None
    layers: Literal["attention", "mlp_output", "all"] | None = None
    batch_size: int = 32

    # Each of the rest switches off one part, for an ablation.
    exponent: bool = True
    """Off, every fact has β = 1."""
    weighting: bool = True
    """Off, tokens are not weighted by their probability."""
    mask_questions: bool = True
    controller: bool = True
    without_guards: tuple[Guard, ...] = ()

    def __post_init__(self) -> None:
        for name in ("learning_rate", "epochs", "rank", "batch_size"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise SettingsError(f"recipe.{name} must be above 0.")

    def completed(self, model_size: int = _TUNED_SIZE, has_documents: bool = False) -> Self:
        """`model_size` is width × depth. The same step moves a larger model further, so its rate is lower."""
        rate = _GUARDED["learning_rate"] * math.sqrt(_TUNED_SIZE / model_size)
        guarded = _GUARDED | {"learning_rate": rate} | ({"rank": _DOCUMENT_RANK} if has_documents else {})
        own: dict[str, Any] = guarded if self.method == "adapop-guarded" else _PUBLISHED
        return replace(self, **{name: value for name, value in own.items() if getattr(self, name) is None})
