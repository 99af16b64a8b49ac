"""Change and claim tickets. Each change adds one revision, one ticket event and one audit entry."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

from memhost.notes.facets import facet
from memhost.notes.front_matter import Note, normalize
from memhost.notes.tickets import (
    RELATIONS_KEY,
    TARGETS_KEY,
    Event,
    TicketNote,
    parse_front_matter,
    parse_ticket,
    render_thread,
    split_ticket,
)
from memhost.redaction.fields import redaction_warnings
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.project import queries, storage, ticket_claims
from memhost.service.records import quota, revisions
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.search import Sql
from memhost.store.transaction import Transaction
from memhost.types import project
from memhost.types.diagnostics import Code, MemhostError

_CROCKFORD = "0123456789abcdefghjkmnpqrstvwxyz"
_RESERVED_KEYS = ("title", "state", "replaced_by", RELATIONS_KEY, TARGETS_KEY)
_FROM_AN_UNKNOWN_STATE = ("planning", "closed")
_ADDS_TEXT = ("ticket.create", "ticket.edit", "ticket.comment", "ticket.relate")
_SHARE_FOR_TEXT = 0.9
"""Text may fill this share of a record, so that a full ticket can still be claimed and closed."""
_DEFAULT_RANK = 2
_RANKS = {"critical": 0, "urgent": 0, "high": 1, "low": 3}
_RANKS |= {f"{prefix}{rank}": rank for prefix in ("p", "") for rank in range(10)}
_ROOM_FOR_AN_EVENT = 1000


def create(ctx: OperationContext, request: project.CreateTicket) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    blank = revisions.get_or_blank(ctx, "ticket", request.id or _new_id(ctx.tx))
    if not blank.deleted:
        raise MemhostError(Code.REVISION_CONFLICT, "there is a ticket with that id already")
    ticket_claims.forget(ctx.tx, blank)  # claims on a deleted ticket of this id
    note = _edited(TicketNote({"title": request.title, "state": request.state}), request)
    return _save(ctx, blank, note, _event(ctx, "create"), "ticket.create", warnings)


def edit(ctx: OperationContext, request: project.EditTicket) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    ticket = ctx.records.get("ticket", request.id)
    ticket_claims.check(ctx, ticket, request.claim_id)
    revisions.check_revision(ticket, request.expected_revision)
    note = _edited(parse_ticket(ticket.content), request)
    return _save(ctx, ticket, note, _event(ctx, "edit"), "ticket.edit", warnings)


def comment(ctx: OperationContext, request: project.Comment) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    ticket, said = ctx.records.get("ticket", request.id), _event(ctx, request.kind, request.text)
    return _append(ctx, ticket, None, said, "ticket.comment", warnings)


def move(ctx: OperationContext, request: project.Move) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    ticket = ctx.records.get("ticket", request.id)
    held = ticket_claims.check(ctx, ticket, request.claim_id)
    revisions.check_revision(ticket, request.expected_revision)
    state = queries.state_of(ticket)
    if (state, request.state) == ("done", "queued"):
        return _send_back(ctx, ticket, request.text, warnings)
    if request.state not in (allowed := project.MOVES.get(state, _FROM_AN_UNKNOWN_STATE)):
        choices = f"can move only to {' or '.join(allowed)}" if allowed else "moves no more"
        raise MemhostError(Code.INVALID_TRANSITION, f"the ticket is {state}, and {choices}")
    if request.state == "closed":
        ticket_claims.forget(ctx.tx, ticket)
    elif held:
        ticket_claims.end(ctx.tx, held)
    moved = _event(ctx, "state_changed", request.text)
    return _move(ctx, ticket, request.state, moved, "ticket.move", warnings, request.resolution)


def _send_back(
    ctx: OperationContext, ticket: StoredRecord, reason: str, warnings: list[str]
) -> project.Ticket:
    """Queue a done ticket again, without its resolution, which no longer holds."""
    if not reason.strip():
        message = "the ticket is done, and can move only to closed, or with a reason back to queued"
        raise MemhostError(Code.INVALID_TRANSITION, message)
    note = parse_ticket(ticket.content)
    note = replace(note, front_matter=note.front_matter | {"state": "queued"}, resolution=None)
    sent_back = _event(ctx, "state_changed", reason, **{"from": "done", "to": "queued"})
    return _save(ctx, ticket, note, sent_back, "ticket.move", warnings)


def relate(ctx: OperationContext, request: project.Relate) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    tx, link = ctx.tx, {"kind": request.kind, "target": request.target}
    ticket = RecordReader(tx).get("ticket", request.id)
    note = parse_front_matter(ticket.content)
    relations = [
        old
        for old in note.relations
        if (old["kind"], project.slug_of(str(old["target"]))) != (request.kind, request.target)
    ]
    related = _event(ctx, "unrelate" if request.remove else "relate", **link)
    if not request.remove:
        _check_relation(tx, request)
        relations.append(link | storage.given(request, "note") | _signature(ctx))
    elif len(relations) == len(note.relations):
        raise MemhostError(Code.NOT_FOUND, "the ticket has no such relation")
    note = replace(note, relations=tuple(relations))
    return _append(ctx, ticket, note, related, "ticket.relate", warnings)


def _event(ctx: OperationContext, kind: str, text: str = "", /, **attributes: str) -> Event:
    return Event(kind, _signature(ctx) | attributes, text)


def _move(
    ctx: OperationContext,
    ticket: StoredRecord,
    state: str,
    cause: Event,
    action: str,
    warnings: list[str],
    resolution: str | None = None,
) -> project.Ticket:
    """Move the ticket to a state. The caller has checked that the move is allowed."""
    note = parse_ticket(ticket.content) if resolution else parse_front_matter(ticket.content)
    note = replace(note, front_matter=note.front_matter | {"state": state}, resolution=resolution)
    attributes = cause.attributes | {"from": queries.state_of(ticket), "to": state}
    attributes |= {"resolved": "true"} if resolution else {}
    save = _save if resolution else _append
    return save(ctx, ticket, note, replace(cause, attributes=attributes), action, warnings)


def _signature(ctx: OperationContext) -> dict[str, str]:
    grant, at = ctx.grant, datetime.fromtimestamp(ctx.tx.now, UTC)
    author = grant.worker_id or grant.runtime_id
    return {"author": author, "at": f"{at:%Y-%m-%dT%H:%M:%SZ}", "runtime": grant.runtime_id}


def _save(
    ctx: OperationContext,
    before: StoredRecord,
    note: TicketNote,
    new: Event,
    action: str,
    warnings: list[str],
) -> project.Ticket:
    """Store the whole of `note`, with one more event."""
    if action in _ADDS_TEXT:
        _check_room(ctx, before, len(note.render()) + len(new.text))
    note = replace(note, events=(*note.events, new))
    record, more = storage.save(ctx.for_saving("ticket"), before, note.render(), action)
    return queries.full_ticket(ctx.tx, record, warnings + more)


def _append(
    ctx: OperationContext,
    before: StoredRecord,
    head: TicketNote | None,
    new: Event,
    action: str,
    warnings: list[str],
) -> project.Ticket:
    """Add an event, and take any new front matter from `head`. Older text is not parsed again."""
    redactor, parts = ctx.for_saving("ticket").redactor, split_ticket(before.content)
    if head:
        parts = parts._replace(front_matter=redactor.redact(head.render()).text)
    if action in _ADDS_TEXT:
        _check_room(ctx, before, sum(map(len, parts)) + len(new.text))
        quota.require_room(ctx)
    added = redactor.redact(normalize(f"\n{render_thread([new])}"))
    record, more = revisions.append(ctx, before, parts, added.text, action)
    audit.record(ctx, action, subject=record.name)
    return queries.full_ticket(ctx.tx, record, warnings + redaction_warnings(added.count) + more)


def _check_room(ctx: OperationContext, before: StoredRecord, size: int) -> None:
    limit = int(ctx.config.limits.record_characters * _SHARE_FOR_TEXT)
    if size > limit and size >= len(before.content):
        advice = "go on in a document or a new ticket"
        raise MemhostError(Code.LINT_FAILED, f"a ticket has room for {limit} characters; {advice}")


def _edited(note: TicketNote, request: project.CreateTicket | project.EditTicket) -> TicketNote:
    values: dict[str, Any] = request.metadata or {}
    # Compare keys as facets, since lists and the queue filter by facets.
    given = {facet(key, "") for key in values}
    if reserved := [key for key in _RESERVED_KEYS if facet(key, "") in given]:
        raise MemhostError(Code.INVALID_REQUEST, f"`metadata` cannot set {', '.join(reserved)}")
    values = values | storage.given(request, "title", "priority", "assignee", "tags")
    front_matter = Note(note.front_matter, "").with_values(values).front_matter
    return replace(note, front_matter=front_matter, **storage.given(request, "description"))


def _check_relation(tx: Transaction, request: project.Relate) -> None:
    if request.target == request.id:
        raise MemhostError(Code.INVALID_REQUEST, "a ticket cannot be related to itself")
    if not storage.by_slugs(tx, "ticket", [request.target]):
        raise MemhostError(Code.NOT_FOUND, "`target` names no ticket")
    orders = {"depends_on": (request.target, request.id), "blocks": (request.id, request.target)}
    if request.kind in orders and _waits_for(tx, *orders[request.kind]):
        raise MemhostError(Code.INVALID_REQUEST, "the two tickets would then wait for each other")


def _waits_for(tx: Transaction, waiter: str, other: str) -> bool:
    seen, latest = set[str](), {waiter}
    while latest and other not in latest:
        seen |= latest
        latest = {
            slug
            for ticket in storage.by_slugs(tx, "ticket", latest)
            for slug in queries.prerequisites(ticket.slug, queries.relations_of(tx, ticket))
        } - seen
    return bool(latest)


def _new_id(tx: Transaction) -> str:
    """Return milliseconds in base 32, as in a `.yoi` tree, plus a count to keep ids distinct."""
    start = int(tx.now * 1000) + tx.value("SELECT coalesce(max(id), 0) FROM records")
    ids = ("".join(_CROCKFORD[n >> bit & 31] for bit in range(60, -1, -5)) for n in count(start))
    return next(slug for slug in ids if not RecordReader(tx).find("ticket", slug))


def claim(ctx: OperationContext, request: project.ClaimTicket) -> project.TicketClaim:
    ticket = ctx.records.get("ticket", request.id)
    if (state := queries.state_of(ticket)) not in ("queued", "inprogress"):
        message = f"the ticket is {state}; only one that is queued or inprogress can be claimed"
        raise MemhostError(Code.INVALID_TRANSITION, message)
    return _claim(ctx, ticket, request.ttl_seconds)


def claim_next(ctx: OperationContext, request: project.ClaimNext) -> project.NextClaim:
    tx = ctx.tx
    queued, begun = storage.having("state", "queued"), storage.having("state", "inprogress")
    # Skip a ticket in progress that was never claimed: someone is working on it manually.
    abandoned = "SELECT record_id FROM ticket_claims GROUP BY record_id HAVING max(expires_at) <= ?"
    free = Sql(
        f"({queued.text} OR {begun.text} AND id IN ({abandoned}))",
        [*queued.values, *begun.values, tx.now],
    )
    wanted = queries.filters(tx, request.tags, request.objective)
    where = storage.where_live("ticket", [free, *wanted])
    priority = "SELECT min(value) FROM facets WHERE record_id = records.id AND name = 'priority'"
    select = f"SELECT ({priority}), created_at, id FROM records WHERE {where.text}"
    rows = tx.rows(select, *where.values)
    max_length = ctx.config.limits.record_characters - _ROOM_FOR_AN_EVENT
    for *_, record_id in sorted((_RANKS.get(row[0], _DEFAULT_RANK), *row[1:]) for row in rows):
        [ticket] = RecordReader(tx).by_ids([record_id])
        blocked = queries.blockers(tx, ticket, queries.relations_of(tx, ticket))
        has_room = len(ticket.content) <= max_length
        if has_room and not blocked and not ticket_claims.current(tx, ticket):
            return project.NextClaim(claim=_claim(ctx, ticket, request.ttl_seconds))
    return project.NextClaim(claim=None)


def renew(ctx: OperationContext, request: project.RenewClaim) -> project.Holder:
    ticket = ctx.records.get("ticket", request.id)
    held = ticket_claims.require(ctx, ticket, request.claim_id)
    audit.record(ctx, "ticket.renew", subject=ticket.name)
    return ticket_claims.extend(ctx.tx, held, request.ttl_seconds or held.ttl_seconds).holder


def release(ctx: OperationContext, request: project.ReleaseClaim) -> project.Ticket:
    request, warnings = storage.redacted(ctx, request)
    ticket = ctx.records.get("ticket", request.id)
    ticket_claims.end(ctx.tx, ticket_claims.require(ctx, ticket, request.claim_id))
    released = _event(ctx, "release", request.text)
    return _move(ctx, ticket, "queued", released, "ticket.release", warnings)


def revoke(ctx: OperationContext, request: project.NamedWrite) -> project.Ticket:
    ticket = ctx.records.get("ticket", request.id)
    if (state := queries.state_of(ticket)) != "inprogress":
        raise MemhostError(Code.INVALID_TRANSITION, f"the ticket is {state}, so no one has it")
    ticket_claims.expire(ctx.tx, ticket)
    return _move(ctx, ticket, "queued", _event(ctx, "revoke"), "ticket.revoke", [])


def _claim(ctx: OperationContext, ticket: StoredRecord, ttl_seconds: float) -> project.TicketClaim:
    held, claimed = ticket_claims.take(ctx, ticket, ttl_seconds), _event(ctx, "claim")
    return project.TicketClaim(
        claim_id=held.claim_id,
        expires_at=held.holder.expires_at,
        ticket=_move(ctx, ticket, "inprogress", claimed, "ticket.claim", []),
    )
