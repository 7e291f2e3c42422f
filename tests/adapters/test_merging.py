import json
import shutil

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from efface.adapters import merging
from efface.adapters.merging import merge, stack
from efface.adapters.model import load_model
from efface.adapters.sources import resolve_model
from efface.core.digests import folder_digest
from efface.core.errors import InputError
from efface.core.settings.model import ModelSettings

SETTINGS = ModelSettings()
QUERY, UP = "model.layers.0.self_attn.q_proj.weight", "model.layers.1.mlp.up_proj.weight"


@pytest.fixture
def base(twins, tokenizer, tmp_path):
    twins("llama")[1].to(torch.bfloat16).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def adapter_for(base, name, targets=("q_proj",), rank=4):
    """A fine-tune as a user would save it, and the change that it makes to each weight."""
    torch.manual_seed(len(name))
    config = LoraConfig(r=rank, lora_alpha=3, target_modules=list(targets), init_lora_weights=False)
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), config)
    adapted.save_pretrained(base.parent / name)
    layers = ((n, layer) for n, layer in adapted.base_model.model.named_modules() if hasattr(layer, "lora_A"))
    return base.parent / name, {f"{n}.weight": layer.get_delta_weight("default") for n, layer in layers}


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_the_sum_is_taken_in_fp32_and_rounded_once(base, tmp_path):
    adapter, changes = adapter_for(base, "a")

    digest = merge(base, adapter, tmp_path / "out", SETTINGS)

    assert torch.equal(
        weights(tmp_path / "out")[QUERY], (weights(base)[QUERY].float() + changes[QUERY]).bfloat16()
    )
    assert (
        digest
        == folder_digest(tmp_path / "out")
        == merge(base, adapter, tmp_path / "again", SETTINGS)
        != folder_digest(base)
    )
    assert load_model(tmp_path / "out", SETTINGS).chat.tokenizer.chat_template


@pytest.mark.parametrize("fault", ["missing", "extra", "shape"])
def test_an_adapter_that_does_not_fit_is_an_error(base, tmp_path, fault):
    adapter, _ = adapter_for(base, "a")
    stored = load_file(adapter / "adapter_model.safetensors")
    name = min(stored)
    weight = stored.pop(name)
    stored |= {
        "missing": {},
        "extra": {name: weight, name.replace(".0.", ".7."): weight.clone()},
        "shape": {name: torch.zeros(4, 5)},
    }[fault]
    save_file(stored, adapter / "adapter_model.safetensors")

    with pytest.raises(InputError, match="not made for this model"):
        merge(base, adapter, tmp_path / "out", SETTINGS)
    assert not (tmp_path / "out").exists()


def change_of(base, adapter, name):
    network = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    return (
        PeftModel.from_pretrained(network, adapter).merge_and_unload().state_dict()[name]
        - weights(base)[name]
    )


def test_a_stacked_adapter_makes_both_changes_in_plain_peft(base, tmp_path):
    (parent, first), (child, second) = (
        adapter_for(base, "a"),
        adapter_for(base, "bb", ("q_proj", "up_proj"), rank=2),
    )

    stack(parent, child, tmp_path / "both")

    assert torch.allclose(change_of(base, tmp_path / "both", QUERY), first[QUERY] + second[QUERY], atol=1e-6)
    assert torch.allclose(change_of(base, tmp_path / "both", UP), second[UP], atol=1e-6)


def test_past_the_rank_limit_the_closest_adapter_is_kept(base, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "MAX_RANK", 5)
    (parent, first), (child, second) = adapter_for(base, "a"), adapter_for(base, "bb")

    stack(parent, child, tmp_path / "both")

    exact = first[QUERY] + second[QUERY]
    error = (change_of(base, tmp_path / "both", QUERY) - exact).norm()
    assert json.loads((tmp_path / "both" / "adapter_config.json").read_text())["r"] == 5
    assert error.item() == pytest.approx(torch.linalg.svdvals(exact)[5:].norm().item(), rel=1e-3)


def test_a_users_fine_tune_is_merged_to_form_the_base(base, tmp_path):
    adapter, _ = adapter_for(base, "a")

    source = resolve_model(ModelSettings(name=str(adapter)), tmp_path / "work")

    assert source.identity.digest == merge(base, adapter, tmp_path / "out", SETTINGS)
    assert (source.identity.name, source.identity.dtype) == ("merged fine-tune", "bfloat16")


def test_a_hub_name_is_pinned_to_its_commit(tmp_path):
    identity = resolve_model(ModelSettings(name="HuggingFaceTB/SmolLM2-135M-Instruct"), tmp_path).identity

    assert identity.name == "HuggingFaceTB/SmolLM2-135M-Instruct" and len(identity.revision) == 40


def test_pickled_weights_are_refused(base, tmp_path):
    (base / "model.safetensors").rename(base / "pytorch_model.bin")

    with pytest.raises(InputError, match="no safetensors"):
        resolve_model(ModelSettings(name=str(base)), tmp_path)


def test_no_kernels_are_taken_from_the_hub(base):
    assert not load_model(base, SETTINGS).network.use_kernels


def test_a_models_own_code_does_not_run_unless_asked_for(base, tmp_path):
    (base / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (base / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": auto_map}))

    with pytest.raises(InputError, match="custom code"):
        load_model(base, SETTINGS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["a weight", "the tokenizer", "half of the file"])
def test_a_model_with_a_part_missing_is_an_error(base, tmp_path, fault):
    stored = weights(base)
    if fault == "a weight":
        save_file(
            {name: weight for name, weight in stored.items() if name != QUERY},
            tmp_path / "fewer",
            {"format": "pt"},
        )
        shutil.move(tmp_path / "fewer", base / "model.safetensors")
    elif fault == "the tokenizer":
        for path in base.glob("tokenizer*"):
            path.unlink()
    else:
        (tmp_path / "half").write_bytes((base / "model.safetensors").read_bytes()[:9000])
        shutil.move(tmp_path / "half", base / "model.safetensors")

    with pytest.raises(InputError, match=str(base)):
        load_model(base, SETTINGS)
