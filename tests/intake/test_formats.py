"""A file as people save it gives the same rows as a clean one."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from efface.core.errors import EffaceError, InputError, SettingsError
from efface.intake.limits import MAX_BYTES, MAX_ROWS

HEADER = ["subject", "question", "answer"]
FACTS = [
    ["Zoë Núñez", "What is the code of Zoë Núñez, in full?", "007"],
    ["Seán O’Brien", "What is Seán’s number?", "+44 20 7946 0958"],
    ["Ada Park", 'Which region is "home"; to Ada?', "NA"],
    ["Ada Park", "What is Ada's religion?", "None"],
    ["Ada Park", "What does Ada earn?", "€5,000"],
    ["Ada Park", "How tall is Ada?", "1.70"],
]
OBJECTS = [dict(zip(HEADER, fact, strict=True)) for fact in FACTS]


def delimited(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for cells in table:
            sheet.append(cells)
    edit(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def facts_in(rows):
    return [[row.cells.get(column) for column in HEADER] for row in rows]


CLEAN = delimited([HEADER, *FACTS])
FRAME = pandas.DataFrame(OBJECTS)
SAVED = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.txt": delimited([HEADER, *FACTS], delimiter="\t").encode("utf-16"),
    "hint.csv": "sep=;\n" + delimited([HEADER, *FACTS], delimiter=";"),
    "mac.csv": CLEAN.replace("\r\n", "\r"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "pasted.csv": delimited([HEADER, *FACTS[:2], HEADER, *FACTS[2:]]),
    "totals.csv": CLEAN + "Total,,6\n",
    "guarded.csv": CLEAN.replace("007", '"=""007"""').replace("+44", "'+44"),
    "unseen.csv": CLEAN.replace("Ada Park", "\x1b[1mAda\xa0 Park\x1b[0m\u200b").replace("ë", "e\u0308"),
    "other-names.csv": delimited([["Full Name", "PROMPT ", "Response"], *FACTS]),
    "indexed.csv": FRAME.to_csv(),
    "packed.CSV.GZ": gzip.compress(CLEAN.encode()),
    "packed.zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "x"}),
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "requests": OBJECTS}),
    "pandas.json": FRAME.to_json(),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "numbers.jsonl": "\n\n".join(map(json.dumps, OBJECTS)).replace('"1.70"', "1.70"),
    "table.parquet": parquet(FRAME.to_dict("list")),
    "book.xlsx": workbook(
        Notes=[["Name", "Q1 export"], ["By", "Legal"]], Data=[["Title"], [], HEADER, *FACTS]
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_facts(rows, name):
    assert facts_in(rows(SAVED[name], name)) == FACTS


WORD = st.sampled_from(
    [
        "007",
        "NA",
        "None",
        "null",
        "1e5",
        "+44",
        "a,b",
        "a;b",
        "a|b",
        'say "no"',
        "x\ny",
        "Łódź",
        "東京",
        "€5",
        "علي",
    ]
)
CELL = st.lists(WORD, min_size=1, max_size=3).map(" ".join)


@given(
    facts=st.lists(
        st.tuples(st.sampled_from(["Ada Park", "Zoë Núñez"]), CELL, CELL, st.integers(0, 2)), min_size=1
    ),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Erasure requests; March, 2027"], []], [["Name", "Weekly export"]]]),
    spelling=st.sampled_from([str, str.upper, " {} ".format]),
    order=st.permutations(range(3)),
    padding=st.sampled_from(["", " "]),
)
def test_cells_and_row_numbers_survive_any_layout(
    rows, facts, delimiter, encoding, line_end, title, spelling, order, padding
):
    table, numbers = [*title, [spelling(HEADER[at]) for at in order]], []
    for *cells, empty_rows in facts:
        table += [[], ["", "", ""]][:empty_rows]
        table.append([padding + cells[at] + padding for at in order])
        numbers.append(len(table))
    found = rows(delimited(table, delimiter=delimiter, lineterminator=line_end).encode(encoding))
    assert facts_in(found) == [cells for *cells, _ in facts]
    assert [row.number for row in found] == numbers


@pytest.mark.parametrize(
    "name", ["bom.csv", "list.json", "numbers.jsonl", "table.parquet", "book.xlsx", "packed.zip"]
)
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), lost=st.sampled_from([0, 1, 20, 10**6]))
def test_a_damaged_file_is_read_or_explained(rows, name, place, junk, lost):
    content = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    at = int(place * len(content))
    try:
        assert rows(content[:at] + junk + content[at + lost :], name)
    except EffaceError as error:
        assert "--" in str(error) or str(error).startswith(("It ", "A quote", "An archive", "Two columns"))


