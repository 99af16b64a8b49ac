"""Index and rank records and turns. Both stores give the same BM25 scores."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from memhost.store.transaction import TextIndex, Transaction, batches, placeholders
from memhost.text.terms import Phrase, indexable, old_phrases

EVERYTHING = TextIndex("search_index", {"title": 2.0, "body": 1.0, "tools": 0.3})
"""An observation's rowid is its seq, and a record's is its id negated. A long ticket's latest
comments are a second document, `_ENDINGS` lower, so that a comment need not reindex them all."""
_ENDINGS = 2**40
STATEMENTS = TextIndex("claim_index", {"body": 1.0})
CURRENT, REPLACED = 1.2, 0.3
"""Score weights of current and replaced records. A turn's weight is 1."""


class Sql(NamedTuple):
    """A piece of a statement, and its values."""

    text: str
    values: Sequence[Any] = ()


ANY, ONE = Sql("TRUE"), Sql("1")


Link = tuple[str, str, str]
"""A relation's type, target and target key."""


def record_of(rowid: str) -> str:
    """Return SQL for the id of the record that a negative rowid belongs to."""
    return f"(-{rowid} % {_ENDINGS})"


class RecordText(NamedTuple):
    """A record's rows in the indexes. Its title and body have been made `indexable`."""

    record_id: int
    title: str
    body: str
    is_claim: bool
    facets: Collection[tuple[str, str]]
    links: Sequence[Link]


def all_of(conditions: Sequence[Sql]) -> Sql:
    text = " AND ".join(condition.text for condition in conditions if condition is not ANY)
    return Sql(text, [value for one in conditions for value in one.values]) if text else ANY


def index_observations(tx: Transaction, rows: Sequence[tuple[int, str, str]]) -> None:
    """Index observations, given as rows of seq, message text and tool text."""
    documents = [(seq, "", indexable(said), indexable(tools)) for seq, said, tools in rows]
    tx.full_text.add(EVERYTHING, documents)


def unindex_observations(tx: Transaction, seqs: Sequence[int]) -> None:
    tx.full_text.remove(EVERYTHING, seqs)
    tx.execute(f"DELETE FROM vectors WHERE document IN ({placeholders(seqs)})", *seqs)


def index_records(tx: Transaction, rows: Sequence[RecordText]) -> None:
    """Index in rising rowid order, because FTS5 starts a new segment whenever a rowid falls."""
    rising = sorted(rows, key=lambda row: row.record_id)
    tx.full_text.add(EVERYTHING, [(-r.record_id, r.title, r.body, "") for r in reversed(rising)])
    tx.full_text.add(STATEMENTS, [(r.record_id, r.body) for r in rising if r.is_claim])
    facets = [(r.record_id, *facet) for r in rows for facet in r.facets]
    tx.insert("facets (record_id, name, value)", facets)
    links = [(r.record_id, n, *link) for r in rows for n, link in enumerate(r.links)]
    tx.insert("links (record_id, ordinal, type, target, target_key)", links)


def unindex_records(tx: Transaction, record_ids: Sequence[int]) -> None:
    for ids in batches(record_ids):
        documents, among = [-record_id for record_id in ids], f"IN ({placeholders(ids)})"
        tx.full_text.remove(EVERYTHING, documents + [one - _ENDINGS for one in documents])
        tx.full_text.remove(STATEMENTS, ids)
        tx.execute(f"DELETE FROM facets WHERE record_id {among}", *ids)
        tx.execute(f"DELETE FROM links WHERE record_id {among}", *ids)
        tx.execute(f"DELETE FROM vectors WHERE document {among}", *documents)


def replace_text(tx: Transaction, record_id: int, title: str, body: str) -> None:
    """Index the whole text of a record that is no statement. Its facets and links stay."""
    tx.full_text.remove(EVERYTHING, [-record_id - _ENDINGS, -record_id])
    tx.full_text.add(EVERYTHING, [(-record_id, title, body, "")])
    tx.execute("DELETE FROM vectors WHERE document = ?", -record_id)


def index_ending(tx: Transaction, record_id: int, ending: str) -> None:
    """Index the end of a record's body, which includes all that its main document lacks."""
    tx.full_text.remove(EVERYTHING, [-record_id - _ENDINGS])
    tx.full_text.add(EVERYTHING, [(-record_id - _ENDINGS, "", ending, "")])


