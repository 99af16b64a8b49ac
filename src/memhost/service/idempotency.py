"""Idempotency keys: a retried write gets its first reply, and has no second effect."""

from collections.abc import Callable
from typing import Any

from memhost.redaction.redactor import Redactor
from memhost.service import replies
from memhost.service.context import OperationContext
from memhost.types import operations as op
from memhost.types.base import Write, digest, new_id
from memhost.types.diagnostics import Code, MemhostError

_DAY = 86_400


def _key(ctx: OperationContext, idempotency_key: str) -> bytes:
    """Each author has keys of their own, or one could fetch another's stored reply."""
    grant = ctx.grant
    author = [grant.author] if grant.author else []
    return digest(grant.runtime_id, grant.worker_id or "", idempotency_key, *author)


def forget_reply(ctx: OperationContext, request: Write) -> None:
    """Drop the reply of a write that was undone before it was sent, so that a retry runs."""
    ctx.tx.execute("DELETE FROM replies WHERE key = ?", _key(ctx, request.idempotency_key or ""))


def perform(
    ctx: OperationContext,
    operation: op.Operation[op.Request, op.Reply],
    function: Callable[[OperationContext, op.Request], op.Reply],
    request: op.Request,
) -> op.Reply:
    """Call an operation's function, unless its request was served before under the same key."""
    if not isinstance(request, Write) or request.idempotency_key is None:
        return function(ctx, request)
    identity = identity_of(operation, request, ctx.redactor)
    return run_once(ctx, request, identity, operation.reply, lambda: function(ctx, request))


def identity_of(operation: op.Operation[Any, Any], request: Write, redactor: Redactor) -> str:
    fields = request.model_dump_json(exclude={"wait_seconds"})  # a retry may have less time left
    return f"{operation.name}\0{redactor.redact(fields).text}"


def run_once(
    ctx: OperationContext,
    request: Write,
    identity: str,
    reply_type: type[op.Reply],
    act: Callable[[], op.Reply],
) -> op.Reply:
    """Call `act`, or return the stored reply if the key was used with the same `identity`."""
    if request.idempotency_key is None:
        return act()
    tx, key = ctx.tx, _key(ctx, request.idempotency_key)
    if first := tx.row("SELECT digest, reply FROM replies WHERE key = ?", key):
        if first[0] != digest(identity):
            message = "this idempotency key was used for another request; use a new key"
            raise MemhostError(Code.IDEMPOTENCY_CONFLICT, message)
        return replies.from_stored(ctx, reply_type, first[1])
    reply = act()
    row = (key, digest(identity), tx.now, replies.to_stored(reply))
    tx.insert("replies (key, digest, at, reply)", [row], "ON CONFLICT DO NOTHING")
    return reply


def _deletion_key(ctx: OperationContext, idempotency_key: str) -> bytes:
    grant = ctx.grant
    return digest(grant.workspace_id, grant.runtime_id, grant.worker_id or "", idempotency_key)


def was_deleted(ctx: OperationContext, idempotency_key: str | None) -> bool:
    select = "SELECT 1 FROM deletions WHERE key = ?"
    return bool(idempotency_key and ctx.tx.value(select, _deletion_key(ctx, idempotency_key)))


def record_deletion(ctx: OperationContext, idempotency_key: str | None) -> None:
    """Remember a workspace's deletion, so that a retry cannot delete a new one of that id."""
    tx, grant = ctx.tx, ctx.grant
    oldest = tx.now - ctx.config.retention.audit_days * _DAY
    tx.execute("DELETE FROM deletions WHERE at < ?", oldest)
    key = _deletion_key(ctx, idempotency_key or new_id("key"))
    row = (key, tx.now, grant.workspace_id, grant.runtime_id)
    tx.insert("deletions (key, at, workspace_id, runtime_id)", [row], "ON CONFLICT DO NOTHING")
