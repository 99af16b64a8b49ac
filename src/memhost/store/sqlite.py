"""One SQLite connection: opening, migrating, transactions, and what its errors mean."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

import apsw

from memhost.model.diagnostics import Code, MemhostError
from memhost.store.transaction import Transaction

Clock = Callable[[], float]
Schema = Literal["workspace", "control"]

BUSY_SECONDS = 10
SETTINGS = "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000"

_UNREADABLE = (apsw.CorruptError, apsw.NotADBError)
_UNAVAILABLE: dict[type[Exception], str] = {
    apsw.BusyError: "another process has held its lock too long",
    apsw.FullError: "the disk is full",
    apsw.IOError: "the disk reported an error",
    apsw.CantOpenError: "its file cannot be opened; check permissions and the open-file limit",
    apsw.ReadOnlyError: "its file is read-only",
    apsw.NoMemError: "memory ran out",
    apsw.ProtocolError: "its lock could not be taken",
}
STORE_FAILURES: tuple[type[Exception], ...] = (*_UNREADABLE, *_UNAVAILABLE, OSError)
"""Errors of the store as a whole, as opposed to one statement's."""


@contextmanager
def diagnosed() -> Iterator[None]:
    """Turn the store's failures into diagnostics, which name no path."""
    try:
        yield
    except _UNREADABLE:
        message = "the store's file is damaged and was left as it is; restore it from a copy"
        raise MemhostError(Code.STORE_UNREADABLE, message) from None
    except STORE_FAILURES as error:
        cause = error.strerror if isinstance(error, OSError) else _UNAVAILABLE[type(error)]
        raise MemhostError(Code.STORE_UNAVAILABLE, f"the store cannot be used: {cause}") from None


@cache
def _migrations(schema: Schema) -> list[str]:
    folder = files("memhost.store") / "migrations" / schema
    return [script.read_text("utf-8") for script in sorted(folder.iterdir(), key=lambda s: s.name)]


class Database:
    """For one thread at a time."""

    def __init__(self, path: Path | None, schema: Schema, clock: Clock) -> None:
        """Open the file, creating it if need be. With no path, an empty database in memory."""
        self._clock = clock
        with diagnosed():
            self._connection = apsw.Connection(str(path or ":memory:"))
            try:
                self._prepare(_migrations(schema))
            except BaseException:
                self._connection.close()
                raise

    def _prepare(self, migrations: list[str]) -> None:
        self._connection.set_busy_timeout(BUSY_SECONDS * 1000)
        version = self._version(migrations)
        self._connection.execute(SETTINGS).fetchall()
        if version == len(migrations):
            return
        self._switch_to_wal()
        with self._transaction("BEGIN IMMEDIATE"):
            # Read again under the lock: another process may have been first.
            for script in migrations[self._version(migrations) :]:
                self._connection.execute(script)
            self._connection.pragma("user_version", len(migrations))

    def _version(self, migrations: list[str]) -> int:
        version: int = self._connection.pragma("user_version")
        if version > len(migrations):
            message = "the store was written by a newer memhost and was left as it is; upgrade"
            raise MemhostError(Code.STORE_UNREADABLE, message)
        return version

    def _switch_to_wal(self) -> None:
        # This one statement does not wait for a busy database.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._connection.pragma("journal_mode", "wal")
                return
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with diagnosed():
            self._connection.execute(begin)
            try:
                yield
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Excludes every other writer, in any process. Leaving the block commits and fsyncs."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield Transaction(self._connection, self._clock())

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """A snapshot, which neither waits for a writer nor delays one."""
        with self._transaction("BEGIN"):
            yield Transaction(self._connection, self._clock())

    def close(self) -> None:
        self._connection.close(force=True)
