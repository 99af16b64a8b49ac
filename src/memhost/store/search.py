"""What is indexed, and how it is ranked. Both stores give the same BM25 scores."""

from collections.abc import Sequence

from memhost.store.transaction import TextIndex, Transaction, marks
from memhost.text.terms import Phrase, indexable

EVERYTHING = TextIndex("search_index", {"title": 2.0, "body": 1.0, "tools": 0.3})
"""An observation's rowid is its seq, and a record's is its id negated."""
CLAIMS = TextIndex("claim_index", {"body": 1.0})


def index_observations(tx: Transaction, rows: Sequence[tuple[int, str, str]]) -> None:
    """Rows of seq, what was said, and what tools did."""
    tx.full_text.add(
        EVERYTHING, [(seq, "", indexable(said), indexable(tools)) for seq, said, tools in rows]
    )


def unindex_observations(tx: Transaction, seqs: Sequence[int]) -> None:
    tx.full_text.remove(EVERYTHING, seqs)


def index_records(tx: Transaction, rows: Sequence[tuple[int, str, str, bool]]) -> None:
    """Rows of id, title, body, and whether it is a claim."""
    tx.full_text.add(
        EVERYTHING, [(-n, indexable(title), indexable(body), "") for n, title, body, _ in rows]
    )
    tx.full_text.add(CLAIMS, [(n, indexable(body)) for n, _, body, claim in rows if claim])


def unindex_record(tx: Transaction, record_id: int) -> None:
    tx.full_text.remove(EVERYTHING, [-record_id])
    tx.full_text.remove(CLAIMS, [record_id])


def match_observations(
    tx: Transaction, phrases: Sequence[Phrase], limit: int
) -> list[tuple[int, float]]:
    """Seqs and scores, best first."""
    matches, values = tx.full_text.matches(EVERYTHING, phrases)
    return tx.rows(
        f"""SELECT document, score FROM ({matches}) AS matches
            WHERE document > 0 ORDER BY score DESC, document DESC LIMIT ?""",
        *values,
        limit,
    )


def match_records(
    tx: Transaction, phrases: Sequence[Phrase], kinds: Sequence[str], limit: int
) -> list[tuple[int, float]]:
    """Ids and scores, best first. A current record counts for more than a turn, a replaced less."""
    matches, values = tx.full_text.matches(EVERYTHING, phrases)
    return tx.rows(
        f"""SELECT id, score * CASE status WHEN 'replaced' THEN 0.3 ELSE 1.2 END AS weighted
            FROM ({matches}) AS matches CROSS JOIN records
            WHERE id = -document AND document < 0 AND kind IN ({marks(kinds)})
            ORDER BY weighted DESC, claimed_at DESC, id DESC LIMIT ?""",
        *values,
        *kinds,
        limit,
    )


def match_claims(tx: Transaction, phrases: Sequence[Phrase], limit: int) -> list[int]:
    matches, values = tx.full_text.matches(CLAIMS, phrases)
    return tx.column(
        f"SELECT document FROM ({matches}) AS matches ORDER BY score DESC, document DESC LIMIT ?",
        *values,
        limit,
    )
