"""Run the service layer's SQL on a SQLite connection."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import apsw

from memhost.store.sqlite.errors import DAMAGE, STORE_FAILURES, Quarantine
from memhost.store.sqlite.full_text import Fts5
from memhost.store.transaction import FullText, Row, Transaction


class SqliteTransaction(Transaction):
    failures = STORE_FAILURES

    def __init__(
        self, connection: apsw.Connection, now: float, quarantine: Quarantine | None = None
    ) -> None:
        self._connection = connection
        self._quarantine = quarantine
        self.now = now

    def rows(self, sql: str, *values: Any) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except UnicodeDecodeError:  # only UTF-8 is ever written
            raise apsw.CorruptError from None

    def stream(self, sql: str) -> Iterator[Row]:
        try:
            yield from self._connection.execute(sql)
        except UnicodeDecodeError:
            raise apsw.CorruptError from None

    def integrity_errors(self) -> list[str]:
        self.execute("PRAGMA shrink_memory")  # check the disk, not the page cache
        # Refresh each FTS5 index first, or the check would take a later change for damage.
        for table in self._tables("virtual"):
            with suppress(*DAMAGE):
                self.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH 'a' LIMIT 1")
        found = [line for line in self.column("PRAGMA integrity_check(10)") if line != "ok"]
        found += [
            f"{t} cannot be read" for t in self._tables("table") if not self._has_valid_text(t)
        ]
        if self._quarantine and all("fts5" in line.lower() for line in found):
            self._quarantine.lift()  # a repair must be able to write
        elif self._quarantine:
            self._quarantine.impose()
        return found

    def _tables(self, kind: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_list WHERE type = ?", kind)

    def _has_valid_text(self, table: str) -> bool:
        """Return whether the table's text is valid, which SQLite's own check ignores."""
        texts = self.column("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table)
        with suppress(*DAMAGE):
            rows = self.stream(f"SELECT {', '.join(texts)} FROM {table}") if texts else ()
            return not any(bytes in map(type, row) for row in rows)
        return False

    @property
    def full_text(self) -> FullText:
        return Fts5(self)

    @property
    def is_open(self) -> bool:
        return self._connection.in_transaction
