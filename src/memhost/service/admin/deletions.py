"""What is remembered of deleted workspaces, so that a retry cannot delete a successor."""

from memhost.service.context import OperationContext
from memhost.types.ids import digest, new_id

_DAY = 86_400


def _key(ctx: OperationContext, idempotency_key: str) -> bytes:
    grant = ctx.grant
    return digest(grant.workspace_id, grant.runtime_id, grant.worker_id or "", idempotency_key)


def was_done(ctx: OperationContext, idempotency_key: str | None) -> bool:
    select = "SELECT 1 FROM deletions WHERE key = ?"
    return bool(idempotency_key and ctx.tx.value(select, _key(ctx, idempotency_key)))


def record(ctx: OperationContext, idempotency_key: str | None) -> None:
    tx, grant = ctx.tx, ctx.grant
    tx.execute(
        "DELETE FROM deletions WHERE at < ?", tx.now - ctx.config.retention.audit_days * _DAY
    )
    row = (
        _key(ctx, idempotency_key or new_id("key")),
        tx.now,
        grant.workspace_id,
        grant.runtime_id,
    )
    tx.insert("deletions (key, at, workspace_id, runtime_id)", [row], "ON CONFLICT DO NOTHING")
