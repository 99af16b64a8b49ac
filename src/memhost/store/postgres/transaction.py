"""Run the service layer's SQL on PostgreSQL."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, cast

from memhost.store.messages import Acquire, Attempt, Message, Release
from memhost.store.postgres.errors import STORE_FAILURES
from memhost.store.postgres.full_text import Bm25
from memhost.store.postgres.pool import Connection
from memhost.store.postgres.statements import statement_for
from memhost.store.transaction import FullText, Row, Transaction
from memhost.types.base import new_id

_ROWS_A_FETCH = 256


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    first, *rest = sql.split("?")
    return first + "".join(f"${number}{text}" for number, text in enumerate(rest, start=1))


class PostgresTransaction(Transaction):
    failures = STORE_FAILURES

    def __init__(self, connection: Connection, now: float, workspace: int | None) -> None:
        self._connection = connection
        self.now = now
        self.workspace = workspace
        """The workspace's id in the shared tables, or None if it does not exist."""

    def rows(self, sql: str, *values: Any) -> list[Row]:
        cursor = self._connection.execute(_numbered(sql), values)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def stream(self, sql: str) -> Iterator[Row]:
        cursor = new_id("rows")
        self.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}")
        while rows := self._connection.execute(f"FETCH {_ROWS_A_FETCH} FROM {cursor}").fetchall():
            yield from rows

    def acquire_lease(self, message: Acquire) -> Attempt:
        return cast(Attempt, self._apply(message))

    def release_lease(self, message: Release) -> bool:
        return bool(self._apply(message))

    def _apply(self, message: Message) -> Any:
        statement = statement_for(message, self.now)
        return statement.outcome(self.value(statement.sql, *statement.values))

    def integrity_errors(self) -> list[str]:
        return []  # the server checks each page that it reads; `amcheck` is an extension

    @property
    def full_text(self) -> FullText:
        assert self.workspace is not None
        return Bm25(self, self.workspace)

    @property
    def is_open(self) -> bool:
        return not self._connection.closed
