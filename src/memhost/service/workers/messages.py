"""Store and deliver messages, answers and orders. Each row is addressed to one process.

    waiting ──taken, just before its Worker receives it──► taken ──answered, or the next──► gone

A process reads its rows in order of id. When a Worker starts, the messages that wait for its name
get new ids and its process's address, so a cursor never has to go back.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import JsonValue

from memhost.redaction.fields import redacted_body
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.workers import directory
from memhost.service.workers.directory import LIVE, WorkerRow
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types import workers
from memhost.types.base import Empty
from memhost.types.diagnostics import Code, MemhostError

_COLUMNS = "host_id, runtime_id, worker_id, kind, ask_id, reply_to, at, content"
_OF_THE_NAME = "worker_id = ? AND runtime_id = ? AND kind = 'message'"
_PER_POLL = 64


def _add(tx: Transaction, rows: Sequence[Row]) -> None:
    if rows:
        update = "UPDATE state SET last_message_id = last_message_id + ? RETURNING last_message_id"
        first = tx.value(update, len(rows)) - len(rows) + 1
        tx.insert(
            f"messages (id, taken, {_COLUMNS})", [(n, 0, *r) for n, r in enumerate(rows, first)]
        )


def _content(ctx: OperationContext, **fields: JsonValue) -> str:
    """The sender's names come first, in the order in which an erase looks for them."""
    names = {"runtime_id": ctx.grant.runtime_id, "worker_id": ctx.grant.worker_id or ""}
    everything = names | {"session_id": ctx.caller.session_id or ""} | fields
    return json.dumps(everything, ensure_ascii=False, separators=(",", ":"))


def send(ctx: OperationContext, request: workers.SendRequest) -> Empty:
    tx, receiver = ctx.tx, directory.addressed(ctx.tx, request.to)[0]
    # A process delivers to its own running Workers itself, so it knows this one to have ended.
    is_own = receiver.host_id == request.host_id and receiver.worker_id == request.to
    # A program must not find the Workers of its own last run waiting for messages.
    is_left_over = (
        (receiver.runtime_id, receiver.worker_id) == (ctx.grant.runtime_id, request.to)
        and receiver.state == "stopped"
        and not receiver.revivable
    )
    if is_own or is_left_over or receiver.state in ("finished", "failed"):
        raise MemhostError(Code.NOT_FOUND, f"Worker {receiver.worker_id} has ended")
    if request.ask_id and not request.host_id:
        raise MemhostError(Code.INVALID_REQUEST, "a question needs the `host_id` to answer to")
    if request.dry_run:
        return Empty()
    body, name = (
        redacted_body(request.body, ctx.redactor),
        (receiver.worker_id, receiver.runtime_id),
    )
    count = f"SELECT count(*) FROM messages WHERE {_OF_THE_NAME} AND taken = 0"
    if tx.value(count, *name) >= workers.INBOX_CAPACITY:
        raise MemhostError(Code.BACKLOG_FULL, f"the inbox of {receiver.worker_id} is full", 1)
    sender = _name_of_caller(ctx, receiver.runtime_id)
    content = _content(ctx, sender=sender, trusted=ctx.grant.trusted, body=body)
    asked = (request.ask_id, request.ask_id and request.host_id)
    _add(tx, [(*_address_of(receiver), "message", *asked, tx.now, content)])
    return Empty()


def _address_of(worker: WorkerRow) -> tuple[str, str, str]:
    return worker.host_id, worker.runtime_id, worker.worker_id


def _name_of_caller(ctx: OperationContext, receivers_runtime: str) -> str:
    """Return the bare id only if the receiver would reach the caller by it."""
    worker_id, runtime_id = ctx.grant.worker_id or "", ctx.grant.runtime_id
    named = directory.namesakes(ctx.tx, worker_id)
    holders = named[:1] + [row for row in named if row.runtime_id == receivers_runtime]
    is_plain = (
        worker_id and "@" not in worker_id and all(w.runtime_id == runtime_id for w in holders)
    )
    return worker_id if is_plain else f"{worker_id}@{runtime_id}"


