"""Track who holds a ticket's claim, and so who may change the ticket.

A workspace's write transactions run one at a time across all processes, so checking for a claim and
taking it is atomic. A claim expires by its timestamp, with no timer.
"""

from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.service.records.reader import StoredRecord
from memhost.store.transaction import Transaction
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.project import Holder


class TicketClaimRow(NamedTuple):
    """A row of `ticket_claims`."""

    claim_id: str
    record_id: int
    runtime_id: str
    worker_id: str | None
    session_id: str | None
    ttl_seconds: float
    expires_at: float

    @property
    def holder(self) -> Holder:
        return Holder(**{name: getattr(self, name) for name in Holder.model_fields})


_COLUMNS = ", ".join(TicketClaimRow._fields)
_OF_THE_WORKER = "record_id = ? AND runtime_id = ? AND worker_id IS NOT DISTINCT FROM ?"


def current(tx: Transaction, ticket: StoredRecord) -> TicketClaimRow | None:
    select = f"SELECT {_COLUMNS} FROM ticket_claims WHERE record_id = ? AND expires_at > ?"
    return TicketClaimRow(*row) if (row := tx.row(select, ticket.id, tx.now)) else None


def take(ctx: OperationContext, ticket: StoredRecord, ttl_seconds: float) -> TicketClaimRow:
    tx, who = ctx.tx, (ticket.id, ctx.grant.runtime_id, ctx.grant.worker_id)
    if other := current(tx, ticket):
        raise _claimed(tx, other)
    expire(tx, ticket)  # so that setting the clock back revives no old claim
    tx.execute(f"DELETE FROM ticket_claims WHERE {_OF_THE_WORKER}", *who)
    expires_at = tx.now + ttl_seconds
    held = TicketClaimRow(new_id("claim"), *who, ctx.grant.session_id, ttl_seconds, expires_at)
    tx.insert(f"ticket_claims ({_COLUMNS}, taken_in)", [(*held, ctx.caller.session_id)])
    return held


def check(
    ctx: OperationContext, ticket: StoredRecord, claim_id: str | None
) -> TicketClaimRow | None:
    """Return the caller's claim, if any. Raise if it has expired or another caller holds one."""
    tx, grant, held = ctx.tx, ctx.grant, current(ctx.tx, ticket)
    if claim_id:
        if held and held.claim_id == claim_id:
            return held
        raise _stale()
    # Callers without a Worker id cannot be told apart, so they must give the claim's id.
    if grant.worker_id:
        caller = (grant.runtime_id, grant.worker_id, grant.session_id)
        if held and (held.runtime_id, held.worker_id, held.session_id) == caller:
            return held
        lost = f"SELECT 1 FROM ticket_claims WHERE {_OF_THE_WORKER} AND expires_at <= ?"
        if tx.value(lost, ticket.id, grant.runtime_id, grant.worker_id, tx.now):
            raise _stale()
    if held:
        raise _claimed(tx, held)
    return None


def require(ctx: OperationContext, ticket: StoredRecord, claim_id: str | None) -> TicketClaimRow:
    if held := check(ctx, ticket, claim_id):
        return held
    raise _stale()


def extend(tx: Transaction, held: TicketClaimRow, ttl_seconds: float) -> TicketClaimRow:
    update = "UPDATE ticket_claims SET ttl_seconds = ?, expires_at = ? WHERE claim_id = ?"
    tx.execute(update, ttl_seconds, tx.now + ttl_seconds, held.claim_id)
    return held._replace(ttl_seconds=ttl_seconds, expires_at=tx.now + ttl_seconds)


def end(tx: Transaction, held: TicketClaimRow) -> None:
    tx.execute("DELETE FROM ticket_claims WHERE claim_id = ?", held.claim_id)


def expire(tx: Transaction, ticket: StoredRecord) -> None:
    tx.execute("UPDATE ticket_claims SET expires_at = 0 WHERE record_id = ?", ticket.id)


def held_in(tx: Transaction, runtime_id: str) -> list[tuple[str, str, int]]:
    """Return the Worker, the session and the ticket's id of each claim that a Runtime holds."""
    select = """SELECT worker_id, taken_in, record_id FROM ticket_claims
                WHERE runtime_id = ? AND expires_at > ? AND taken_in IS NOT NULL"""
    return tx.rows(select, runtime_id, tx.now)


def forget(tx: Transaction, ticket: StoredRecord) -> None:
    tx.execute("DELETE FROM ticket_claims WHERE record_id = ?", ticket.id)


def _claimed(tx: Transaction, held: TicketClaimRow) -> MemhostError:
    who, left = held.worker_id or held.runtime_id, held.expires_at - tx.now
    message = f"{who} has claimed the ticket for another {left:.0f} s; wait, or give the `claim_id`"
    return MemhostError(Code.TICKET_CLAIMED, message)


def _stale() -> MemhostError:
    message = "the caller's claim on the ticket is over, or there was none; claim it again"
    return MemhostError(Code.STALE_CLAIM, message)
