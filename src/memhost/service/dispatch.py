"""Which function serves which operation, and what every write has in common."""

from collections.abc import Callable
from functools import partial

from memhost.service.admin import integrity, repair, status
from memhost.service.audit import events, worker_activity
from memhost.service.audit import log as audit
from memhost.service.context import Functions, OperationContext
from memhost.service.ingest import interactions, observations
from memhost.service.project import functions as project
from memhost.service.provenance import undo, why
from memhost.service.records import import_export, operations, sharing
from memhost.service.schemas import functions as schemas
from memhost.service.staging import budget, consolidation, leases, tidy
from memhost.service.staging import entries as staging
from memhost.types import operations as op
from memhost.types.base import Write
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.ids import digest

# Pushes are served a batch at a time by `ingest`; `pipeline.run`, `memory.erase` and
# `workspace.delete` are more than one transaction, and belong to the `workspace` package. So does
# whatever can reach into another workspace.
_FUNCTIONS: Functions = {
    **project.FUNCTIONS,
    **schemas.FUNCTIONS,
    op.DESCRIBE: status.describe,
    op.STATUS: status.status,
    op.AUDIT: audit.list_entries,
    op.EVENTS: events.since,
    op.WORKERS: worker_activity.list_workers,
    op.BOOKMARK: observations.furthest,
    op.OBSERVATIONS: observations.list_observations,
    op.LIST: operations.list_records,
    op.HISTORY: operations.history,
    op.WRITE: operations.write,
    op.EDIT: operations.edit,
    op.DELETE: operations.delete,
    op.RESTORE: operations.restore,
    op.EPISODE: interactions.record_episode,
    op.SET_PARENT: sharing.set_parent,
    op.ACQUIRE: leases.acquire,
    op.RENEW: leases.renew,
    op.RELEASE: leases.release,
    op.COMMIT: consolidation.commit,
    op.CONFIGURE: budget.configure,
    op.STAGING: staging.list_entries,
    op.DROP: staging.drop,
    op.SET_ASIDE: staging.list_set_aside,
    op.HINTS: tidy.list_hints,
    op.WHY: why.why,
    op.UNDO: undo.undo,
    op.IMPORT: import_export.import_records,
    op.PREVIEW: import_export.preview,
    op.EXPORT: import_export.export,
    op.CHECK: integrity.check,
    op.REPAIR: repair.repair,
}


def _key(ctx: OperationContext, idempotency_key: str) -> bytes:
    return digest(ctx.grant.runtime_id, ctx.grant.worker_id or "", idempotency_key)


def forget_reply(ctx: OperationContext, request: Write) -> None:
    """For a write that was taken back before its caller heard of it, so that a retry is new."""
    ctx.tx.execute("DELETE FROM replies WHERE key = ?", _key(ctx, request.idempotency_key or ""))


def perform(
    operation: op.Operation[op.Request, op.Reply],
    request: op.Request,
    ctx: OperationContext,
    function: Callable[[OperationContext, op.Request], op.Reply] | None = None,
) -> op.Reply:
    function = function or _FUNCTIONS[operation]
    if not isinstance(request, Write) or request.idempotency_key is None:
        return function(ctx, request)
    fields = request.model_dump_json(exclude={"wait_seconds"})  # a retry may have less time left
    asked = f"{operation.name}\0{ctx.redactor.redact(fields).text}"
    return run_once(ctx, request, asked, operation.reply, partial(function, ctx, request))


def run_once(
    ctx: OperationContext,
    request: Write,
    asked: str,
    reply_type: type[op.Reply],
    act: Callable[[], op.Reply],
) -> op.Reply:
    """Under a key that was used for the same thing before, the first reply comes back instead."""
    if request.idempotency_key is None:
        return act()
    tx, key = ctx.tx, _key(ctx, request.idempotency_key)
    if first := tx.row("SELECT digest, reply FROM replies WHERE key = ?", key):
        if first[0] != digest(asked):
            message = "this idempotency key was used for another request; use a new key"
            raise MemhostError(Code.IDEMPOTENCY_CONFLICT, message)
        if not first[1]:
            message = "this request was carried out before, and its reply has been erased"
            raise MemhostError(Code.NOT_FOUND, message)
        return reply_type.model_validate_json(first[1])
    reply = act()
    row = (key, digest(asked), tx.now, reply.model_dump_json())
    tx.insert("replies (key, digest, at, reply)", [row], "ON CONFLICT DO NOTHING")
    return reply
