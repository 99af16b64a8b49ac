"""Finds the statements that best match each of many others, without scoring all for every one.

Similar statements share words that most of the index has too. BM25 is a sum over phrases, so such a
phrase is scored once, and each search only adds its other phrases. The ranking is the same.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.text.terms import Phrase

Scores = dict[int, float]

_RECURRING = 3
_MANY_RATIO = 8
_MAX_SUMS = 16
_NO_LIMIT = 2**62


class ClaimSearch:
    """Serves one plan. It may miss a statement that is indexed after its first search."""

    def __init__(self) -> None:
        self._asked = Counter[Phrase]()
        self._scores: dict[Phrase, Scores] = {}
        self._sums: dict[tuple[frozenset[Phrase], int], tuple[Scores, list[int]]] = {}

    def best(self, tx: Transaction, phrases: Sequence[Phrase], limit: int) -> list[int]:
        """Return record ids, best first."""
        self._asked.update(phrases)
        for phrase in phrases:
            if self._asked[phrase] >= _RECURRING and phrase not in self._scores:
                self._scores[phrase] = _scores(tx, [phrase])
        known = {phrase: self._scores[phrase] for phrase in phrases if phrase in self._scores}
        if not known:
            return search.match_claims(tx, phrases, limit)
        most = max(map(len, known.values()))
        common = [phrase for phrase in known if len(known[phrase]) * _MANY_RATIO > most]
        base, leaders = self._sum_of(common, limit)
        others = [known[phrase] for phrase in known if phrase not in common]
        if new := [phrase for phrase in phrases if phrase not in known]:
            others.append(_scores(tx, new))
        # A statement with only common phrases can rank no higher than it does by those alone.
        added = _sum([dict.fromkeys(leaders, 0.0), *others])
        return _best({one: score + base.get(one, 0) for one, score in added.items()}, limit)

    def _sum_of(self, phrases: Sequence[Phrase], limit: int) -> tuple[Scores, list[int]]:
        key = (frozenset(phrases), limit)
        if key not in self._sums:
            if len(self._sums) == _MAX_SUMS:
                del self._sums[next(iter(self._sums))]
            total = _sum(self._scores[phrase] for phrase in phrases)
            self._sums[key] = (total, _best(total, limit))
        return self._sums[key]


def _scores(tx: Transaction, phrases: Sequence[Phrase]) -> Scores:
    """Score every match. They come as one row, since each row must reacquire the GIL."""
    matches, values = tx.full_text.matches(search.STATEMENTS, phrases)
    # The limit keeps SQLite from moving `bm25` into the aggregate, where it is not allowed.
    select = f"""SELECT string_agg(document || ' ' || score, ' ')
                 FROM ({matches} LIMIT {_NO_LIMIT}) AS matches"""
    numbers = (tx.value(select, *values) or "").split()
    return dict(zip(map(int, numbers[::2]), map(float, numbers[1::2]), strict=True))


def _sum(parts: Iterable[Scores]) -> Scores:
    total: Scores = {}
    for part in parts:
        for one, score in part.items():
            total[one] = total.get(one, 0) + score
    return total


def _best(scores: Scores, limit: int) -> list[int]:
    return [one for _, one in heapq.nlargest(limit, zip(scores.values(), scores, strict=True))]
