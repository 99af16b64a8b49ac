"""Run the service layer's SQL and searches on a SQLite connection."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import apsw

from memhost.store.messages import Acquire, Attempt, Release
from memhost.store.sqlite import lease
from memhost.store.sqlite.errors import DAMAGE, STORE_FAILURES, Quarantine
from memhost.store.transaction import FullText, Row, Shortlist, TextIndex, Transaction, placeholders
from memhost.text.terms import Phrase, begins_a_pair, phrase_text

# Past _SCORED matches, skip documents with only one of the common words, provided that _ENOUGH
# documents have a rarer word.
_SCORED, _ENOUGH = 2000, 200
_MAX_COMMON = 4
_PAGES_MERGED = 64


class Fts5:
    """Searches with FTS5. Users' text reaches it only as quoted phrases, never as syntax."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def add(self, index: TextIndex, documents: Sequence[Row]) -> None:
        self._tx.insert(f"{index.table} (rowid, {', '.join(index.weights)})", documents)

    def remove(self, index: TextIndex, rowids: Sequence[int]) -> None:
        delete = f"DELETE FROM {index.table} WHERE rowid IN ({placeholders(rowids)})"
        self._tx.execute(delete, *rowids)

    def clear(self, index: TextIndex) -> None:
        self._tx.execute(f"INSERT INTO {index.table} ({index.table}) VALUES ('delete-all')")

    def start_compacting(self, index: TextIndex) -> None:
        """Start one merge of all segments, as `optimize` would, but do not finish it.

        FTS5 prefers the segments of later writes, and may leave a merge of no more segments than
        those. So have it merge any two, and add a segment to ours. That also makes it start afresh
        if an older merge is under way, which has already copied removed documents.
        """
        self._command(index, "usermerge", 2)
        self.add(index, [(0, *"x" * len(index.weights))])
        self._command(index, "merge", -1)
        self.remove(index, [0])

    def compact_some(self, index: TextIndex) -> bool:
        # Ask only of a second call, since writes in between always leave the first some work.
        self._command(index, "merge", _PAGES_MERGED)
        before = self._tx.value("SELECT total_changes()")
        self._command(index, "merge", _PAGES_MERGED)
        return bool(self._tx.value("SELECT total_changes()") - before >= 2)  # as documented

    def _command(self, index: TextIndex, name: str, value: int) -> None:
        self._tx.insert(f"{index.table} ({index.table}, rank)", [(name, value)])

    def shortlist(self, index: TextIndex, phrases: Sequence[Phrase]) -> Shortlist:
        """Choose the documents to score. Counting matches is thirty times quicker than scoring."""
        table, words = index.table, [phrase for phrase in phrases if len(phrase) == 1]
        if len(words) < 2:
            return Shortlist(phrases)
        rows = self._tx.rows(
            f"""SELECT (SELECT count(*) FROM {table} WHERE {table} MATCH value), key,
                       (SELECT count(*) FROM {table}_docsize) FROM json_each(?)""",
            json.dumps([*map(_quoted, words)]),
        )
        # BM25 gives no weight to a word that half of the documents have.
        weightless = {words[at][0] for count, at, total in rows if 2 * count >= total}
        telling = [phrase for phrase in phrases if weightless.isdisjoint(phrase) or phrase[2:]]
        rare, common, holders = list[Phrase](), list[Phrase](), 0
        for count, at, _ in sorted(row for row in rows if words[row[1]][0] not in weightless):
            (common if holders + count > _SCORED and holders >= _ENOUGH else rare).append(words[at])
            holders += count
        if not common:
            return Shortlist(telling)
        rare, common = rare + common[:-_MAX_COMMON], common[-_MAX_COMMON:]
        both = [f"({_quoted(one)} AND {_quoted(other)})" for one, other in combinations(common, 2)]
        select = f"SELECT rowid FROM {table} WHERE {table} MATCH ?"
        return Shortlist(telling, select, [" OR ".join([*map(_quoted, rare), *both])])

    def matches(self, index: TextIndex, phrases: Sequence[Phrase]) -> tuple[str, list[Any]]:
        table, weights = index.table, ", ".join(map(str, index.weights.values()))
        # FTS5 gives better matches lower scores, so negate them.
        select = f"SELECT rowid AS document, -bm25({table}, {weights}) AS score FROM {table}"
        return f"{select} WHERE {table} MATCH ?", [" OR ".join(map(_quoted, phrases))]


def _quoted(phrase: Phrase) -> str:
    text = phrase_text(phrase).replace('"', '""')
    return f'"{text}"*' if begins_a_pair(phrase) else f'"{text}"'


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

    def acquire_lease(self, message: Acquire) -> Attempt:
        return lease.acquire_lease(self, message)

    def release_lease(self, message: Release) -> bool:
        return lease.release_lease(self, message)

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
