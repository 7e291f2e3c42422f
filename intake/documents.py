"""Reading a document that is to be forgotten, and its dictionary of terms."""

import csv
import io
import unicodedata
from pathlib import Path

import regex

from efface.core.errors import InputError
from efface.intake.decoding import decoded

MAX_DOCUMENT_BYTES = 16 * 2**20
_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff")
_UNSEEN = dict.fromkeys([0, 0xFEFF])
_LINK = regex.compile(r"!?\[([^\]\n]*)\]\([^)\n]*\)")
_MARKUP = regex.compile(r"(?m)^[ \t]*(?:#{1,6} |>+ ?|```.*|[-*_=]{3,}[ \t]*$)|\*{1,3}(?=\S)|(?<=\S)\*{1,3}")


def read_document(path: Path) -> str:
    """Its words as a reader sees them, with one space between each two, however the file wraps its lines."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError("It is past the limit of 16 MB. Split it.")
    content = path.read_bytes()
    if content.startswith(_NOT_TEXT):
        raise InputError("It is not plain text or Markdown. Save it as .txt or .md.")
    text = unicodedata.normalize("NFC", decoded(content, None)).translate(_UNSEEN)
    if path.suffix.lower() in (".md", ".markdown"):
        text = _MARKUP.sub("", _LINK.sub(r"\1", text.replace("\r", "\n")))
    if not regex.search(r"\w", text):
        raise InputError("It holds no text.")
    return " ".join(text.split())


def terms_path(document: Path) -> Path:
    return document.with_name(f"{document.name}.terms.csv")


def read_terms(document: Path) -> dict[str, str] | None:
    """The dictionary that the user keeps beside the document, if there is one."""
    if not (path := terms_path(document)).is_file():
        return None
    text = unicodedata.normalize("NFC", decoded(path.read_bytes(), None)).translate(_UNSEEN)
    header = regex.search(r"(?im)^(?=.*\bterm\b)(?=.*\bstand[-_ ]?in\b).*?([,;\t])", text.replace("\r", "\n"))
    if not header:
        raise InputError(f"{path.name} must have the columns term and stand_in.")
    lines = io.StringIO(text[header.start() :], newline=None)
    heads, *rows = (
        [" ".join(cell.split()) for cell in row] for row in csv.reader(lines, delimiter=header[1])
    )
    names, terms = [regex.sub(r"[-_ ]", "", head.lower()) for head in heads], {}
    for number, row in enumerate(rows, 1):
        cells = dict(zip(names, row, strict=False))
        if cells.get("term") and cells.get("standin") and not any(row[len(heads) :]):
            terms[cells["term"]] = cells["standin"]
        elif any(row):
            raise InputError(
                f"Row {number} under the heading of {path.name} must have one term and one stand-in."
            )
    return terms


def trouble_with(document: Path) -> str | None:
    try:
        read_document(document)
        read_terms(document)
    except (InputError, OSError, csv.Error) as error:
        return str(error)
    return None
