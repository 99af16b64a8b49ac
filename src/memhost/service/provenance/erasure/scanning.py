"""Going through a whole table in a transaction that must not look abandoned."""

from collections.abc import Iterable, Iterator

from memhost.store.transaction import Row, Transaction

_CHARACTERS_A_STATEMENT = 32 * 1024


def scan(tx: Transaction, select: str) -> Iterator[Row]:
    return paced(tx, tx.stream(select))


def paced(tx: Transaction, rows: Iterable[Row]) -> Iterator[Row]:
    """PostgreSQL ends a session that is silent for long, as it is while large rows are searched."""
    seen = 0
    for row in rows:
        seen += sum(len(value) for value in row if isinstance(value, str))
        if seen > _CHARACTERS_A_STATEMENT:
            tx.execute("SELECT 1")
            seen = 0
        yield row
