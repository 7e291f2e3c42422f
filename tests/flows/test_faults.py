"""Bad input, failing machines and killed runs."""

import errno
import json
import shutil
import threading
from pathlib import Path

import datasets
import pytest
import torch
from filelock import FileLock
from huggingface_hub import constants

from efface.adapters import training
from efface.core.digests import folder_digest
from efface.core.errors import CheckFailed, MachineError
from efface.operations import export, watching
from efface.operations.batches import cancel, from_queue
from efface.operations.evidence import signed_batch
from efface.operations.runs import Run
from efface.operations.workspace import Workspace
from efface.store import batches
from efface.store.registry import Registry
from efface.tasks.training import Checkpoints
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

STEPS = watching.STEPS["erasure"]


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.csv"], "missing.csv"),
        (["half.csv"], "answer"),
        (["good.csv", "--model", "no-such/model"], "neither a folder nor a model"),
        (["good.csv", "--retain", "missing.csv"], "missing.csv"),
        (["good.csv", "--mmlu", "nowhere"], "--no-mmlu"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(home, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    request_file(tmp_path / "good.csv", MARKED)
    request_file(tmp_path / "half.csv", {"subject": "Ada", "question": "Where was Ada born?"})
    assert cause in efface("erase", *arguments, status=2)["error"]
    assert (states(), batch_states(), versions(home)) == ({}, [], [])


def test_good_rows_go_on_beside_rejected_ones(home, tmp_path):
    file = request_file(
        tmp_path / "requests.csv", MARKED, {"subject": "Ada", "question": "Where was Ada born?"}
    )
    result = efface("erase", file, status=2)
    assert ([each["row"] for each in result["rejected"]], result["passed"]) == ([3], False)
    assert states() == {MARKED["request_id"]: "awaiting_approval"}


def test_a_model_that_does_not_load_cancels_its_batch(home, marked_file, tiny_bed, tmp_path):
    broken = shutil.copytree(tiny_bed.folder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut short")
    assert "does not load" in efface("erase", marked_file, "--model", broken, status=2)["error"]
    assert (batch_states(), versions(home)) == (["cancelled"], [])
    assert states() == {MARKED["request_id"]: "received"}


def test_a_loss_that_is_no_number_registers_nothing(home, marked_file, monkeypatch):
    monkeypatch.setattr(training, "train", raising(CheckFailed("The loss is not a number.")))
    assert efface("erase", marked_file, status=1) == {"error": "The loss is not a number."}
    assert (batch_states(), versions(home)) == (["failed"], [])
    assert not list(home.glob("batches/*"))


def test_run_finishes_a_batch_whose_every_step_met_a_full_disk(home, first, marked_file, monkeypatch):
    """Each step fails after its work and before the ledger hears of it, and so runs twice."""
    full = OSError(errno.ENOSPC, "No space left on device")
    failed = []

    def once(real, name):
        def call(*arguments, **options):
            if name(*arguments) not in ("ingest", *failed):
                failed.append(name(*arguments))
                raise full
            return real(*arguments, **options)

        return call

    monkeypatch.setattr(batches, "complete_step", once(batches.complete_step, lambda *given: given[2]))
    monkeypatch.setattr(batches, "finish", once(batches.finish, lambda *_: "sign_report"))
    monkeypatch.setattr(export, "export_bundle", once(export.export_bundle, lambda *_: "publish"))
    assert "disk is full" in efface("erase", marked_file, status=2)["error"]
    assert "disk is full" in efface("erase", marked_file, status=2)["error"]
    monkeypatch.delenv("EFFACE_MODEL__NAME")
    while failed[-1] != "publish":
        efface("run", status=2)
    result = efface("run")

    assert len(failed) == 12
    assert [f["verdict"] for f in result["facts"]] == [f["verdict"] for f in first.result["facts"]]
    assert (batch_states(), len(versions(home)), aliases(home)) == (["candidate"], 1, {"candidate": 1})
    assert efface("run")["batch"] is None


def test_other_settings_replace_an_unfinished_batch(home, marked_file, monkeypatch):
    monkeypatch.setattr("efface.audits.measuring.measure", raising(KeyboardInterrupt()))
    efface("erase", marked_file, status=130)
    efface("erase", marked_file, "--method", "npo", status=130)
    assert batch_states() == ["cancelled", "running"]


def test_a_second_run_waits_for_the_first(home, tiny_bed):
    waiting = threading.Event()
    with Workspace.open() as workspace:
        lock = FileLock(home / "locks" / workspace.ledger.model_id(str(tiny_bed.folder)))
        run = Run(workspace, "ann", show=lambda *_: waiting.set())
        second = threading.Thread(target=from_queue, args=[run])
        with lock:
            second.start()
            assert waiting.wait(60)
            assert second.is_alive()
        second.join()
        run.locks.close()


def test_running_out_of_memory_halves_the_micro_batch_and_a_passing_fault_is_retried(
    home, marked_file, monkeypatch
):
    monkeypatch.setenv("EFFACE_PIPELINE__RETRIES", "1")
    monkeypatch.setattr("efface.tasks.boundary.FIRST_PAUSE_SECONDS", 0)
    budgets, unlearn, register = [], training.unlearn, Registry.register

    def hungry(model, *arguments, **options):
        budgets.append(model.settings.token_budget)
        if budgets[-1] > 256:
            torch.empty(2**60, dtype=torch.uint8)
        return unlearn(model, *arguments, **options)

    def answer_lost(*arguments):
        monkeypatch.setattr(Registry, "register", register)
        register(*arguments)
        raise MachineError("MLflow failed.")

    monkeypatch.setattr(training, "unlearn", hungry)
    monkeypatch.setattr(Registry, "register", answer_lost)
    efface("erase", marked_file)
    assert (budgets, len(versions(home))) == ([1024, 512, 256], 1)


def test_another_process_can_watch_a_batch_and_cancel_it(home, tiny_bed, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "SECONDS_BETWEEN_REPORTS", 0)
    monkeypatch.setenv("EFFACE_RECIPE__EPOCHS", "3")
    seen, save = [], Checkpoints.save

    def look_and_cancel(self, content):
        save(self, content)
        with Workspace.open() as other:
            seen.append(watching.watch(other, self.batch_id))
            if len(seen) == 2:
                cancel(other, self.batch_id, "ann")

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Checkpoints, "save", look_and_cancel)
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.known[0]))
    assert "was cancelled" in efface("erase", file, "--method", "adapop", status=1)["error"]

    watched = seen[-1]
    assert [step.state for step in watched.steps[4:7]] == ["done", "running", "waiting"]
    assert (watched.live.step, watched.live.done, watched.live.total) == ("unlearn", 1, 3)
    assert (len(watched.live.curve), watched.interrupted) == (1, False)
    assert (batch_states(), states()) == (["cancelled"], {"a": "received"})
    assert not [*home.glob("batches/*"), *home.glob("vault/*")]


