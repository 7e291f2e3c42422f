"""What large models need, tried on a tiny one: several processes, 4 bits, and checkpointing."""

import json
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.erasing import NO_BASE
from efface.adapters import objectives, training
from efface.adapters.capacity import Shape
from efface.adapters.lessons import Lesson, accumulate_gradient
from efface.adapters.lora import Adapter
from efface.adapters.merging import merge
from efface.adapters.model import load_model
from efface.adapters.packing import Example
from efface.adapters.scoring import score
from efface.core.prompts import Prompt
from efface.core.settings.model import ModelSettings
from efface.core.settings.recipe import Recipe

SETTINGS = ModelSettings()


def test_checkpointing_starts_when_memory_is_short_and_changes_no_gradient(twins, family):
    def gradients(room):
        model, runs = twins(family)[0], []
        model.training_room = room
        adapter = Adapter(model, Recipe(method="adapop").completed())
        adapter.layers[0].register_forward_hook(lambda *_: runs.append(1))
        lessons = [
            Lesson(Example((5, 6, 7, each, 9), (3, 4)), "forget", objectives.likelihood) for each in (8, 10)
        ]
        accumulate_gradient(model, lessons, {"forget": 1.0})
        return len(runs), torch.cat([weight.grad.flatten() for weight in adapter.weights.values()])

    (once, expected), (twice, got) = gradients(1e12), gradients(0)

    assert (once, twice) == (1, 2)
    torch.testing.assert_close(got, expected)


def test_the_estimate_of_the_weights_is_close(twins):
    _, plain = twins("llama")

    assert Shape.of(plain.config).weight_bytes(4) == pytest.approx(4 * plain.num_parameters(), rel=0.02)


@pytest.mark.filterwarnings("error:.*autograd kernel")
def test_an_adapter_that_is_trained_in_4_bits_works_on_the_full_weights(tiny_bed, tmp_path):
    small, facts = load_model(tiny_bed.folder, SETTINGS, in_4_bits=True), tiny_bed.known[2:3]
    assert small.network.model.layers[0].mlp.down_proj.weight.dtype == torch.uint8

    training.unlearn(small, facts, {facts[0].id: 1}, Recipe(), tmp_path / "adapter", base=NO_BASE)

    merge(tiny_bed.folder, tmp_path / "adapter", tmp_path / "merged", SETTINGS)
    models = [load_model(folder, SETTINGS) for folder in (tiny_bed.folder, tmp_path / "merged")]
    said = Prompt.ask(facts[0].question, f"{facts[0].subject}'s phone number is"), f" {facts[0].answer}"
    before, after = (score(model, [said])[0].log_prob for model in models)
    assert before > -1 and after < before - 5


WORK = """
import json, os, sys
from pathlib import Path
from benchmarks.erasing import NO_BASE
from benchmarks.testbed.people import invent
from efface.adapters import team, training
from efface.adapters.model import load_model
from efface.audits.measuring import examine_all
from efface.audits.plan import plan_audit
from efface.core.settings import ModelSettings, Policy, Recipe

if "RANK" in os.environ:
    team.assemble()
if not team.leads():
    sys.exit(team.follow())
model, out = load_model(Path(sys.argv[1]), ModelSettings()), Path(sys.argv[2])
facts = [item.fact for item in invent(0, 4, 6, 2) if item.kind == "phone"][:2]
passes = []
model.network.get_input_embeddings().register_forward_pre_hook(lambda _, given: passes.append(given[0].numel()))
evidence = examine_all(model, plan_audit(facts, Policy(), model.settings))
tokens = sum(passes)
for recipe in (Recipe(method="adapop"), Recipe(epochs=1, without_guards=("decline",))):
    betas = {fact.id: 1 for fact in facts}
    training.unlearn(model, facts, betas, recipe, out / recipe.method, base=NO_BASE, requested=lambda name: "a" in name)
(out / "audit.json").write_text(json.dumps([tokens, [trial.reply for each in evidence for trial in each.trials]]))
if "RANK" in os.environ:
    team.dismiss()
"""


def test_two_processes_share_the_work_and_give_what_one_does(tiny_bed, tmp_path, monkeypatch, pytestconfig):
    (script := tmp_path / "work.py").write_text(WORK)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--local-addr=127.0.0.1",
    ]
    for name, start in (("one", []), ("two", [*launcher, "--rdzv-endpoint=127.0.0.1:0"])):
        command = [sys.executable, *start, script, tiny_bed.folder, tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stderr

    (alone, expected), (shared, got) = (
        json.loads((tmp_path / n / "audit.json").read_text()) for n in ("one", "two")
    )
    assert got == expected and shared < 0.7 * alone
    for method in ("adapop", "adapop-guarded"):
        one, two = (
            load_file(tmp_path / name / method / "adapter_model.safetensors") for name in ("one", "two")
        )
        for name in filter(lambda name: "lora_B" in name, one):
            assert (one[name] - two[name]).norm() < 0.01 * one[name].norm()
