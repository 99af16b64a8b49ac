"""Taking a ticket to work on, keeping it, and giving it back."""

from memhost.service.audit import log as audit
from memhost.service.context import OperationContext
from memhost.service.project import queries, storage, ticket_claims, tickets
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.search import Sql
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.project import (
    ClaimNext,
    ClaimTicket,
    Holder,
    NamedWrite,
    NextClaim,
    ReleaseClaim,
    RenewClaim,
    Ticket,
    TicketClaim,
)

_USUAL_RANK = 2
_RANKS = {"critical": 0, "urgent": 0, "high": 1, "low": 3}
_RANKS |= {f"{prefix}{rank}": rank for prefix in ("p", "") for rank in range(10)}
_ROOM_FOR_AN_EVENT = 1000


def claim(ctx: OperationContext, request: ClaimTicket) -> TicketClaim:
    ticket = RecordReader(ctx.tx).get("ticket", request.id)
    if (state := queries.state_of(ticket)) not in ("queued", "inprogress"):
        message = f"the ticket is {state}; only one that is queued or inprogress can be claimed"
        raise MemhostError(Code.INVALID_TRANSITION, message)
    return _claim(ctx, ticket, request.ttl_seconds)


def claim_next(ctx: OperationContext, request: ClaimNext) -> NextClaim:
    tx = ctx.tx
    queued, begun = storage.having("state", "queued"), storage.having("state", "inprogress")
    # One in progress that was never claimed is someone's work by hand.
    abandoned = "SELECT record_id FROM ticket_claims GROUP BY record_id HAVING max(expires_at) <= ?"
    free = Sql(
        f"({queued.text} OR {begun.text} AND id IN ({abandoned}))",
        [*queued.values, *begun.values, tx.now],
    )
    where = storage.among("ticket", [free, *queries.within(tx, request.tags, request.objective)])
    priority = "SELECT min(value) FROM facets WHERE record_id = records.id AND name = 'priority'"
    select = f"SELECT ({priority}), created_at, id FROM records WHERE {where.text}"
    rows = tx.rows(select, *where.values)
    longest = ctx.config.limits.record_characters - _ROOM_FOR_AN_EVENT
    for *_, record_id in sorted((_RANKS.get(row[0], _USUAL_RANK), *row[1:]) for row in rows):
        [ticket] = RecordReader(tx).by_ids([record_id])
        blocked = queries.blockers(tx, ticket, queries.relations_of(tx, ticket))
        if not blocked and len(ticket.content) <= longest and not ticket_claims.current(tx, ticket):
            return NextClaim(claim=_claim(ctx, ticket, request.ttl_seconds))
    return NextClaim(claim=None)


def renew(ctx: OperationContext, request: RenewClaim) -> Holder:
    ticket = RecordReader(ctx.tx).get("ticket", request.id)
    held = ticket_claims.require(ctx, ticket, request.claim_id)
    audit.record(ctx, "ticket.renew", subject=ticket.name)
    return ticket_claims.extend(ctx.tx, held, request.ttl_seconds or held.ttl_seconds).holder


def release(ctx: OperationContext, request: ReleaseClaim) -> Ticket:
    request, warnings = storage.redacted(ctx, request)
    ticket = RecordReader(ctx.tx).get("ticket", request.id)
    ticket_claims.end(ctx.tx, ticket_claims.require(ctx, ticket, request.claim_id))
    released = tickets.event(ctx, "release", request.text)
    return tickets.shift(ctx, ticket, "queued", released, "ticket.release", warnings)


def revoke(ctx: OperationContext, request: NamedWrite) -> Ticket:
    ticket = RecordReader(ctx.tx).get("ticket", request.id)
    if (state := queries.state_of(ticket)) != "inprogress":
        raise MemhostError(Code.INVALID_TRANSITION, f"the ticket is {state}, so no one has it")
    ticket_claims.expire(ctx.tx, ticket)
    return tickets.shift(ctx, ticket, "queued", tickets.event(ctx, "revoke"), "ticket.revoke", [])


def _claim(ctx: OperationContext, ticket: StoredRecord, ttl_seconds: float) -> TicketClaim:
    held, claimed = ticket_claims.take(ctx, ticket, ttl_seconds), tickets.event(ctx, "claim")
    return TicketClaim(
        claim_id=held.claim_id,
        expires_at=held.holder.expires_at,
        ticket=tickets.shift(ctx, ticket, "inprogress", claimed, "ticket.claim", []),
    )
