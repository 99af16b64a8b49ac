"""FTS5. Users' text reaches it only as quoted phrases, never as syntax."""

from collections.abc import Sequence
from typing import Any

from memhost.store.transaction import Row, TextIndex, Transaction, marks
from memhost.text.terms import Phrase, begins_a_pair


class Fts5:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def add(self, index: TextIndex, documents: Sequence[Row]) -> None:
        self._tx.insert(f"{index.table} (rowid, {', '.join(index.weights)})", documents)

    def remove(self, index: TextIndex, rowids: Sequence[int]) -> None:
        self._tx.execute(f"DELETE FROM {index.table} WHERE rowid IN ({marks(rowids)})", *rowids)

    def clear(self, index: TextIndex) -> None:
        self._tx.execute(f"INSERT INTO {index.table} ({index.table}) VALUES ('delete-all')")

    def compact(self, index: TextIndex) -> None:
        self._tx.execute(f"INSERT INTO {index.table} ({index.table}) VALUES ('optimize')")

    def matches(self, index: TextIndex, phrases: Sequence[Phrase]) -> tuple[str, list[Any]]:
        table, weights = index.table, ", ".join(map(str, index.weights.values()))
        # FTS5 gives better matches lower figures.
        select = f"SELECT rowid AS document, -bm25({table}, {weights}) AS score FROM {table}"
        return f"{select} WHERE {table} MATCH ?", [" OR ".join(map(_quoted, phrases))]


def _quoted(phrase: Phrase) -> str:
    text = " ".join(phrase).replace('"', '""')
    return f'"{text}"*' if begins_a_pair(phrase) else f'"{text}"'
