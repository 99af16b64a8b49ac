"""Opening and removing database files, safely beside other processes.

A process that has a removed file open would go on acknowledging writes to it. So a file is emptied
in place, and whoever closes it last removes it. A lock on its folder keeps that apart from opening.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memhost.model.diagnostics import MemhostError
from memhost.store.protocol import Clock
from memhost.store.sqlite.database import Database, Schema
from memhost.store.sqlite.failures import diagnosed


@dataclass(frozen=True)
class DatabaseFile:
    path: Path
    schema: Schema
    clock: Clock
    lock_seconds: float

    def exists(self) -> bool:
        # Not `Path.exists`, for which a data folder that is a file would read as empty.
        with diagnosed():
            try:
                self.path.stat()
            except FileNotFoundError:
                return False
        return True

    def _connect(self, *, create: bool = False) -> Database:
        return Database(self.path, self.schema, self.clock, self.lock_seconds, create=create)

    def open(self, *, create: bool) -> Database | None:
        if not create and not self.exists():
            return None
        with diagnosed(), _locked(self.path.parent, alone=False):
            if not create and not self.exists():
                return None
            database = self._connect(create=create)
            try:
                database.prepare()
            except BaseException:
                database.close()
                raise
        return database

    def close(self, database: Database) -> None:
        database.close()
        if database.empty:
            with suppress(MemhostError, OSError), _locked(self.path.parent, alone=True):
                with closing(self._connect()) as last:
                    unused = last.is_empty_and_alone()
                if unused:
                    self.path.unlink()

    def empty(self) -> bool:
        """Returns whether it held anything."""
        if not self.exists():
            return False
        with diagnosed(), _locked(self.path.parent, alone=False):
            if not self.exists():
                return False
            with closing(self._connect()) as database:
                return database.reset()


@contextmanager
def _locked(folder: Path, *, alone: bool) -> Iterator[None]:
    if sys.platform == "win32":  # where an open file cannot be removed anyway
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
