"""Define the transaction interface that the service layer uses.

Its SQL is the subset that SQLite and PostgreSQL share, with `?` for values. It names the tables of
one workspace, and cannot reach another's. Truth values are stored as 0 and 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from memhost.store.messages import Acquire, Attempt, Release
from memhost.text.terms import Phrase

_ROWS_A_STATEMENT = 256

Row = tuple[Any, ...]
Item = TypeVar("Item")


def placeholders(values: Sized) -> str:
    """Return placeholders for `IN (...)`, or NULL for none: PostgreSQL refuses an empty list."""
    return ",".join("?" * len(values)) or "NULL"


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _ROWS_A_STATEMENT)):
        yield batch


class TextIndex(NamedTuple):
    table: str
    weights: Mapping[str, float]
    """The weight of a match in each column."""


class Shortlist(NamedTuple):
    phrases: Sequence[Phrase]
    """The phrases that have any weight."""
    select: str | None = None
    """SQL for the rowids worth scoring, or None for all."""
    values: Sequence[Any] = ()


class FullText(Protocol):
    """A full-text index. A document's key is its `rowid`, which plain SQL can also select."""

    def add(self, index: TextIndex, documents: Sequence[Row]) -> None:
        """Add documents, given as rows of a rowid and each column's text."""

    def remove(self, index: TextIndex, rowids: Sequence[int]) -> None: ...

    def clear(self, index: TextIndex) -> None: ...

    def start_compacting(self, index: TextIndex) -> None:
        """Begin to drop the leftover data of the documents that were removed so far."""

    def compact_some(self, index: TextIndex) -> bool:
        """Do a bounded part of that work, in any later transaction. Return False once done."""

    def shortlist(self, index: TextIndex, phrases: Sequence[Phrase]) -> Shortlist:
        """Narrow a search that wants only the best few matches. Narrowing is optional."""

    def matches(self, index: TextIndex, phrases: Sequence[Phrase]) -> tuple[str, list[Any]]:
        """Return SQL and values that select `document` and BM25 `score`, for any of the phrases."""


class Transaction(ABC):
    failures: ClassVar[tuple[type[Exception], ...]]
    """Errors of the store as a whole, as opposed to one statement's."""
    now: float
    """The store's clock, read once the transaction had its lock."""

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """Yield rows without holding them all in memory."""

    @abstractmethod
    def integrity_errors(self) -> list[str]:
        """Return the findings of the database's own integrity check."""

    @abstractmethod
    def acquire_lease(self, message: Acquire) -> Attempt:
        """Try to grant the lease, and audit a grant."""

    @abstractmethod
    def release_lease(self, message: Release) -> bool:
        """End the lease and audit that. Return False if it had expired or ended."""

    @property
    @abstractmethod
    def full_text(self) -> FullText: ...

    @property
    @abstractmethod
    def is_open(self) -> bool:
        """Return False once an error, such as a full disk, has rolled everything back."""

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def insert(self, table_and_columns: str, rows: Iterable[Row], clause: str = "") -> None:
        """Insert many rows per statement, because each statement must reacquire the GIL."""
        for some in batches(rows):
            tuples = ",".join([f"({placeholders(some[0])})"] * len(some))
            values = [value for row in some for value in row]
            self.rows(f"INSERT INTO {table_and_columns} VALUES {tuples} {clause}", *values)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Roll back only this block if it raises."""
        self.execute("SAVEPOINT message")
        try:
            yield
        except BaseException:
            if self.is_open:
                self.execute("ROLLBACK TO message; RELEASE message")
            raise
        self.execute("RELEASE message")

    @contextmanager
    def dry_run(self, dry: bool = True) -> Iterator[None]:
        """If `dry`, roll the block back however it ends."""
        with self.savepoint():
            yield
            if dry:
                self.execute("ROLLBACK TO message")
