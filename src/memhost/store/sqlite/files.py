"""Create, open and remove database files safely while other processes use them.

A process with a removed file open would go on acknowledging writes to it. So a file is emptied in
place, and the last process to close it removes it, under a folder lock that excludes opening. A new
file is renamed into place only once its image is on disk, so a zero-length file is always damage.
"""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import apsw

from memhost.store.disk import sync_file, sync_folder
from memhost.store.protocol import Clock
from memhost.store.sqlite import errors
from memhost.store.sqlite.database import Database, Schema, new_file_image
from memhost.store.sqlite.errors import translate_errors
from memhost.store.sqlite.read_only import ReadOnlyDatabase, is_read_only
from memhost.store.waits import waiting
from memhost.types.base import new_id
from memhost.types.diagnostics import MemhostError


@dataclass(frozen=True)
class DatabaseFile:
    data_folder: Path
    path: Path
    schema: Schema
    clock: Clock
    lock_seconds: float

    def exists(self) -> bool:
        # Not `Path.exists`, for which a data folder that is a file would read as empty.
        with translate_errors():
            try:
                self.path.stat()
            except FileNotFoundError:
                require_no_file_above(self.path)
                return False
        return True

    def _connect(self) -> Database:
        return Database(self.path, self.schema, self.clock, self.lock_seconds)

    def _with_suffix(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    def is_read_only(self) -> bool:
        """Return whether this process may not write to the file, or may not create it."""
        with suppress(apsw.CantOpenError):
            if self.exists():
                return is_read_only(self.path)
        folder = next(filter(os.path.exists, self.path.parents))
        return folder.is_dir() and not os.access(folder, os.W_OK)

    def _refuse_read_only(self) -> None:
        if self.is_read_only():
            raise errors.read_only()

    def _create(self) -> None:
        if not self.path.parent.is_dir():
            self.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            # SQLite syncs the file's own folder.
            sync_folder(self.data_folder)
            sync_folder(self.data_folder.parent)
        temporary = self._with_suffix(f"-{new_id('new')}")
        try:
            temporary.touch(0o644)  # as SQLite would
            with temporary.open("wb") as file:
                file.write(new_file_image(self.schema))
                sync_file(file)
            with _locked(self.data_folder, exclusive=True):
                if self.exists():
                    return
                # Side files of a removed database would be mistaken for this one's.
                for suffix in ("-wal", "-shm", "-journal", errors.QUARANTINE_SUFFIX):
                    self._with_suffix(suffix).unlink(missing_ok=True)
                with suppress(FileExistsError):  # Windows, which has no lock, refuses instead
                    temporary.rename(self.path)
        finally:
            temporary.unlink(missing_ok=True)

    def open_to_read(self) -> Database | None:
        with translate_errors():
            if self.exists() and self.is_read_only():
                return ReadOnlyDatabase(self.path, self.schema, self.clock, self.lock_seconds)
            return self._open()

    def open(self, *, create: bool) -> Database | None:
        with translate_errors():
            if create or self.exists():
                self._refuse_read_only()
            while not (database := self._open()) and create:
                self._create()
        return database

    def _open(self) -> Database | None:
        if not self.exists():
            return None
        with _locked(self.path.parent, exclusive=False):
            if not self.exists():
                return None
            database = self._connect()
            try:
                database.prepare()
            except BaseException:
                database.close()
                raise
        return database

    def close(self, database: Database) -> None:
        database.close()
        if database.empty and not isinstance(database, ReadOnlyDatabase):
            with (
                suppress(MemhostError, OSError),
                _locked(self.path.parent, exclusive=True, wait=False),
            ):
                with closing(self._connect()) as last:
                    unused = last.is_empty_and_alone()
                if unused:
                    self.path.unlink()

    def empty(self, alongside: Callable[[], AbstractContextManager[object]]) -> bool:
        """Empty the file with `Database.reset`, and remove it if no other process has it open."""
        if not self.exists():
            return False
        with translate_errors(), _locked(self.path.parent, exclusive=False):
            if not self.exists():
                return False
            self._refuse_read_only()
            database = self._connect()
            try:
                existed = database.reset(alongside)
            except BaseException:
                database.close()
                raise
        self.close(database)
        return existed


def require_no_file_above(missing: Path) -> None:
    """Raise `NotADirectoryError` for a path under a file, which Windows only calls missing."""
    if sys.platform == "win32" and any(parent.is_file() for parent in missing.parents):
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(missing))


@contextmanager
def _locked(folder: Path, *, exclusive: bool, wait: bool = True) -> Iterator[None]:
    if sys.platform == "win32":  # where an open file cannot be removed anyway
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        with waiting:
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
