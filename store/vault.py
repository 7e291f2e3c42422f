"""Personal data, encrypted with AES-256-GCM under the key of its owner: a request or a batch.

Records lie in the ledger's database, so they commit with the transaction that is open. Raw bytes, which
may be large, lie in files. Destroying an owner's key makes both unreadable, in backups too.
"""

import functools
import hmac
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from efface.core.errors import CheckFailed, InputError, SettingsError
from efface.core.files import write_whole
from efface.store.database import Database, chunks
from efface.store.keys import KeyStore
from efface.store.schema import sealed

if TYPE_CHECKING:
    from pydantic import TypeAdapter


WORKSPACE = "workspace"
"""The owner of what belongs to no request and no batch. Its key is never destroyed."""
_VERSION = b"\x01"
_NONCE = 12


class NotInVault(InputError):
    """The record was never stored, or its key was destroyed."""


class Vault:
    """Names of records are stored in clear: build them from fixed words and random ids."""

    def __init__(self, database: Database, keys: KeyStore, folder: Path) -> None:
        self._database = database
        self.keys = keys
        self._folder = folder
        if not self.has(WORKSPACE, "tag-key"):
            with database.write():
                if not self.has(WORKSPACE, "tag-key"):
                    keys.create([WORKSPACE])
                    self.put(WORKSPACE, "tag-key", secrets.token_hex(32))
        try:
            self._tag_key = bytes.fromhex(self.get(WORKSPACE, "tag-key", str))
        except NotInVault, CheckFailed:
            raise SettingsError(
                f"{keys.path} does not hold this ledger's keys. Restore them, or set `ledger.keys`."
            ) from None

    def tag(self, purpose: str, text: str) -> bytes:
        """A keyed hash, to be stored in clear: without the key, no guess can be tested against it."""
        return hmac.digest(self._tag_key, f"{purpose}\0{text}".encode(errors="surrogatepass"), "sha256")[:16]

    def put(self, owner: str, name: str, record: object) -> None:
        """Store, or replace, anything that pydantic can write: dataclasses, tuples, dicts, text, numbers."""
        self.put_all(name, {owner: record})

    def put_all(self, name: str, records: Mapping[str, object]) -> None:
        """Store one record for each of many owners."""
        with self._database.write() as connection:
            for owners in chunks(records):
                keys = self._keys(owners)
                rows = [
                    {"owner": o, "name": name, "ciphertext": _seal(keys[o], o, name, _encode(records[o]))}
                    for o in owners
                ]
                connection.execute(sa.delete(sealed).where(sealed.c.owner.in_(owners), sealed.c.name == name))
                connection.execute(sa.insert(sealed), rows)

    def get[T](self, owner: str, name: str, kind: type[T]) -> T:
        """The record as a `kind`, such as `Request` or `tuple[Exchange, ...]`."""
        found = self.get_all([owner], name, kind)
        if owner not in found:
            self._keys([owner])
            raise NotInVault(f"The vault holds no {name} of {owner}.")
        return found[owner]

    def get_all[T](self, owners: Iterable[str], name: str, kind: type[T]) -> dict[str, T]:
        """The records by owner, in the owners' order. Those who have none, or no key, are left out."""
        owners = list(owners)
        query = sa.select(sealed.c.owner, sealed.c.ciphertext).where(sealed.c.name == name)
        stored = dict(self._database.rows_among(query, sealed.c.owner, owners))
        keys = self.keys.get(stored)
        decode: Any = bytes.decode if kind is str else _adapter(kind).validate_json  # type: ignore[arg-type]
        return {o: decode(_open(keys[o], o, name, stored[o])) for o in owners if o in keys}

    def has(self, owner: str, name: str) -> bool:
        """Whether a record, or raw bytes, are stored under this name."""
        query = sa.select(sealed.c.owner).where(sealed.c.owner == owner, sealed.c.name == name)
        return bool(self._database.rows(query)) or (self._folder / owner / name).exists()

    def put_bytes(self, owner: str, name: str, content: bytes) -> None:
        """Store, or replace, raw bytes such as a checkpoint. They appear whole or not at all."""
        write_whole(self._folder / owner / name, _seal(self._keys([owner])[owner], owner, name, content))

    def get_bytes(self, owner: str, name: str) -> bytes:
        key = self._keys([owner])[owner]
        try:
            return _open(key, owner, name, (self._folder / owner / name).read_bytes())
        except FileNotFoundError:
            raise NotInVault(f"The vault holds no {name} of {owner}.") from None

    def destroy(self, owners: Iterable[str]) -> None:
        """Destroy the owners' keys, for good, and delete what they encrypted."""
        with self._database.write() as connection:
            for chunk in chunks(owners):
                self.keys.destroy(chunk)
                connection.execute(sa.delete(sealed).where(sealed.c.owner.in_(chunk)))
                for owner in chunk:
                    shutil.rmtree(self._folder / owner, ignore_errors=True)

    def _keys(self, owners: list[str]) -> dict[str, bytes]:
        keys = self.keys.get(owners)
        if missing := set(owners) - keys.keys():
            raise NotInVault(
                f"The vault has no key for {min(missing)}: it was shredded, or its batch has ended."
            )
        return keys


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _encode(record: object) -> bytes:
    if isinstance(record, str):
        return record.encode(errors="replace")
    from pydantic_core import to_json

    # Losses and log-probabilities can be infinite or NaN, and must come back so.
    return to_json(record, inf_nan_mode="constants")


def _seal(key: bytes, owner: str, name: str, content: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE)
    # The place is authenticated too, so one record cannot be passed off as another.
    return _VERSION + nonce + AESGCM(key).encrypt(nonce, content, f"{owner}/{name}".encode())


def _open(key: bytes, owner: str, name: str, stored: bytes) -> bytes:
    if stored[:1] > _VERSION:
        raise SettingsError(
            f"The {name} of {owner} was written by a newer version of Efface. Upgrade Efface."
        )
    nonce, ciphertext = stored[1 : 1 + _NONCE], memoryview(stored)[1 + _NONCE :]
    try:
        return AESGCM(key).decrypt(nonce, ciphertext, f"{owner}/{name}".encode())
    except InvalidTag, ValueError:
        raise CheckFailed(f"The {name} of {owner} in the vault is damaged, or was changed.") from None