def test_a_run_that_is_killed_in_every_step_ends_as_one_that_is_not(
    home, server, tiny_bed, tmp_path, monkeypatch
):
    monkeypatch.setenv("EFFACE_RECIPE__EPOCHS", "3")
    monkeypatch.setenv("EFFACE_RECIPE__METHOD", "adapop")
    file = request_file(tmp_path / "requests.csv", row("a", tiny_bed.known[0]), row("b", tiny_bed.unseen[2]))
    efface("submit", file)
    done = guarded_process(tmp_path, Path(__file__).with_name("killing.py"), **on_server(server))
    assert done.returncode == 0, done.stderr
    *killed, one, other = map(json.loads, done.stdout.splitlines())

    assert [each["killed_in"] for each in killed] == [*STEPS[:5], "training", *STEPS[5:]]
    # The last two runs were started at once. One finished the batch, and the other waited its turn.
    (result,) = [each for each in (one, other) if each["facts"] and each["batch"] == killed[1]["batch"]]
    assert (
        len(
            query(
                home / "mlflow" / "mlflow.db",
                f"select * from model_version_tags where value = '{result['batch']}'",
            )
        )
        == 1
    )
    with Workspace.open() as workspace:
        workspace.ledger.check_chain()
        signed = signed_batch(workspace, result["batch"])[1]
    assert states()["b"] == "awaiting_approval"
    assert killed[6]["steps_trained"] == 2  # The first of the three came from the checkpoint.

    monkeypatch.setenv("EFFACE_HOME", str(tmp_path / "calm"))
    calm = efface("erase", file, status=1)
    assert [f["verdict"] for f in result["facts"]] == [f["verdict"] for f in calm["facts"]]
    assert signed.weights_digest == folder_digest(Path(calm["adapter"]).with_name("weights"))
