"""Ranking records."""

from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.search.query import ParsedQuery
from memhost.store import search
from memhost.store.search import Sql
from memhost.store.transaction import Transaction, placeholders

_JUST_ABOVE = 1.001


def matches(tx: Transaction, asked: ParsedQuery, allowed: Sql, limit: int) -> dict[int, float]:
    if not asked.phrases:
        return {}
    timely = asked.timeliness(lambda test: f"claimed_at {test}")
    return dict(search.match_records(tx, asked.phrases, allowed, limit, timely))


def ranked(
    tx: Transaction, scores: dict[int, float], allowed: Sql, limit: int
) -> list[tuple[StoredRecord, float]]:
    """Whoever finds what was replaced finds what replaced it first."""
    reader = RecordReader(tx)

    def among(ids: list[int]) -> list[StoredRecord]:
        return reader.where(
            f"id IN ({placeholders(ids)}) AND {allowed.text}", *ids, *allowed.values
        )

    found = {record.id: record for record in among(list(scores))} if scores else {}
    for old in [record for record in found.values() if record.status == "replaced"]:
        if (new := reader.current(old)) and (new.id in found or among([new.id])):
            found[new.id] = new
            as_if_current = scores[old.id] * search.CURRENT / search.REPLACED
            scores[new.id] = max(scores.get(new.id, 0), as_if_current * _JUST_ABOVE)
    order = sorted(found.values(), key=lambda r: (scores[r.id], r.support, r.claimed_at, r.id))
    return [(record, scores[record.id]) for record in order[::-1][:limit]]


def newest(tx: Transaction, holding: str, allowed: Sql, limit: int) -> list[StoredRecord]:
    clause = f"{allowed.text} AND instr(content, ?) > 0 ORDER BY claimed_at DESC, id DESC LIMIT ?"
    return RecordReader(tx).where(clause, *allowed.values, holding, limit)
