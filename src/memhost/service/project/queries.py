"""Read tickets: one, a list, a ticket's blockers, and the observations that name it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

from memhost.notes import lint, tickets
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.paging import page
from memhost.service.project import storage, ticket_claims
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.search import Sql
from memhost.store.transaction import Transaction, placeholders
from memhost.types import project
from memhost.types.base import Page
from memhost.types.observations import StoredObservation

FINISHED = ("done", "closed")
_BLOCK_CHARACTERS = 2000


def state_of(ticket: StoredRecord) -> str:
    return lint.state_of("ticket", ticket.note)


def show(ctx: OperationContext, request: project.Named) -> project.Ticket:
    return full_ticket(ctx.tx, ctx.records.get("ticket", request.id))


def list_tickets(ctx: OperationContext, request: project.ListTickets) -> Page[project.TicketHead]:
    tx, values = ctx.tx, storage.given(request, "priority", "assignee")
    conditions = [storage.having(*pair) for pair in values.items()]
    conditions += filters(tx, request.tags, request.objective)
    if request.states:
        conditions.append(storage.having("state", *set(request.states)))
    if request.claimed is not None:
        held = "(SELECT record_id FROM ticket_claims WHERE expires_at > ?)"
        conditions.append(Sql(f"id {'IN' if request.claimed else 'NOT IN'} {held}", [tx.now]))
    return storage.list_page(tx, "ticket", conditions, request, partial(head, tx))


def observations_of(ctx: OperationContext, request: project.Mentions) -> Page[StoredObservation]:
    select = "SELECT seq FROM ticket_mentions WHERE ticket = ?"
    seqs = page(ctx.tx, request, lambda row: row[0], select, request.id, key="seq")
    if not seqs.items and not request.cursor:
        ctx.records.get("ticket", request.id)  # raises for a mistyped id
    return Page(
        items=observations.load(ctx.tx, observations.visible(ctx, seqs.items)),
        next_cursor=seqs.next_cursor,
    )


def filters(tx: Transaction, tags: Sequence[str], objective: str | None) -> list[Sql]:
    conditions = [storage.having("tags", tag.lstrip("#")) for tag in tags]
    if objective:
        linked = storage.ids_in(RecordReader(tx).get("objective", objective).note, "linked_tickets")
        conditions.append(Sql(f"slug IN ({placeholders(linked)})", linked))
    return conditions


def head(tx: Transaction, ticket: StoredRecord) -> project.TicketHead:
    held = ticket_claims.current(tx, ticket)
    return project.TicketHead(
        **storage.head(ticket),
        state=state_of(ticket),
        priority=ticket.note.text("priority"),
        assignee=ticket.note.text("assignee"),
        tags=ticket.note.tags,
        holder=held.holder if held else None,
    )


def full_ticket(
    tx: Transaction, ticket: StoredRecord, warnings: Sequence[str] = ()
) -> project.Ticket:
    note, relations = tickets.parse_front_matter(ticket.content), relations_of(tx, ticket)
    objectives = storage.find(tx, "objective", storage.having("linked_tickets", ticket.slug))
    return project.Ticket(
        **dict(head(tx, ticket)),
        **texts_of(ticket.content),
        metadata=storage.as_json(note.front_matter),
        relations=relations,
        blocked_by=blockers(tx, ticket, relations),
        objectives=[objective.slug for objective in objectives],
        warnings=list(warnings),
    )


def texts_of(content: str) -> dict[str, Any]:
    """Return the fields of a `Ticket` that come from below its front matter."""
    parts = tickets.split_ticket(content)
    blocks = [*map(_block, tickets.blocks(parts.body, _BLOCK_CHARACTERS))]
    return {
        "description": blocks[0].description,
        "thread": [*chain.from_iterable(block.events for block in blocks)],
        "resolution": tickets.parse_resolution(parts.resolution),
    }


def relations_of(tx: Transaction, ticket: StoredRecord) -> list[project.TicketRelation]:
    others = storage.find(tx, "ticket", storage.having(tickets.TARGETS_KEY, ticket.slug))
    incoming = [one for other in others for one in _outgoing(other) if one.target == ticket.slug]
    return _outgoing(ticket) + incoming


def prerequisites(slug: str, relations: Sequence[project.TicketRelation]) -> list[str]:
    """Return the tickets that must be finished before this one."""
    before = [r.target for r in relations if (r.source, r.kind) == (slug, "depends_on")]
    before += [r.source for r in relations if (r.kind, r.target) == ("blocks", slug)]
    return list(dict.fromkeys(before))


def blockers(
    tx: Transaction, ticket: StoredRecord, relations: Sequence[project.TicketRelation]
) -> list[str]:
    before = storage.by_slugs(tx, "ticket", prerequisites(ticket.slug, relations))
    return [other.slug for other in before if state_of(other) not in FINISHED]


def _outgoing(ticket: StoredRecord) -> list[project.TicketRelation]:
    return [
        project.TicketRelation(
            source=ticket.slug,
            kind=str(relation["kind"]),
            target=project.slug_of(str(relation["target"])),
            note=str(relation["note"]) if relation.get("note") else None,
        )
        for relation in map(storage.as_json, tickets.parse_front_matter(ticket.content).relations)
    ]


class _Block(NamedTuple):
    description: str
    events: list[project.TicketEvent]
    attributes: list[dict[str, str]]
    """Copies of the events' attributes, which a caller can change."""


def _block(written: str) -> _Block:
    """Return a cached block, since each change replies with the whole thread."""
    if len(written) < 2 * _BLOCK_CHARACTERS:
        block = _cached_block(written)
        if [event.attributes for event in block.events] == block.attributes:
            return block
    return _parsed_block(written)


def _parsed_block(written: str) -> _Block:
    description, texts = tickets.split_events(written)
    events = [*map(_parsed_event, texts)]
    return _Block(description, events, [dict(event.attributes) for event in events])


_cached_block = lru_cache(maxsize=1024)(_parsed_block)


def _parsed_event(written: str) -> project.TicketEvent:
    event = tickets.parse_event(written)
    others, at = dict(event.attributes), None
    with suppress(ValueError):  # an imported event may have any value here
        at = datetime.fromisoformat(others.get("at", ""))
        at = at if at.tzinfo else at.replace(tzinfo=UTC)
        del others["at"]
    author = others.pop("author", None)
    return project.TicketEvent(
        kind=event.kind, author=author, at=at, attributes=others, text=event.text
    )
