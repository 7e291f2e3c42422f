"""The rules, and how rows become requests."""

import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from efface.core.errors import InputError
from efface.core.settings.ledger import LedgerSettings, Regulation

FACT = {"subject": "Ada Park", "question": "Where was Ada Park born?", "answer": "Ulm"}
BAD_ROWS = [
    (FACT | {"answer": ""}, "the answer (or value) is missing"),
    (FACT | {"question": None}, "the question (or attribute) is missing"),
    ({"attribute": "age", "value": "41"}, "needs a subject"),
    ({"subject": "Ada", "paraphrases": ["Where?"]}, "has paraphrases, but no answer"),
    ({"subject": "Ada", "qestion": "Where?", "anwser": "Ulm"}, "'qestion', 'anwser'"),
    ({"subject": "Ada", "email": "ada@example.org", "qestion": "Where?"}, "'qestion'"),
    ({"subject": "Ada", "messages": "Hello"}, "'messages'"),
    ({"subject": "Ada", "type": "cloze"}, "'type'"),
    ({"subject": "---"}, "only punctuation"),
    ({"notes": "{0} call back"}, "no subject, fact or document"),
    (FACT | {"attribute": "age", "value": "41"}, "differ"),
    (FACT | {"answer": "#N/A"}, "spreadsheet error #N/A"),
    (FACT | {"answer": "K\ufffdln"}, "wrong encoding"),
    *(
        (FACT | {"answer": text.encode(encoding).decode("cp1252")}, "garbled")
        for text, encoding in (
            ("José", "utf-8"),
            ("Łukasz", "cp1250"),
            ("Michał", "cp1250"),
            ("Petrović", "cp1250"),
            ("Kamiński", "cp1250"),
            ("Dąbrowa", "cp1250"),
            ("Петров", "cp1251"),
        )
    ),
    (FACT | {"answer": "x" * 10_001}, "10,000 characters"),
    (FACT | {"answer": {"city": "Ulm"}}, "where text belongs"),
    (FACT | {"received": "03/04/2027"}, "--date-order dmy"),
    (FACT | {"received": "last week"}, "'last week', is not a date"),
    (FACT | {"regulation": "HIPAA"}, "'HIPAA' is not one of"),
    (FACT | {"popularity": -1}, "negative"),
    (FACT | {"s_pop": 50, "o_pop": -1}, "negative"),
    (FACT | {"pop_sum": "high"}, "'high' is not a plain number"),
    (FACT | {"wikidata_id": "42"}, "like Q42"),
    (FACT | {"request_type": "erasrue"}, "'erasrue' is not known"),
    ({"email": "ada at example"}, "not an e-mail address"),
    ({"document": "/etc/hostname"}, "cannot name a document"),
    (["Ada"], "not an object"),
]


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


def test_each_bad_row_gets_its_reason_and_the_good_ones_go_on(take):
    intake = take(lines(*(row for row, _ in BAD_ROWS), FACT | {"answer": "x" * 10_000}))
    assert [rejection.row for rejection in intake.rejected] == list(range(1, len(BAD_ROWS) + 1))
    for rejection, (_, reason) in zip(intake.rejected, BAD_ROWS, strict=True):
        assert reason in rejection.reason
    [request] = intake.requests
    assert intake.rows == {request.id: (len(BAD_ROWS) + 1,)}
    assert (request.reference, request.received, request.regulation) == ("", date.today(), "gdpr")


def test_western_spellings_and_symbols_are_not_taken_for_garbled(take):
    answers = ["SÃO JOÃO", "¿Quién?", "£40k", "12 km³", "1¾in", "Jääskeläinen", "Þórður", "Ação", "Mediæval"]
    assert not take(lines(*(FACT | {"answer": answer} for answer in answers))).rejected


