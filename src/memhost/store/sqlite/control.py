"""The control file. Its reads have their own connection, so no token waits for a write."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import apsw

from memhost.store.sqlite.database import Database, empty_database
from memhost.store.sqlite.errors import translate_errors
from memhost.store.sqlite.files import DatabaseFile
from memhost.store.transaction import Transaction
from memhost.store.versions import NewerVersionError
from memhost.types.diagnostics import Code, MemhostError, host_closed


class Control:
    def __init__(self, file: DatabaseFile) -> None:
        self.file = file
        self._locks = {write: threading.Lock() for write in (False, True)}
        self._databases: dict[bool, Database] = {}
        self._closed = False

    @contextmanager
    def _database(self, *, write: bool) -> Iterator[Database | None]:
        with translate_errors():
            if not self._locks[write].acquire(timeout=self.file.lock_seconds):
                raise apsw.BusyError
        database = self._databases.pop(write, None)
        try:
            if not database and not self._closed:
                database = self.file.open(create=write)
            yield database
        except MemhostError as error:
            if database and error.code in (Code.STORE_UNREADABLE, Code.STORE_UNAVAILABLE):
                database.close()  # reopen next time, as the file may have been replaced
                database = None
            raise
        finally:
            if database:
                self._databases[write] = database
            self._locks[write].release()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._database(write=write) as database:
            if database:
                transaction = database.writing() if write else database.reading()
            elif write:
                raise host_closed()
            else:
                transaction = empty_database("control", self.file.clock())
            with transaction as tx:
                yield tx

    def refuse_newer(self) -> None:
        """Raise if a newer memhost wrote the file. Other errors are left to the file's users."""
        try:
            with self._database(write=False) as database:
                if database:
                    database.refuse_newer()
        except NewerVersionError:
            raise
        except MemhostError:
            return

    def close(self) -> None:
        self._closed = True
        for write, lock in self._locks.items():
            with lock, suppress(KeyError):
                self._databases.pop(write).close()
