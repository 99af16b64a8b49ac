"""Add and withdraw a record's sources. This changes no content, so it adds no revision."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from memhost.service.records.reader import Evidence, RecordReader, StoredRecord
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.observations import seq_in
from memhost.types.records import Person, Source

_COLUMNS = "id, record_id, life, revision, run_id, observation_id, claimed_at, source"


class Citation(NamedTuple):
    """Evidence that is ready to be stored."""

    source: Source
    claimed_at: datetime
    source_json: str
    owner: Person | None = None
    """The speaker, if the statement is personal."""

    @classmethod
    def of(cls, evidence: Evidence, owner: Person | None = None) -> "Citation":
        source, claimed_at = evidence
        return cls(source, claimed_at, source.model_dump_json(), owner)


Cited = tuple[StoredRecord, Sequence[Citation]]


def add(
    tx: Transaction, record: StoredRecord, evidence: Sequence[Evidence], run_id: str | None
) -> int:
    """Add sources, at most one for each observation. Return how many were new."""
    [after] = add_to_each(tx, [(record, [*map(Citation.of, evidence)])], run_id)
    if added := after.support - record.support:
        _set_support(tx, record, after.support, after.claimed)
    return added


def add_to_each(tx: Transaction, cited: Sequence[Cited], run_id: str | None) -> list[StoredRecord]:
    """Add sources to different records. Return the records, for the caller to store."""
    _drop_withdrawn(tx, [(r, citations) for r, citations in cited if r.revision > 1 or r.support])
    last_id = tx.value("SELECT coalesce(max(id), 0) FROM sources")
    rows = [
        (
            r.id,
            r.life,
            r.revision,
            run_id,
            c.source.observation_id,
            c.claimed_at.timestamp(),
            c.source_json,
        )
        for r, citations in cited
        for c in citations
    ]
    numbered = [(number, *row) for number, row in enumerate(rows, start=last_id + 1)]
    tx.insert(f"sources ({_COLUMNS})", numbered, "ON CONFLICT DO NOTHING")
    added = Counter(row[0] for row in rows)
    # Each row that is read must reacquire the GIL, so read them only if some were left out.
    if tx.value("SELECT count(*) FROM sources WHERE id > ?", last_id) < len(rows):
        added = Counter(tx.column("SELECT record_id FROM sources WHERE id > ?", last_id))
    records = []
    for record, citations in cited:
        last = max([record.claimed, *(one.claimed_at for one in citations)])
        new = added[record.id]
        records.append(_with_support(record, record.support + new, last) if new else record)
    return records


def mark_personal(tx: Transaction, cited: Iterable[Cited]) -> None:
    """Mark the turns that personal records quote, so that a recall for others can omit them."""
    quoted = [one.source for record, citations in cited if record.personal for one in citations]
    for seqs in batches(
        {
            seq_in(source.observation_id)
            for source in quoted
            if source.trusted or not source.submitted_by
        }
    ):
        tx.execute(f"UPDATE turns SET personal = 1 WHERE seq IN ({placeholders(seqs)})", *seqs)


def _drop_withdrawn(tx: Transaction, cited: Sequence[Cited]) -> None:
    """Make room for sources that were withdrawn and are now cited again."""
    pairs = {(c.source.observation_id, record.id) for record, citations in cited for c in citations}
    for some in batches({observation_id for observation_id, _ in pairs}):
        select = f"""SELECT id, observation_id, record_id FROM sources
                     WHERE observation_id IN ({placeholders(some)}) AND withdrawn_by IS NOT NULL"""
        for ids in batches(row[0] for row in tx.rows(select, *some) if row[1:] in pairs):
            tx.execute(f"DELETE FROM sources WHERE id IN ({placeholders(ids)})", *ids)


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
    record = _with_support(record, support, claimed)
    update = "UPDATE records SET support = ?, claimed_at = ?, claimed_offset = ? WHERE id = ?"
    tx.execute(update, support, record.claimed_at, record.claimed_offset, record.id)
    return record


def _with_support(record: StoredRecord, support: int, claimed: datetime) -> StoredRecord:
    offset = int((claimed.utcoffset() or timedelta()).total_seconds())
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
