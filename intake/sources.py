"""Opening a file, an upload or a `datasets` source."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from efface.core.errors import InputError
from efface.core.intake import Source, Upload
from efface.core.settings.intake import IntakeSettings
from efface.core.telemetry import switch_off_telemetry
from efface.intake.columns import Columns
from efface.intake.formats import Table, read_table
from efface.intake.limits import MAX_BYTES, check_bytes, check_rows

# One slash will do, since that is what a path makes of two.
_HUB = re.compile(r"hf:/*(?:datasets/)?(?P<name>[^:#]+)(?::(?P<config>[^#]+))?(?:#(?P<split>.+))?")


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Say which source an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.name if isinstance(source, Upload) else source}: {error}") from None


def folder_of(source: Source) -> Path | None:
    """Where the documents that a source names are looked for. What comes from elsewhere can name none."""
    return (
        None if isinstance(source, Upload) or _HUB.fullmatch(str(source)) else Path(source).absolute().parent
    )


def open_table(source: Source, settings: IntakeSettings, columns: Columns) -> Table:
    """The source's records. Those of a data set in several files are counted through."""
    files = _files(source)
    try:
        table = read_table(*next(files), settings, columns)
        for name, content in files:
            more = read_table(name, content, settings, columns)
            last = table.records[-1].row if table.records else 0
            table.records.extend(record._replace(row=last + record.row) for record in more.records)
            table = table._replace(size=table.size + more.size)
            check_rows(len(table.records))
            check_bytes(table.size)
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None
    return table


def _files(source: Source) -> Iterator[tuple[str, bytes]]:
    if isinstance(source, Upload):
        yield source.name, source.content
    elif hub := _HUB.fullmatch(str(source)):
        yield from _dataset_files(**hub.groupdict())
    elif (path := Path(source)).is_dir() and not _was_saved(path):
        yield from _dataset_files(str(path.absolute()))
    else:
        for each in _saved_files(path) if path.is_dir() else [path]:
            check_bytes(each.stat().st_size)
            with each.open("rb") as file:
                yield each.name, file.read(MAX_BYTES + 1)


def _was_saved(folder: Path) -> bool:
    return (folder / "state.json").exists() or (folder / "dataset_dict.json").exists()


def _saved_files(folder: Path) -> list[Path]:
    """The files that `save_to_disk` wrote."""
    states = [*folder.glob("state.json"), *folder.glob("*/state.json")]
    if len(states) != 1:
        splits = ", ".join(sorted(str(state.parent) for state in states))
        raise InputError(f"Name the folder of one split: {splits}.")
    try:
        return [
            states[0].with_name(file["filename"])
            for file in json.loads(states[0].read_bytes())["_data_files"]
        ]
    except ValueError, KeyError, TypeError:
        raise InputError("Its state.json was not written by `datasets`.") from None


def _dataset_files(
    name: str, config: str | None = None, split: str | None = None
) -> Iterator[tuple[str, bytes]]:
    """`datasets` only finds the files. Its loaders would cache them in clear, and turn 007 into 7."""
    switch_off_telemetry()
    import datasets
    import fsspec

    try:
        with tempfile.TemporaryDirectory() as cache:
            splits = datasets.load_dataset_builder(name, config, cache_dir=cache).config.data_files or {}
        if split is None and len(splits) == 1:
            [split] = splits
        if split not in splits:
            raise ValueError(
                f"Name one of its splits, with #SPLIT or by its file: {', '.join(map(str, splits))}"
            )
        for address in splits[split]:
            # A data set's card may list any address, and only the set's own files are its rows.
            if not address.startswith(("hf://datasets/", name)):
                raise ValueError("It lists a file from elsewhere")
            system, path = fsspec.url_to_fs(address)
            with system.open(path, "rb") as file:
                yield address, file.read(MAX_BYTES + 1)
    except Exception as error:  # `datasets`, the hub's client and HTTP have no root exception in common.
        raise InputError(f"The data set cannot be read: {str(error).rstrip('.')}.") from None
