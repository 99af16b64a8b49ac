"""Pool PostgreSQL connections, and reconnect after a failure.

No connection keeps state between transactions, so a pooler in transaction mode can be used.
"""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors, generators
from psycopg.abc import PQGen
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult
from psycopg_pool import ConnectionPool, PoolTimeout

from memhost.store.postgres import schema
from memhost.store.postgres.errors import STORE_FAILURES, translate_errors
from memhost.store.transaction import Row
from memhost.store.waits import waiting
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import StoreSettings

# Its warnings quote libpq, address and all. Each failure reaches a caller as a diagnostic anyway.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)

_TIMEOUTS = (errors.ConnectionTimeout, PoolTimeout)

Query = tuple[str, Sequence[Any]]


class _BoolAsNumber(Dumper):
    oid = psycopg.postgres.types["int2"].oid

    def dump(self, obj: bool) -> bytes:
        return b"1" if obj else b"0"


class _NumericAsNumber(Loader):
    """Loads `numeric`, the type of a sum of integers, as int or float instead of `Decimal`."""

    def load(self, data: Any) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


class Connection(psycopg.Connection[Row]):
    client_timeout: float | None = None
    """A client-side timeout: the server's do not fire if it freezes or packets are dropped."""

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            with waiting:
                return super().wait(gen, interval, timeout or self.client_timeout)
        except psycopg.Error as error:
            # If the server ends a session, a pooler adds its own error to the server's. psycopg
            # then raises a bare `InternalError` for a COMMIT that got two answers.
            if type(error) is psycopg.InternalError:
                self.pgconn.finish()
                raise psycopg.OperationalError from None
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.pgconn.finish()
            raise errors.ConnectionTimeout from None

    def run_pipeline(self, statements: Sequence[Query]) -> list[bytes | None]:
        """Send the statements together. Return each one's first value, or raise the first error.

        This calls libpq directly, because psycopg's cursors cost more than a lease's statements.
        """
        libpq = self.pgconn
        libpq.enter_pipeline_mode()
        try:
            for sql, values in statements:
                libpq.send_query_params(sql.encode(), [*map(_as_text, values)])
            libpq.pipeline_sync()
            results = self.wait(self._exchange(len(statements)))
            libpq.exit_pipeline_mode()
        except BaseException:
            libpq.finish()  # answers may still be on their way
            raise
        for result in results:
            if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result)
        return [result.get_value(0, 0) if result.ntuples else None for result in results]

    def _exchange(self, count: int) -> PQGen[list[PGresult]]:
        yield from generators.send(self.pgconn)
        results = []
        for _ in range(count + 1):  # the last is the pipeline's own
            results += yield from generators.fetch_many(self.pgconn)
        return results[:count]


def _as_text(value: object) -> bytes | None:
    return value if value is None or isinstance(value, bytes) else str(value).encode()


