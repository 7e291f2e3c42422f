"""One home folder with its settings, ledger and vault. Every operation takes a workspace."""

import getpass
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from efface.core.settings import Settings
from efface.operations.settings import home_folder, load_settings
from efface.store.database import Database
from efface.store.keys import KeyStore
from efface.store.ledger import Ledger
from efface.store.vault import Vault


@dataclass(frozen=True)
class Workspace:
    """Use it in a `with` block to close its database connections at the end."""

    home: Path
    settings: Settings
    ledger: Ledger
    vault: Vault

    @classmethod
    def open(cls, home: Path | None = None, settings: Settings | None = None) -> Self:
        """Open the workspace, or create it. The defaults are `EFFACE_HOME` and `efface.toml`."""
        home = home or home_folder()
        settings = settings or load_settings(home)
        for folder in (home, home / "vault"):
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        database = Database(ledger_location(home, settings))
        vault = Vault(database, KeyStore(key_file(home, settings)), home / "vault")
        return cls(home, settings, Ledger(database, vault, settings.ledger), vault)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.database.close()


def ledger_location(home: Path, settings: Settings) -> Path | str:
    return settings.ledger.url or home / "ledger.db"


def key_file(home: Path, settings: Settings) -> Path:
    return settings.ledger.keys or home / "keys" / "vault.db"


def default_actor() -> str:
    """Who is recorded as making a change: `EFFACE_ACTOR`, or else the user's login name."""
    try:
        return os.environ.get("EFFACE_ACTOR") or getpass.getuser()
    except OSError:  # A container may run under a user id that has no name.
        return f"uid-{os.getuid()}"