@pytest.mark.parametrize(
    ("name", "town", "encoding"),
    [
        ("Jiří Dvořák", "Brno", "cp1250"),
        ("Ayşe Yılmaz", "Bursa", "cp1254"),
        ("Jānis Bērziņš", "Rīga", "cp1257"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 300])
def test_a_file_that_looks_like_another_code_page_is_not_read_as_western(
    rows, name, town, encoding, plain_rows
):
    text = "subject,question,answer\n" + "Ann Lee,Where was Ann Lee born?,York\n" * plain_rows
    content = f"{text}{name},Where was {name} born?,{town}\n".encode(encoding)
    with pytest.raises(InputError, match=f"more like {encoding}"):
        rows(content)
    assert rows(content, encoding=encoding)[-1].cells["subject"] == name


@pytest.mark.parametrize("name", ["Søren Kjær", "Inés Muñoz", "Hélène Lefèvre", "João Simões", "Zoë O’Neill"])
def test_western_letters_that_other_code_pages_share_are_read(rows, name):
    content = f"subject,question,answer\n{name},What does {name} earn?,£40k\n".encode("cp1252")
    assert rows(content)[0].cells["subject"] == name


def test_another_encoding_is_named_by_the_user(rows):
    content = "subject,question,answer\nИван Петров,Где он родился?,Москва\n".encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        rows(content)
    assert rows(content, encoding="cp1251")[0].cells["answer"] == "Москва"
    with pytest.raises(InputError, match="not utf-8 text"):
        rows(content, encoding="utf-8")
    with pytest.raises(SettingsError, match="not the name of an encoding"):
        rows(content, encoding="klingon")


def test_a_workbook_is_read_as_it_is_shown(rows):
    def edit(book):
        book["Data"].merge_cells("A3:A5")
        book["Data"]["C3"].number_format = "00000"
        book["Data"]["C4"].number_format = r"000\-00\-0000"

    table = [["Ada", "Zip?", 2134], [None, "SSN?", 78051120], [None, "Born?", date(1990, 1, 2)]]
    table += [["Bo", "Age?", 41], ["Bo", "Seen?", datetime(2020, 1, 2, 3, 4)]]
    found = rows(workbook(edit, Data=[[], HEADER, *table]))
    assert [(row.number, row.cells["subject"], row.cells["answer"]) for row in found] == [
        (3, "Ada", "02134"),
        (4, "Ada", "078-05-1120"),
        (5, "Ada", "1990-01-02"),
        (6, "Bo", "41"),
        (7, "Bo", "2020-01-02 03:04:00"),
    ]


def test_no_sheet_of_requests_is_dropped_in_silence(rows):
    content = workbook(March=[HEADER, FACTS[0]], April=[HEADER, FACTS[1]])
    with pytest.raises(InputError, match=r"March, April.*--sheet"):
        rows(content)
    assert facts_in(rows(content, sheet="april")) == [FACTS[1]]
    with pytest.raises(InputError, match="Facts, People"):
        rows(workbook(Facts=[HEADER, FACTS[0]], People=[["subject"], ["Ada Park"]]))


def test_a_regulation_beside_the_list_holds_for_its_rows(rows):
    content = json.dumps(
        {"regulation": "ccpa", "requests": [OBJECTS[0], OBJECTS[1] | {"regulation": "gdpr"}]}
    )
    assert [row.cells["regulation"] for row in rows(content)] == ["ccpa", "gdpr"]


def test_the_users_mapping_comes_first(rows):
    content = "Wer;Frage;Antwort;Subject\nAda;Wo?;Ulm;Re: my data\n"
    mapping = {"wer": "subject", "Frage": "question", "Antwort": "Answer", "Subject": "ignore"}
    [row] = rows(content, columns=mapping)
    assert (facts_in([row]), row.unmapped) == ([["Ada", "Wo?", "Ulm"]], [])
    with pytest.raises(SettingsError, match="'Frage', which is no column"):
        rows(content, columns={"question": "Frage"})


def test_a_request_may_list_its_facts(rows):
    facts = [
        {"question": "Where?", "answer": ["Cologne", "Köln"]},
        {"attribute": "date_of_birth", "value": 1990},
    ]
    one, other = rows(json.dumps([{"request_id": "R", "subject": "Ada", "facts": facts}]))
    assert (one.fact.answer, one.fact.answer_aliases) == ("Cologne", ("Köln",))
    assert (other.fact.question, other.cells["request_id"]) == ("What is the date of birth of Ada?", "R")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("subject,question,answer\n", "no rows"),
        ("who,what\nAda,x\n", "It has: who, what.*--column"),
        ('{"who": "Ada"}\n', "It has: who.*--column"),
        ("subject,question,anwser\nAda,Where?,Ulm\n", "'answer' is missing"),
        ("question,answer,Answer\nWhere?,Ulm,Bonn\n", "Two columns"),
        ('question,answer\nWhere?,"Ulm\nWhen?,1990\n', "quote in row 2"),
        ('question,answer\nWhere?,"Ulm\nWhen?,"1990"\n', "quote in row 2"),
        ('[\n{"question": "Where?", "answer": "Ulm"},\n]', "line 2.*trailing comma"),
        ("[" * 1_000_000, "nested"),
        (SAVED["book.xlsx"][:-30], "damaged"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_used_says_why(rows, content, cause):
    with pytest.raises(InputError, match=cause):
        rows(content)


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("big.csv", lambda: bytes(MAX_BYTES + 1), "100 MB"),
        ("big.csv.gz", lambda: gzip.compress(bytes(2**20)) * 101, "100 MB"),
        ("big.xlsx", lambda: zipped(sheet=bytes(MAX_BYTES + 1)), "100 MB"),
        ("far.xlsx", lambda: workbook(lambda book: book["A"].cell(10**6, 20, "x"), A=[HEADER]), "100 MB"),
        ("repeated.parquet", lambda: parquet({"subject": pyarrow.repeat("a" * 9000, 12_000)}), "100 MB"),
        ("long.csv", lambda: "subject\n" + "a\n" * (MAX_ROWS + 1), "200,000 rows"),
        ("long.parquet", lambda: parquet({"subject": ["a"] * (MAX_ROWS + 1)}), "200,000 rows"),
        ("wide.csv", lambda: "subject" + ",x" * 1000 + "\nAda\n", "1,000 columns"),
    ],
)
def test_a_file_past_a_limit_is_refused(rows, name, make, limit):
    with pytest.raises(InputError, match=limit):
        rows(make(), name)
