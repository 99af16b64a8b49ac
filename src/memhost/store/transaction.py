"""What the service layer sees of the database.

Its SQL is what SQLite and PostgreSQL both understand, with `?` for values. It names the tables of
one workspace, and cannot reach another's. Truth values are stored as 0 and 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from memhost.text.terms import Phrase

_ROWS_A_STATEMENT = 256

Row = tuple[Any, ...]
AnyRow = TypeVar("AnyRow", bound=Row)


def placeholders(values: Sized) -> str:
    """Placeholders for `IN (...)`. PostgreSQL takes no empty list, and nothing is in `(NULL)`."""
    return ",".join("?" * len(values)) or "NULL"


def batches(rows: Iterable[AnyRow]) -> Iterator[list[AnyRow]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_A_STATEMENT)):
        yield batch


class TextIndex(NamedTuple):
    table: str
    weights: Mapping[str, float]
    """What a match in each column counts for."""


class Shortlist(NamedTuple):
    phrases: Sequence[Phrase]
    """Those that have any weight."""
    select: str | None = None
    """The rowids that are worth scoring, if not all."""
    values: Sequence[Any] = ()


class FullText(Protocol):
    """A document is named by its `rowid`, which plain SQL can select from the index's table."""

    def add(self, index: TextIndex, documents: Sequence[Row]) -> None:
        """Rows of a rowid and each column's text."""

    def remove(self, index: TextIndex, rowids: Sequence[int]) -> None: ...

    def clear(self, index: TextIndex) -> None: ...

    def compact(self, index: TextIndex) -> None:
        """Drop what it still holds of removed documents."""

    def shortlist(self, index: TextIndex, phrases: Sequence[Phrase]) -> Shortlist:
        """For a search that wants only the best few. It may leave out nothing."""

    def matches(self, index: TextIndex, phrases: Sequence[Phrase]) -> tuple[str, list[Any]]:
        """A subquery and its values: `document` and BM25 `score` of all with any of the phrases."""


class Transaction(ABC):
    failures: ClassVar[tuple[type[Exception], ...]]
    """Errors of the store as a whole, as opposed to one statement's."""
    now: float
    """The store's clock, read once the transaction had its lock."""
    pending_index: dict[int, Any] | None = None
    """Texts that `search.texts_together` has yet to index."""

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """For more rows than should be in memory at once."""

    @abstractmethod
    def integrity_errors(self) -> list[str]:
        """What the database's own check of its files finds."""

    @property
    @abstractmethod
    def full_text(self) -> FullText: ...

    @property
    @abstractmethod
    def is_open(self) -> bool:
        """Some errors, such as a full disk or a lost connection, roll everything back."""

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def insert(self, table_and_columns: str, rows: Iterable[Row], clause: str = "") -> None:
        """Many rows a statement: each statement gives up the GIL, and must win it back."""
        for some in batches(rows):
            tuples = ",".join([f"({placeholders(some[0])})"] * len(some))
            values = [value for row in some for value in row]
            self.rows(f"INSERT INTO {table_and_columns} VALUES {tuples} {clause}", *values)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """An exception undoes the block alone."""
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
        """If `dry`, the block is undone however it ends."""
        with self.savepoint():
            yield
            if dry:
                self.execute("ROLLBACK TO message")
