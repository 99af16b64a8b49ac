"""One SQLite connection: its transactions, and its migrations.

Every transaction reads the file's version first, since another process may have upgraded or
emptied it. At version 0 the file is empty, and stands for something that does not exist.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import apsw

from memhost.model.diagnostics import Code, MemhostError
from memhost.store import versions
from memhost.store.protocol import Clock
from memhost.store.sqlite.failures import DAMAGE, STORE_FAILURES, diagnosed
from memhost.store.sqlite.full_text import Fts5
from memhost.store.transaction import FullText, Row, Transaction

Schema = Literal["workspace", "control"]

SETTINGS = "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000"
_CHUNK, _OVERLAP = 1024**2, 8192


def migrations(schema: Schema) -> list[str]:
    return versions.scripts(__package__, f"migrations/{schema}")


class SqliteTransaction(Transaction):
    failures = STORE_FAILURES

    def __init__(self, connection: apsw.Connection, now: float) -> None:
        self._connection = connection
        self.now = now

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        return self._connection.execute(sql)

    def damage(self) -> list[str]:
        # FTS5 checks by what it last read of an index, and would take a change since for damage.
        for table in self.column("SELECT name FROM pragma_table_list WHERE type = 'virtual'"):
            with suppress(*DAMAGE):
                self.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH 'a' LIMIT 1")
        return [line for line in self.column("PRAGMA integrity_check(10)") if line != "ok"]

    @property
    def full_text(self) -> FullText:
        return Fts5(self)

    @property
    def is_open(self) -> bool:
        return self._connection.in_transaction


@contextmanager
def scratch(schema: Schema, now: float, version: int | None = None) -> Iterator[Transaction]:
    """An empty database that keeps nothing. If it grows large, it spills to a temporary file."""
    with diagnosed(), closing(apsw.Connection("")) as connection:
        connection.execute("BEGIN")
        for script in migrations(schema)[:version]:
            connection.execute(script)
        yield SqliteTransaction(connection, now)


class Database:
    """For one thread at a time."""

    def __init__(
        self, path: Path, schema: Schema, clock: Clock, lock_seconds: float, *, create: bool
    ) -> None:
        self.empty = False
        """As the last transaction left it."""
        self._schema = schema
        self._migrations = migrations(schema)
        self._clock = clock
        self._lock_seconds = lock_seconds
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        with diagnosed():
            self._connection = apsw.Connection(str(path), flags)
            self._connection.set_busy_timeout(int(lock_seconds * 1000))

    def prepare(self) -> None:
        """From here on SQLite holds a shared lock on the file, which shows that it is in use."""
        with self._transaction("BEGIN") as version:
            pass
        with diagnosed():
            self._connection.execute(SETTINGS).fetchall()
            if not version:
                self._switch_to_wal()
                self._connection.pragma("user_version")

    def _switch_to_wal(self) -> None:
        # This one statement does not wait for a busy database.
        deadline = time.monotonic() + self._lock_seconds
        while True:
            try:
                self._connection.pragma("journal_mode", "wal")
                return
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[int]:
        connection = self._connection
        with diagnosed():
            try:
                [(version,)] = connection.execute(f"{begin}; PRAGMA user_version")
                versions.refuse_newer(version, len(self._migrations))
                self.empty = version <= 0
                if self.empty and connection.execute("SELECT 1 FROM sqlite_schema").fetchall():
                    message = "the store's file is another program's, and was left as it is"
                    raise MemhostError(Code.STORE_UNREADABLE, message)
                yield max(version, 0)
                connection.execute("COMMIT")
            except DAMAGE:
                connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # leave it as it is
                raise
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Transaction]:
        with self._transaction("BEGIN IMMEDIATE") as version:
            if not version and not create:
                with scratch(self._schema, self._clock()) as tx:
                    yield tx
                return
            if version < len(self._migrations):
                for script in self._migrations[version:]:
                    self._connection.execute(script)
                self._connection.pragma("user_version", len(self._migrations))
            yield SqliteTransaction(self._connection, self._clock())
        self.empty = False

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        while True:
            with self._transaction("BEGIN") as version:
                if version == len(self._migrations):
                    yield SqliteTransaction(self._connection, self._clock())
                    return
            if not version:
                with scratch(self._schema, self._clock()) as tx:
                    yield tx
                return
            with self.writing(create=False):  # only to migrate
                pass

    def reset(self) -> bool:
        """Empty the file under SQLite's own locks, however damaged. True unless it was empty."""
        connection, version = self._connection, 1
        with diagnosed():
            with suppress(*DAMAGE):
                version = connection.pragma("user_version")
                versions.refuse_newer(version, len(self._migrations))
                connection.execute("SELECT 1 FROM sqlite_schema").fetchall()  # keeps WAL mode
            connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
            connection.execute("VACUUM")
            connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        self.empty = True
        return bool(version)

    def vacuum(self) -> None:
        """Write the file anew from its live rows, and empty the write-ahead log."""
        with diagnosed():
            self._connection.execute("PRAGMA temp_store = FILE; VACUUM")
            self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def chunks(self) -> Iterator[bytes]:
        """The file's bytes, overlapping. Opening it apart would drop this process's locks on it."""
        offset, more = 0, True
        while more:
            more, chunk = self._connection.read("main", 0, offset, _CHUNK + _OVERLAP)
            offset += _CHUNK
            yield chunk

    def is_empty_and_alone(self) -> bool:
        """Whether no other connection has it open. This one is of no further use."""
        self._connection.set_busy_timeout(0)
        with suppress(MemhostError, apsw.Error):
            self._connection.pragma("locking_mode", "exclusive")
            with self._transaction("BEGIN EXCLUSIVE") as version:
                return not version
        return False

    def close(self) -> None:
        self._connection.close(force=True)
