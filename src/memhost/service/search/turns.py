"""Ranking turns. A conversation spreads a subject over several, so each match lends to others."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from memhost.service.ingest import observations
from memhost.service.search.query import ParsedQuery
from memhost.store import search
from memhost.store.search import Sql
from memhost.store.transaction import Transaction, placeholders
from memhost.text.terms import content_words
from memhost.types.observations import StoredObservation

_MATCHES = 48
_STEEPNESS = 1.5
"""So that many weak matches do not add up to a strong one."""
_SHARES = (0.2, 0.25, 1, 0.3, 0.3)
"""Of a match's score, from two turns before it to two after."""
_FROM_A_QUESTION = (0.2, 0.25, 1, 0.9, 0.3)
_OF_THE_SESSIONS_BEST, _OF_THE_SESSIONS_SUM = 0.3, 0.15
_NAMED_AUTHOR = 2
# BM25 favours a short turn such as "Thanks, Redis!", which has little to tell.
_FULL_LENGTH, _LENGTH_POWER = 400, 0.3
_SCANNED = 1000

_NEIGHBOURS = """
    SELECT turn.session, turn.asks, before.previous, turn.previous, turn.seq, next.seq, later.seq
    FROM turns AS turn
    LEFT JOIN turns AS before ON before.seq = turn.previous
    LEFT JOIN turns AS next ON next.previous = turn.seq
    LEFT JOIN turns AS later ON later.previous = next.seq"""


def matches(tx: Transaction, asked: ParsedQuery, allowed: Sql, limit: int) -> dict[int, float]:
    if not asked.phrases:
        return {}
    timely = asked.timeliness(lambda test: search.among_turns(f"at {test}"))
    spare = max(0, _MATCHES - limit)
    return dict(search.match_observations(tx, asked.phrases, limit, allowed, timely, spare))


def ranked(
    tx: Transaction, asked: ParsedQuery, scores: dict[int, float], allowed: Sql, limit: int
) -> list[tuple[StoredObservation, float]]:
    """The best scores as much as the best match did, so that records can be ranked beside them."""
    if not scores:
        return []
    best = max(scores.values())
    lent, relevant = _spread(
        tx, {seq: (score / best) ** _STEEPNESS for seq, score in scores.items()}
    )
    likely = sorted(lent, key=lent.__getitem__, reverse=True)[: max(3 * limit, _MATCHES)]
    select = f"SELECT seq, length, authors FROM turns WHERE seq IN ({placeholders(likely)})"
    final = []
    for seq, length, authors in tx.rows(f"{select} AND {allowed.text}", *likely, *allowed.values):
        named = not asked.words.isdisjoint(_names(authors))
        if named or seq in relevant:
            fullness = min(length + 1, _FULL_LENGTH) ** _LENGTH_POWER
            final.append((lent[seq] * fullness * (_NAMED_AUTHOR if named else 1), seq))
    top = sorted(final, reverse=True)[:limit]
    found = {observations.seq_of(o): o for o in observations.load(tx, [seq for _, seq in top])}
    return [(found[seq], best * score / top[0][0]) for score, seq in top]


@lru_cache(maxsize=1024)
def _names(authors: str) -> list[str]:
    return content_words(authors)


def _spread(tx: Transaction, own: dict[int, float]) -> tuple[dict[int, float], set[int]]:
    """Scores with what was lent, and the turns that match or that answer one that does."""
    rows = tx.rows(f"{_NEIGHBOURS} WHERE turn.seq IN ({placeholders(own)})", *own)
    sessions = defaultdict[int, list[float]](list)
    for row in rows:
        sessions[row[0]].append(own[row[4]])
    of_the_sum = _OF_THE_SESSIONS_SUM / max(map(sum, sessions.values()), default=1)
    bonus = {n: _OF_THE_SESSIONS_BEST * max(s) + of_the_sum * sum(s) for n, s in sessions.items()}
    lent: dict[Any, float] = {}
    for session, asks, *around in rows:
        score, start = own[around[2]], bonus[session]
        for seq, share in zip(around, _FROM_A_QUESTION if asks else _SHARES, strict=True):
            lent[seq] = lent.get(seq, start) + share * score
    lent.pop(None, None)  # past a session's ends
    return lent, {*own, *(row[5] for row in rows if row[1])}


def newest(tx: Transaction, holding: str, allowed: Sql, limit: int) -> list[StoredObservation]:
    select = f"SELECT seq FROM turns WHERE {allowed.text} ORDER BY at DESC, seq DESC LIMIT ?"
    seqs = tx.column(select, *allowed.values, _SCANNED if holding else limit)
    turns = observations.load_in_order(tx, seqs)
    return [o for o in turns if holding in observations.said(o) + observations.done(o)][:limit]
