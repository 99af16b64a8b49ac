"""Keeping the logs within their age and size. It never touches records or unextracted work."""

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import turn_index
from memhost.service.learning import remarks, unconfirmed
from memhost.store.transaction import placeholders

_DAY = 86_400
_AT_A_TIME = 2000
_REST_SECONDS = 1


def enforce_if_due(ctx: OperationContext) -> None:
    if ctx.tx.value("SELECT prune_after FROM state") <= ctx.tx.now:
        enforce(ctx)


def enforce(ctx: OperationContext) -> bool:
    """Remove a bounded amount, so that no acknowledgement waits long. True if more may be due."""
    tx = ctx.tx
    counts = {"observations": _prune_observations(ctx), "audit_entries": _prune_audit(ctx)}
    oldest_key = tx.now - ctx.config.retention.idempotency_days * _DAY
    keys = tx.rows(
        """DELETE FROM retired_keys WHERE seq IN
           (SELECT seq FROM retired_keys WHERE received_at < ? LIMIT ?) RETURNING 1""",
        oldest_key,
        _AT_A_TIME,
    )
    tx.execute("DELETE FROM replies WHERE at < ?", oldest_key)
    tx.execute(
        "DELETE FROM readers WHERE last_at < ?", tx.now - ctx.config.retention.audit_days * _DAY
    )
    unconfirmed.expire(ctx)
    if counts["observations"]:
        audit.record(ctx, "retention", counts=counts)
    more = max(len(keys), *counts.values()) >= _AT_A_TIME
    tx.execute("UPDATE state SET prune_after = ?", 0 if more else tx.now + _REST_SECONDS)
    return more


def _prune_observations(ctx: OperationContext) -> int:
    tx, retention = ctx.tx, ctx.config.retention
    oldest = tx.now - retention.observation_days * _DAY
    excess = tx.value("SELECT observation_bytes FROM state") - retention.observation_bytes
    first = tx.value("SELECT received_at FROM observations ORDER BY seq LIMIT 1")
    if first is None or (first >= oldest and excess <= 0):
        return 0
    # Turns that the model has yet to catch up on are a backlog too, and have the same bound.
    last_given_up = tx.value(
        "SELECT seq FROM deferred ORDER BY seq DESC LIMIT 1 OFFSET ?",
        ctx.config.limits.pending_observations,
    )
    doomed, freed = [], 0
    for seq, received_at, size in tx.rows(
        """SELECT seq, received_at, size FROM observations
           WHERE NOT EXISTS (SELECT 1 FROM pending WHERE seq = observations.seq)
           AND NOT EXISTS (SELECT 1 FROM set_aside WHERE seq = observations.seq)
           AND NOT EXISTS (SELECT 1 FROM deferred WHERE seq = observations.seq AND seq > ?)
           ORDER BY seq LIMIT ?""",
        last_given_up or 0,
        _AT_A_TIME,
    ):
        if received_at >= oldest and freed >= excess:
            break
        doomed.append(seq)
        freed += size
    among = f"seq IN ({placeholders(doomed)})"
    tx.execute(
        f"""INSERT INTO retired_keys (seq, key, digest, received_at)
            SELECT seq, key, digest, received_at FROM observations WHERE {among}""",
        *doomed,
    )
    turn_index.remove(tx, doomed)
    remarks.prune(tx, doomed)
    for table in ("observations", "extracted", "deferred", "unread"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *doomed)
    tx.execute(
        """UPDATE state SET observation_count = observation_count - ?,
           observation_bytes = observation_bytes - ?""",
        len(doomed),
        freed,
    )
    return len(doomed)


def _prune_audit(ctx: OperationContext) -> int:
    tx, retention = ctx.tx, ctx.config.retention
    oldest = tx.now - retention.audit_days * _DAY
    last = audit.last_id(tx)
    # The last entry always stays, so that ids never start over.
    expired = "id < ? AND (at < ? OR id <= ?)"
    bounds = (last, oldest, last - retention.audit_entries)
    if not tx.value(f"SELECT {expired} FROM audit ORDER BY id LIMIT 1", *bounds):
        return 0
    first = "SELECT id, at FROM audit ORDER BY id LIMIT ?"
    select = f"SELECT id FROM ({first}) AS first WHERE {expired}"
    return len(
        tx.rows(f"DELETE FROM audit WHERE id IN ({select}) RETURNING 1", _AT_A_TIME, *bounds)
    )
