"""Digests of model and adapter folders, which anyone can recompute with `sha256sum`."""

import hashlib
from pathlib import Path

from efface.core.errors import InputError

# Everything that decides how a model answers: weights, configuration, tokenizer, chat template, code.
MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "*.py")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """SHA-256 of the `sha256sum` listing of the folder's model files, sorted by name."""
    names = sorted({path.name for pattern in MODEL_FILES for path in folder.glob(pattern)})
    if not any(name.endswith(".safetensors") for name in names):
        raise InputError(f"{folder} holds no safetensors weights.")
    listing = "".join(f"{file_digest(folder / name)}  {name}\n" for name in names)
    return hashlib.sha256(listing.encode()).hexdigest()


def tree_digest(path: Path) -> str:
    """A file's SHA-256. For a folder, that of the `sha256sum` lines of all its files, sorted by name."""
    if path.is_file():
        return file_digest(path)
    names = sorted(each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file())
    return hashlib.sha256(
        "".join(f"{file_digest(path / name)}  {name}\n" for name in names).encode()
    ).hexdigest()
