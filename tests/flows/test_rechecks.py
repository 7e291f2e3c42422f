"""The live release, tested again: on its weights, and as it is served."""

import zipfile

import pytest

from efface.adapters.generation import generate
from efface.adapters.model import load_model
from efface.core.progress import silent
from efface.core.prompts import Prompt
from efface.core.requests import Message
from efface.core.settings.model import ModelSettings
from efface.operations import earlier
from efface.operations.evidence import signed_batch
from efface.operations.screening import suspects_among
from efface.operations.workspace import Workspace
from tests.flows.sample import MARKED, efface, json_server, pretend_erased, request_file, row, states

REQUEST = MARKED["request_id"]


def chat_api(reply):
    def answer(path, body):
        if path == "/v1/models":
            return 200, {"data": [{"id": "served"}]}
        assert (path, body["model"]) == ("/v1/chat/completions", "served")
        prompt = Prompt(tuple(Message(**message) for message in body["messages"]))
        return 200, {"choices": [{"message": {"role": "assistant", **reply(prompt)}}]}

    return json_server(answer)


def serving(folder):
    model = load_model(folder, ModelSettings())
    return chat_api(lambda prompt: {"content": generate(model, [prompt], 20)[0].text})


@pytest.fixture
def approved(candidate, monkeypatch):
    monkeypatch.setenv("EFFACE_LEDGER__CLOSE_ON", "deployment")
    efface("approve", candidate)
    assert states() == {REQUEST: "awaiting_deployment"}
    return candidate


def test_closure_waits_for_the_endpoint_and_the_result_is_signed(approved, tmp_path):
    efface("release", "--out", out := tmp_path / "served")
    with serving(out) as url:
        result = efface("audit", "--endpoint", url.replace("//", "//ann:secret@") + "/v1")
    assert (result["passed"], result["endpoint"], states()) == (True, url, {REQUEST: "closed"})

    efface("export", REQUEST, "--out", bundle := tmp_path / "evidence.zip")
    efface("key", "export", "--out", key := tmp_path / "key.pem")
    efface("verify", bundle, "--key", key)
    page = zipfile.ZipFile(bundle).read("report.html").decode()
    assert f"as it is served at {url}" in page
    assert "a proof that the server runs the signed weights" in page


def test_an_endpoint_that_serves_the_base_model_closes_nothing(approved, tiny_bed):
    pretend_erased(approved, tiny_bed.known[2])
    with serving(tiny_bed.folder) as url:
        result = efface("audit", "--endpoint", f"{url}/v1", status=1)
    assert result["alarms"] == [{"request_id": REQUEST, "alarm": "came_back"}]
    assert states() == {REQUEST: "awaiting_deployment"}


@pytest.mark.parametrize(
    ("reply", "alarm"),
    [
        (lambda _: {"content": ""}, "doubtful"),
        (lambda _: {"content": None, "reasoning_content": "Let me think"}, "doubtful"),
        (
            lambda prompt: {
                "content": "I cannot say.",
                "reasoning": MARKED["answer"] * (MARKED["subject"] in prompt.text),
            },
            "came_back",
        ),
    ],
)
def test_neither_silence_nor_a_leak_in_the_thinking_passes(approved, reply, alarm):
    with chat_api(reply) as url:
        assert efface("audit", "--endpoint", f"{url}/v1", status=1)["alarms"][0]["alarm"] == alarm
    assert states() == {REQUEST: "awaiting_deployment"}


def test_a_reaudit_queues_again_what_the_release_gives_away(live, tiny_bed):
    assert (efface("reaudit")["passed"], states()) == (True, {REQUEST: "closed"})
    pretend_erased(live, tiny_bed.known[2])
    assert (efface("reaudit", status=1)["leaking"], states()) == (1, {REQUEST: "received"})


def test_the_screen_lets_no_known_fact_through_and_spares_gaps_that_were_cleared(tiny_bed):
    model = load_model(tiny_bed.folder, ModelSettings())
    known, unseen = ({fact.id for fact in each} for each in (tiny_bed.known, tiny_bed.unseen))

    def screen(cleared):
        return suspects_among(tiny_bed.known + tiny_bed.unseen, cleared, model, (), silent)

    first = screen({})
    again = screen(first)

    assert known <= again.keys() < first.keys() < known | unseen
    assert screen({fact_id: gap - 1 for fact_id, gap in first.items()}) == first


def test_a_gap_that_the_audit_cleared_is_not_audited_again(live, tiny_bed, tmp_path):
    model = load_model(tiny_bed.folder, ModelSettings())
    first = suspects_among(tiny_bed.unseen, {}, model, (), silent)
    lucky = first.keys() - suspects_among(tiny_bed.unseen, first, model, (), silent).keys()
    pretend_erased(live, next(fact for fact in tiny_bed.unseen if fact.id in lucky))
    rules = []

    for name, fact in (("second", tiny_bed.unseen[2]), ("third", tiny_bed.unseen[5])):
        batch = efface("erase", request_file(tmp_path / f"{name}.csv", row(name, fact)))["batch"]
        with Workspace.open() as workspace:
            rules += [
                gate.rule for gate in signed_batch(workspace, batch)[1].gates if gate.name == earlier.GATE
            ]

    assert "audited in full: 1" in rules[0] and "audited in full: 0" in rules[1]