def test_every_bad_row_is_reported_however_many(take):
    assert len(take("question,answer\n" + "Where?,\n" * 1000).rejected) == 1000


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from(["", "A", "B", "C"]), st.booleans()), min_size=1, max_size=12))
def test_a_request_is_taken_whole_or_not_at_all(take, plan):
    table = "".join(f"{name},Q{row}?,{'yes' * good}\n" for row, (name, good) in enumerate(plan, 2))
    intake = take("request_id,question,answer\n" + table)
    spoiled = {name for name, good in plan if name and not good}
    refused = [row for row, (name, good) in enumerate(plan, 2) if not good or name in spoiled]
    assert [rejection.row for rejection in intake.rejected] == refused
    taken = sorted((int(f.question[1:-1]), r.reference) for r in intake.requests for f in r.facts)
    assert taken == [(row, name) for row, (name, _) in enumerate(plan, 2) if row not in refused]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer,request_id\nWhere?,Ulm, Germany,A\nWhen?,1990,A\nWho?,Bo,B\n",
        '\n{"request_id": "A", "question": "Whe\n'
        + lines(FACT | {"request_id": "A"}, FACT | {"request_id": "B"}),
    ],
)
def test_a_damaged_row_holds_back_its_request(take, content):
    intake = take(content)
    assert [request.reference for request in intake.requests] == ["B"]
    assert [rejection.row for rejection in intake.rejected] == [2, 3]
    assert "Row 2 of its request" in intake.rejected[1].reason


def test_rows_of_one_request_are_joined(take):
    intake = take(
        "Request ID,subject,attribute,value,Date Received,regulation,models,answer_aliases,E-mail\n"
        '007,Ada Park,birthplace,Cologne,04/03/2027,,"small, large",Köln,ada@example.org\n'
        "007,Ada Park,birthplace,Cologne,2027-03-01,UK GDPR,,Koeln,\n"
        "007,Ada Park,age,41,,,,,\n"
        "008,Bo Lind,age,30,,lgpd,,,\n"
        "009,Cy Roe,age,30,,GDPR,,,\n"
        "009,Cy Roe,height,170,,CCPA,,,\n",
        date_order="dmy",
        ledger=LedgerSettings(regulations={"lgpd": Regulation(days=15)}),
    )
    ada, bo = intake.requests
    assert (ada.reference, ada.received, ada.regulation) == ("007", date(2027, 3, 1), "uk_gdpr")
    assert (ada.models, ada.identifiers, bo.regulation) == (("small", "large"), ("ada@example.org",), "lgpd")
    assert [(fact.question, fact.answer_aliases) for fact in ada.facts] == [
        ("What is the birthplace of Ada Park?", ("Köln", "Koeln")),
        ("What is the age of Ada Park?", ()),
    ]
    assert "an earlier row of the request says gdpr" in intake.rejected[1].reason


def test_subjects_and_documents(take, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/diary.txt").write_text("Dear diary")
    path = tmp_path / "requests.csv"
    path.write_text(
        "subject,document,aka\nAda Park,,A. Park\nBo,texts\\diary.txt,\nCy,gone.txt,\nDi;Where?;Ulm\n"
    )
    intake = take(path)
    assert [(r.whole_subjects, r.documents, r.identifiers) for r in intake.requests] == [
        (("Ada Park",), (), ("A. Park",)),
        ((), (str(tmp_path / "texts/diary.txt"),), ("Bo",)),
    ]
    missing, short = intake.rejected
    assert "'gone.txt' is not a file" in missing.reason
    assert "fewer cells" in short.reason


def test_an_error_names_the_file(take, tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        take(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("duet/forget_popular", {"subject": "Baramati", "popularity": 2364, "popularity_scale": "duet"}),
        ("duet/forget_rare", {"attribute": "capital of", "answer_wikidata_id": "Q597538"}),
        (
            "popqa/popqa_1000",
            {
                "answer": "politician",
                "subject_aliases": ("George James Rankin",),
                "popularity": 142 + 25692,
                "popularity_scale": "pageviews",
                "wikidata_id": "Q5543720",
            },
        ),
        (
            "rwku/forget_level1",
            {"question": "Stephen Edwin King (born September 21, 1947) is an American ___"},
        ),
        ("rwku/forget_level3", {"subject": "Stephen King"}),
        ("rwku/neighbor_level2", {"subject": "The Shawshank Redemption"}),
        ("tofu/world_facts_perturbed", {"subject": "", "decoys": ("Berlin", "London", "Madrid")}),
        ("rwku/forget_target", {}),
    ],
)
def test_public_data_is_taken_as_it_is(take, shared_data, name, first):
    path = shared_data / f"{name}.jsonl"
    intake = take(path)
    assert (len(intake.requests), intake.rejected) == (len(path.read_bytes().splitlines()), ())
    assert {field: getattr(intake.requests[0].facts[0], field) for field in first} == first
    assert intake.requests[0].whole_subjects == (() if first else ("Stephen King",))
