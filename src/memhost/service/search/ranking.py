"""Rank one workspace's records and turns together."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from memhost.service.ingest import observations
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.search import filters
from memhost.service.search.query import ParsedQuery
from memhost.store import search
from memhost.store.search import Sql, all_of
from memhost.store.transaction import Transaction, placeholders
from memhost.text.terms import content_words, search_words
from memhost.types.observations import StoredObservation
from memhost.types.recall import Filters

# A BM25 score below this comes from words in half of all documents, and means little.
MIN_SCALE = 1.0
_JUST_ABOVE = 1.001
_MIN_MATCHES = 48
_STEEPNESS = 1.5
"""An exponent on scores, so that many weak matches do not add up to a strong one."""
_SHARES = (0.2, 0.25, 1, 0.3, 0.3)
"""The shares of a match's score that go to the turns from two before it to two after."""
_QUESTION_SHARES = (0.2, 0.25, 1, 0.9, 0.3)
_SESSION_BEST_WEIGHT, _SESSION_SUM_WEIGHT = 0.3, 0.15
_AUTHOR_BOOST = 2
# BM25 favours a short turn such as "Thanks, Redis!", which has little to tell.
_FULL_LENGTH, _LENGTH_POWER = 400, 0.3
_MAX_SCANNED = 1000

_NEIGHBOURS = """
    SELECT turn.session, turn.asks, before.previous, turn.previous, turn.seq, next.seq, later.seq
    FROM turns AS turn
    LEFT JOIN turns AS before ON before.seq = turn.previous
    LEFT JOIN turns AS next ON next.previous = turn.seq
    LEFT JOIN turns AS later ON later.previous = next.seq"""


class ScoredItem(NamedTuple):
    item: StoredRecord | StoredObservation
    score: float

    @property
    def at(self) -> datetime:
        return self.item.claimed if isinstance(self.item, StoredRecord) else self.item.observed_at


def find(tx: Transaction, query: ParsedQuery, wanted: Filters, limit: int) -> list[ScoredItem]:
    """Return the best matches first. Text without words, such as `*`, is matched literally."""
    of_records = filters.for_records(wanted, query.viewer)
    of_turns = filters.for_turns(wanted, query.viewer)
    if not query.phrases:
        return _newest(tx, query.text, of_records, of_turns, limit)
    in_records = _match_records(tx, query, of_records, limit) if of_records else {}
    in_turns = _match_turns(tx, query, of_turns, limit) if of_turns else {}
    scale = max([MIN_SCALE, *in_records.values(), *in_turns.values()])
    found: list[ScoredItem] = []
    if of_records:
        scores = query.fused(in_records, -1, scale)
        found += _rank_records(tx, scores, of_records, limit)
    if of_turns:
        scores = query.fused(in_turns, +1, scale)
        found += _rank_turns(tx, query, scores, of_turns, limit)
    found.sort(key=lambda one: one.score, reverse=True)
    if query.period and not found:  # as for "what happened yesterday?"
        then = [
            allowed and all_of([allowed, Sql(f"{at} >= ? AND {at} < ?", query.period[:2])])
            for allowed, at in ((of_records, "claimed_at"), (of_turns, "at"))
        ]
        return _newest(tx, "", then[0], then[1], limit)
    return found[:limit]


def _newest(
    tx: Transaction, containing: str, of_records: Sql | None, of_turns: Sql | None, limit: int
) -> list[ScoredItem]:
    items: list[StoredRecord | StoredObservation] = []
    items += _newest_records(tx, containing, of_records, limit) if of_records else []
    items += _newest_turns(tx, containing, of_turns, limit) if of_turns else []
    found = [ScoredItem(item, 0) for item in items]
    return sorted(found, key=lambda one: one.at, reverse=True)[:limit]


def _match_records(
    tx: Transaction, query: ParsedQuery, allowed: Sql, limit: int
) -> dict[int, float]:
    timely = query.time_boost(lambda test: f"claimed_at {test}")
    return dict(search.match_records(tx, query.phrases, allowed, limit, timely))