def order(
    kind: workers.Order, ctx: OperationContext, request: workers.OrderRequest
) -> workers.WorkerState:
    tx, found = ctx.tx, directory.addressed(ctx.tx, request.worker_id)
    found = [row for row in found if request.runtime_id in (None, row.runtime_id)]
    found = [row for row in found if row.state in LIVE] or found[:1]
    if not found:
        raise MemhostError(Code.NOT_FOUND, "that Runtime has no Worker of that id")
    if len(found) > 1:
        names = ", ".join(f"{row.worker_id}@{row.runtime_id}" for row in found)
        raise MemhostError(
            Code.INVALID_REQUEST, f"several Runtimes run that id; name one of: {names}"
        )
    [worker] = found
    if kind == "stop" and worker.state not in (*LIVE, "lost"):
        return worker.to_state()
    if not directory.is_reporting(tx, worker.host_id):
        message = f"the process that ran {worker.worker_id} is not reporting; start that again"
        raise MemhostError(Code.INVALID_TRANSITION, message)
    if worker.state not in (*LIVE, "lost") and not worker.revivable:
        message = f"{worker.worker_id} has {worker.state}, and only its spawner can start it again"
        raise MemhostError(Code.INVALID_TRANSITION, message)
    # Processes that share a Runtime id are listed as one, so the order is for them all.
    alike = f"worker_id = ? AND runtime_id = ? AND (id = ? OR state IN {LIVE})"
    every = directory.rows(tx, alike, worker.worker_id, worker.runtime_id, worker.id)
    _add(tx, [(*_address_of(one), kind, None, None, tx.now, _content(ctx)) for one in every])
    audit.record(ctx, f"worker.{kind}", "ordered", subject=worker.worker_id)
    return worker.to_state()


def poll(ctx: OperationContext, request: workers.PollRequest) -> workers.Deliveries:
    select = """SELECT id, kind, worker_id, ask_id, content FROM messages
                WHERE host_id = ? AND runtime_id = ? AND id > ? AND taken = 0 ORDER BY id LIMIT ?"""
    rows = ctx.tx.rows(select, request.host_id, ctx.grant.runtime_id, request.after, _PER_POLL)
    return workers.Deliveries(items=[_delivery(*row) for row in rows])


def _delivery(
    number: int, kind: Any, worker_id: str, ask_id: str | None, content: str
) -> workers.Delivery:
    fields = json.loads(content)
    said = {
        name: fields[name] for name in ("sender", "trusted", "body", "failure") if name in fields
    }
    return workers.Delivery(
        id=number,
        kind=kind,
        worker_id=worker_id,
        ask_id=ask_id,
        sender_runtime=fields["runtime_id"],
        **said,
    )


def take(tx: Transaction, host_id: str, ids: Sequence[int]) -> None:
    """Mark messages as taken. The ones that their Workers took before have been received."""
    among = f"host_id = ? AND id IN ({placeholders(ids)})"
    earlier = f"""host_id = ? AND taken = 1 AND ask_id IS NULL AND NOT ({among})
                  AND worker_id IN (SELECT worker_id FROM messages WHERE {among})"""
    tx.execute(f"DELETE FROM messages WHERE {earlier}", host_id, *(host_id, *ids) * 2)
    is_live = f"""EXISTS (SELECT 1 FROM workers WHERE workers.worker_id = messages.worker_id
                  AND workers.host_id = messages.host_id AND state IN {(*LIVE, "lost")})"""
    tx.execute(f"UPDATE messages SET taken = 1 WHERE {among} AND {is_live}", host_id, *ids)


def taken(tx: Transaction, host_id: str, ids: Sequence[int]) -> list[int]:
    select = (
        f"SELECT id FROM messages WHERE host_id = ? AND taken = 1 AND id IN ({placeholders(ids)})"
    )
    return tx.column(select, host_id, *ids)


