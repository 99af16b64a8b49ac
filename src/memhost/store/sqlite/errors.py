"""Translate SQLite errors, and quarantine damaged files. Messages name no absolute path."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from memhost.store.protocol import DamagedWorkspaceError
from memhost.types.diagnostics import Code, MemhostError

CONTROL_FILE = "control.db"
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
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


class LockHeldError(MemhostError):
    """Another connection kept a lock for as long as this one would wait."""


def damaged(name: str, how: str = "is damaged") -> MemhostError:
    message = f"{name} {how} and was left as it is; run `memhost doctor`"
    if name == CONTROL_FILE:
        return MemhostError(Code.STORE_UNREADABLE, message)
    return DamagedWorkspaceError(message)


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
