"""A corpus as a stream of text, in which each record is one line."""

import glob
import io
import json
import lzma
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from efface.core.errors import InputError
from efface.core.settings.popularity import Dataset

BLOCK = 1 << 20
ROWS = 256
COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".lz4"}
JSON = {".jsonl", ".ndjson", ".json"}
READABLE = JSON | {".parquet", ".txt", ".text", ".md", ".csv", ".tsv"}

Part = Path | Dataset


def find_files(corpus: Sequence[Path]) -> list[Path]:
    """The files and saved data sets that the entries name, each once and in a fixed order."""
    files = []
    for entry in corpus:
        if not (found := list(_files_at(entry))):
            raise InputError(f"The corpus {entry} names no text, JSON Lines or Parquet file.")
        files += found
    return list(dict.fromkeys(files))


def _files_at(entry: Path) -> Iterator[Path]:
    # `Path.glob` takes no absolute pattern.
    named = [entry] if entry.exists() else map(Path, sorted(glob.glob(str(entry), recursive=True)))  # noqa: PTH207
    for path in named:
        if not path.is_dir() or (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            yield path.resolve()
            continue
        for member in sorted(path.iterdir()):
            if not member.name.startswith(".") and (member.is_dir() or kind_of(member) in READABLE):
                yield from _files_at(member)


def kind_of(path: Path) -> str:
    return (Path(path.stem) if path.suffix in COMPRESSED else path).suffix.lower()


def read_part(part: Part, columns: Sequence[str]) -> Iterator[bytes]:
    """Blocks of UTF-8, the last of which ends a line."""
    try:
        if isinstance(part, Dataset) or part.is_dir():
            yield from _blocks(_dataset_rows(part), columns, part)
        elif part.suffix.lower() == ".parquet":
            with pq.ParquetFile(part, buffer_size=BLOCK, pre_buffer=False) as file:
                rows = (row for batch in file.iter_batches(ROWS) for row in batch.to_pylist())
                yield from _blocks(rows, columns, part)
        else:
            yield from _read_file(part, columns)
    except (OSError, EOFError, ValueError, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"The corpus {part} cannot be read: {error}") from error


def _read_file(path: Path, columns: Sequence[str]) -> Iterator[bytes]:
    with io.BufferedReader(lzma.open(path) if path.suffix == ".xz" else pa.input_stream(path)) as file:
        if b"\0" in file.peek()[:100]:
            raise InputError(f"The corpus {path} is not UTF-8 text.")
        if kind_of(path) in JSON:
            text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
            yield from _blocks(_json_rows(text, path), columns, path)
            return
        while block := file.read(BLOCK):
            rest_of_character = takewhile(lambda byte: 0x80 <= byte < 0xC0, file.peek()[:3])
            yield block + file.read(len(list(rest_of_character)))
        yield b"\n"


def _json_rows(file: io.TextIOBase, path: Path) -> Iterator[Any]:
    for number, line in enumerate(file, 1):
        if number == 1 and kind_of(path) == ".json" and line.lstrip().startswith("["):
            yield from json.loads(line + file.read())
        elif line.strip():
            try:
                yield json.loads(line)
            except ValueError:
                raise InputError(f"Line {number} of the corpus {path} is not one JSON record.") from None


def _dataset_rows(part: Part) -> Iterator[Any]:
    import datasets

    try:
        if isinstance(part, Dataset):
            yield from datasets.load_dataset(part.name, part.config, split=part.split, streaming=True)
        elif isinstance(saved := datasets.load_from_disk(str(part)), datasets.DatasetDict):
            for split in ["train"] if "train" in saved else saved:
                yield from saved[split]
        else:
            yield from saved
    except Exception as error:  # `datasets` has no root error: it passes on those of Arrow, HTTP and the disk
        raise OSError(error) from error


def _blocks(rows: Iterable[Any], columns: Sequence[str], part: Part) -> Iterator[bytes]:
    lines, size, missing = [], 0, set(columns)
    for row in rows:
        if columns and isinstance(row, dict):
            missing -= row.keys()
            row = [row.get(column) for column in columns]
        lines.append(text_of(row).replace("\n", " ").replace("\r", " ").encode(errors="replace") + b"\n")
        if (size := size + len(lines[-1])) >= BLOCK:
            yield b"".join(lines)
            lines, size = [], 0
    if columns and missing == set(columns):
        raise InputError(f"The corpus {part} has none of the corpus_columns: {', '.join(columns)}.")
    yield b"".join(lines)


def text_of(value: Any) -> str:
    """All the text in a record, however it is nested: chat data keeps its text in lists of messages."""
    if isinstance(value, dict | list):
        return " ".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bytes) else str(value)
