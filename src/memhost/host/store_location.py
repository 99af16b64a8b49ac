"""Chooses and opens the host's own store."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from memhost.host.configuration import StrPath, data_folder
from memhost.store.protocol import Clock, Store
from memhost.store.sqlite.store import SqliteStore
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import StoreSettings


@dataclass(frozen=True)
class StoreLocation:
    folder: Path
    database_url: str | None = field(repr=False)
    """If there is one, the folder is not used."""

    @classmethod
    def of(cls, data_dir: StrPath | None, database_url: str | None) -> "StoreLocation":
        """Prefer an argument to the environment, and then a database to a folder."""
        if not database_url and not data_dir:
            database_url = os.environ.get("MEMHOST_DATABASE_URL")
        return cls(data_folder(data_dir), (database_url or "").strip() or None)

    def open(self, clock: Clock, settings: StoreSettings) -> Store:
        """Return the store, which connects on first use."""
        if not self.database_url:
            return SqliteStore(self.folder, clock, settings)
        try:
            from memhost.store.postgres.store import PostgresStore
        except ImportError:
            message = "PostgreSQL needs the `postgres` extra: pip install 'memhost[postgres]'"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
        return PostgresStore(self.database_url, settings)
