"""What SQLite's errors mean, as diagnostics that name no path."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from memhost.model.diagnostics import Code, MemhostError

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


@contextmanager
def diagnosed() -> Iterator[None]:
    try:
        yield
    except DAMAGE:
        message = "the store's file is damaged and was left as it is; run `memhost doctor`"
        raise MemhostError(Code.STORE_UNREADABLE, message) from None
    except STORE_FAILURES as error:
        cause = error.strerror if isinstance(error, OSError) else _UNAVAILABLE[type(error)]
        raise MemhostError(Code.STORE_UNAVAILABLE, f"the store cannot be used: {cause}") from None
