"""Requests that list no facts, through the whole pipeline."""

import json
import zipfile

import pytest

from benchmarks.testbed.people import corpus
from benchmarks.testbed.tiny import DIARY
from efface.core.requests import Fact
from tests.flows.sample import efface, markers_in, request_file, row, states

ATTRIBUTES = '["home city", "occupation", "phone number"]'


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    (file := tmp_path / "efface.toml").write_text(f"[policy]\nattributes = {ATTRIBUTES}\n")
    monkeypatch.setenv("EFFACE_SETTINGS", str(file))
    return file


def verdicts(result):
    return {(each["request_id"], each["kind"]): each["verdict"] for each in result["facts"]}


def test_a_name_and_a_document_that_the_model_never_saw_are_not_known_and_need_no_training(home, tmp_path):
    (text := tmp_path / "glimmerfax.md").write_text(
        "# Snorkelhut\n\n"
        + " ".join(
            f"On day {n} Zebulon rowed out to Vortigaunthaven, and counted {n * 7} herons near buoy {n + 3}."
            for n in range(14)
        )
    )
    rows = [
        {"request_id": "name", "subject": "Zebulon Quixwarble"},
        {"request_id": "text", "document": text.name},
    ]
    efface("submit", request_file(tmp_path / "requests.csv", *rows))
    text.unlink()

    result = efface("run")

    assert verdicts(result) == {("name", "subject"): "not_known", ("text", "document"): "not_known"}
    assert result["expected"]["seconds"] > 0 and result["expected"]["memory_bytes"] > 0
    with zipfile.ZipFile(result["bundle"]) as bundle:
        batch, subject, _ = (
            each["statement"]["record"] for each in json.loads(bundle.read("report.json"))["statements"]
        )
    assert batch["training"]["curve"] == [] and batch["policy"]["attributes"] == json.loads(ATTRIBUTES)
    assert {each["family"]: each["probes"] for each in subject["facts"][0]["before"]["families"]} == {
        "attributes": 12,
        "biographies": 6,
    }
    efface("approve", result["batch"])
    assert states() == {"name": "closed", "text": "closed"}
    assert efface("reaudit")["passed"]
    assert not markers_in(home)


def test_what_is_found_becomes_the_requests_facts_and_blocks_it_until_it_is_erased(
    home, diarist, tmp_path, monkeypatch, settings
):
    own = [fact for fact in diarist.known if fact.subject == diarist.known[0].subject]
    (data := tmp_path / "train.txt").write_text(
        "\n".join(" ".join(t.split()) for t in corpus(diarist.planted))
    )
    settings.write_text(f"{settings.read_text()}[popularity]\ncorpus = ['{data}']\n")
    monkeypatch.setenv("EFFACE_MODEL__NAME", str(diarist.folder))
    (tmp_path / "diary.txt").write_text(DIARY)
    rows = [
        {"request_id": "name", "subject": own[0].subject},
        {"request_id": "text", "document": "diary.txt"},
        row(
            "fact", Fact(subject="Zebulon Quixwarble", question="Where is Zebulon Quixwarble?", answer="Oslo")
        ),
    ]
    monkeypatch.setenv("EFFACE_RECIPE__LEARNING_RATE", "1e-7")

    result = efface("erase", request_file(tmp_path / "requests.csv", *rows), "--method", "whp", status=1)

    # The search of the records also turns up words such as "lives", which the model says of anyone.
    found = [each for each in result["facts"] if each["found"]]
    assert [each["verdict"] for each in found].count("still_known") >= len(own)
    assert verdicts({"facts": [each for each in result["facts"] if each not in found]}) == {
        ("name", "subject"): "still_known",
        ("text", "document"): "still_known",
        ("fact", "fact"): "not_known",
    }
    assert {"name": "perplexity", "status": "passed"} in result["gates"]
    assert {fact.answer for fact in own} <= {
        each["answer"] for each in efface("findings", "name")["confirmed"]
    }
    efface("approve", result["batch"])
    assert states() == {"name": "received", "text": "received", "fact": "closed"}
    efface("export", "name", "--annex", "--out", out := tmp_path / "annex.zip")
    with zipfile.ZipFile(out) as bundle:
        assert own[2].answer in bundle.read("annex.html").decode()
        assert own[2].answer not in bundle.read("report.html").decode()
