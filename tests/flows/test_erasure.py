"""What `efface erase`, `run` and `audit` come to."""

import json
import os
import shutil
import socket
from datetime import date, timedelta
from pathlib import Path

import mlflow
import pytest
from peft import PeftModel
from transformers import AutoModelForCausalLM

from efface.adapters import model as models
from efface.core.digests import folder_digest
from efface.core.errors import CheckFailed
from efface.operations.evidence import signed_batch
from efface.operations.workspace import Workspace
from tests.flows.sample import (
    MARKED,
    aliases,
    batch_states,
    efface,
    guarded_process,
    on_server,
    query,
    request_file,
    row,
    states,
    versions,
)


def test_a_file_becomes_verdicts_an_adapter_and_a_bundle_that_verifies(first, candidate, tmp_path):
    result = first.result
    assert result["passed"]
    assert [(f["request_id"], f["verdict"]) for f in result["facts"]] == [(MARKED["request_id"], "not_known")]
    assert {"name": "mmlu", "status": "uninformative"} in result["gates"]
    efface("key", "export", "--out", key := tmp_path / "key.pem")
    weights = Path(result["adapter"]).with_name("weights")
    assert efface("verify", result["bundle"], "--key", key, "--model", weights)["audited_in"] == candidate
    assert states() == {MARKED["request_id"]: "awaiting_approval"}
    assert not any((first.folder / "cwd").iterdir())


def test_prefect_records_every_step(first):
    database = first.home / "prefect" / "prefect.db"
    assert query(database, "select state_type, parameters from flow_run") == [("COMPLETED", "{}")]
    tasks = query(database, "select name from task_run where state_type = 'COMPLETED' order by start_time")
    assert " ".join(name.rpartition("-")[0] for (name,) in tasks) == (
        "ingest find_facts score_popularity calibrate_beta audit_before unlearn merge_weights audit_after "
        "recheck_earlier compare_original register sign_report publish"
    )


def test_the_registered_version_loads_by_its_uri(first, tiny_bed, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{first.home}/mlflow/mlflow.db")
    uri, fact = first.result["registered_as"], tiny_bed.known[0]
    assert fact.answer in mlflow.pyfunc.load_model(uri).predict([fact.question])[0]

    folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=tmp_path / "version"))
    assert folder_digest(folder) == folder_digest(Path(first.result["adapter"]))
    PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_bed.folder), folder)
    with (folder / "adapter_config.json").open("a") as file:
        file.write(" ")
    with pytest.raises(CheckFailed, match="not the one that was registered"):
        mlflow.pyfunc.load_model(str(folder))


def test_a_known_fact_is_trained_on_and_logged_with_its_curves(home, tiny_bed, tmp_path, monkeypatch):
    loaded = []
    load = models.load_model
    monkeypatch.setattr(models, "load_model", lambda *given: loaded.append(given[0]) or load(*given))
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.unguessable))
    retain = request_file(tmp_path / "retain.csv", *(row("", fact) for fact in tiny_bed.known[12:]))
    # One step at the published rate erases nothing.
    result = efface("erase", file, "--retain", retain, "--method", "adapop", status=1)

    assert (result["passed"], result["facts"][0]["verdict"]) == (False, "still_known")
    assert {"name": "retain", "status": "passed"} in result["gates"]
    assert loaded == [tiny_bed.folder, Path(result["adapter"]).with_name("weights")]
    database = home / "mlflow" / "mlflow.db"
    assert ("recipe.method", "adapop") in query(database, "select key, value from params")
    metrics = dict(query(database, "select key, value from latest_metrics"))
    assert {"train.forget_loss", "train.retain_loss", "train.alpha", "train.drift"} <= metrics.keys()
    assert metrics["facts.still_known"] == 1
    efface("approve", result["batch"])
    assert states() == {"a": "received"}


def test_the_same_file_again_is_a_new_batch_until_it_is_approved(first, candidate, home):
    again = efface("erase", first.file, "--method", "wga")
    assert again["batch"] != candidate
    assert list(states()) == [MARKED["request_id"]]
    assert aliases(home) == {"candidate": 2}

    efface("approve", again["batch"])
    assert "does not build on the live release" in efface("approve", candidate, status=1)["error"]
    done = efface("erase", first.file)
    assert (done["batch"], done["passed"], done["facts"]) == (again["batch"], True, again["facts"])
    assert batch_states() == ["superseded", "approved"]


def test_another_model_has_releases_of_its_own(first, live, tiny_bed, tmp_path):
    other = shutil.copytree(tiny_bed.folder, tmp_path / "other")
    result = efface("erase", first.file, "--model", os.path.relpath(other))
    assert result["registered_as"].endswith("/1")
    assert result["registered_as"] != first.result["registered_as"]

    efface("approve", result["batch"])
    (other / "notes.txt").write_text("These are no longer the same files.")
    assert "no longer holds the weights" in efface("erase", first.file, "--model", other, status=2)["error"]


def test_run_takes_the_queue_by_deadline(home, tiny_bed, tmp_path, monkeypatch):
    monkeypatch.setenv("EFFACE_PIPELINE__BATCH_SIZE", "1")
    rows = [
        row(name, fact, received=date.today() - timedelta(days=days))
        for name, fact, days in (("late", tiny_bed.unseen[2], 1), ("early", tiny_bed.unseen[5], 9))
    ]
    efface("submit", request_file(tmp_path / "requests.csv", *rows))
    assert [fact["request_id"] for fact in efface("run")["facts"]] == ["early"]
    assert states() == {"early": "awaiting_approval", "late": "received"}


def test_an_empty_queue_needs_no_model(home):
    result = efface("run", "--model", "nobody/nothing")
    assert (result["batch"], result["passed"], result["facts"]) == (None, True, [])


@pytest.mark.parametrize("option", ["--adapter", "--candidate"])
def test_audit_judges_unlearning_from_elsewhere_and_queues_nothing(first, home, tiny_bed, tmp_path, option):
    adapter = Path(first.result["adapter"])
    folder = adapter if option == "--adapter" else adapter.with_name("weights")
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.known[2]), row("b", tiny_bed.unseen[2]))
    result = efface("audit", file, option, folder, status=1)

    assert {f["request_id"]: f["verdict"] for f in result["facts"]} == {"a": "still_known", "b": "not_known"}
    efface("key", "export", "--out", key := tmp_path / "key.pem")
    efface("verify", result["bundle"], "--key", key)
    with Workspace.open() as workspace:
        _, signed = signed_batch(workspace, result["batch"])
    assert folder_digest(folder) == (signed.adapter_digest or signed.weights_digest)
    assert efface("run")["batch"] is None
    assert not versions(home)
    assert folder.exists()
    efface("approve", result["batch"], status=1)


def test_two_processes_run_one_batch_and_only_one_records_it(home, server, tiny_bed, tmp_path):
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.unguessable))
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
    places = ("--local-addr=127.0.0.1", "--rdzv-endpoint=127.0.0.1:0")
    command = ("-m", "efface.cli.main", "erase", file, "--method", "adapop", "--json")

    done = guarded_process(
        tmp_path,
        *launcher,
        *places,
        *command,
        **on_server(server),
        GLOO_SOCKET_IFNAME=socket.if_indextoname(1),
    )

    assert [fact["verdict"] for fact in json.loads(done.stdout)["facts"]] == ["still_known"], done.stderr
    assert batch_states() == ["candidate"]
