"""Store a SQLite file for each workspace, and a control file for tokens and backlog marks."""

import ctypes
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import apsw

from memhost.store.messages import Message
from memhost.store.protocol import Clock, Writer
from memhost.store.sqlite.database import Database, empty_database
from memhost.store.sqlite.errors import CONTROL_FILE, translate_errors
from memhost.store.sqlite.files import DatabaseFile, require_no_file_above
from memhost.store.transaction import Transaction
from memhost.store.versions import NewerVersionError
from memhost.store.waits import waiting
from memhost.types.base import WORKSPACE_ID, check_workspace_id
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.settings import StoreSettings
from memhost.types.status import Finding

IDLE_READERS = 16
_LOW_DISK_BYTES = 100 * 1024**2
_NEW_CONTROL_FILE = (
    "stop every process, move control.db* out of the data folder, run `memhost doctor --repair`, "
    "and restore or make new tokens"
)
TRIM_EVERY = 32
_closings = count(1)
NOTHING_WRITTEN = "there is no data folder in that place, or nothing has been written to it"


class Control:
    """The control file. Reads have their own connection, so token checks never wait for a write."""

    def __init__(self, file: DatabaseFile) -> None:
        self.file = file
        self._locks = {write: threading.Lock() for write in (False, True)}
        self._databases: dict[bool, Database] = {}
        self._closed = False

    @contextmanager
    def _database(self, *, write: bool) -> Iterator[Database | None]:
        with translate_errors(), waiting:
            if not self._locks[write].acquire(timeout=self.file.lock_seconds):
                raise apsw.BusyError
        database = self._databases.pop(write, None)
        try:
            if not database and not self._closed:
                database = self.file.open(create=True) if write else self.file.open_to_read()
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


