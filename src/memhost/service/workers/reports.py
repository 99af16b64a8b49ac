"""Serve `runtime.report`: record a process's heartbeat and what happened to its Workers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.project import ticket_claims, tickets
from memhost.service.workers import directory, messages
from memhost.service.workers.directory import COLUMNS, LIVE, WorkerRow
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import unauthorized_binding
from memhost.types.project import NamedWrite
from memhost.types.workers import (
    ERROR_CHARACTERS,
    Event,
    Reported,
    State,
    WorkerChange,
    WorkersReport,
)

STATE_AFTER: dict[Event, State] = {
    "start": "running",
    "restart": "running",
    "resume": "running",
    "crash": "restarting",
    "give_up": "failed",
    "stop": "stopped",
    "finish": "finished",
}
_FAILURES = ("crash", "give_up", "lost")
_ENDED_KEPT = 5000
_PRUNE_EVERY = 32
_DAY = 86_400


def report(ctx: OperationContext, request: WorkersReport) -> Reported:
    tx, host_id = ctx.tx, request.host_id
    select = "SELECT runtime_id, number, since, expires_at FROM hosts WHERE host_id = ?"
    known = tx.row(select, host_id)
    runtime_id, last_number, since, expires_at = known or (ctx.grant.runtime_id, -1, tx.now, 0)
    if runtime_id != ctx.grant.runtime_id:
        raise unauthorized_binding()
    if request.number > last_number:
        since = since if expires_at > tx.now else tx.now
        tx.execute("DELETE FROM hosts WHERE host_id = ?", host_id)
        # One that leaves keeps its row, so that a repeat of its last report is recognized.
        ttl_seconds = 0 if request.leaving else request.ttl_seconds
        row = (host_id, runtime_id, request.number, since, tx.now + ttl_seconds)
        tx.insert("hosts (host_id, runtime_id, number, since, expires_at)", [row])
        _apply(ctx, request)
        # After an outage of the store, give the others as long to report as this one has had.
        is_heartbeat = not (request.take or request.answers)
        is_due = is_heartbeat or request.number % _PRUNE_EVERY == 0
        if is_due and tx.now - since >= request.ttl_seconds:
            _find_lost(ctx)
        if not known or request.number % _PRUNE_EVERY == 0:
            _prune(ctx)
    taken = messages.taken(tx, host_id, request.take) if request.take else []
    vanished = messages.vanished(tx, request.awaited) if request.awaited else []
    return Reported(taken=taken, known=bool(known), vanished=vanished)


def _apply(ctx: OperationContext, request: WorkersReport) -> None:
    if request.seen:
        messages.forget_seen(ctx.tx, request.host_id, request.seen)
    for answer in request.answers:
        messages.answer(ctx, request.host_id, answer)
    if changes := [one for one in request.changes if ctx.grant.speaks_for_worker(one.worker_id)]:
        _record(ctx, request.host_id, _with_plain_names(ctx, changes))
    if request.take:  # last, or the end of one session would fail what the next is to receive
        messages.take(ctx.tx, request.host_id, request.take)


def _with_plain_names(ctx: OperationContext, changes: list[WorkerChange]) -> list[WorkerChange]:
    names = "\n".join(f"{one.worker_id}\n{one.session_id}" for one in changes)
    if ctx.redactor.suspects(names) and ctx.redactor.redact(names).count:
        raise MemhostError(Code.INVALID_REQUEST, "an id may hold no secret or host path")
    return changes


def _record(ctx: OperationContext, host_id: str, changes: Sequence[WorkerChange]) -> None:
    """Store the changes in a few statements, unless messages or claims are at stake."""
    tx, runtime_id = ctx.tx, ctx.grant.runtime_id
    stored = [
        w
        for w in directory.with_ids(tx, [c.worker_id for c in changes])
        if w.runtime_id == runtime_id
    ]
    own = {row.worker_id: row for row in stored if row.host_id == host_id}
    # Another process's row stays while it may be alive, since its claims end only once it is lost.
    outdated = [row.id for row in stored if row.host_id == host_id or row.state not in LIVE]
    new_ids = count(tx.value("SELECT coalesce(max(id), 0) FROM workers") + 1)
    with_mail, audited, ended = messages.receivers(tx, runtime_id), list[Row](), list[WorkerRow]()
    for change in changes:
        before = own.get(change.worker_id)
        error = change.error and ctx.redactor.redact(change.error).text[:ERROR_CHARACTERS]
        own[change.worker_id] = row = WorkerRow(
            id=before.id if before and before.state in LIVE else next(new_ids),
            host_id=host_id,
            runtime_id=runtime_id,
            worker_id=change.worker_id,
            session_id=change.session_id,
            state=STATE_AFTER[change.event],
            restarts=change.restarts,
            last_error=error or (before.last_error if before and change.event != "start" else None),
            since=tx.now,
            revivable=change.revivable,
            trusted=ctx.grant.trusted,
        )
        if change.event != "resume":
            audited.append(_audit_row(ctx, row, change.event, error))
        was_live = before is not None and before.state in LIVE
        if before and change.releases:
            ended.append(before)
        if row.worker_id in with_mail and was_live and change.event != "resume":
            messages.end_session(ctx, row, change.unread)
        elif row.worker_id in with_mail and row.state == "running":
            messages.readdress(tx, row)
    for ids in batches(outdated):
        tx.execute(f"DELETE FROM workers WHERE id IN ({placeholders(ids)})", *ids)
    tx.insert(f"workers ({COLUMNS})", own.values())
    if gone := [w for w in own.values() if w.worker_id in with_mail and w.state not in LIVE]:
        messages.pass_on(tx, gone)
    audit.record_many(tx, audited)
    _release_claims(ctx, ended)


def _audit_row(ctx: OperationContext, worker: WorkerRow, event: str, error: str | None) -> Row:
    outcome = ("failed", Code.WORKER_FAILED) if event in _FAILURES else ("completed", None)
    who = (worker.runtime_id, worker.worker_id, ctx.caller.correlation_id)
    return ctx.tx.now, f"worker.{event}", *outcome, error, *who


def _release_claims(ctx: OperationContext, ended: Sequence[WorkerRow]) -> None:
    """Queue the tickets that these Workers' sessions held, in the Workers' own names."""
    sessions = {(one.runtime_id, one.worker_id, one.session_id) for one in ended}
    for runtime_id in {one.runtime_id for one in ended}:
        for worker_id, session_id, record_id in ticket_claims.held_in(ctx.tx, runtime_id):
            if (runtime_id, worker_id, session_id) in sessions:
                grant = ctx.grant.model_copy(
                    update={"runtime_id": runtime_id, "worker_id": worker_id}
                )
                _release(replace(ctx, caller=replace(ctx.caller, grant=grant)), record_id)


def _release(ctx: OperationContext, record_id: int) -> None:
    [ticket] = ctx.records.by_ids([record_id])
    ticket_claims.expire(ctx.tx, ticket)
    # A ticket that has no room for another event can still be claimed, now that the claim is over.
    with suppress(MemhostError), ctx.tx.savepoint():
        tickets.revoke(ctx, NamedWrite(id=ticket.slug))


def _find_lost(ctx: OperationContext) -> None:
    """Mark the Workers of silent processes as lost, and free what waits on them."""
    tx = ctx.tx
    tx.execute("DELETE FROM hosts WHERE expires_at <= ?", tx.now)
    silent = f"state IN {LIVE} AND host_id NOT IN (SELECT host_id FROM hosts)"
    for host_id in tx.column(f"SELECT DISTINCT host_id FROM workers WHERE {silent}"):
        of_the_host = f"host_id = ? AND state IN {LIVE}"
        lost = [row._replace(state="lost") for row in directory.rows(tx, of_the_host, host_id)]
        tx.execute(
            f"UPDATE workers SET state = 'lost', since = ? WHERE {of_the_host}", tx.now, host_id
        )
        audit.record_many(tx, [_audit_row(ctx, row, "lost", None) for row in lost])
        messages.fail_questions(ctx, host_id)
        messages.pass_on(tx, lost)
        _release_claims(ctx, lost)


def _prune(ctx: OperationContext) -> None:
    tx = ctx.tx
    oldest = tx.now - ctx.config.retention.audit_days * _DAY
    messages.expire(ctx, oldest)
    tx.execute(
        f"DELETE FROM workers WHERE state NOT IN {LIVE} AND since < ?", _kept_since(tx, oldest)
    )
    has_live = f"SELECT host_id FROM workers WHERE state IN {LIVE}"
    tx.execute(
        f"DELETE FROM hosts WHERE expires_at < ? AND host_id NOT IN ({has_live})", tx.now - _DAY
    )


def _kept_since(tx: Transaction, oldest: float) -> float:
    select = (
        f"SELECT since FROM workers WHERE state NOT IN {LIVE} ORDER BY since DESC LIMIT 1 OFFSET ?"
    )
    return float(max(oldest, tx.value(select, _ENDED_KEPT - 1) or 0))
