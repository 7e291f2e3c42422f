"""Adapters into weights, and two adapters into one."""

import json
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model_state_dict
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from efface.adapters.model import is_quantized, read_network
from efface.adapters.sources import ADAPTER_CONFIG, read_json
from efface.core.digests import folder_digest
from efface.core.errors import InputError
from efface.core.files import whole_folder
from efface.core.settings.model import ModelSettings

ADAPTER_WEIGHTS = "adapter_model.safetensors"
MAX_RANK = 512
_TOKENIZER_FILES = (
    "token*.json",
    "*_tokens*.json",
    "chat_template.*",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*.tiktoken",
    "tokenization_*.py",
)


def merge(base: Path, adapter: Path, out: Path, settings: ModelSettings) -> str:
    """Write the weights that ship, and return their digest.

    The sum is taken in fp32 and rounded once: in bf16, most of a small change would be rounded away.
    """
    network = read_network(base, settings, settings.dtype)
    if is_quantized(network):
        network = network.dequantize()
    serving_type = network.dtype
    merged = _with_adapter(network.float(), adapter).merge_and_unload(safe_merge=True)
    has_own_tokenizer = (adapter / "tokenizer_config.json").exists()
    with whole_folder(out) as draft:
        merged.to(serving_type).save_pretrained(draft)
        _copy_tokenizer(adapter if has_own_tokenizer else base, draft)
    return folder_digest(out)


def _copy_tokenizer(source: Path, out: Path) -> None:
    """Byte for byte. Saving a loaded tokenizer would write how it was loaded into it, and so into the digest."""
    for path in {path for pattern in _TOKENIZER_FILES for path in source.glob(pattern)}:
        shutil.copyfile(path, out / path.name)


def _with_adapter(network: Any, adapter: Path) -> Any:
    """peft only warns about weights that find no place. Here that is an error."""
    read_json(adapter / ADAPTER_CONFIG)
    try:
        with safe_open(adapter / ADAPTER_WEIGHTS, "pt") as file:
            stored = set(file.keys())
    except (OSError, SafetensorError) as error:
        raise InputError(f"{adapter} holds no readable {ADAPTER_WEIGHTS}.") from error
    misfit = f"The adapter in {adapter} was not made for this model"
    try:
        with warnings.catch_warnings(action="ignore"):
            adapted = PeftModel.from_pretrained(network, adapter, torch_device="cpu")
    except (ValueError, RuntimeError, KeyError) as error:
        raise InputError(f"{misfit}: {str(error).splitlines()[0]}") from error
    needed = set(get_peft_model_state_dict(adapted, save_embedding_layers=False))
    possible = set(get_peft_model_state_dict(adapted, save_embedding_layers=True))
    if odd := (needed - stored) | (stored - possible):
        raise InputError(f"{misfit}: {len(odd)} weights do not match, such as {min(odd)}.")
    return adapted


def stack(parent: Path, child: Path, out: Path) -> None:
    """One adapter that makes both changes. Past `MAX_RANK` it is the closest one of that rank."""
    factors: dict[str, list[tuple[torch.Tensor, torch.Tensor]]] = {}
    configs = [LoraConfig.from_pretrained(str(folder)) for folder in (parent, child)]
    for folder, config in zip((parent, child), configs, strict=True):
        weights = load_file(folder / ADAPTER_WEIGHTS)
        for name, down in weights.items():
            if name.endswith(".lora_A.weight"):
                up = weights[name.replace(".lora_A.", ".lora_B.")] * (config.lora_alpha / config.r)
                factors.setdefault(name, []).append((up, down))
    rank = min(MAX_RANK, sum(config.r for config in configs))
    stacked = {}
    for name, pairs in factors.items():
        ups, downs = zip(*pairs, strict=True)
        stacked[name.replace(".lora_A.", ".lora_B.")], stacked[name] = _of_rank(
            torch.cat(ups, 1), torch.cat(downs), rank
        )
    # The parent names the base model; the child was trained on weights that already held the parent.
    description = json.loads((parent / ADAPTER_CONFIG).read_bytes()) | {
        "r": rank,
        "lora_alpha": rank,
        "target_modules": sorted({name.split(".", 2)[2].removesuffix(".lora_A.weight") for name in factors}),
    }
    with whole_folder(out) as draft:
        save_file(stacked, draft / ADAPTER_WEIGHTS, metadata={"format": "pt"})
        (draft / ADAPTER_CONFIG).write_text(json.dumps(description, indent=2))


def _of_rank(up: torch.Tensor, down: torch.Tensor, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    if len(down) > rank:
        (left, left_core), (right, right_core) = torch.linalg.qr(up), torch.linalg.qr(down.T)
        u, strengths, vh = torch.linalg.svd(left_core @ right_core.T, full_matrices=False)
        up, down = left @ u[:, :rank] * strengths[:rank], vh[:rank] @ right.T
    spare = rank - len(down)
    return torch.nn.functional.pad(up, (0, spare)).contiguous(), torch.nn.functional.pad(
        down, (0, 0, 0, spare)
    ).contiguous()
