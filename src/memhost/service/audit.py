"""Write the audit log, and serve its views: entries, events and Workers' activity.

An entry is written in the same transaction as the change that it describes.
"""

import json
from collections.abc import Mapping, Sequence

from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.service.search import filters
from memhost.store.search import Sql, all_of
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types.base import MAX_PAGE, Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.recall import Filters
from memhost.types.records import LEARNED_KINDS
from memhost.types.status import AuditEntry, AuditRequest, Events, EventsRequest, WorkerActivity

_REFUSALS = (Code.PERMISSION_DENIED, Code.UNAUTHORIZED_BINDING)
_WRITTEN = "at, action, status, reason, subject, runtime_id, worker_id, correlation_id"
_FIELDS = f"id, {_WRITTEN}, run_id, counts"
_IS_EVENT = """
    (action = 'consolidation' AND status <> 'skipped')
    OR (action = 'extraction' AND status <> 'retried' AND reason IS NOT NULL)
    OR action IN ('model', 'staging') OR (action LIKE 'worker.%' AND status <> 'rejected')
    OR (action IN ('undo', 'erase', 'workspace.restore') AND status = 'completed')"""
_ACTIVITY = """
    SELECT * FROM (
        SELECT min(id) AS id, runtime_id, worker_id, max(at),
               count(*) FILTER (WHERE action = 'observation.push' AND reason IS NULL),
               count(*) FILTER (WHERE reason IS NULL AND (
                   action LIKE 'memory.%' OR action LIKE 'ticket.%' OR action LIKE '%.write')),
               count(*) FILTER (WHERE status = 'rejected')
        FROM audit WHERE worker_id IS NOT NULL GROUP BY runtime_id, worker_id
    ) AS activity WHERE TRUE"""
_SUPPORT = """
    SELECT source ->> 'runtime_id', source ->> 'worker_id', count(DISTINCT record_id)
    FROM sources WHERE withdrawn_by IS NULL GROUP BY 1, 2"""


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
    counts_json = json.dumps(counts) if counts else None
    row = (ctx.tx.now, action, status, reason, subject, *who, run_id, counts_json)
    ctx.tx.insert(f"audit ({_WRITTEN}, run_id, counts)", [row])


def record_each(ctx: OperationContext, done: Sequence[tuple[str, str]], run_id: str) -> None:
    """Record a run's completed actions, each given with its subject, in one statement."""
    who = (ctx.grant.runtime_id, ctx.grant.worker_id, ctx.caller.correlation_id)
    rows = [(ctx.tx.now, action, "completed", None, name, *who, run_id) for action, name in done]
    ctx.tx.insert(f"audit ({_WRITTEN}, run_id)", rows)


def record_many(tx: Transaction, rows: Sequence[Row]) -> None:
    """Insert rows of time, action, status, reason, subject, Runtime, Worker and correlation id."""
    tx.insert(f"audit ({_WRITTEN})", rows)


def record_rejection(ctx: OperationContext, action: str, error: MemhostError) -> None:
    """Log a rejection. Repeated refusals and retryable errors leave one entry a minute."""
    select = """SELECT 1 FROM (SELECT * FROM audit ORDER BY id DESC LIMIT 256) AS latest
                WHERE action = ? AND reason = ? AND runtime_id = ?
                AND worker_id IS NOT DISTINCT FROM ? AND at > ?"""
    values = (action, error.code, ctx.grant.runtime_id, ctx.grant.worker_id, ctx.tx.now - 60)
    may_repeat = error.retryable or error.code in _REFUSALS
    if not (may_repeat and ctx.tx.value(select, *values)):
        record(ctx, action, "rejected", reason=error.code)


def list_entries(ctx: OperationContext, request: AuditRequest) -> Page[AuditEntry]:
    names = {"status": request.status, "worker_id": request.worker_id}
    conditions = [Sql(f"{name} = ?", [value]) for name, value in names.items() if value]
    if request.actions:
        conditions.append(Sql(f"action IN ({placeholders(request.actions)})", request.actions))
    if request.state or request.author:
        conditions.append(_about(ctx, Filters(state=request.state, author=request.author)))
    wanted = all_of(conditions)
    select = f"SELECT {_FIELDS} FROM audit WHERE {wanted.text}"
    found = page(ctx.tx, request, _entry, select, *wanted.values, backwards=request.newest_first)
    items = [_as_shown(ctx, entry) for entry in _with_undoing(ctx.tx, found.items)]
    return found.model_copy(update={"items": items})


