"""Run transactions and migrations on one SQLite connection.

Every transaction reads the file's version first, since another process may have upgraded or emptied
it. Version 0 means an empty file, which stands for a database that does not exist. Even that has a
header, so a file without one has been truncated.

A new workspace's file is a copy of a ready image. It has every table, but its header marks it as
unwritten, so it counts as empty until its first write commits and clears the mark.

Deleted bytes are zeroed. The header says if that has always been so, since an erase must otherwise
rewrite the file.
"""

import os
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal

import apsw

from memhost.store import versions
from memhost.store.protocol import Clock, LockHeldError
from memhost.store.sqlite import pages
from memhost.store.sqlite.errors import DAMAGE, NO_SPACE, Quarantine, damaged, translate_errors
from memhost.store.sqlite.transaction import SqliteTransaction
from memhost.store.transaction import Transaction
from memhost.store.waits import waiting
from memhost.types.diagnostics import MemhostError

Schema = Literal["workspace", "control"]

# Only macOS has `fullfsync`. Its plain fsync leaves a commit in the drive's cache.
SETTINGS = """PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
              PRAGMA wal_autocheckpoint = 4000; PRAGMA secure_delete = ON"""
_CHUNK, _OVERLAP = 64 * 1024, 8192  # searching a chunk holds the GIL
_SMALLEST_FILE = 512
_VERSIONS = range(1000)
"""No memhost, however new, writes a version outside this range, so one means damage."""
_RETRY_SECONDS = 0.005
_CHECKPOINT_SECONDS = 0.2
_UNWRITTEN_OFFSET, _UNWRITTEN_ID = 500, 0x6D656D30
"""An image adds the first to its `user_version`, so that an older memhost refuses it as newer. The
second is its `application_id`, so that one damaged field cannot make a workspace count as empty."""
_ZEROED_ID = 0x5A45524F
"""The `application_id` of a file in which all that was ever deleted has been zeroed."""


def migrations(schema: Schema) -> list[str]:
    return versions.scripts(__package__, f"migrations/{schema}")


@cache
def _empty(*scripts: str) -> bytes:
    with closing(apsw.Connection(":memory:")) as connection:
        connection.pragma("user_version", 0)  # writes the header, even without scripts
        connection.pragma("secure_delete", True)
        for script in scripts:
            connection.execute(script)
        return connection.serialize("main") or b""


def new_file_image(schema: Schema) -> bytes:
    """Return the bytes of a new file. A control file is made only once, so it gets just a header.

    The offsets are those of https://sqlite.org/fileformat.html#the_database_header.
    """
    scripts = migrations(schema) if schema == "workspace" else []
    image = bytearray(_empty(*scripts))
    image[18:20] = b"\2\2"  # WAL mode, which a database in memory cannot be given
    if scripts:
        struct.pack_into(">I", image, 60, _UNWRITTEN_OFFSET + len(scripts))
        struct.pack_into(">I", image, 68, _UNWRITTEN_ID)
    return bytes(image)


@contextmanager
def empty_database(schema: Schema, now: float, version: int | None = None) -> Iterator[Transaction]:
    """Yield a transaction on an empty throwaway database, which spills to disk if it grows."""
    with translate_errors(), closing(apsw.Connection("")) as connection:
        with closing(apsw.Connection(":memory:")) as template:
            template.deserialize("main", _empty(*migrations(schema)[:version]))
            with connection.backup("main", template, "main") as copying:
                copying.step()
        connection.execute("BEGIN")
        yield SqliteTransaction(connection, now)


