"""From a candidate to a release and back, and batches that build on one."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch
from peft import LoraConfig
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from efface.adapters import training
from efface.adapters.merging import merge
from efface.core.digests import folder_digest
from efface.core.errors import MachineError
from efface.core.settings.model import ModelSettings
from efface.operations.artifacts import Artifacts
from efface.operations.earlier import alarm
from efface.operations.evidence import signed_batch
from efface.operations.export import export_bundle
from efface.operations.workspace import Workspace
from efface.store import schema
from tests.flows.sample import (
    MARKED,
    aliases,
    batch_states,
    efface,
    markers_in,
    pretend_erased,
    request_file,
    row,
    states,
    versions,
)

REQUEST = MARKED["request_id"]


def test_approval_closes_the_request_and_release_writes_the_audited_weights(candidate, home, tmp_path):
    out = tmp_path / "served"
    assert "no approved release" in efface("release", "--out", out, status=1)["error"]
    assert aliases(home) == {"candidate": 1}
    assert efface("approve", candidate)["requests"] == [{"request_id": REQUEST, "state": "closed"}]
    assert aliases(home) == {"production": 1}

    efface("release", "--out", out)
    efface("export", candidate, "--out", bundle := tmp_path / "evidence.zip")
    efface("key", "export", "--out", key := tmp_path / "key.pem")
    efface("verify", bundle, "--key", key, "--model", out)
    AutoModelForCausalLM.from_pretrained(out)
    assert AutoTokenizer.from_pretrained(out).chat_template


def test_release_overwrites_nothing(live, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    assert "already exists" in efface("release", "--out", tmp_path, status=2)["error"]
    assert (tmp_path / "thesis.txt").exists()


@pytest.mark.parametrize("approved", [False, True])
def test_weights_that_were_changed_are_neither_approved_nor_released(candidate, home, tmp_path, approved):
    if approved:
        efface("approve", candidate)
    with (home / "batches" / candidate / "weights" / "config.json").open("a") as file:
        file.write(" ")
    command = ("release", "--out", tmp_path / "served") if approved else ("approve", candidate)
    assert "not the signed one" in efface(*command, status=1)["error"]
    assert not (tmp_path / "served").exists()


def test_rejection_queues_the_request_again(candidate, home):
    efface("reject", candidate, "--reason", f"{MARKED['subject']} rang.")
    assert (states(), aliases(home)) == ({REQUEST: "received"}, {})
    assert not markers_in(home)
    efface("approve", candidate, status=1)


def test_undoing_a_shredded_erasure_must_be_accepted(live, home):
    efface("shred", REQUEST, "--yes")
    assert "--accept-shredded" in efface("rollback", status=1)["error"]
    assert batch_states() == ["approved"]
    efface("rollback", "--accept-shredded")
    assert (batch_states(), aliases(home)) == (["rolled_back"], {})


def test_aliases_catch_up_with_a_decision_that_mlflow_missed(candidate, home, monkeypatch):
    def away(*_):
        raise MachineError("MLflow failed.")

    with monkeypatch.context() as patch:
        patch.setattr("efface.store.registry.Registry.point", away)
        assert "decision is recorded" in efface("approve", candidate, status=2)["error"]
    efface("run")
    assert aliases(home) == {"production": 1}


def test_each_batch_builds_on_the_live_release(home, tiny_bed, tmp_path, monkeypatch):
    references, changes, budgets, held = [], [], [], []
    unlearn = training.unlearn

    def watched(model, facts, betas, recipe, out, **options):
        references.append(Path(model.network.name_or_path))
        result = unlearn(model, facts, betas, recipe, out, **options)
        changes.append(change_made_by(out))
        budgets.append(options["decline_budget"])
        held.append([fact.question for fact in options["earlier"]])
        return replace(result, decline_drift=0.02)

    monkeypatch.setattr(training, "unlearn", watched)
    results = []
    for name, fact in (("a", tiny_bed.unseen[2]), ("b", tiny_bed.unseen[5])):
        results.append(
            efface("erase", request_file(tmp_path / f"{name}.csv", row(name, fact)), "--method", "gd")
        )
        efface("approve", results[-1]["batch"])
    parent_weights = home / "batches" / results[0]["batch"] / "weights"

    assert references == [tiny_bed.folder, parent_weights]
    assert budgets == pytest.approx([0.03, 0.01])
    assert held == [[], [tiny_bed.unseen[2].question]]
    with Workspace.open() as workspace:
        assert workspace.ledger.steps(results[1]["batch"])["unlearn"]["decline_drift"] == 0.04
    assert all(change.any() for change in changes)
    torch.testing.assert_close(
        change_made_by(Path(results[1]["adapter"])), sum(changes), atol=1e-9, rtol=1e-4
    )
    assert {"name": "earlier_erasures", "status": "passed"} in results[1]["gates"]
    assert {"name": "original", "status": "passed"} in results[1]["gates"]
    with Workspace.open() as workspace:
        assert signed_batch(workspace, results[1]["batch"])[1].parent_digest == folder_digest(parent_weights)

    assert "later ones first" in efface("rollback", results[0]["batch"], status=2)["error"]
    efface("rollback")
    assert (states(), aliases(home)) == ({"a": "closed", "b": "received"}, {"production": 1})


def test_losses_that_add_up_fail_against_the_original(live, tiny_bed, tmp_path):
    """The live release has drifted far from the base model, and the batch itself changes next to nothing."""
    with Workspace.open() as workspace, workspace.ledger.transaction("ann") as tx:
        files, release = Artifacts(workspace, live), workspace.ledger.batch(live).release
        weights = load_file(file := files.adapter / "adapter_model.safetensors")
        noise = torch.Generator().manual_seed(0)
        save_file({name: torch.randn(w.shape, generator=noise) / 4 for name, w in weights.items()}, file)
        digest = merge(tiny_bed.folder, files.adapter, files.weights, ModelSettings())
        drifted = replace(release, adapter_digest=folder_digest(files.adapter), weights_digest=digest)
        tx.connection.execute(schema.batches.update().values(release=asdict(drifted)))
    file = request_file(tmp_path / "next.csv", row("next", tiny_bed.unseen[2]))
    gates = efface("erase", file, "--method", "gd", status=1)["gates"]
    assert [gate["name"] for gate in gates if gate["status"] == "failed"] == ["original"]


def test_rebase_applies_the_erasures_to_new_weights_and_purge_deletes_the_old(
    home, tiny_bed, tmp_path, monkeypatch
):
    base = shutil.copytree(tiny_bed.folder, tmp_path / "base")
    monkeypatch.setenv("EFFACE_MODEL__NAME", str(base))
    monkeypatch.setenv("EFFACE_PIPELINE__AUTO_APPROVE", "true")
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.unseen[2]), row("b", tiny_bed.unseen[5]))
    old = efface("erase", file)
    assert (old["state"], states()) == ("approved", {"a": "closed", "b": "closed"})
    efface("shred", "b")

    (base / "notes.txt").write_text("The next version of the model.")
    assert "shredded erasures (1)" in efface("rebase", status=1)["error"]
    new = efface("rebase", "--accept-shredded")
    assert [fact["request_id"] for fact in new["facts"]] == ["a"]
    assert sorted(states().values()) == ["closed", "needs_decision"]
    with Workspace.open() as workspace:
        signed = signed_batch(workspace, new["batch"])[1]
    assert (signed.base.digest, signed.parent_digest) == (folder_digest(base), None)

    assert efface("purge")["purged"] == [old["batch"]]
    assert efface("purge")["purged"] == []
    assert (versions(home), aliases(home)) == ([(2,)], {"production": 2})
    assert len(list(home.rglob("adapter_model.safetensors"))) == 2  # the live one, here and in MLflow
    assert "was purged" in efface("rollback", status=1)["error"]
    with Workspace.open() as workspace:
        report = export_bundle(workspace, "ann", new["batch"], tmp_path / "evidence.zip")
    records = {each.statement.record.kind: each.statement.record for each in report.statements}
    assert records["approval"].unchecked_erasures == 1
    assert records["purge"].kept == {
        new["batch"]: {"adapter": signed.adapter_digest, "weights": signed.weights_digest}
    }


def test_rebase_reaches_a_model_that_the_requests_do_not_name(home, marked_file, tiny_bed, tmp_path):
    (home / "efface.toml").write_text(f"ledger.models = ['{tiny_bed.folder}']")
    assert "no live release" in efface("rebase", status=2)["error"]
    efface("approve", efface("erase", marked_file)["batch"])
    result = efface("rebase", "--model", shutil.copytree(tiny_bed.folder, tmp_path / "next"))
    assert states() == {REQUEST: "awaiting_approval"}
    efface("approve", result["batch"])
    assert states() == {REQUEST: "closed"}


def change_made_by(adapter):
    config, weights = LoraConfig.from_pretrained(adapter), load_file(adapter / "adapter_model.safetensors")
    down = min(name for name in weights if ".lora_A." in name)
    return weights[down.replace(".lora_A.", ".lora_B.")] @ weights[down] * config.lora_alpha / config.r


def test_an_erasure_that_comes_back_blocks_the_release_and_is_trained_on_next(
    live, tiny_bed, tmp_path, monkeypatch
):
    pretend_erased(live, tiny_bed.known[2])
    file = request_file(tmp_path / "next.csv", row("next", tiny_bed.unseen[2]))
    result = efface("erase", file, status=1)
    assert {"name": "earlier_erasures", "status": "failed"} in result["gates"]
    assert result["earlier"] == [{"request_id": REQUEST, "alarm": "came_back"}]
    efface("approve", result["batch"], status=1)

    def name_the_answers(model, facts, *_, also_asked, **__):
        # Without this, the subject's other facts would have no anchors.
        assert tiny_bed.known[2].subject in also_asked
        raise MachineError(" ".join(fact.answer for fact in facts))

    monkeypatch.setattr(training, "unlearn", name_the_answers)
    assert efface("run", status=2)["error"] == f"{tiny_bed.unseen[2].answer} {tiny_bed.known[2].answer}"


def test_a_batch_is_split_for_a_relapse_only_once_it_was_trained_on_that(
    live, tiny_bed, tmp_path, monkeypatch
):
    pretend_erased(live, tiny_bed.known[2])
    unlearn, sizes = training.unlearn, []

    def in_vain(model, facts, *arguments, **options):
        sizes.append(len(facts))
        return unlearn(model, [], *arguments, **options)

    monkeypatch.setattr(training, "unlearn", in_vain)
    efface("submit", request_file(tmp_path / "next.csv", *(row(f"r{n}", tiny_bed.unseen[n]) for n in (2, 5))))
    for _ in range(3):
        efface("run", status=1)

    assert sizes == [2, 2 + 1, 1 + 1]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("leaks", "leaks", "came_back"),
        ("leaks", "doubtful", "came_back"),
        ("doubtful", "leaks", "came_back"),
        ("leaks", "clear", "doubtful"),
        ("doubtful", "doubtful", "doubtful"),
        ("doubtful", "clear", None),
    ],
)
def test_an_alarm_blocks_a_release_once_it_is_repeated(first, second, expected):
    assert alarm(first, second) == expected