def _with_undoing(tx: Transaction, items: list[AuditEntry]) -> list[AuditEntry]:
    if not (of_runs := [entry.id for entry in items if entry.run_id]):
        return items
    select = """SELECT subject, run_id FROM audit WHERE id > ? AND status = 'completed'
                AND action IN ('undo', 'reinstate') ORDER BY id DESC"""
    undone_by: dict[str | None, str] = {}
    for subject, run_id in tx.rows(select, min(of_runs)):
        if run_id not in undone_by:
            undone_by.setdefault(subject, run_id)
    return [
        one.model_copy(update={"undone_by": undone_by[one.run_id]})
        if one.run_id and one.run_id in undone_by
        else one
        for one in items
    ]


def _about(ctx: OperationContext, wanted: Filters) -> Sql:
    """Return the condition that an entry's subject is a record or a turn that passes."""
    records = filters.for_records(wanted, ctx.viewer)
    turns = filters.for_turns(wanted, ctx.viewer) or Sql("FALSE")
    assert records
    # A turn's id ends in six digits of its key.
    return Sql(
        f"""(subject IN (SELECT kind || '/' || slug FROM records WHERE {records.text})
             OR CASE WHEN length(subject) > 6 THEN substr(subject, 1, length(subject) - 6)
                END IN (SELECT 'obs_' || seq || '_' FROM turns WHERE {turns.text}))""",
        [*records.values, *turns.values],
    )


def _as_shown(ctx: OperationContext, entry: AuditEntry) -> AuditEntry:
    """Leave out the name of another person's record, since a slug holds its words."""
    kind, _, slug = (entry.subject or "").partition("/")
    if not (ctx.viewer.author and kind in LEARNED_KINDS) or ctx.records.find(kind, slug):
        return entry
    return entry.model_copy(update={"subject": None})


def entries(tx: Transaction, clause: str, *values: object) -> list[AuditEntry]:
    return [_entry(row) for row in tx.rows(f"SELECT {_FIELDS} FROM audit WHERE {clause}", *values)]


def last_id(tx: Transaction) -> int:
    return int(tx.value("SELECT coalesce(max(id), 0) FROM audit"))


def _entry(row: Row) -> AuditEntry:
    fields = dict(zip(_FIELDS.split(", "), row, strict=True))
    counts = json.loads(fields["counts"] or "{}")
    invalid = counts.pop("invalid", 0)
    return AuditEntry.model_validate(fields | {"invalid": invalid, "counts": counts})


def list_events(ctx: OperationContext, request: EventsRequest) -> Events:
    """Return the entries after an id that a person would want to be notified of."""
    last = last_id(ctx.tx)
    after = last if request.after is None else request.after
    if after > last:
        # The ids restarted, after a deletion or a restore that could not read the old ones.
        restore = "SELECT coalesce(max(id) - 1, 0) FROM audit WHERE action = 'workspace.restore'"
        after = ctx.tx.value(restore)
    items = entries(ctx.tx, f"id > ? AND ({_IS_EVENT}) ORDER BY id LIMIT ?", after, MAX_PAGE)
    return Events(items=items, last_id=items[-1].id if len(items) == MAX_PAGE else last)


def list_workers(ctx: OperationContext, request: PageRequest) -> Page[WorkerActivity]:
    """Count each Worker's activity from the log on request, so that ingest pays nothing for it."""
    supported = {(runtime, worker): count for runtime, worker, count in ctx.tx.rows(_SUPPORT)}

    def activity(row: Row) -> WorkerActivity:
        _, runtime_id, worker_id, last_contact, observations, writes, rejections = row
        return WorkerActivity(
            runtime_id=runtime_id,
            worker_id=worker_id,
            last_contact=last_contact,
            observations=observations,
            records_supported=supported.get((runtime_id, worker_id), 0),
            writes=writes,
            rejections=rejections,
        )

    return page(ctx.tx, request, activity, _ACTIVITY)
