"""From the bytes of one file, in any format that is read, to its records. Nothing is written to disk."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError, PasswordError

from efface.core.errors import InputError
from efface.core.settings.intake import IntakeSettings
from efface.intake.columns import Columns
from efface.intake.decoding import decoded
from efface.intake.json_records import json_records, object_records
from efface.intake.limits import MAX_BYTES, check_bytes, check_rows
from efface.intake.tables import Record, delimited_grid, find_delimiter, grid_records
from efface.intake.workbooks import workbook_grid

_COMPRESSED: dict[str, Callable[[io.BytesIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (
    OSError,
    ValueError,
    OverflowError,
    NotImplementedError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    CalamineError,
    pyarrow.ArrowException,
)


class Table(NamedTuple):
    records: list[Record]
    size: int
    """In bytes, unpacked."""
    semicolons: bool = False


def read_table(name: str, content: bytes, settings: IntakeSettings, columns: Columns) -> Table:
    check_bytes(len(content))
    try:
        content = _unpacked(name, content)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            _check_archive(content)
            records = grid_records(workbook_grid(content, settings.sheet, columns), columns)
        elif content.startswith(b"PAR1"):
            records = _parquet_records(content)
        elif content.startswith(b"\xff\xff\xff\xff"):  # the Arrow stream that `datasets` saves
            records = _arrow_records(pyarrow.ipc.open_stream(content))
        else:
            return _text_table(content, settings.encoding, columns)
        return Table(_within_limit(records), len(content))
    except PasswordError:
        raise InputError("It is protected by a password. Save it without one.") from None
    except RecursionError:
        raise InputError("It is nested too deeply.") from None
    except _DAMAGED as error:
        raise InputError(f"It is damaged, or in a format that is not read ({error}).") from None


def _within_limit(records: Iterable[Record]) -> list[Record]:
    kept = []
    for record in records:
        kept.append(record)
        check_rows(len(kept))
    return kept


def _unpacked(name: str, content: bytes) -> bytes:
    suffix = PurePath(name).suffix.lower()
    if suffix in _COMPRESSED:
        content = _COMPRESSED[suffix](io.BytesIO(content)).read(MAX_BYTES + 1)
    elif suffix == ".zip":
        _check_archive(content)
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [member for member in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", member)]
        if len(members) != 1:
            raise InputError(f"An archive must hold one file, and it holds {len(members)}.")
        content = archive.read(members[0])
    check_bytes(len(content))
    return content


def _check_archive(content: bytes) -> None:
    if not content.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_bytes(sum(member.file_size for member in archive.infolist()))
    try:
        intact = archive.testzip() is None  # A member that is longer than it claims fails its checksum.
    except RuntimeError:
        raise InputError("It is protected by a password or packed in a rare way. Unpack it first.") from None
    if not intact:
        raise zipfile.BadZipFile("a checksum is wrong")


def _parquet_records(content: bytes) -> Iterator[Record]:
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    check_rows(file.metadata.num_rows)
    check_bytes(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
    # Small batches: a repeated value is stored once, so the sizes above can be far below the truth.
    return _arrow_records(file.iter_batches(batch_size=64))


def _arrow_records(batches: Iterable[Any]) -> Iterator[Record]:
    row = size = 0
    for batch in batches:
        size += batch.nbytes
        check_bytes(size)
        check_rows(row + batch.num_rows)
        for item in batch.to_pylist():
            row += 1
            item.pop("__index_level_0__", None)  # left by pandas
            yield from object_records(row, item)


def _text_table(content: bytes, encoding: str | None, columns: Columns) -> Table:
    text = decoded(content, encoding).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # Before anything is parsed: even laid out at length, a record has fewer lines and objects than this.
    check_rows(max(text.count("\n"), text.count("{")) // 25)
    # The fence around a table that was copied from a chat or a README.
    lines = re.sub(r"\A```\w*(\n.*\n)```\s*\Z", r"\1", text, flags=re.DOTALL).split("\n")
    first = next((line.strip() for line in lines if line.strip() and not line.startswith("//")), "")
    if not first:
        raise InputError("It is empty.")
    if re.match(r'\{|\[\s*($|[\[\]{"])', first):
        return Table(_within_limit(json_records(lines, columns)), len(content))
    delimiter = find_delimiter(lines, columns)
    records = grid_records(delimited_grid(lines, delimiter), columns)
    return Table(_within_limit(records), len(content), semicolons=delimiter == ";")
