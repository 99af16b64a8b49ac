"""The data folder: a file for each workspace, and a control file for tokens and backlog marks."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from memhost.model.diagnostics import host_closed
from memhost.model.values import check_workspace_id
from memhost.store.sqlite import Clock, Database, diagnosed
from memhost.store.transaction import Transaction

IDLE_READERS = 16


def writers_that_fit() -> int:
    """At three files each, in under half of what the process may open (only 256 on macOS)."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    most, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(1, most // 8) if most > 0 else sys.maxsize


class DataFolder:
    """Safe for any thread. Nothing is created before the first write."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._idle_readers: list[tuple[str, Database]] = []
        self._readers_lock = threading.Lock()
        self._control: Database | None = None
        self._control_lock = threading.Lock()
        self._closed = False

    def _file(self, workspace_id: str) -> Path:
        return self._path / "workspaces" / f"{check_workspace_id(workspace_id)}.db"

    def _exists(self, file: Path) -> bool:
        # Not `exists()`, for which a data folder that is a file would read as empty.
        with diagnosed():
            try:
                file.stat()
            except FileNotFoundError:
                return False
        return True

    def has(self, workspace_id: str) -> bool:
        return self._exists(self._file(workspace_id))

    def open_writer(self, workspace_id: str) -> Database:
        file = self._file(workspace_id)
        self._make_folder()
        with diagnosed():
            file.parent.mkdir(mode=0o700, exist_ok=True)
        return Database(file, "workspace", self._clock)

    @contextmanager
    def snapshot(self, workspace_id: str) -> Iterator[Transaction]:
        """Read a workspace. One that was never written reads as empty."""
        reader = self._take_reader(workspace_id)
        exists = reader is not None or self.has(workspace_id)
        file = self._file(workspace_id) if exists else None
        reader = reader or Database(file, "workspace", self._clock)
        try:
            with reader.reading() as tx:
                yield tx
        finally:
            if exists and not self._closed:
                self._keep_reader(workspace_id, reader)
            else:
                reader.close()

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

    @contextmanager
    def control(self, *, write: bool) -> Iterator[Transaction]:
        """A transaction on the control file. Reading one that is not there does not make it."""
        file = self._path / "control.db"
        with self._control_lock, ExitStack() as stack:
            if self._control is None and not self._closed and (write or self._exists(file)):
                self._make_folder()
                self._control = Database(file, "control", self._clock)
            if write and self._control is None:
                raise host_closed()
            database = self._control or stack.enter_context(
                closing(Database(None, "control", self._clock))
            )
            with database.writing() if write else database.reading() as tx:
                yield tx

    def _make_folder(self) -> None:
        with diagnosed():
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def mark_backlog(self, workspace_id: str) -> None:
        with self.control(write=True) as tx:
            tx.execute("INSERT INTO backlog VALUES (?) ON CONFLICT DO NOTHING", workspace_id)

    def unmark_backlog(self, workspace_id: str) -> None:
        with self.control(write=True) as tx:
            tx.execute("DELETE FROM backlog WHERE workspace_id = ?", workspace_id)

    def marked_workspaces(self) -> list[str]:
        with self.control(write=False) as tx:
            return tx.column("SELECT workspace_id FROM backlog")

    def close(self) -> None:
        self._closed = True
        with self._readers_lock:
            while self._idle_readers:
                self._idle_readers.pop()[1].close()
        if self._control:
            self._control.close()
            self._control = None
