"""The audit log. An entry is written in the transaction that it tells of."""

import json
from collections.abc import Mapping, Sequence

from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.status import AuditEntry, AuditRequest

_REFUSALS = (Code.PERMISSION_DENIED, Code.UNAUTHORIZED_BINDING)
_WRITTEN = "at, action, status, reason, subject, runtime_id, worker_id, correlation_id"
_FIELDS = f"id, {_WRITTEN}, run_id, counts"


def record(
    ctx: OperationContext,
    action: str,
    status: str = "completed",
    *,
    reason: str | None = None,
    subject: str | None = None,
    run_id: str | None = None,
    counts: Mapping[str, int] | None = None,
) -> None:
    who = (ctx.grant.runtime_id, ctx.grant.worker_id, ctx.caller.correlation_id)
    tallies = json.dumps(counts) if counts else None
    row = (ctx.tx.now, action, status, reason, subject, *who, run_id, tallies)
    ctx.tx.insert(f"audit ({_WRITTEN}, run_id, counts)", [row])


def record_many(tx: Transaction, rows: Sequence[Row]) -> None:
    """Rows of time, action, status, reason, subject, Runtime, Worker and correlation id."""
    tx.insert(f"audit ({_WRITTEN})", rows)


def record_rejection(ctx: OperationContext, action: str, error: MemhostError) -> None:
    """A caller that is refused or told to retry leaves one entry a minute, not one a try."""
    repeated = (error.retryable or error.code in _REFUSALS) and ctx.tx.value(
        """SELECT 1 FROM (SELECT * FROM audit ORDER BY id DESC LIMIT 256) AS latest
           WHERE action = ? AND reason = ? AND runtime_id = ? AND worker_id IS NOT DISTINCT FROM ?
           AND at > ?""",
        action,
        error.code,
        ctx.grant.runtime_id,
        ctx.grant.worker_id,
        ctx.tx.now - 60,
    )
    if not repeated:
        record(ctx, action, "rejected", reason=error.code)


def list_entries(ctx: OperationContext, request: AuditRequest) -> Page[AuditEntry]:
    actions = request.actions or []
    wanted = f"action IN ({placeholders(actions)})" if actions else "TRUE"
    select = f"SELECT {_FIELDS} FROM audit WHERE {wanted}"
    return page(ctx.tx, request, _entry, select, *actions, backwards=request.newest_first)


def entries(tx: Transaction, clause: str, *values: object) -> list[AuditEntry]:
    return [_entry(row) for row in tx.rows(f"SELECT {_FIELDS} FROM audit WHERE {clause}", *values)]


def last_id(tx: Transaction) -> int:
    return int(tx.value("SELECT coalesce(max(id), 0) FROM audit"))


def _entry(row: Row) -> AuditEntry:
    fields = dict(zip(_FIELDS.split(", "), row, strict=True))
    counts = json.loads(fields["counts"] or "{}")
    return AuditEntry.model_validate(
        fields | {"invalid": counts.pop("invalid", 0), "counts": counts}
    )