class ConnectionPools:
    def __init__(self, url: str, settings: StoreSettings) -> None:
        self.version = ""
        self._settings = settings
        self._options = _options(url, settings)
        self._local_settings = _local_settings(settings)
        # Two pools, so that writers who wait for a lock cannot hold up reads.
        self._pools = {write: self._pool() for write in (False, True)}
        self._reachable = False
        self._connecting = threading.Lock()

    def _pool(self) -> ConnectionPool[Connection]:
        return ConnectionPool(
            connection_class=Connection,
            kwargs=self._options,
            min_size=0,
            max_size=self._settings.connections // 2,
            timeout=self._settings.connect_seconds,
            reconnect_timeout=0,  # or its back-off would outlast an outage by minutes
            num_workers=2,
            open=False,
        )

    def _ensure_connected(self) -> None:
        """Connect and migrate, at start or after a loss. Unlike a pool, fail fast and say why."""
        if self._reachable:
            return
        with waiting:
            if not self._connecting.acquire(timeout=self._settings.connect_seconds):
                raise errors.ConnectionTimeout
        try:
            if not self._reachable:
                with waiting:
                    connection = Connection.connect(**self._options)
                with connection:
                    schema.migrate(connection, self._local_settings)
                    self.version = str(connection.info.server_version // 10_000)
                for pool in self._pools.values():
                    if pool.closed:
                        pool.open()
                    else:
                        pool.drain()
                self._reachable = True
        finally:
            self._connecting.release()

    @contextmanager
    def _connection(self, *, write: bool) -> Iterator[Connection]:
        self._ensure_connected()
        pool = self._pools[write]
        try:
            with waiting:
                connection = pool.getconn()
        except psycopg.OperationalError:
            self._reachable = False
            raise
        try:
            yield connection
        except errors.ReadOnlySqlTransaction:
            connection.close()  # after a failover, the URL may lead to the new primary
            raise
        finally:
            with suppress(psycopg.Error):
                connection.rollback()
            if connection.closed:
                self._reachable = False
            pool.putconn(connection)

    @contextmanager
    def transaction(self, opening: str, *, write: bool) -> Iterator[tuple[Connection, Row]]:
        """Begin in one round trip. Yield the connection, and the last row of `opening`."""
        mode = "READ COMMITTED READ WRITE" if write else "REPEATABLE READ READ ONLY"
        begin = f"BEGIN ISOLATION LEVEL {mode}; {self._local_settings}; {opening}"
        with translate_errors(), ExitStack() as stack:
            # No statement of the caller's has run yet, so any error is the store's.
            with translate_errors((psycopg.Error,)):
                try:
                    connection, row = self._begin(stack, begin, write=write)
                except psycopg.Error as error:
                    if self._reachable or isinstance(error, errors.ConnectionTimeout):
                        raise
                    # The connection died while idle in the pool. Nothing has run yet, so retry.
                    connection, row = self._begin(stack, begin, write=write)
            yield connection, row
            if connection.info.transaction_status != psycopg.pq.TransactionStatus.INTRANS:
                raise psycopg.OperationalError  # COMMIT would roll back, yet report success
            connection.commit()

    def pipeline(self, statements: Sequence[Query]) -> list[bytes | None]:
        """Run a whole write transaction in one round trip. Return each statement's first value.

        All are None if a statement failed by itself, or if the connection was lost. The caller then
        repeats the work in a `transaction`, so it must be safe to repeat.
        """
        settings = self._settings
        begin = [
            ("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE", ()),
            (self._local_settings, ()),
        ]
        with translate_errors():
            try:
                with self._connection(write=True) as connection:
                    connection.client_timeout = (
                        settings.connect_seconds + settings.statement_seconds
                    )
                    return connection.run_pipeline([*begin, *statements, ("COMMIT", ())])[2:-1]
            except psycopg.Error as error:
                is_lost = not self._reachable and not isinstance(error, _TIMEOUTS)
                if isinstance(error, STORE_FAILURES) and not is_lost:
                    raise
                return [None] * len(statements)

    def _begin(self, stack: ExitStack, begin: str, *, write: bool) -> tuple[Connection, Row]:
        settings = self._settings
        with ExitStack() as attempt:
            connection = attempt.enter_context(self._connection(write=write))
            connection.client_timeout = settings.connect_seconds + write * settings.lock_seconds
            [row] = connection.execute(begin).set_result(-1)
            connection.client_timeout = settings.connect_seconds + settings.statement_seconds
            stack.push(attempt.pop_all())
        return connection, row

    def close(self) -> None:
        self._reachable = True  # so that nothing opens the pools again
        for pool in self._pools.values():
            pool.close()


def _options(url: str, settings: StoreSettings) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        message = "a database URL looks like postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    adapters = AdaptersMap(psycopg.adapters)
    adapters.register_dumper(bool, _BoolAsNumber)
    adapters.register_loader("numeric", _NumericAsNumber)
    return {
        "application_name": "memhost",
        "connect_timeout": math.ceil(settings.connect_seconds),
        **given,
        "client_encoding": "utf8",
        "autocommit": True,
        "prepare_threshold": None,  # a plan made for a small table would be kept as it grows
        "cursor_factory": psycopg.RawCursor,
        "context": adapters,
    }


def _local_settings(settings: StoreSettings) -> str:
    values = {
        "search_path": "memhost",
        "lock_timeout": math.ceil(settings.lock_seconds * 1000),
        "statement_timeout": math.ceil(settings.statement_seconds * 1000),
        "idle_in_transaction_session_timeout": math.ceil(settings.idle_transaction_seconds * 1000),
        "extra_float_digits": 3,
        "enable_seqscan": "off",  # every statement has an index, whatever stale statistics say
        "random_page_cost": 0.5,  # prefer index lookups to filtering when there are many keys
        "jit": "off",
    }
    calls = [f"set_config('{name}', '{value}', true)" for name, value in values.items()]
    # `off` would acknowledge writes before they are on disk. A stricter level is left alone.
    durable = """CASE current_setting('synchronous_commit')
                 WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"""
    return f"SELECT {', '.join(calls)}, {durable}"
