"""Copying a corpus without some of its records. Those that stay are copied as they are."""

import io
import json
import lzma
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from efface.core.errors import InputError
from efface.popularity.corpus_text import JSON, ROWS, kind_of, text_of

Keeps = Callable[[str], bool]
_LINES_LOOKED_AT = 200


def copy_without(source: Path, out: Path, keeps: Keeps) -> None:
    """`keeps` is asked once about each record's text."""
    try:
        if source.is_dir():
            _copy_dataset(source, out, keeps)
        elif source.suffix.lower() == ".parquet":
            with pq.ParquetFile(source) as file, pq.ParquetWriter(out, file.schema_arrow) as writer:
                for batch in file.iter_batches(16 * ROWS):
                    writer.write_batch(
                        batch.filter(pa.array([keeps(text_of(row)) for row in batch.to_pylist()]))
                    )
        else:
            _copy_text(source, out, keeps)
    except (EOFError, ValueError, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"The corpus {source} cannot be read: {error}") from error


def _copy_dataset(source: Path, out: Path, keeps: Keeps) -> None:
    import datasets

    def kept(rows: Any) -> Any:
        return rows.select([at for at, row in enumerate(rows) if keeps(text_of(row))], keep_in_memory=True)

    datasets.disable_progress_bars()
    saved = datasets.load_from_disk(str(source))
    is_split = isinstance(saved, datasets.DatasetDict)
    copy = (
        datasets.DatasetDict({name: kept(rows) for name, rows in saved.items()}) if is_split else kept(saved)
    )
    copy.save_to_disk(str(out))


def _copy_text(source: Path, out: Path, keeps: Keeps) -> None:
    is_xz = source.suffix == ".xz"
    with (
        io.BufferedReader(lzma.open(source) if is_xz else pa.input_stream(source)) as raw,
        lzma.open(out, "wb") if is_xz else pa.output_stream(out) as copy,
    ):
        if b"\0" in raw.peek()[:100]:
            raise ValueError("it is not UTF-8 text")
        # A byte that is not UTF-8 could be part of a name, which would then be missed: so it is an error.
        lines = io.TextIOWrapper(raw, encoding="utf-8", newline="")
        if kind_of(source) == ".json" and raw.peek().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
            rows = json.loads(lines.read().lstrip("\ufeff"))
            copy.write(json.dumps([row for row in rows if keeps(text_of(row))]).encode())
        for as_written, text in _records(lines, kind_of(source)):
            if text is None or keeps(text):
                copy.write(as_written.encode())


def _records(lines: Iterator[str], kind: str) -> Iterable[tuple[str, str | None]]:
    """Each as it is written, and its text. Headings and blank lines have none, and always stay."""
    top = list(islice(lines, _LINES_LOOKED_AT))
    lines = chain(top, lines)
    if kind in JSON:
        return (
            (line, text_of(json.loads(line.lstrip("\ufeff"))) if line.strip() else None) for line in lines
        )
    if kind in (".csv", ".tsv"):
        return _rows(lines)
    if not any(line.isspace() for line in top[:-1]):
        return ((line, line) for line in lines)
    # Where blank lines set records apart, a name and its details may stand on different lines.
    paragraphs = ((is_blank, "".join(group)) for is_blank, group in groupby(lines, str.isspace))
    return ((text, None if is_blank else text) for is_blank, text in paragraphs)


def _rows(lines: Iterator[str]) -> Iterator[tuple[str, str | None]]:
    """A row goes on while a quoted cell is open."""
    row, is_first = "", True
    for line in lines:
        row += line
        if row.count('"') % 2 == 0:
            yield row, None if is_first and not any(map(str.isdigit, row)) and "@" not in row else row
            row, is_first = "", False
    if row:
        raise ValueError("a quotation mark is never closed")
