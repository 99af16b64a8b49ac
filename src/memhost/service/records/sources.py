"""Add and withdraw a record's sources. This changes no content, so it adds no revision."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from memhost.service.records.reader import Evidence, RecordReader, StoredRecord
from memhost.store.transaction import Transaction, batches, placeholders


def add(
    tx: Transaction, record: StoredRecord, evidence: Sequence[Evidence], run_id: str | None
) -> int:
    """Add sources, at most one for each observation. Return how many were new."""
    if record.revision > 1 or record.support:
        ids = [one.source.observation_id for one in evidence]
        delete = f"""DELETE FROM sources WHERE observation_id IN ({placeholders(ids)})
                     AND record_id = ? AND withdrawn_by IS NOT NULL"""
        tx.execute(delete, *ids, record.id)
    last_id = tx.value("SELECT coalesce(max(id), 0) FROM sources")
    owner = (record.id, record.life, record.revision, run_id)
    tx.insert(
        "sources (id, record_id, life, revision, run_id, observation_id, claimed_at, source)",
        [
            (n, *owner, source.observation_id, claimed_at.timestamp(), source.model_dump_json())
            for n, (source, claimed_at) in enumerate(evidence, start=last_id + 1)
        ],
        "ON CONFLICT DO NOTHING",
    )
    added: int = tx.value("SELECT count(*) FROM sources WHERE id > ?", last_id)
    if added:
        last = max(record.claimed, *(one.claimed_at for one in evidence))
        _set_support(tx, record, record.support + added, last)
    return added


def withdraw(tx: Transaction, source_ids: Collection[int], run_id: str) -> int:
    """Mark sources as withdrawn, and return how many. `why` and a later undo need the rows."""
    withdrawn = 0
    for some in batches(source_ids):
        update = f"""UPDATE sources SET withdrawn_by = ?
                     WHERE id IN ({placeholders(some)}) AND withdrawn_by IS NULL RETURNING 1"""
        withdrawn += len(tx.rows(update, run_id, *some))
    return withdrawn


def reinstate(tx: Transaction, run_id: str) -> int:
    """Restore the sources that a run withdrew, and return how many."""
    update = "UPDATE sources SET withdrawn_by = NULL WHERE withdrawn_by = ? RETURNING record_id"
    record_ids = tx.column(update, run_id)
    for record_id in set(record_ids):
        recount(tx, *RecordReader(tx).by_ids([record_id]))
    return len(record_ids)


def recount(tx: Transaction, record: StoredRecord) -> StoredRecord:
    """Recompute the record's support and date from its remaining sources."""
    reader = RecordReader(tx)
    latest = reader.evidence(record, 1) if record.origin == "pipeline" else []
    claimed = latest[0].claimed_at if latest else record.claimed
    return _set_support(tx, record, reader.support(record), claimed)


def _set_support(
    tx: Transaction, record: StoredRecord, support: int, claimed: datetime
) -> StoredRecord:
    offset = int((claimed.utcoffset() or timedelta()).total_seconds())
    update = "UPDATE records SET support = ?, claimed_at = ?, claimed_offset = ? WHERE id = ?"
    tx.execute(update, support, claimed.timestamp(), offset, record.id)
    return replace(record, support=support, claimed_at=claimed.timestamp(), claimed_offset=offset)


def any_since_revision(tx: Transaction, record: StoredRecord, revision: int) -> bool:
    """Return whether a remaining source was added after that revision."""
    select = """SELECT count(*) FROM sources
                WHERE record_id = ? AND life = ? AND revision > ? AND withdrawn_by IS NULL"""
    return bool(tx.value(select, record.id, record.life, revision))


def any_since_run(tx: Transaction, record: StoredRecord, source_ids: Collection[int]) -> bool:
    """Return whether a remaining source came in the run of the first of these, or later."""
    first = min(source_ids, default=0)
    select = """SELECT 1 FROM sources WHERE record_id = ? AND life = ? AND withdrawn_by IS NULL
                AND (id > ? OR run_id = (SELECT run_id FROM sources WHERE id = ?)) LIMIT 1"""
    return bool(tx.value(select, record.id, record.life, first, first))
