"""The ledger's database: SQLite or PostgreSQL, migrated when opened, with one writer at a time."""

import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from efface.core.errors import MachineError, SettingsError
from efface.store.schema import REVISION

LOCK_WAIT_SECONDS = 300
_ADVISORY_LOCK = 0xEFFACE


class Database:
    def __init__(self, location: Path | str) -> None:
        """Open a SQLite file, or a PostgreSQL URL."""
        self._engine = _sqlite(location) if isinstance(location, Path) else _postgresql(location)
        self._writer: ContextVar[sa.Connection | None] = ContextVar("writer", default=None)
        with self.read() as connection:
            current = _revision(connection) == REVISION
        if not current:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Inside `write`, a read sees what is not committed yet."""
        if writer := self._writer.get():
            yield writer
            return
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise MachineError(f"The ledger's database failed: {error.orig}") from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that holds the write lock from its start, so what it has read stays true.

        One that is opened inside another is part of the outer one.
        """
        if writer := self._writer.get():
            yield writer
            return
        with self.read() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            token = self._writer.set(connection)
            connection.info["after_commit"] = actions = list[Callable[[], None]]()
            try:
                yield connection
                connection.commit()
            finally:
                self._writer.reset(token)
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], None]) -> None:
        """Put off what cannot be rolled back until the open transaction has committed."""
        with self.write() as connection:
            connection.info["after_commit"].append(action)

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.read() as connection:
            return list(connection.execute(query).all())

    def rows_among[T](
        self, query: sa.Select[*tuple[Any, ...]], column: sa.Column[T], values: Iterable[T]
    ) -> list[Any]:
        """The query's rows whose `column` is one of any number of values."""
        return [row for chunk in chunks(values) for row in self.rows(query.where(column.in_(chunk)))]

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "efface.store:migrations")
        with self.write() as connection:
            if _revision(connection) > REVISION:
                raise SettingsError("The ledger was written by a newer version of Efface. Upgrade Efface.")
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)


def chunks[T](values: Iterable[T]) -> Iterator[list[T]]:
    """Lists that are short enough to be one statement's parameters."""
    rest = iter(values)
    while chunk := list(itertools.islice(rest, 5000)):
        yield chunk


def _revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table("alembic_version"):
        return ""
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or ""


def _sqlite(path: Path) -> sa.Engine:
    # SQLite gives its journal the mode of the database file.
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # Switching to WAL does not wait for other processes, so two first openers must take turns.
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            from filelock import FileLock

            with FileLock(path.with_suffix(".lock"), mode=0o600):
                connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -64000"
        )

    return engine


def _postgresql(url: str) -> sa.Engine:
    scheme, _, rest = url.partition("://")
    try:
        if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
            raise ValueError(scheme)
        return sa.create_engine(f"postgresql+psycopg://{rest}", pool_pre_ping=True)
    except ValueError, sa.exc.ArgumentError:
        # The URL is not quoted, because it may hold a password.
        raise SettingsError(
            "`ledger.url` must look like postgresql://user:password@host:5432/database."
        ) from None
