"""Translate PostgreSQL errors. Their text may hold an address or content, so it is not shown."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors
from psycopg_pool import PoolClosed, PoolTimeout

from memhost.store.protocol import LockHeldError
from memhost.types.diagnostics import Code, MemhostError, host_closed

_DAMAGE = (errors.DataCorrupted, errors.IndexCorrupted)
_CAUSES: dict[type[Exception], str] = {
    errors.LockNotAvailable: "another host has held the workspace's lock too long",
    errors.QueryCanceled: "a statement took longer than `statement_seconds`",
    errors.IdleInTransactionSessionTimeout: "this host stalled inside a transaction",
    errors.DiskFull: "its disk is full",
    errors.IoError: "its disk reported an error",
    errors.OutOfMemory: "its memory ran out",
    errors.ReadOnlySqlTransaction: "it is read-only, as a standby is",
    errors.InsufficientPrivilege: "the role may not create or use the schema `memhost`",
    errors.ConnectionTimeout: "it did not answer in time",
    PoolTimeout: "no pooled connection became free in time",
}
# A connection failure has no SQLSTATE, so match libpq's message.
_REFUSALS = {
    "password": "it refused the user or password",
    "pg_hba.conf": "its pg_hba.conf rejects this host",
    "does not exist": "the database or role does not exist; create it",
    "too many": "it has no connection to spare; lower `connections` or raise max_connections",
    "slots are reserved": "it has no connection to spare",
    "database system is": "it is starting or stopping",
    "SSL": "TLS failed; check `sslmode` and the certificates",
}
STORE_FAILURES: tuple[type[Exception], ...] = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.InternalError_,  # as for a file error that PostgreSQL has no code for
    *_DAMAGE,
    *_CAUSES,
)


@contextmanager
def translate_errors(failures: tuple[type[Exception], ...] = STORE_FAILURES) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        message = "PostgreSQL reports damaged data; check its log, and restore from a backup"
        raise MemhostError(Code.STORE_UNREADABLE, message) from None
    except PoolClosed:
        raise host_closed() from None
    except failures as error:
        message = f"PostgreSQL cannot be used: {_cause(error)}"
        kind = LockHeldError if isinstance(error, errors.LockNotAvailable) else MemhostError
        raise kind(Code.STORE_UNAVAILABLE, message) from None


def _cause(error: Exception) -> str:
    if type(error) in _CAUSES:
        return _CAUSES[type(error)]
    if (state := getattr(error, "sqlstate", None)) and not state.startswith(("08", "57")):
        return f"it reported {type(error).__name__}; its log says more"
    lost = "the connection failed; check that it is running, and the URL's host and port"
    return next((cause for words, cause in _REFUSALS.items() if words in str(error)), lost)
