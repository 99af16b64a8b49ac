"""Translate SQLite errors, and quarantine damaged files. Messages name no absolute path."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from memhost.store.protocol import DamagedWorkspaceError, LockHeldError
from memhost.types.diagnostics import Code, MemhostError

CONTROL_FILE = "control.db"
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNAVAILABLE: dict[type[Exception], str] = {
    apsw.BusyError: "another process has held its lock too long",
    apsw.FullError: "the disk is full",
    apsw.IOError: "the disk reported an error",
    apsw.CantOpenError: "its file cannot be opened; check permissions and the open-file limit",
    apsw.ReadOnlyError: "its file is read-only",
    apsw.NoMemError: "memory ran out",
    apsw.ProtocolError: "its lock could not be taken",
}
STORE_FAILURES: tuple[type[Exception], ...] = (*DAMAGE, *_UNAVAILABLE, OSError)
QUARANTINE_SUFFIX = "-damaged"


def damaged(name: str, how: str = "is damaged") -> MemhostError:
    message = f"{name} {how} and was left as it is; run `memhost doctor`"
    if name == CONTROL_FILE:
        return MemhostError(Code.STORE_UNREADABLE, message)
    return DamagedWorkspaceError(message)


def read_only() -> MemhostError:
    message = "the data folder is read-only here, so nothing was written; allow writing to it"
    error = MemhostError(Code.STORE_UNAVAILABLE, f"{message}, or use a gateway")
    error.retryable = False  # waiting does not end a sandbox
    return error


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise `store_unavailable` for SQLite and OS errors. `Database` reports damage before this."""
    try:
        yield
    except STORE_FAILURES as error:
        known = _UNAVAILABLE.get(type(error), "a temporary file is damaged")
        cause = error.strerror if isinstance(error, OSError) else known
        kind = LockHeldError if isinstance(error, apsw.BusyError) else MemhostError
        raise kind(Code.STORE_UNAVAILABLE, f"the store cannot be used: {cause}") from None


class Quarantine:
    """A marker beside a damaged file, which stops every process from writing to it.

    SQLite reports damage only to the statement that meets it, and would let all others go on.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._marker = file.with_name(file.name + QUARANTINE_SUFFIX)

    def _stamp(self) -> bytes:
        status = self._file.stat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}\n".encode()

    def impose(self) -> None:
        with suppress(OSError):  # if the marker cannot be written, commits will fail too
            self._marker.write_bytes(self._stamp())

    def lift(self) -> None:
        with suppress(OSError):
            self._marker.unlink()

    def is_imposed(self) -> bool:
        return os.access(self._marker, os.F_OK)  # every write asks, and `exists` raises inside

    def is_current(self) -> bool:
        """Return False if the file has changed since it was quarantined, as by replacement."""
        with suppress(FileNotFoundError):
            return self._marker.read_bytes() == self._stamp()
        return False
