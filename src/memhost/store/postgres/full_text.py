"""Search PostgreSQL with the terms and scores of FTS5.

PostgreSQL's own ranking ignores how rare a term is, and a `tsvector` cannot hold a long record. So
a column is stored as its terms, each between spaces. A GIN index finds the documents that have all
the terms of a phrase, and counting the phrase in the text gives its frequency.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import apsw

from memhost.store.transaction import Row, Shortlist, TextIndex, Transaction
from memhost.text.terms import Phrase, begins_a_pair, is_cjk, phrase_text

_K1, _B, _MIN_RARITY = 1.2, 0.75, 1e-6


class _Tokenizers(threading.local):
    def __init__(self) -> None:
        self._connection = apsw.Connection(":memory:")
        self.split = self._connection.fts5_tokenizer("unicode61")
        self.stem = self._connection.fts5_tokenizer("porter", ["unicode61"])


_tokenizers = _Tokenizers()


def _tokens(tokenizer: Any, text: str) -> list[str]:
    flags = apsw.FTS5_TOKENIZE_DOCUMENT
    found: list[str] = tokenizer(
        text.encode(), flags, None, include_offsets=False, include_colocated=False
    )
    return found


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    try:
        return "".join(_tokens(_tokenizers.stem, word))
    except UnicodeDecodeError:  # the stemmer works on bytes, and can cut a character in two
        return word


def _terms(text: str) -> list[str]:
    if text.isascii():
        return _tokens(_tokenizers.stem, text)
    # The stemmer leaves long words alone, and the cache should not hold them.
    return [_stem(word) if len(word) <= 64 else word for word in _tokens(_tokenizers.split, text)]


def _spaced(terms: Sequence[str]) -> str:
    return f" {'  '.join(terms)} " if terms else ""


def stored_document(document: Row) -> Row:
    """Turn a rowid and texts into a rowid, a length, initials and each text's terms."""
    rowid, *texts = document
    columns = [_terms(text) for text in texts]
    unusual = (terms for text, terms in zip(texts, columns, strict=True) if not text.isascii())
    initials = {term[0] for terms in unusual for term in terms if is_cjk(term)}
    return (rowid, sum(map(len, columns)), _spaced(sorted(initials)), *map(_spaced, columns))


class Bm25:
    def __init__(self, tx: Transaction, workspace: int) -> None:
        self._tx = tx
        self._workspace = workspace

    def add(self, index: TextIndex, documents: Sequence[Row]) -> None:
        rows = [stored_document(document) for document in documents]
        columns = ", ".join(index.weights)
        self._tx.insert(f"all_{index.table} (rowid, length, initials, {columns})", rows)
        self._count(index, [row[1] for row in rows], +1)

    def remove(self, index: TextIndex, rowids: Sequence[int]) -> None:
        delete = f"DELETE FROM {index.table} WHERE rowid = ANY(?) RETURNING length"
        self._count(index, self._tx.column(delete, list(rowids)), -1)

    def clear(self, index: TextIndex) -> None:
        self._tx.execute(f"DELETE FROM {index.table}")
        self._tx.execute("DELETE FROM index_totals WHERE name = ?", index.table)

    def start_compacting(self, index: TextIndex) -> None:
        """Do nothing: the GIN index holds only hashes, and vacuuming drops them."""

    def compact_some(self, index: TextIndex) -> bool:
        return False

    def _count(self, index: TextIndex, lengths: list[int], sign: int) -> None:
        if lengths:
            self._tx.execute(
                """INSERT INTO all_index_totals AS totals (name, documents, length) VALUES (?, ?, ?)
                   ON CONFLICT (workspace, name) DO UPDATE
                   SET documents = totals.documents + excluded.documents,
                       length = totals.length + excluded.length""",
                index.table,
                sign * len(lengths),
                sign * sum(lengths),
            )

    def shortlist(self, index: TextIndex, phrases: Sequence[Phrase]) -> Shortlist:
        return Shortlist(phrases)  # on PostgreSQL, counting costs almost as much as scoring

    def matches(self, index: TextIndex, phrases: Sequence[Phrase]) -> tuple[str, list[Any]]:
        needles = [
            needle.removesuffix(" ") if begins_a_pair(phrase) else needle
            for phrase in phrases
            if (needle := _spaced(_terms(phrase_text(phrase))))
        ]
        occurrences = " + ".join(
            f"{weight}::float8 * (octet_length({name}) - octet_length(replace({name}, needle, '')))"
            for name, weight in index.weights.items()
        )
        indexed = f"term_keys(workspace, {' || '.join(index.weights)} || initials)"
        # `workspace + 0` and `OFFSET 0` force the plan: one GIN index scan for each phrase.
        select = f"""
            SELECT document, sum(
                greatest(ln(greatest(documents - holders + 0.5::float8, 0.5) / (holders + 0.5)),
                         {_MIN_RARITY})
                * frequency * {_K1 + 1}
                / (frequency + {_K1} * ({1 - _B} + {_B} * hits.length::float8 * documents
                                                   / greatest(totals.length, 1)))
                ORDER BY phrase
            ) AS score
            FROM index_totals AS totals, (
                SELECT phrase, found.*, count(*) OVER (PARTITION BY phrase) AS holders
                FROM unnest(?::text[]) WITH ORDINALITY AS asked (needle, phrase), LATERAL (
                    SELECT rowid AS document, length,
                           ({occurrences}) / octet_length(needle) AS frequency
                    FROM all_{index.table}
                    WHERE {indexed} @> term_keys({self._workspace}, needle)
                      AND workspace + 0 = {self._workspace}
                    OFFSET 0
                ) AS found WHERE frequency > 0
            ) AS hits
            WHERE totals.name = '{index.table}' GROUP BY document"""
        return select, [needles]
