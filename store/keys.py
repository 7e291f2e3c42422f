"""The vault's keys, in a file of their own, so that a copy of the ledger holds nothing readable."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from efface.core.errors import MachineError, SettingsError
from efface.store.database import LOCK_WAIT_SECONDS, chunks

VERSION = 1
_DESTROYED = bytes(32)


class KeyStore:
    """Rows are only appended, and a key is destroyed by zeroing it in place: SQLite then leaves no copy."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            path.touch(mode=0o600)
        with self._open() as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise SettingsError(f"{path} was written by a newer version of Efface. Upgrade Efface.")
            if version == 0:
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS keys (owner TEXT NOT NULL UNIQUE, key BLOB NOT NULL)"
                )
                connection.execute("CREATE TABLE IF NOT EXISTS copies (path TEXT NOT NULL UNIQUE)")
                connection.execute(f"PRAGMA user_version = {VERSION}")

    def create(self, owners: Iterable[str]) -> None:
        """Give a key to each owner that never had one."""
        with self._open() as connection:
            rows = ((owner, secrets.token_bytes(32)) for owner in owners)
            connection.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", rows)

    def get(self, owners: Iterable[str]) -> dict[str, bytes]:
        """The keys that exist. They are never cached, so a running process also loses a destroyed key."""
        found: dict[str, bytes] = {}
        with self._open() as connection:
            for chunk in chunks(owners):
                query = (
                    f"SELECT owner, key FROM keys WHERE key != ? AND owner IN ({','.join('?' * len(chunk))})"
                )
                found.update(connection.execute(query, [_DESTROYED, *chunk]))
        return found

    def destroy(self, owners: Iterable[str]) -> None:
        with self._open() as connection:
            connection.executemany(
                "UPDATE keys SET key = ? WHERE owner = ?", ((_DESTROYED, o) for o in owners)
            )
        self.update_copies()

    def absorb(self, other: KeyStore) -> None:
        """Take over another store's keys. A key that either has destroyed stays destroyed."""
        with other._open() as source, self._open() as connection:
            connection.executemany(
                "INSERT INTO keys VALUES (?1, ?2) ON CONFLICT (owner) DO UPDATE SET key = ?2 WHERE key != ?3",
                ((*row, _DESTROYED) for row in source.execute("SELECT owner, key FROM keys")),
            )

    def add_copy(self, path: Path) -> None:
        """From now on, a key that is destroyed here is destroyed in that backup too."""
        with self._open() as connection:
            connection.execute("INSERT OR IGNORE INTO copies VALUES (?)", [str(path.absolute())])

    def update_copies(self) -> list[Path]:
        """Returns the copies that are out of reach. They catch up at a later call."""
        with self._open() as connection:
            paths = [Path(path) for (path,) in connection.execute("SELECT path FROM copies")]
        missed = []
        for path in paths:
            try:
                path.stat()
                copy = KeyStore(path)
                copy.destroy(self.destroyed() - copy.destroyed())
            except OSError, MachineError:
                missed.append(path)
        return missed

    def owners(self) -> set[str]:
        with self._open() as connection:
            return {owner for (owner,) in connection.execute("SELECT owner FROM keys")}

    def destroyed(self) -> set[str]:
        with self._open() as connection:
            return {
                owner for (owner,) in connection.execute("SELECT owner FROM keys WHERE key = ?", [_DESTROYED])
            }

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                yield connection
        except sqlite3.DatabaseError as error:
            raise MachineError(f"The vault's keys in {self.path} cannot be used: {error}") from error
