"""Check a workspace's rows, indexes and backlog, and rebuild its derived data."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap

from memhost.service import audit
from memhost.service.admin import status
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, turn_index
from memhost.service.ingest.observations import done, said
from memhost.service.learning import remarks
from memhost.service.provenance.erasure import progress
from memhost.service.records import quota, revisions
from memhost.service.records.reader import SELECT, RecordReader, StoredRecord
from memhost.store import backup_file, search
from memhost.store.transaction import Row, Transaction, batches
from memhost.types.base import Empty, Write, new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import STATEMENT_KINDS
from memhost.types.status import CheckReport, Finding

RESTORE = "keep a copy of the store, then put a backup in its place with `memhost restore`"
_REPAIR = "run `memhost doctor --repair`"
_STUCK_SECONDS = 120
_NEARLY_FULL = 0.8
STEP_BYTES = 128 * 1024
"""How much text one step of reindexing takes on. A larger row is a step of its own."""
_STEP_ROWS = 256
_RECORD_OVERHEAD = 1024  # parsing a record costs about as much as indexing this many bytes

_BROKEN_ROWS = {
    "records with a revision missing": """
        SELECT count(*) FROM records
        WHERE revision <> (SELECT count(*) FROM revisions WHERE record_id = records.id)""",
    "revisions whose text is missing": """
        SELECT count(*) FROM revisions AS early WHERE shared > 0 AND NOT EXISTS
        (SELECT 1 FROM revisions WHERE record_id = early.record_id
         AND revision = early.revision + 1 AND pruned = 0)""",
    "records whose sources do not add up to their support": """
        SELECT count(*) FROM records WHERE support <>
        (SELECT count(*) FROM sources
         WHERE record_id = records.id AND life = records.life AND withdrawn_by IS NULL)""",
    "pending observations that are missing": """
        SELECT count(*) FROM pending
        WHERE NOT EXISTS (SELECT 1 FROM observations WHERE seq = pending.seq)""",
}
_JSON_COLUMNS = {"audit": "counts", "sources": "source", "removals": "source"}
_COUNT_UNINDEXED = """
    SELECT (SELECT count(*) FROM observations WHERE searchable = 1
            AND NOT EXISTS (SELECT 1 FROM turns WHERE seq = observations.seq))
         + (SELECT count(*) FROM records WHERE deleted = 0
            AND NOT EXISTS (SELECT 1 FROM facets WHERE record_id = records.id))"""
_SHOULD_BE_INDEXED = {
    "search_index": """
        SELECT seq AS id FROM observations WHERE searchable = 1
        UNION ALL SELECT -id FROM records WHERE deleted = 0""",
    "claim_index": f"""
        SELECT id FROM records
        WHERE deleted = 0 AND kind IN ({", ".join(map(repr, sorted(STATEMENT_KINDS)))})
        AND status <> 'proposed' AND owner_runtime IS NULL""",
}
COUNTERS = {
    "observation_count": "SELECT count(*) FROM observations",
    "observation_bytes": "SELECT coalesce(sum(size), 0) FROM observations",
    "pending_count": "SELECT count(*) FROM pending",
    "record_bytes": quota.RECOUNT,
}
RECOUNT = ", ".join(f"{name} = ({count})" for name, count in COUNTERS.items())


def check(ctx: OperationContext, _: Empty) -> CheckReport:
    if damage := ctx.tx.integrity_errors():
        if all("fts5" in line.lower() for line in damage):
            found = Finding(check="index", message="the search index is damaged", advice=_REPAIR)
        else:
            found = Finding(check="integrity", message="its file is damaged", advice=RESTORE)
        return CheckReport(findings=[found])
    if not audit.last_id(ctx.tx):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    return CheckReport(findings=[*_check_rows(ctx.tx), *_check_index(ctx.tx), *_check_backlog(ctx)])


def _check_rows(tx: Transaction) -> Iterator[Finding]:
    counts = {what: tx.value(select) for what, select in _BROKEN_ROWS.items()}
    counts["observations that cannot be read"] = sum(not o for _, o in observations.scan(tx))
    counts["records that cannot be read"] = sum(1 for _ in _unreadable_records(tx))
    for table, column in _JSON_COLUMNS.items():
        rows = tx.stream(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL")
        counts[f"rows of `{table}` that cannot be read"] = sum(not _is_json(*row) for row in rows)
    _read_all_text(tx)
    for what, count in counts.items():
        if count:
            yield Finding(check="integrity", message=f"{what}: {count}", advice=RESTORE)
    for name, count in COUNTERS.items():
        if tx.value(f"SELECT {name} <> ({count}) FROM state"):
            yield Finding(check="integrity", message=f"the counter {name} is off", advice=_REPAIR)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _read_all_text(tx: Transaction) -> None:
    """Read every text column, because PostgreSQL checks a page only when it reads it."""
    for table, columns in backup_file.layout("workspace").items():
        if sums := [f"sum(length({name}))" for name, kind in columns.items() if kind == "TEXT"]:
            tx.execute(f"SELECT {', '.join(sums)} FROM {table}")


def _unreadable_records(tx: Transaction) -> Iterator[int]:
    for record in starmap(StoredRecord, tx.stream(SELECT)):
        try:
            record.note.render()
        except MemhostError:
            yield record.id


def _unlinked_records(tx: Transaction) -> Iterator[int]:
    select = f"""{SELECT} WHERE deleted = 0 AND content LIKE '%[[%'
                 AND NOT EXISTS (SELECT 1 FROM links WHERE record_id = records.id)"""
    for record in starmap(StoredRecord, tx.stream(select)):
        with suppress(MemhostError):  # reported separately, as unreadable
            if record.note.relations:
                yield record.id


def _check_index(tx: Transaction) -> Iterator[Finding]:
    missing = stale = 0
    for table, expected in _SHOULD_BE_INDEXED.items():
        wanted, held = f"SELECT id FROM ({expected}) AS wanted", f"SELECT rowid FROM {table}"
        missing += tx.value(f"SELECT count(*) FROM ({wanted} EXCEPT {held}) AS missing")
        owner = f"CASE WHEN rowid < 0 THEN -{search.record_of('rowid')} ELSE rowid END"
        owners = f"SELECT {owner} FROM {table}"
        stale += tx.value(f"SELECT count(*) FROM ({owners} EXCEPT {wanted}) AS stale")
    missing += tx.value(_COUNT_UNINDEXED) + sum(1 for _ in _unlinked_records(tx))
    if missing or stale:
        text = f"entries that the search index lacks: {missing}; that it should not have: {stale}"
        yield Finding(check="index", message=text, advice=_REPAIR)
    if search.is_outdated(tx):
        text = "the search index is an earlier version's, and misses some words and aliases"
        yield Finding(check="index", severity="warning", message=text, advice=_REPAIR)


def _check_backlog(ctx: OperationContext) -> Iterator[Finding]:
    def warning(message: str, advice: str) -> Finding:
        return Finding(check="work", severity="warning", message=message, advice=advice)

    now = status.status(ctx, Empty())
    run = f"memhost call pipeline.run -w {now.workspace_id}"
    age, limit = now.backlog_age_seconds or 0, ctx.config.limits.record_bytes
    usage, way_out = quota.usage(now.record_bytes, limit), quota.way_out(now.workspace_id)
    is_full = now.record_bytes >= limit
    if is_full:
        effect = f"new text is refused, and staging entries wait: {now.staged}"
        yield Finding(check="work", message=f"{usage}, so {effect}", advice=way_out)
    elif now.record_bytes >= _NEARLY_FULL * limit:
        yield warning(f"{usage}, which is {now.record_bytes * 100 // limit}% full", way_out)
    if age > _STUCK_SECONDS + ctx.config.pipeline.max_age_seconds and not is_full:
        host = "a host with a model" if now.engine == "model" else "a host"
        advice = f"start {host} whose pipeline is not paused, or run `{run}`"
        if now.lease_expires_at:
            until = now.lease_expires_at.isoformat(" ", "seconds")
            advice = f"the lease is held until {until}; `memhost audit` shows by whom"
        waiting = f"{now.pending} observations and {now.staged} staging entries"
        yield warning(f"{waiting} have waited up to {age / 60:.0f} minutes", advice)
    if progress.is_interrupted(ctx.tx):
        advice = "erase again, or start a host whose pipeline is not paused"
        yield warning("an erase was interrupted, and some of what it removes is left", advice)
    if now.set_aside or now.invalid:
        yield warning(
            f"observations set aside: {now.set_aside}; invalid staging entries: {now.invalid}",
            f"see `memhost staging list -w {now.workspace_id}`, then `staging retry` or `drop`",
        )
    if now.model_trouble:
        yield warning(
            now.model_trouble,
            "fix this error or change the model; processing resumes automatically",
        )


def repair(ctx: OperationContext, _: Write) -> Empty:
    ctx.tx.execute("DELETE FROM vectors")  # including those of earlier models
    rebuild(ctx.tx)
    audit.record(ctx, "workspace.repair")
    return Empty()


def rebuild(tx: Transaction) -> None:
    """Rebuild counters and indexes. Unreadable rows stay unindexed, for `check` to report."""
    tx.execute(f"UPDATE state SET backlog_marked = 0, {RECOUNT}")  # marked again later
    tx.execute("UPDATE state SET vector_epoch = ? WHERE vector_epoch <> ''", new_id("epoch"))
    for index in (search.EVERYTHING, search.STATEMENTS):
        tx.full_text.clear(index)
    for table in ("turns", "last_turns", "ticket_mentions"):
        tx.execute(f"DELETE FROM {table}")
    for some in batches((n, o) for n, o in observations.scan(tx) if o and o.privacy.searchable):
        turn_index.add(tx, [(seq, turn_index.features_of(o)) for seq, o in some])
        search.index_observations(tx, [(seq, said(o), done(o)) for seq, o in some])
    for table in ("facets", "links"):
        tx.execute(f"DELETE FROM {table}")
    records = starmap(StoredRecord, tx.stream(f"{SELECT} WHERE deleted = 0"))
    for texts in batches(_record_texts(records)):
        search.index_records(tx, texts)
    remarks.reindex(tx, 0, tx.value("SELECT last_seq FROM state"))
    tx.execute("UPDATE state SET outdated_record = 0, outdated_seq = 0")


def _record_texts(records: Iterable[StoredRecord]) -> Iterator[search.RecordText]:
    for record in records:
        with suppress(MemhostError):
            yield revisions.index_row(record, record.note)


def reindex_some(tx: Transaction) -> bool:
    """Update a bounded part of an earlier version's index, and return whether any is left.

    Records go first, then turns, each newest first. Rows are read afresh, so other writes, even an
    erase, may come between two calls.
    """
    [(record_id, seq)] = tx.rows("SELECT outdated_record, outdated_seq FROM state")
    if record_id:
        tx.execute("UPDATE state SET outdated_record = ?", _reindex_records(tx, record_id))
    elif seq:
        tx.execute("UPDATE state SET outdated_seq = ?", _reindex_turns(tx, seq))
    return search.is_outdated(tx)


def _next_step(sizes: list[Row]) -> int:
    """Given keys and sizes in falling order, return the highest key to leave for later, or 0."""
    total = 0
    for number, (key, size) in enumerate(sizes):
        total += size
        if number and (total > STEP_BYTES or number == _STEP_ROWS):
            return int(key)
    return 0


def _reindex_records(tx: Transaction, highest: int) -> int:
    select = f"""SELECT id, octet_length(content) + {_RECORD_OVERHEAD} FROM records
                 WHERE id <= ? AND deleted = 0 ORDER BY id DESC LIMIT ?"""
    left = _next_step(tx.rows(select, highest, _STEP_ROWS + 1))
    records = RecordReader(tx).where("id > ? AND id <= ? AND deleted = 0", left, highest)
    tx.full_text.remove(search.EVERYTHING, [-record.id for record in records])
    tx.full_text.remove(search.STATEMENTS, [record.id for record in records])
    for table in ("facets", "links"):
        tx.execute(f"DELETE FROM {table} WHERE record_id > ? AND record_id <= ?", left, highest)
    search.index_records(tx, list(_record_texts(records)))
    return left


def _reindex_turns(tx: Transaction, highest: int) -> int:
    select = "SELECT seq, size FROM observations WHERE seq <= ? ORDER BY seq DESC LIMIT ?"
    left = _next_step(tx.rows(select, highest, _STEP_ROWS + 1))
    turns = observations.scan(tx, f"seq > {left} AND seq <= {highest} AND searchable = 1")
    texts = [(seq, said(turn), done(turn)) for seq, turn in turns if turn]
    # The terms of ASCII turns have not changed.
    changed = [row for row in texts if not (row[1].isascii() and row[2].isascii())]
    tx.full_text.remove(search.EVERYTHING, [seq for seq, _, _ in changed])
    search.index_observations(tx, changed)
    remarks.reindex(tx, left, highest)
    return left
