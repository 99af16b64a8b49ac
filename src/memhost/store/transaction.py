"""What the service layer sees of the database."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any

import apsw

_ROWS_A_STATEMENT = 256

Row = tuple[Any, ...]


def marks(values: Sized) -> str:
    """Placeholders for `IN (...)`."""
    return ",".join("?" * len(values))


class Transaction:
    def __init__(self, connection: apsw.Connection, now: float) -> None:
        self._connection = connection
        self.now = now
        """The store's clock, read once the transaction had its lock."""

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def insert(
        self, table_and_columns: str, rows: Sequence[Sequence[Any]], clause: str = ""
    ) -> None:
        """Many rows a statement: each statement gives up the GIL, and must win it back."""
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            tuples = ",".join([f"({marks(some[0])})"] * len(some))
            values = [value for row in some for value in row]
            statement = f"INSERT INTO {table_and_columns} VALUES {tuples} {clause}"
            self._connection.execute(statement, values)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """An exception undoes the block alone."""
        self.execute("SAVEPOINT message")
        try:
            yield
        except BaseException:
            # Some errors, such as a full disk, have rolled everything back already.
            if self._connection.in_transaction:
                self.execute("ROLLBACK TO message; RELEASE message")
            raise
        self.execute("RELEASE message")