def replace_facets(tx: Transaction, record_id: int, facets: Collection[tuple[str, str]]) -> None:
    tx.execute("DELETE FROM facets WHERE record_id = ?", record_id)
    tx.insert("facets (record_id, name, value)", [(record_id, *facet) for facet in facets])


def add_links(tx: Transaction, record_id: int, links: Sequence[Link]) -> None:
    """Add those of the links that the record does not have yet."""
    if links:
        select = "SELECT type, target, target_key FROM links WHERE record_id = ?"
        known = set(tx.rows(select, record_id))
        new = enumerate((link for link in links if link not in known), start=len(known))
        rows = [(record_id, ordinal, *link) for ordinal, link in new]
        tx.insert("links (record_id, ordinal, type, target, target_key)", rows)


def is_outdated(tx: Transaction) -> bool:
    """Return whether some of the index still has an earlier version's terms."""
    return bool(tx.value("SELECT outdated_record + outdated_seq FROM state"))


def old_spellings(tx: Transaction, query: str) -> list[Phrase]:
    """Return the further phrases that a query needs while the index is outdated."""
    return old_phrases(query) if not query.isascii() and is_outdated(tx) else []


def among_turns(condition: str) -> str:
    """Return SQL that filters matches by turn. Without `+ 0`, FTS5 would search again for each."""
    return f"document + 0 IN (SELECT seq FROM turns WHERE {condition})"


def match_observations(
    tx: Transaction,
    phrases: Sequence[Phrase],
    limit: int,
    allowed: Sql = ANY,
    factor: Sql = ONE,
    spare: int = 0,
) -> list[tuple[int, float]]:
    """Return seqs and scores, best first, with up to `spare` extra. `allowed` filters `turns`."""
    among = ANY if allowed is ANY else Sql(among_turns(allowed.text), allowed.values)
    short = tx.full_text.shortlist(EVERYTHING, phrases)
    worth_it = among
    if short.select and among is ANY:
        favoured = f"{factor.text} > 1 OR document + 0 IN ({short.select})"
        worth_it = Sql(f"({favoured})", [*factor.values, *short.values])
    found = _best(tx, short.phrases, worth_it, factor, limit + spare) if short.phrases else []
    if len(found) < limit and (short.select or len(short.phrases) < len(phrases)):
        return _best(tx, phrases, among, factor, limit + spare)
    return found


def _best(
    tx: Transaction, phrases: Sequence[Phrase], among: Sql, factor: Sql, limit: int
) -> list[tuple[int, float]]:
    matches, values = tx.full_text.matches(EVERYTHING, phrases)
    return tx.rows(
        f"""SELECT document, score * {factor.text} AS weighted FROM ({matches}) AS matches
            WHERE document > 0 AND {among.text} ORDER BY weighted DESC, document DESC LIMIT ?""",
        *factor.values,
        *values,
        *among.values,
        limit,
    )


def match_records(
    tx: Transaction, phrases: Sequence[Phrase], allowed: Sql, limit: int, factor: Sql = ONE
) -> list[tuple[int, float]]:
    """Return ids and scores, best first. `allowed` is a condition on `records`."""
    matches, values = tx.full_text.matches(EVERYTHING, phrases)
    standing = f"CASE status WHEN 'replaced' THEN {REPLACED} ELSE {CURRENT} END"
    rows = tx.rows(
        f"""SELECT id, score * {standing} * {factor.text} AS weighted
            FROM ({matches}) AS matches CROSS JOIN records
            WHERE id = {record_of("document")} AND document < 0 AND {allowed.text}
            ORDER BY weighted DESC, support DESC, claimed_at DESC, id DESC LIMIT ?""",
        *factor.values,
        *values,
        *allowed.values,
        2 * limit,  # a record can match as two documents
    )
    best: dict[int, float] = {}
    for record_id, score in rows:
        best.setdefault(record_id, score)
    return list(best.items())[:limit]


def match_claims(tx: Transaction, phrases: Sequence[Phrase], limit: int) -> list[int]:
    matches, values = tx.full_text.matches(STATEMENTS, phrases)
    return tx.column(
        f"SELECT document FROM ({matches}) AS matches ORDER BY score DESC, document DESC LIMIT ?",
        *values,
        limit,
    )