def vanished(tx: Transaction, ask_ids: Sequence[str]) -> list[str]:
    """Return the questions that are neither waiting nor answered."""
    select = f"SELECT ask_id FROM messages WHERE ask_id IN ({placeholders(ask_ids)})"
    return sorted(set(ask_ids) - set(tx.column(select, *ask_ids)))


def answer(ctx: OperationContext, host_id: str, given: workers.Answer) -> None:
    asked = "host_id = ? AND ask_id = ? AND taken = 1"
    _answer_all(ctx, asked, [host_id, given.ask_id], body=redacted_body(given.body, ctx.redactor))


def _answer_all(
    ctx: OperationContext, condition: str, values: Sequence[object], **fields: JsonValue
) -> None:
    """Remove the messages that match, and answer those that are questions."""
    tx = ctx.tx
    delete = f"""DELETE FROM messages WHERE kind = 'message' AND {condition}
                 RETURNING ask_id, reply_to, content, runtime_id, worker_id"""
    answers = []
    for ask_id, reply_to, content, runtime_id, worker_id in tx.rows(delete, *values):
        if ask_id:
            asker, by = json.loads(content), {"runtime_id": runtime_id, "worker_id": worker_id}
            address = (reply_to, asker["runtime_id"], asker["worker_id"])
            answers.append(
                (*address, "answer", ask_id, None, tx.now, _content(ctx, **by, **fields))
            )
    _add(tx, answers)


def forget_seen(tx: Transaction, host_id: str, seen: int) -> None:
    delete = "DELETE FROM messages WHERE host_id = ? AND id <= ? AND kind <> 'message'"
    tx.execute(delete, host_id, seen)


def receivers(tx: Transaction, runtime_id: str) -> set[str]:
    select = "SELECT DISTINCT worker_id FROM messages WHERE runtime_id = ? AND kind = 'message'"
    return set(tx.column(select, runtime_id))


def readdress(tx: Transaction, worker: WorkerRow) -> None:
    """Give the messages that wait for a Worker's name to the process that now runs it."""
    delete = f"DELETE FROM messages WHERE {_OF_THE_NAME} AND taken = 0 RETURNING id, {_COLUMNS}"
    rows = sorted(tx.rows(delete, worker.worker_id, worker.runtime_id))
    _add(tx, [(worker.host_id, *row[2:]) for row in rows])


def pass_on(tx: Transaction, ended: Sequence[WorkerRow]) -> None:
    """Give what waits for these Workers to another process that runs them, as in a redeploy."""
    names = {(row.worker_id, row.runtime_id) for row in ended}
    others = directory.with_ids(tx, [row.worker_id for row in ended])
    for row in others:
        if row.state in LIVE and (row.worker_id, row.runtime_id) in names:
            readdress(tx, row)


def end_session(ctx: OperationContext, worker: WorkerRow, unread: Collection[int] = ()) -> None:
    """Fail the questions that the session received, and settle the rest by the Worker's state."""
    of_worker = "host_id = ? AND runtime_id = ? AND worker_id = ?"
    address = _address_of(worker)
    received = f"{of_worker} AND taken = 1 AND id NOT IN ({placeholders([0, *unread])})"
    _answer_all(ctx, received, [*address, 0, *unread], failure="actor_crashed")
    if worker.state not in LIVE:
        ctx.tx.execute(f"UPDATE messages SET taken = 0 WHERE {of_worker}", *address)
    if worker.state in ("finished", "failed"):
        _answer_all(ctx, f"{of_worker} AND ask_id IS NOT NULL", address, failure="not_found")


def fail_questions(ctx: OperationContext, host_id: str) -> None:
    """Fail what a lost process was asked. Its other messages stay, since it may come back."""
    taken = "host_id = ? AND taken = 1 AND ask_id IS NOT NULL"
    _answer_all(ctx, taken, [host_id], failure="actor_crashed")


def expire(ctx: OperationContext, before: float) -> None:
    _answer_all(ctx, "at < ?", [before], failure="not_found")
    ctx.tx.execute("DELETE FROM messages WHERE at < ?", before)