def _rank_records(
    tx: Transaction, scores: dict[int, float], allowed: Sql, limit: int
) -> list[ScoredItem]:
    """Rank records. A replaced record brings in its replacement, just above itself."""
    reader = RecordReader(tx)

    def among(ids: list[int]) -> list[StoredRecord]:
        clause = f"id IN ({placeholders(ids)}) AND {allowed.text}"
        return reader.where(clause, *ids, *allowed.values)

    found = {record.id: record for record in among(list(scores))} if scores else {}
    for old in [record for record in found.values() if record.status == "replaced"]:
        if (new := reader.current(old)) and (new.id in found or among([new.id])):
            found[new.id] = new
            as_if_current = scores[old.id] * search.CURRENT / search.REPLACED
            scores[new.id] = max(scores.get(new.id, 0), as_if_current * _JUST_ABOVE)
    order = sorted(found.values(), key=lambda r: (scores[r.id], r.support, r.claimed_at, r.id))
    return [ScoredItem(record, scores[record.id]) for record in order[::-1][:limit]]


def _newest_records(
    tx: Transaction, containing: str, allowed: Sql, limit: int
) -> list[StoredRecord]:
    clause = f"{allowed.text} AND instr(content, ?) > 0 ORDER BY claimed_at DESC, id DESC LIMIT ?"
    return RecordReader(tx).where(clause, *allowed.values, containing, limit)


def _match_turns(tx: Transaction, query: ParsedQuery, allowed: Sql, limit: int) -> dict[int, float]:
    timely = query.time_boost(lambda test: search.among_turns(f"at {test}"))
    spare = max(0, _MIN_MATCHES - limit)
    return dict(search.match_observations(tx, query.phrases, limit, allowed, timely, spare))


def _rank_turns(
    tx: Transaction, query: ParsedQuery, scores: dict[int, float], allowed: Sql, limit: int
) -> list[ScoredItem]:
    """Rank turns. The best keeps the best match's score, so that they compare with records."""
    if not scores:
        return []
    best = max(scores.values())
    steepened = {seq: (score / best) ** _STEEPNESS for seq, score in scores.items()}
    spread, relevant = _spread(tx, steepened)
    likely = sorted(spread, key=spread.__getitem__, reverse=True)[: max(3 * limit, _MIN_MATCHES)]
    select = f"SELECT seq, length, authors FROM turns WHERE seq IN ({placeholders(likely)})"
    final = []
    for seq, length, authors in tx.rows(f"{select} AND {allowed.text}", *likely, *allowed.values):
        named = not query.words.isdisjoint(_names(authors))
        if named or seq in relevant:
            fullness = min(length + 1, _FULL_LENGTH) ** _LENGTH_POWER
            final.append((spread[seq] * fullness * (_AUTHOR_BOOST if named else 1), seq))
    top = sorted(final, reverse=True)[:limit]
    found = {observations.seq_of(o): o for o in observations.load(tx, [seq for _, seq in top])}
    return [ScoredItem(found[seq], best * score / top[0][0]) for score, seq in top]


@lru_cache(maxsize=1024)
def _names(authors: str) -> list[str]:
    return search_words(" ".join(content_words(authors)))


def _spread(tx: Transaction, own: dict[int, float]) -> tuple[dict[int, float], set[int]]:
    """Spread each match's score to its neighbours, since a subject spans several turns.

    Return the scores, and the turns that match or that answer a match.
    """
    rows = tx.rows(f"{_NEIGHBOURS} WHERE turn.seq IN ({placeholders(own)})", *own)
    sessions = defaultdict[int, list[float]](list)
    for row in rows:
        sessions[row[0]].append(own[row[4]])
    sum_weight = _SESSION_SUM_WEIGHT / max(map(sum, sessions.values()), default=1)
    bonus = {n: _SESSION_BEST_WEIGHT * max(s) + sum_weight * sum(s) for n, s in sessions.items()}
    spread: dict[Any, float] = {}
    for session, asks, *around in rows:
        score, start = own[around[2]], bonus[session]
        for seq, share in zip(around, _QUESTION_SHARES if asks else _SHARES, strict=True):
            spread[seq] = spread.get(seq, start) + share * score
    spread.pop(None, None)  # past a session's ends
    return spread, {*own, *(row[5] for row in rows if row[1])}


def _newest_turns(
    tx: Transaction, containing: str, allowed: Sql, limit: int
) -> list[StoredObservation]:
    select = f"SELECT seq FROM turns WHERE {allowed.text} ORDER BY at DESC, seq DESC LIMIT ?"
    seqs = tx.column(select, *allowed.values, _MAX_SCANNED if containing else limit)
    turns = observations.load_in_order(tx, seqs)
    return [o for o in turns if containing in observations.said(o) + observations.done(o)][:limit]
