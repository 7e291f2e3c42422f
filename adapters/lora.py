"""Putting a LoRA adapter on a model, stepping it, and saving it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers.pytorch_utils import Conv1D

from efface.adapters.lessons import Lesson, Pace, Role, accumulate_gradient
from efface.adapters.locality import Focus, Local, localize
from efface.adapters.merging import ADAPTER_WEIGHTS
from efface.adapters.model import LanguageModel
from efface.core.errors import CheckFailed, SettingsError
from efface.core.files import whole_folder
from efface.core.results import ModelIdentity
from efface.core.settings.recipe import Recipe

_MAX_GRADIENT_NORM = 1.0


def _is_adapted(name: str, layer: nn.Linear | Conv1D, layers: str | None) -> bool:
    if not any(part.isdigit() for part in name.split(".")):
        return False
    if layers == "all" or "attn" in name or "attention" in name:
        return layers != "mlp_output"
    outputs, inputs = (
        (layer.nf, layer.nx) if isinstance(layer, Conv1D) else (layer.out_features, layer.in_features)
    )
    return layers == "mlp_output" and inputs > outputs


def lora_config(network: nn.Module, recipe: Recipe, more_rows: int = 0) -> LoraConfig:
    """`attention` is q, k, v and o, under whatever names the architecture gives them."""
    linear = (
        (name, layer) for name, layer in network.named_modules() if isinstance(layer, nn.Linear | Conv1D)
    )
    chosen = {name: layer for name, layer in linear if _is_adapted(name, layer, recipe.layers)}
    if not chosen:
        raise SettingsError(
            f'This model has no plain linear layers of the kind "{recipe.layers}". Set recipe.layers.'
        )
    assert recipe.rank
    return LoraConfig(
        r=recipe.rank + more_rows,
        lora_alpha=2 * (recipe.rank + more_rows),
        target_modules=sorted({".".join(name.split(".")[-2:]).lstrip("0123456789.") for name in chosen}),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in chosen.values()),
        task_type="CAUSAL_LM",
    )


class Adapter:
    """A fresh adapter, which changes nothing until its first step. `model` runs with it from now on."""

    def __init__(
        self, model: LanguageModel, recipe: Recipe, focus: Focus | None = None, spare_rows: int = 0
    ) -> None:
        assert recipe.learning_rate
        self.model, self._rate = model, recipe.learning_rate
        torch.manual_seed(recipe.seed)
        self._config = lora_config(model.network, recipe, spare_rows + (len(focus.detectors) if focus else 0))
        self._peft = get_peft_model(model.network, self._config).eval()
        self.layers: list[Any] = [layer for layer in self._peft.modules() if hasattr(layer, "lora_A")]
        # With A and B both at zero, these get no gradient.
        self._spare = slice(self._config.r - spare_rows, None)
        for layer in self.layers:
            layer.lora_A.default.weight.data[self._spare] = 0
        if focus:
            localize(model, self.layers, focus, self._rate)
        self.weights = {
            name: weight for name, weight in self._peft.named_parameters() if weight.requires_grad
        }
        self.optimizer = torch.optim.AdamW(self.weights.values(), lr=self._rate, weight_decay=0, fused=True)

    def set_pace(self, pace: Pace) -> None:
        self.optimizer.param_groups[0]["lr"] = pace.rate * self._rate
        for local in self._peft.modules():
            if isinstance(local, Local):
                local.freedom = pace.freedom

    @torch.no_grad()
    def fill_spare_rows(self, changes: Mapping[Any, tuple[Tensor, Tensor]]) -> None:
        """Give these layers their A and B."""
        self._settle()
        for layer, (down, up) in changes.items():
            layer.lora_A.default.weight[self._spare] = down
            layer.lora_B.default.weight[:, self._spare] = up / layer.scaling["default"]

    def switched_off(self) -> AbstractContextManager[None]:
        context: AbstractContextManager[None] = self._peft.disable_adapter()
        return context

    def _settle(self) -> None:
        for layer in list(filter(parametrize.is_parametrized, self._peft.modules())):
            parametrize.remove_parametrizations(layer, "weight")

    def step(self, lessons: Sequence[Lesson], weights: Mapping[Role, float]) -> dict[Role, float]:
        losses = accumulate_gradient(self.model, lessons, weights)
        if missed := [name for name, weight in self.weights.items() if weight.grad is None]:
            raise CheckFailed(f"{len(missed)} adapter weights got no gradient, such as {missed[0]}.")
        norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), _MAX_GRADIENT_NORM, foreach=True)
        if not math.isfinite(sum(losses.values()) + float(norm)):
            raise CheckFailed(
                "The training loss is not a number (NaN). Lower recipe.learning_rate, and run again."
            )
        self.optimizer.step()
        self.optimizer.zero_grad()
        return losses

    def save(self, out: Path, base: ModelIdentity) -> None:
        """A folder that plain peft loads. It names the base model by its hub name, never by a path."""
        self._config.base_model_name_or_path = base.name if base.revision else None
        self._config.revision, self._config.inference_mode = base.revision, True
        self._settle()
        state = get_peft_model_state_dict(self._peft, save_embedding_layers=False)
        with whole_folder(out) as draft:
            self._config.save_pretrained(str(draft))
            save_file(
                {name: weight.cpu().contiguous() for name, weight in state.items()},
                draft / ADAPTER_WEIGHTS,
                {"format": "pt"},
            )

    def remove(self) -> None:
        self._peft.unload()