def _max_writers() -> int:
    """Return how many three-file writers fit in half the open-file limit (256 on macOS)."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(1, limit // 8) if limit > 0 else sys.maxsize


class SqliteStore:
    """A store in a data folder. Nothing is created before the first write."""

    has_round_trips = False
    queues_writers = False
    keeps_deleted_data_in: tuple[str, ...] = ()

    def __init__(self, path: Path, clock: Clock, settings: StoreSettings) -> None:
        self.description = f"SQLite {apsw.sqlite_lib_version()}"
        self.max_writers = _max_writers()
        self._path = path
        self._clock = clock
        self._file_at = partial(DatabaseFile, path, clock=clock, lock_seconds=settings.lock_seconds)
        self._idle_readers: list[tuple[str, Database]] = []
        self._readers_lock = threading.Lock()
        self._control = Control(self._file_at(path / CONTROL_FILE, "control"))
        self._closed = False

    def is_read_only(self) -> bool:
        with suppress(MemhostError), translate_errors():
            return self._control.file.is_read_only()
        return False

    def file(self, workspace_id: str) -> DatabaseFile:
        name = f"{check_workspace_id(workspace_id)}.db"
        return self._file_at(self._path / "workspaces" / name, "workspace")

    def writer(self, workspace_id: str) -> Writer:
        return _Writer(self, self._control, workspace_id)

    @contextmanager
    def _reader(self, workspace_id: str) -> Iterator[Database | None]:
        reader = self._take_reader(workspace_id) or self.file(workspace_id).open_to_read()
        reusable = True
        try:
            yield reader
        except MemhostError as error:
            reusable = error.code not in (Code.STORE_UNREADABLE, Code.STORE_UNAVAILABLE)
            raise
        finally:
            if reader and reusable and not reader.empty and not self._closed:
                self._keep_reader(workspace_id, reader)
            elif reader:
                self.file(workspace_id).close(reader)

    @contextmanager
    def snapshot(self, workspace_id: str) -> Iterator[Transaction]:
        with (
            self._reader(workspace_id) as reader,
            reader.reading() if reader else empty_database("workspace", self._clock()) as tx,
        ):
            yield tx

    def _take_reader(self, workspace_id: str) -> Database | None:
        with self._readers_lock:
            for at, (owner, _) in enumerate(self._idle_readers):
                if owner == workspace_id:
                    return self._idle_readers.pop(at)[1]
        return None

    def _keep_reader(self, workspace_id: str, reader: Database) -> None:
        with self._readers_lock:
            self._idle_readers.append((workspace_id, reader))
            surplus = self._idle_readers[:-IDLE_READERS]
            del self._idle_readers[:-IDLE_READERS]
        for _, stale in surplus:
            stale.close()

    def close_readers(self, workspace_id: str) -> None:
        while reader := self._take_reader(workspace_id):
            reader.close()

    def control(self, *, write: bool) -> AbstractContextManager[Transaction]:
        return self._control.transaction(write=write)

    def has(self, workspace_id: str) -> bool:
        try:
            with self._reader(workspace_id) as reader:
                if reader is None:
                    return False
                with reader.reading():
                    return not reader.empty
        except MemhostError as error:
            if error.code != Code.STORE_UNREADABLE:
                raise
            return True

    def workspaces(self) -> list[str]:
        with translate_errors():
            try:
                files = sorted((self._path / "workspaces").iterdir())
            except FileNotFoundError:
                require_no_file_above(self._path / "workspaces")
                return []
        names = [file.stem for file in files if file.suffix == ".db"]
        return [name for name in names if WORKSPACE_ID.fullmatch(name) and self.has(name)]

    def marked_workspaces(self) -> list[str]:
        with self.control(write=False) as tx:
            return tx.column("SELECT workspace_id FROM backlog")

    def delete(self, workspace_id: str, record: Callable[[Transaction], object]) -> bool:
        @contextmanager
        def recorded() -> Iterator[None]:
            # A recreated workspace cannot be marked before this commits, so it loses no mark.
            with self.control(write=True) as tx:
                tx.execute("DELETE FROM backlog WHERE workspace_id = ?", workspace_id)
                record(tx)
                yield

        self.close_readers(workspace_id)
        return self.file(workspace_id).empty(recorded)

    def purge(self, workspace_id: str, erased: re.Pattern[str]) -> list[str]:
        if not (database := self.file(workspace_id).open(create=False)):
            return []
        with closing(database):
            try:
                found = database.purge(erased)
            except MemhostError as error:
                return [f"freed pages and the write-ahead log, since {error.message}; erase again"]
        return ["the workspace's file"] if found else []

    def examine(self) -> list[Finding]:
        if not self._control.file.exists() and not (self._path / "workspaces").exists():
            advice = "check --data and MEMHOST_DATA"
            return [Finding(check="configuration", message=NOTHING_WRITTEN, advice=advice)]
        findings = []
        try:
            with self.control(write=False) as tx:
                if tx.integrity_errors():
                    raise apsw.CorruptError
        except MemhostError as error:
            if error.code != Code.STORE_UNREADABLE:
                raise
            advice = (
                "upgrade memhost" if isinstance(error, NewerVersionError) else _NEW_CONTROL_FILE
            )
            message = error.message.partition("; ")[0]
            findings.append(Finding(check="integrity", message=message, advice=advice))
        warning = partial(Finding, check="configuration", severity="warning")
        if self._path.is_dir():
            if (free := shutil.disk_usage(self._path).free) < _LOW_DISK_BYTES:
                message = f"the data folder's disk has {free // 1024**2} MiB free"
                findings.append(warning(message=message, advice="make room on it"))
            if (
                sys.platform != "win32"
                and self._control.file.exists()
                and self._is_world_readable()
            ):
                message = "other users of this machine can read the data folder"
                findings.append(warning(message=message, advice="run `chmod 700` on it"))
        return findings

    def _is_world_readable(self) -> bool:
        return all(
            folder.exists() and folder.stat().st_mode & 0o001
            for folder in (self._path, self._path / "workspaces")
        )

    def close(self) -> None:
        self._closed = True
        with self._readers_lock:
            while self._idle_readers:
                self._idle_readers.pop()[1].close()
        self._control.close()


class _Writer:
    def __init__(self, store: SqliteStore, control: Control, workspace_id: str) -> None:
        self._store = store
        self._control = control
        self._workspace_id = workspace_id
        self._file = store.file(workspace_id)
        self._database: Database | None = None

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Transaction]:
        self._control.refuse_newer()
        database = self._database = self._database or self._file.open(create=create)
        with (
            database.writing(create=create)
            if database
            else empty_database("workspace", self._file.clock()) as tx
        ):
            yield tx
        if database and database.empty:
            self.close()

    def pipeline(self, messages: Sequence[Message]) -> list[Any]:
        return []

    def mark_backlog(self) -> None:
        with self._store.control(write=True) as tx:
            tx.execute("INSERT INTO backlog VALUES (?) ON CONFLICT DO NOTHING", self._workspace_id)

    def unmark_backlog(self) -> None:
        with self._store.control(write=True) as tx:
            # Without a file there is no lock, and a file created since may need the mark.
            if self._database or not self._file.exists():
                tx.execute("DELETE FROM backlog WHERE workspace_id = ?", self._workspace_id)

    def close(self) -> None:
        database, self._database = self._database, None
        self._store.close_readers(self._workspace_id)
        if database:
            self._file.close(database)
            _trim_heap_periodically()


def _trim_heap_periodically() -> None:
    """Return the memory of closed databases to the system, once in `TRIM_EVERY` calls.

    Many threads use a connection, and glibc gives each a heap that never shrinks. A host that
    opens thousands of workspaces would otherwise hold several times what SQLite uses.
    """
    if next(_closings) % TRIM_EVERY or sys.platform != "linux":
        return
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none
        trim(ctypes.c_size_t(0))
