"""Prune the logs to their age and size limits. Records and unextracted turns are never pruned."""

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import bookmarks, turn_index
from memhost.service.learning import remarks, unconfirmed
from memhost.store.transaction import placeholders

_DAY = 86_400
_BATCH = 2000
_INTERVAL_SECONDS = 1


def enforce_if_due(ctx: OperationContext) -> None:
    if ctx.tx.value("SELECT prune_after FROM state") <= ctx.tx.now:
        enforce(ctx)


def enforce(ctx: OperationContext) -> bool:
    """Prune one batch, so that no receipt waits long. Return whether more may be due."""
    tx, retention = ctx.tx, ctx.config.retention
    counts = {"observations": _prune_observations(ctx), "audit_entries": _prune_audit(ctx)}
    oldest_key = tx.now - retention.idempotency_days * _DAY
    delete = """DELETE FROM retired_keys WHERE seq IN
                (SELECT seq FROM retired_keys WHERE received_at < ? LIMIT ?) RETURNING 1"""
    keys = tx.rows(delete, oldest_key, _BATCH)
    tx.execute("DELETE FROM replies WHERE at < ?", oldest_key)
    tx.execute("DELETE FROM readers WHERE last_at < ?", tx.now - retention.audit_days * _DAY)
    unconfirmed.expire(ctx)
    if counts["observations"]:
        audit.record(ctx, "retention", counts=counts)
    # Bookmarks outnumber their turns, so packing may go on after the last of those is pruned.
    goes_on = not tx.value("SELECT prune_after FROM state") and bookmarks.has_packed(tx)
    packs = counts["observations"] or goes_on
    packed = bookmarks.pack(tx, _BATCH, retention.bookmarks) if packs else 0
    forgotten = bookmarks.prune_labelled(tx, _BATCH, retention.bookmarks)
    more = max(len(keys), packed, forgotten, *counts.values()) >= _BATCH
    tx.execute("UPDATE state SET prune_after = ?", 0 if more else tx.now + _INTERVAL_SECONDS)
    return more


def _prune_observations(ctx: OperationContext) -> int:
    tx, retention = ctx.tx, ctx.config.retention
    oldest = tx.now - retention.observation_days * _DAY
    excess = tx.value("SELECT observation_bytes FROM state") - retention.observation_bytes
    first = tx.value("SELECT received_at FROM observations ORDER BY seq LIMIT 1")
    if first is None or (first >= oldest and excess <= 0):
        return 0
    # Turns that await re-extraction are a backlog too, and have the same limit.
    select = "SELECT seq FROM deferred ORDER BY seq DESC LIMIT 1 OFFSET ?"
    last_prunable = tx.value(select, ctx.config.limits.pending_observations)
    to_delete, freed = [], 0
    for seq, received_at, size in tx.rows(
        """SELECT seq, received_at, size FROM observations
           WHERE NOT EXISTS (SELECT 1 FROM pending WHERE seq = observations.seq)
           AND NOT EXISTS (SELECT 1 FROM set_aside WHERE seq = observations.seq)
           AND NOT EXISTS (SELECT 1 FROM deferred WHERE seq = observations.seq AND seq > ?)
           ORDER BY seq LIMIT ?""",
        last_prunable or 0,
        _BATCH,
    ):
        if received_at >= oldest and freed >= excess:
            break
        to_delete.append(seq)
        freed += size
    among = f"seq IN ({placeholders(to_delete)})"
    tx.execute(
        f"""INSERT INTO retired_keys (seq, key, digest, received_at)
            SELECT seq, key, digest, received_at FROM observations WHERE {among}""",
        *to_delete,
    )
    turn_index.remove(tx, to_delete)
    remarks.prune(tx, to_delete)
    for table in ("observations", "extracted", "deferred", "unread"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *to_delete)
    update = """UPDATE state SET observation_count = observation_count - ?,
                observation_bytes = observation_bytes - ?"""
    tx.execute(update, len(to_delete), freed)
    return len(to_delete)


def _prune_audit(ctx: OperationContext) -> int:
    tx, retention = ctx.tx, ctx.config.retention
    oldest = tx.now - retention.audit_days * _DAY
    last = audit.last_id(tx)
    # Keep the last entry, so that ids never restart.
    expired = "id < ? AND (at < ? OR id <= ?)"
    bounds = (last, oldest, last - retention.audit_entries)
    if not tx.value(f"SELECT {expired} FROM audit ORDER BY id LIMIT 1", *bounds):
        return 0
    first = "SELECT id, at FROM audit ORDER BY id LIMIT ?"
    select = f"SELECT id FROM ({first}) AS first WHERE {expired}"
    return len(tx.rows(f"DELETE FROM audit WHERE id IN ({select}) RETURNING 1", _BATCH, *bounds))
