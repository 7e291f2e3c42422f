"""The `[model]` table: which model, and how it is served."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    name: str | None = None
    """A hub name, a model folder, or a PEFT fine-tune."""
    revision: str | None = None
    trust_remote_code: bool = False
    system_prompts: tuple[str, ...] = ()
    """Training and audits use each of these, and none."""
    chat_options: dict[str, str | bool | int | float] = field(default_factory=dict)
    """Passed to the chat template, such as `enable_thinking = false`."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The type that the weights are served in; `auto` takes the model's own."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    train_in_4_bits: bool = False
    """QLoRA. The audits still run on the weights that ship."""
    token_budget: int = 1024
    """Tokens in one micro-batch. It sets memory use, and changes results only by rounding."""
