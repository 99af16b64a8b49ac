"""Records and turns in one ranking."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from memhost.service.records.reader import StoredRecord
from memhost.service.search import filters, records, turns
from memhost.service.search.query import ParsedQuery
from memhost.store.search import Sql, all_of
from memhost.store.transaction import Transaction
from memhost.types.observations import StoredObservation
from memhost.types.recall import Filters

# Under this, BM25 has only words that are in half of all documents, and says next to nothing.
LEAST_SCALE = 1.0


class ScoredItem(NamedTuple):
    item: StoredRecord | StoredObservation
    score: float

    @property
    def at(self) -> datetime:
        return self.item.claimed if isinstance(self.item, StoredRecord) else self.item.observed_at


def find(tx: Transaction, asked: ParsedQuery, wanted: Filters, limit: int) -> list[ScoredItem]:
    """Best first. Text without words, such as `*` or nothing, is looked for as it is."""
    of_records, of_turns = filters.for_records(wanted), filters.for_turns(wanted)
    if not asked.phrases:
        return _newest(tx, asked.text, of_records, of_turns, limit)
    in_records = records.matches(tx, asked, of_records, limit) if of_records else {}
    in_turns = turns.matches(tx, asked, of_turns, limit) if of_turns else {}
    scale = max(LEAST_SCALE, *map(_best, (in_records, in_turns)))
    found: list[ScoredItem] = []
    if of_records:
        scores = asked.fused(in_records, -1, scale)
        found += (ScoredItem(*one) for one in records.ranked(tx, scores, of_records, limit))
    if of_turns:
        scores = asked.fused(in_turns, +1, scale)
        found += (ScoredItem(*one) for one in turns.ranked(tx, asked, scores, of_turns, limit))
    found.sort(key=lambda one: one.score, reverse=True)
    if asked.period and not found:  # as for "what happened yesterday?"
        then = [
            allowed and all_of([allowed, Sql(f"{at} >= ? AND {at} < ?", asked.period[:2])])
            for allowed, at in ((of_records, "claimed_at"), (of_turns, "at"))
        ]
        return _newest(tx, "", then[0], then[1], limit)
    return found[:limit]


def _best(scores: Mapping[int, float]) -> float:
    return max(scores.values(), default=0)


def _newest(
    tx: Transaction, holding: str, of_records: Sql | None, of_turns: Sql | None, limit: int
) -> list[ScoredItem]:
    things: list[StoredRecord | StoredObservation] = []
    things += records.newest(tx, holding, of_records, limit) if of_records else []
    things += turns.newest(tx, holding, of_turns, limit) if of_turns else []
    return sorted((ScoredItem(item, 0) for item in things), key=lambda f: f.at, reverse=True)[
        :limit
    ]
