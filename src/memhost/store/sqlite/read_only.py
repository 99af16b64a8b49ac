"""Read a database that this process cannot write to, while other processes may be writing.

SQLite needs the `-wal` and `-shm` files to share a database with a writer, and cannot create them
here. So each transaction takes SQLite's shared lock, which stops a closing writer from
checkpointing and removing them, and then connects in the way that suits the files that it finds.
Without both files, a new writer cannot see this reader. That matters only if it checkpoints during
the read, which changes the file's time, and the read then fails as one to retry.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import apsw

from memhost.store.protocol import Clock
from memhost.store.sqlite.database import Database, Schema, empty_database
from memhost.store.sqlite.errors import DAMAGE, translate_errors
from memhost.store.transaction import Transaction
from memhost.store.waits import waiting
from memhost.types.diagnostics import Code, MemhostError

_RETRY_SECONDS = 0.005
_VFS_NAME = "memhost-read-only"
# What a reader meets while a writer creates, recovers or removes the side files.
_TRANSIENT = (apsw.BusyError, apsw.ReadOnlyError, apsw.ProtocolError)


def is_read_only(path: Path) -> bool:
    """Return whether this process may not write to an existing database, or beside it."""
    if not os.access(path.parent, os.W_OK):
        return True
    # Some sandboxes refuse only the opening itself, which `os.access` does not foresee.
    with closing(apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)) as connection:
        return connection.readonly("main")


class _SharedFile(apsw.VFSFile):
    def xLock(self, level: int) -> None:  # noqa: N802
        super().xLock(apsw.SQLITE_LOCK_SHARED)


class _SharedVfs(apsw.VFS):
    """Grants exclusive mode, in which SQLite reads a log without `-shm`, on a shared lock."""

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:  # noqa: N802
        return _SharedFile("", name, flags)


@cache
def _shared_vfs() -> apsw.VFS:
    return _SharedVfs(_VFS_NAME, "")


class ReadOnlyDatabase(Database):
    """Only reads. It holds no lock between transactions, and upgrades only a temporary copy."""

    def __init__(self, path: Path, schema: Schema, clock: Clock, lock_seconds: float) -> None:
        super().__init__(path, schema, clock, lock_seconds)
        self._connection.close()
        self._quarantine = None
        self._upgraded: apsw.Connection | None = None
        self._upgraded_from: tuple[int, ...] | None = None
        self._has_log = False

    def _stamp(self) -> tuple[int, ...]:
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _begin(self, stack: ExitStack) -> tuple[int, ...] | None:
        """Connect and begin. Return the file's stamp if writers cannot see this reader."""
        # Lock through SQLite: closing any other descriptor would drop all this process's locks.
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_MAIN_DB
        lock = apsw.VFSFile("", str(self._path), [flags, 0])
        stack.callback(lock.xClose)
        lock.xLock(apsw.SQLITE_LOCK_SHARED)
        stamp, real = self._stamp(), self._path.resolve()
        log = Path(f"{real}-wal")
        is_shared = log.exists() and Path(f"{real}-shm").exists()
        self._has_log = is_shared or (log.exists() and log.stat().st_size > 0)
        self._inode, uri = stamp[0], real.as_uri()
        if not self._has_log:
            uri += "?immutable=1"
        elif not is_shared:
            _shared_vfs()
            uri += f"?vfs={_VFS_NAME}"
        self._connection = apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        stack.callback(self._connection.close, True)
        self._skip_final_checkpoint()
        with suppress(*DAMAGE, apsw.SQLError, UnicodeDecodeError):  # `_transaction` reports them
            if not is_shared:
                self._connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
            self._connection.execute("PRAGMA temp_store = MEMORY")
            self._connection.execute("BEGIN; PRAGMA user_version").fetchall()
        return None if is_shared else stamp

    @contextmanager
    def _snapshot(self) -> Iterator[int]:
        deadline = time.monotonic() + self._lock_seconds
        with translate_errors(), ExitStack() as stack:
            while True:
                try:
                    stamp = self._begin(stack)
                    break
                except _TRANSIENT:
                    stack.close()
                    if time.monotonic() > deadline:
                        raise
                    with waiting:
                        time.sleep(_RETRY_SECONDS)
            try:
                with self._transaction("" if self._connection.in_transaction else "BEGIN") as found:
                    yield found
            finally:
                # This also replaces any error that the changed pages caused.
                if stamp and stamp != self._stamp():
                    message = "another process rewrote the store during this read; retry"
                    raise MemhostError(Code.STORE_UNAVAILABLE, message) from None

    def refuse_newer(self) -> None:
        with self._snapshot():
            pass

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        if not os.path.lexists(self._path):  # deleted since the last read
            self.empty = True
        else:
            with self._snapshot() as version:
                if version:
                    with self._current(version):
                        yield self._tx()
                    return
        with empty_database(self._schema, self._clock()) as tx:
            yield tx

    @contextmanager
    def _current(self, version: int) -> Iterator[None]:
        """Use an upgraded copy in place of an older file. Keep it while the file is unchanged."""
        if version == len(self._migrations):
            yield
            return
        original, stamp = self._connection, None if self._has_log else self._stamp()
        try:
            if not stamp or stamp != self._upgraded_from:
                self.close()
                # In memory, because a sandbox may have no folder for temporary files.
                self._connection = self._upgraded = apsw.Connection(":memory:")
                with self._connection.backup("main", original, "main") as copying:
                    copying.step()
                self._connection.execute("PRAGMA temp_store = MEMORY")
                with self._connection:
                    self._migrate(version)
                self._upgraded_from = stamp
            assert self._upgraded
            self._connection = self._upgraded
            with self._connection:
                yield
        finally:
            self._connection = original

    def close(self) -> None:
        if self._upgraded:
            self._upgraded.close(force=True)
        self._upgraded = self._upgraded_from = None