class Database:
    """A connection to one database file. Use it from one thread at a time."""

    def __init__(self, path: Path, schema: Schema, clock: Clock, lock_seconds: float) -> None:
        self.empty = False
        """Whether the file was empty after the last transaction."""
        self._path = path
        self._name = path.name if schema == "control" else f"{path.parent.name}/{path.name}"
        # Never quarantine the control file: backlog marks and token revocation must keep working.
        self._quarantine = Quarantine(path) if schema == "workspace" else None
        self._schema = schema
        self._migrations = migrations(schema)
        self._image_version = 0  # the migrations that an unwritten image already has
        self._clock = clock
        self._lock_seconds = lock_seconds
        with translate_errors():
            self._inode = path.stat().st_ino
            self._connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)
            self._wait_for_locks(lock_seconds)

    def _wait_for_locks(self, seconds: float) -> None:
        self._connection.set_busy_timeout(int(seconds * 1000))

    @contextmanager
    def _detect_damage(self) -> Iterator[None]:
        with translate_errors():
            try:
                yield
            except apsw.IOError:
                # SQLite says "full" only for some files, and never for a quota or a size limit.
                if (number := self._connection.system_errno) in NO_SPACE:
                    raise OSError(number, os.strerror(number)) from None
                raise
            except (*DAMAGE, apsw.SQLError) as error:
                if isinstance(error, apsw.SQLError) and not self._schema_is_garbled():
                    raise
                self._skip_final_checkpoint()
                in_the_index = getattr(error, "extendedresult", 0) == apsw.SQLITE_CORRUPT_VTAB
                if self._quarantine and not in_the_index:
                    self._quarantine.impose()
                raise damaged(self._name) from None

    def _schema_is_garbled(self) -> bool:
        """Detect a damaged table or column name, which SQLite reports as an ordinary SQL error."""
        with empty_database(self._schema, 0) as template:
            probes = template.column(
                """SELECT 'SELECT ' || group_concat(c.name) || ' FROM ' || t.name || ' LIMIT 1'
                   FROM pragma_table_list AS t, pragma_table_info(t.name) AS c
                   WHERE t.schema = 'main' AND t.name NOT LIKE 'sqlite%' GROUP BY t.name
                   UNION ALL SELECT format('SELECT 1 FROM %s(''a'') LIMIT 1', name)
                   FROM pragma_table_list WHERE type = 'virtual'"""
            )
        try:
            if self._connection.pragma("user_version") == len(self._migrations):
                self._connection.execute(";".join(probes)).fetchall()
        except (*DAMAGE, apsw.SQLError, UnicodeDecodeError):
            return True
        return False

    def _skip_final_checkpoint(self) -> None:
        self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)

    def _is_truncated(self) -> bool:
        """Detect a truncated or replaced file. SQLite would take it as new, or not notice."""
        if (status := self._path.stat()).st_ino != self._inode:
            raise OSError(0, "its file was replaced while in use; retry")
        return status.st_size < _SMALLEST_FILE

    def _is_quarantined(self) -> bool:
        return self._quarantine is not None and self._quarantine.is_imposed()

    def _version(self, begin: str = "") -> int:
        try:
            with waiting:  # for the file's lock
                [(version,)] = self._connection.execute(f"{begin}; PRAGMA user_version")
        except UnicodeDecodeError:  # SQLite's error message quoted a damaged schema
            raise apsw.CorruptError from None
        if version not in _VERSIONS:
            raise apsw.CorruptError
        self._image_version = 0
        if version > _UNWRITTEN_OFFSET and self._has_image_id():
            self._image_version, version = version - _UNWRITTEN_OFFSET, 0
        versions.refuse_newer(version or self._image_version, len(self._migrations), self._name)
        return int(version)

    def _has_image_id(self) -> bool:
        return bool(self._connection.pragma("application_id") == _UNWRITTEN_ID)

    def _has_foreign_tables(self) -> bool:
        """Return whether a file of version 0 has tables that did not come with an image."""
        if self._image_version:
            return False
        return bool(SqliteTransaction(self._connection, 0).rows("SELECT 1 FROM sqlite_schema"))

    def refuse_newer(self) -> None:
        with self._detect_damage():
            self._version()

    def prepare(self) -> None:
        """Configure the connection. It then holds a shared lock, which marks the file as in use."""
        with self._transaction("BEGIN") as version:
            pass
        with self._detect_damage():
            self._connection.execute(SETTINGS).fetchall()
            if not version:
                self._switch_to_wal()
                self._connection.pragma("user_version")

    def _switch_to_wal(self) -> None:
        # This pragma ignores the busy timeout, so retry by hand.
        deadline = time.monotonic() + self._lock_seconds
        while True:
            try:
                self._connection.pragma("journal_mode", "wal")
                return
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                with waiting:
                    time.sleep(_RETRY_SECONDS)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[int]:
        connection = self._connection
        with translate_errors():
            try:
                # Check inside the transaction, so that a file emptied since is not quarantined.
                with self._detect_damage():
                    if self._is_truncated():
                        raise apsw.CorruptError
                    version = self._version(begin)
                    if not version and self._has_foreign_tables():
                        raise damaged(self._name, "is damaged or another program's,")
                    self.empty = not version
                    yield version
                    connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def _tx(self) -> Transaction:
        return SqliteTransaction(self._connection, self._clock(), self._quarantine)

    def _refuse_known_damage(self) -> None:
        if self._quarantine and self._is_quarantined():
            if not self._quarantine.is_current():
                self._tx().integrity_errors()  # lifts the quarantine if the file is intact
            if self._is_quarantined():
                raise damaged(self._name)

    def _migrate(self, version: int) -> None:
        for script in self._migrations[version or self._image_version :]:
            self._connection.execute(script)
        if not version:
            self._connection.pragma("application_id", _ZEROED_ID)
        self._connection.pragma("user_version", len(self._migrations))

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Transaction]:
        with self._transaction("BEGIN IMMEDIATE") as version:
            self._refuse_known_damage()
            if not version and not create:
                with empty_database(self._schema, self._clock()) as tx:
                    yield tx
                return
            if version < len(self._migrations):
                self._migrate(version)
            yield self._tx()
        self.empty = False
        if version < len(self._migrations):
            self._connection.release_memory()  # migrating has cached a page of every table

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        while True:
            with self._transaction("BEGIN") as version:
                if version == len(self._migrations):
                    yield self._tx()
                    return
            if not version:
                with empty_database(self._schema, self._clock()) as tx:
                    yield tx
                return
            with self.writing(create=False):  # only to migrate
                pass

    def reset(self, alongside: Callable[[], AbstractContextManager[object]]) -> bool:
        """Empty the file under SQLite's locks, even if damaged. Return whether it held anything.

        This runs inside `alongside`, which is exited whenever the file is busy, because the file's
        writer may be waiting for the same lock.
        """
        deadline = time.monotonic() + self._lock_seconds
        with self._detect_damage():
            if self._holds_nothing():
                return False
            self._wait_for_locks(_RETRY_SECONDS * 4)
            while True:
                try:
                    with alongside(), self._detect_damage():
                        self._clear()
                    break
                except LockHeldError:
                    if time.monotonic() > deadline:
                        raise
                    with waiting:
                        time.sleep(_RETRY_SECONDS * 4)
            self._wait_for_locks(self._lock_seconds)
            with waiting:  # for readers to finish
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        return True

    def _holds_nothing(self) -> bool:
        if not self._is_truncated():
            with suppress(*DAMAGE, apsw.SQLError):
                self.empty = not self._version() and not self._has_foreign_tables()
        return self.empty

    def _clear(self) -> None:
        connection = self._connection
        if self._is_truncated():
            os.truncate(self._path, 4096)  # SQLite now keeps the log, which others may have open
        with suppress(*DAMAGE, apsw.SQLError, UnicodeDecodeError):
            connection.execute("SELECT 1 FROM sqlite_schema").fetchall()  # keeps WAL mode
        connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
        try:
            with waiting:
                connection.execute("VACUUM")
        finally:
            connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
        self.empty = True
        if self._quarantine:
            self._quarantine.lift()

    def purge(self, erased: re.Pattern[str]) -> bool:
        """Clear deleted rows from the file and its log. Return whether `erased` is still found.

        Writers wait for a rewrite, so the file is first checked for whether it needs one.
        """
        with self._detect_damage():
            self._refuse_known_damage()
            with waiting:
                self._empty_log()
            with self._transaction("BEGIN"):  # no checkpoint changes the file under a reader
                if not self._may_have_leftovers() and not self._holds(erased):
                    return False
            with waiting:  # for locks, and it does not need the GIL
                self._connection.execute("PRAGMA temp_store = FILE; VACUUM")
            with self._transaction("BEGIN IMMEDIATE") as version:
                if version:
                    self._connection.pragma("application_id", _ZEROED_ID)
            with waiting:
                self._empty_log()
            return self._holds(erased)

    def _may_have_leftovers(self) -> bool:
        if self._connection.pragma("application_id") != _ZEROED_ID:
            return True
        size = self._connection.pragma("page_size")
        return any(
            pages.has_leftovers(chunk[at : at + size])
            for chunk in self._chunks()
            for at in range(0, _CHUNK, size)
        )

    def _holds(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(chunk.decode(errors="replace")) for chunk in self._chunks())

    def _empty_log(self) -> None:
        """Emptying holds off writers while it waits for readers, so wait in short tries."""
        deadline = time.monotonic() + self._lock_seconds
        self._wait_for_locks(min(_CHECKPOINT_SECONDS, self._lock_seconds))
        while True:
            try:
                self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
                self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                break
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_CHECKPOINT_SECONDS)
        self._wait_for_locks(self._lock_seconds)

    def _chunks(self) -> Iterator[bytes]:
        """Yield the file in overlapping chunks. Reopening it would drop this process's locks."""
        offset, more = 0, True
        while more:
            more, chunk = self._connection.read("main", 0, offset, _CHUNK + _OVERLAP)
            offset += _CHUNK
            yield chunk

    def is_empty_and_alone(self) -> bool:
        """Return whether the file is empty and not open elsewhere. Only `close` may follow."""
        self._wait_for_locks(0)
        with suppress(MemhostError, apsw.Error):
            self._connection.pragma("locking_mode", "exclusive")
            with self._transaction("BEGIN EXCLUSIVE") as version:
                return not version
        return False

    def close(self) -> None:
        with suppress(OSError, apsw.ConnectionClosedError):
            if self._is_quarantined() or self._is_truncated():
                self._skip_final_checkpoint()
        self._connection.close(force=True)
