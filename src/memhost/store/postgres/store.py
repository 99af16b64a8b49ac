"""Store all workspaces in one database. Writes lock their workspace, so hosts can share it."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from memhost.store import versions
from memhost.store.messages import Message
from memhost.store.postgres import schema
from memhost.store.postgres.pool import ConnectionPools
from memhost.store.postgres.statements import statement_for
from memhost.store.postgres.transaction import PostgresTransaction
from memhost.store.protocol import LockHeldError, Writer
from memhost.store.sqlite.database import empty_database
from memhost.store.transaction import Transaction
from memhost.types.base import check_workspace_id
from memhost.types.diagnostics import MemhostError
from memhost.types.settings import StoreSettings
from memhost.types.status import Finding

_CONTROL = "(control)"
_CHOOSE = "set_config('memhost.workspace', id::text, true)::bigint"
_RISKS = {
    "fsync": "a crash of its machine can lose acknowledged writes",
    "full_page_writes": "a crash of its machine can damage the data",
    "autovacuum": "its tables will grow and slow down",
}
_SKEW_SECONDS = 60


class PostgresStore:
    max_writers = sys.maxsize
    has_round_trips = True
    queues_writers = True
    keeps_deleted_data_in: tuple[str, ...] = (
        "PostgreSQL's write-ahead log, its archives, replicas and server log",
        "old row versions and statistics in PostgreSQL's files, until `VACUUM (FULL, ANALYZE)`",
    )

    def __init__(self, url: str, settings: StoreSettings) -> None:
        self._pools = ConnectionPools(url, settings)
        self._settings = settings

    @property
    def description(self) -> str:
        return f"PostgreSQL {self._pools.version}".strip()

    @contextmanager
    def transaction(self, name: str, *, write: bool) -> Iterator[PostgresTransaction]:
        # The version is read after the lock too, since another host may migrate at any time.
        opening = f"""
            {f"SELECT pg_advisory_xact_lock({schema.lock(name)});" if write else ""}
            SELECT number, clock(), (SELECT {_CHOOSE} FROM workspaces WHERE name = '{name}')
            FROM version"""
        with ExitStack() as stack:
            try:
                connection, (version, now, workspace) = stack.enter_context(
                    self._pools.transaction(opening, write=write)
                )
            except LockHeldError:
                self._terminate_frozen_holder(name)
                raise
            versions.refuse_newer(version, len(schema.migrations()))
            yield PostgresTransaction(connection, now, workspace)

    def pipeline(self, name: str, messages: Sequence[Message]) -> list[Any]:
        statements = [statement_for(message) for message in messages]
        begin = ("SELECT begin_pipeline($1, $2)", (name, len(schema.migrations())))
        try:
            ready, *answers = self._pools.pipeline(
                [begin, *((s.sql, s.values) for s in statements)]
            )
        except LockHeldError:
            self._terminate_frozen_holder(name)
            raise
        if ready != b"t":
            return []
        return [one.outcome(answer) for one, answer in zip(statements, answers, strict=True)]

    def _terminate_frozen_holder(self, name: str) -> None:
        """Terminate a lock holder that froze mid-message, which the idle timeout misses."""
        with suppress(MemhostError), self.control(write=False) as tx:
            tx.execute(
                f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
                    WHERE locktype = 'advisory' AND granted AND datname = current_database()
                    AND (classid::bigint << 32 | objid::bigint) = {schema.lock(name)}
                    AND wait_event_type = 'Client'
                    AND state_change < clock_timestamp() - make_interval(secs => ?)""",
                self._settings.idle_transaction_seconds,
            )

    def is_read_only(self) -> bool:
        return False

    def writer(self, workspace_id: str) -> Writer:
        return _Writer(self, check_workspace_id(workspace_id))

    @contextmanager
    def snapshot(self, workspace_id: str) -> Iterator[Transaction]:
        with self.transaction(check_workspace_id(workspace_id), write=False) as tx:
            if tx.workspace is not None:
                yield tx
                return
        with empty_database("workspace", tx.now) as empty:
            yield empty

    def control(self, *, write: bool) -> AbstractContextManager[Transaction]:
        return self.transaction(_CONTROL, write=write)

    def has(self, workspace_id: str) -> bool:
        with self.transaction(check_workspace_id(workspace_id), write=False) as tx:
            return tx.workspace is not None

    def workspaces(self) -> list[str]:
        with self.control(write=False) as tx:
            return tx.column("SELECT name FROM workspaces ORDER BY name")

    def marked_workspaces(self) -> list[str]:
        with self.control(write=False) as tx:
            return tx.column(
                """SELECT name FROM all_state JOIN workspaces ON id = workspace
                   WHERE backlog_marked = 1"""
            )

    def delete(self, workspace_id: str, record: Callable[[Transaction], object]) -> bool:
        with self.transaction(check_workspace_id(workspace_id), write=True) as tx:
            if tx.workspace is None:
                return False
            for table in tx.column(schema.SHARED_TABLES):
                tx.execute(f"DELETE FROM {table} WHERE workspace = ?", tx.workspace)
            tx.execute("DELETE FROM workspaces WHERE id = ?", tx.workspace)
            record(tx)
            return True

    def purge(self, workspace_id: str, erased: re.Pattern[str]) -> list[str]:
        return []  # rewriting the tables would lock out every other workspace

    def examine(self) -> list[Finding]:
        with self.control(write=False) as tx:
            off = [name for name in _RISKS if tx.value("SELECT current_setting(?)", name) == "off"]
            standby, skew = tx.value("SELECT pg_is_in_recovery()"), abs(time.time() - tx.now)
        warning = partial(Finding, check="configuration", severity="warning")
        findings = [
            warning(message=f"PostgreSQL has {name} off: {_RISKS[name]}", advice="turn it on")
            for name in off
        ]
        if standby:
            message, advice = "PostgreSQL is a standby", "point the URL at the primary"
            findings.append(Finding(check="configuration", message=message, advice=advice))
        if skew > _SKEW_SECONDS:
            message = f"this machine's clock and PostgreSQL's are {skew:.0f} seconds apart"
            findings.append(warning(message=message, advice="set both by NTP"))
        return findings

    def close(self) -> None:
        self._pools.close()


@dataclass(frozen=True)
class _Writer:
    """Keeps no state between transactions. `state.backlog_marked` is its only backlog mark."""

    store: PostgresStore
    workspace_id: str

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Transaction]:
        with self.store.transaction(self.workspace_id, write=True) as tx:
            if tx.workspace is None and create:
                new = f"INSERT INTO workspaces (name) VALUES (?) RETURNING {_CHOOSE}"
                tx.workspace = tx.value(new, self.workspace_id)
                tx.execute("INSERT INTO state DEFAULT VALUES")
            with (
                empty_database("workspace", tx.now)
                if tx.workspace is None
                else nullcontext(tx) as own
            ):
                yield own

    def pipeline(self, messages: Sequence[Message]) -> list[Any]:
        return self.store.pipeline(self.workspace_id, messages)

    def mark_backlog(self) -> None: ...

    def unmark_backlog(self) -> None: ...

    def close(self) -> None: ...
