"""The full-text indexes. Users' text reaches FTS5 only as quoted phrases, never as syntax."""

from collections.abc import Sequence

from memhost.store.transaction import Transaction, marks
from memhost.text.terms import Phrase, indexable, is_cjk

# Title, body, tool output. FTS5 gives better matches lower figures.
_SCORE = "-bm25(search_index, 2.0, 1.0, 0.3)"


def index_observations(tx: Transaction, rows: Sequence[tuple[int, str, str]]) -> None:
    """Rows of seq, what was said, and what tools did."""
    tx.insert(
        "search_index (rowid, body, tools)",
        [(seq, indexable(said), indexable(tools)) for seq, said, tools in rows],
    )


def unindex_observations(tx: Transaction, seqs: Sequence[int]) -> None:
    tx.execute(f"DELETE FROM search_index WHERE rowid IN ({marks(seqs)})", *seqs)


def index_record(tx: Transaction, record_id: int, title: str, body: str, *, claim: bool) -> None:
    body = indexable(body)
    tx.insert("search_index (rowid, title, body)", [(-record_id, indexable(title), body)])
    if claim:
        tx.insert("claim_index (rowid, body)", [(record_id, body)])


def unindex_record(tx: Transaction, record_id: int) -> None:
    tx.execute("DELETE FROM search_index WHERE rowid = ?", -record_id)
    tx.execute("DELETE FROM claim_index WHERE rowid = ?", record_id)


def match_observations(
    tx: Transaction, phrases: Sequence[Phrase], limit: int
) -> list[tuple[int, float]]:
    """Seqs and scores, best first."""
    return tx.rows(
        f"""SELECT rowid, {_SCORE} AS score FROM search_index
            WHERE search_index MATCH ? AND rowid > 0 ORDER BY score DESC, rowid DESC LIMIT ?""",
        _any_of(phrases),
        limit,
    )


def match_records(
    tx: Transaction, phrases: Sequence[Phrase], kinds: Sequence[str], limit: int
) -> list[tuple[int, float]]:
    """Ids and scores, best first. A current record counts for more than a turn, a replaced less."""
    return tx.rows(
        f"""SELECT id, {_SCORE} * iif(status = 'replaced', 0.3, 1.2) AS score
            FROM search_index CROSS JOIN records ON id = -search_index.rowid
            WHERE search_index MATCH ? AND search_index.rowid < 0 AND kind IN ({marks(kinds)})
            ORDER BY score DESC, claimed_at DESC LIMIT ?""",
        _any_of(phrases),
        *kinds,
        limit,
    )


def match_claims(tx: Transaction, phrases: Sequence[Phrase], limit: int) -> list[int]:
    return tx.column(
        """SELECT rowid FROM claim_index WHERE claim_index MATCH ?
           ORDER BY bm25(claim_index), rowid DESC LIMIT ?""",
        _any_of(phrases),
        limit,
    )


def _any_of(phrases: Sequence[Phrase]) -> str:
    return " OR ".join(map(_quoted, phrases))


def _quoted(phrase: Phrase) -> str:
    text = " ".join(phrase).replace('"', '""')
    # A lone CJK character is the start of a pair.
    return f'"{text}"*' if len(text) == 1 and is_cjk(text) else f'"{text}"'
