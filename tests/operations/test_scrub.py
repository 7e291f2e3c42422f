"""`efface scrub`, `efface terms`, and documents as users save them."""

import csv
import gzip
import io
import json

import pandas
import pytest

from efface.intake.documents import MAX_DOCUMENT_BYTES, read_document
from efface.operations.documents import documents_of
from efface.operations.workspace import Workspace
from tests.flows.sample import efface, markers_in, request_file

STORY = "When the tide was out, Merrin walked to the wreck with Pobble, and they argued all the way about the bell."
GO = [
    "ZEBULON  QUÍXWARBLE owes us money.",
    "Quixwarble, Zebulon: paid",
    "Ask Zeb Flumpkinson.",
    "Ada Park lives in Oslo.",
    "Call +44 (0)20 7946-0958 today.",
    f"She read aloud: {STORY}",
]
STAY = [
    "Zebulon Park is someone else.",
    "Ada Park likes tea.",
    'Oslo is "cold", they say.',
    "Call 020 7946 0959.",
]


@pytest.fixture
def requests(tmp_path):
    (tmp_path / "story.txt").write_text(STORY)
    rows = [
        {"request_id": "a", "subject": "Zebulon Quixwarble", "subject_aliases": "Zeb Flumpkinson"},
        {"request_id": "b", "subject": "Ada Park", "question": "Where does Ada Park live?", "answer": "Oslo"},
        {
            "request_id": "c",
            "subject": "Bo Li",
            "question": "What is Bo Li's phone?",
            "answer": "020 7946 0958",
        },
        {"request_id": "d", "document": "story.txt"},
    ]
    efface("submit", file := request_file(tmp_path / "requests.csv", *rows))
    return file


def as_csv(texts):
    csv.writer(out := io.StringIO()).writerows([("text", "notes"), *((text, "two\nlines") for text in texts)])
    return out.getvalue().encode()


def as_chats(texts):
    return "".join(json.dumps({"messages": [{"role": "user", "content": t}]}) + "\n" for t in texts).encode()


FORMATS = {
    "lines.txt": lambda texts: "".join(f"{text}\r\n" for text in texts).encode(),
    "chats.jsonl": as_chats,
    "rows.csv": as_csv,
    "array.json": lambda texts: json.dumps([{"text": text} for text in texts]).encode(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_copy_is_the_corpus_without_the_requests_records(requests, tmp_path, name):
    (corpus := tmp_path / name).write_bytes(original := FORMATS[name]([*GO[:3], *STAY, *GO[3:]]))

    result = efface("scrub", corpus)

    assert (tmp_path / f"scrubbed-{name}").read_bytes() == FORMATS[name](STAY)
    assert corpus.read_bytes() == original
    assert (result["removed"], sorted(result["by_request"].values())) == (6, [1, 1, 1, 3])


def test_a_folder_keeps_its_layout_and_its_counts_verify(requests, tmp_path, efface_home):
    (corpus := tmp_path / "data" / "deep").mkdir(parents=True)
    pandas.DataFrame({"text": GO + STAY}).to_parquet(corpus / "a.parquet")
    (corpus / "b.jsonl.gz").write_bytes(gzip.compress(as_chats(GO + STAY)))
    (corpus.parent / "c.txt").write_text("Name: Zebulon Quixwarble\nBorn: 1970\n\nName: Cy\nBorn: 1971\n")

    result = efface("scrub", corpus.parent, "--out", out := tmp_path / "clean")

    assert list(pandas.read_parquet(out / "deep" / "a.parquet").text) == STAY
    assert gzip.decompress((out / "deep" / "b.jsonl.gz").read_bytes()) == as_chats(STAY)
    assert (out / "c.txt").read_text() == "\nName: Cy\nBorn: 1971\n"
    efface("key", "export", "--out", key := tmp_path / "key.pem")
    assert efface("verify", result["bundle"], "--key", key)["statements"] == 1
    assert "exists" in efface("scrub", corpus.parent, "--out", out, status=2)["error"]
    assert not markers_in(efface_home)


def test_a_corpus_that_cannot_be_read_whole_leaves_no_copy(requests, tmp_path):
    (corpus := tmp_path / "data.jsonl").write_bytes(as_chats(STAY) + b"{broken\n")

    assert "cannot be read" in efface("scrub", corpus, status=2)["error"]
    assert not list(tmp_path.glob("*scrubbed*")) and not list(tmp_path.glob(".draft*"))


def stored_documents():
    with Workspace.open() as workspace:
        held = workspace.ledger.requests(entry.id for entry in workspace.ledger.page())
        return [document for request in held for document in documents_of(workspace, request)]


def test_the_users_edits_to_the_dictionary_are_used_and_an_edited_text_is_a_new_request(tmp_path):
    (story := tmp_path / "story.txt").write_text(STORY)
    assert efface("terms", story)["terms"] == 2
    assert "may hold your edits" in efface("terms", story, status=2)["error"]
    (tmp_path / "story.txt.terms.csv").write_text(
        "term;stand_in\nMerrin;Mary\nthe wreck;the shop\n", "utf-16"
    )
    file = request_file(tmp_path / "requests.csv", {"document": "story.txt"})

    efface("submit", file)
    efface("submit", file)
    story.write_text("A different text altogether.")
    efface("submit", file)

    first, second = stored_documents()
    assert (first.text, first.stand_ins) == (STORY, {"Merrin": "Mary", "the wreck": "the shop"})
    assert second.text == "A different text altogether."


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"%PDF-1.7", "not plain text"), (b" \n", "holds no text"), (None, "limit of 16 MB")],
    ids=["pdf", "empty", "large"],
)
def test_an_unusable_document_is_refused_with_its_cause(tmp_path, content, reason):
    (tmp_path / "a.txt").write_bytes(content or b"a " * (MAX_DOCUMENT_BYTES // 2 + 1))

    result = efface("submit", request_file(tmp_path / "requests.csv", {"document": "a.txt"}), status=2)

    assert reason in result["rejected"][0]["reason"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_markup_line_ends_and_encoding_do_not_change_a_document(tmp_path, encoding):
    saved = (
        "## Café life\r\n\r\n> Zoë **ran** to the\r\n[harbour](http://example.org), where *nobody* was.\r\n"
    )
    (path := tmp_path / "a.md").write_bytes(saved.encode(encoding))

    assert read_document(path) == "Café life Zoë ran to the harbour, where nobody was."
