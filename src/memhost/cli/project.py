"""The commands for tickets, objectives, workflows, documents and metadata."""

from collections.abc import Sequence
from textwrap import indent
from typing import Any

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import complain, moment, say, say_labelled, table, warn
from memhost.client.paging import every
from memhost.service.ingest.observations import done, said
from memhost.types.base import Page
from memhost.types.project import (
    Holder,
    Objective,
    Ticket,
    TicketClaim,
    TicketHead,
    Workflow,
    WorkspaceMetadata,
)
from memhost.types.records import WrittenRecord


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, (), {})}


async def create(
    run: Invocation, worker_id: str | None, ticket_id: str | None, **fields: Any
) -> None:
    async with run.client(worker_id=worker_id) as client:
        ticket = await client.create_ticket(id=ticket_id, **_given(fields))
    warn(ticket.warnings)
    run.report(ticket, lambda _: say(ticket.id))


async def list_tickets(run: Invocation, **filters: Any) -> None:
    async with run.client() as client:
        tickets = await every(client.tickets, **filters)
    run.report(Page(items=tickets), lambda _: _print_tickets(tickets))


async def show(run: Invocation, ticket_id: str) -> None:
    async with run.client() as client:
        run.report(await client.ticket(ticket_id), _print_ticket)


async def observations(run: Invocation, ticket_id: str) -> None:
    async with run.client() as client:
        found = await every(client.ticket_observations, ticket_id=ticket_id)
    rows = [
        (o.observation_id, moment(o.observed_at), o.worker_id, said(o) or done(o)) for o in found
    ]
    headings = ["observation", "at", "worker", "text"]
    run.report(Page(items=found), lambda _: _print(headings, rows, "No turn names this ticket."))


async def edit(run: Invocation, worker_id: str | None, **changes: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        run.report(await client.edit_ticket(**_given(changes)), _print_change)


async def comment(run: Invocation, worker_id: str | None, **fields: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        run.report(await client.comment_on_ticket(**fields), _print_change)


async def move(run: Invocation, worker_id: str | None, **fields: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        run.report(await client.move_ticket(**fields), _print_change)


async def relate(run: Invocation, worker_id: str | None, **fields: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        run.report(await client.relate_tickets(**fields), _print_change)


async def claim(
    run: Invocation, worker_id: str | None, ticket_id: str | None, ttl_seconds: float, **among: Any
) -> int:
    if ticket_id is not None and _given(among):
        raise click.UsageError("--tag and --objective choose the next ticket; leave out the ID")
    async with run.client(worker_id=worker_id) as client:
        won = await (
            client.claim_next_ticket(ttl_seconds, **among)
            if ticket_id is None
            else client.claim_ticket(ticket_id, ttl_seconds)
        )
    run.report(won, _print_claim)
    return 0 if won else 1


async def renew(run: Invocation, worker_id: str | None, **fields: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        holder = await client.renew_ticket(**fields)
    run.report(holder, lambda _: say(f"Claimed by {_holding(holder)}."))


async def release(run: Invocation, worker_id: str | None, **fields: Any) -> None:
    async with run.client(worker_id=worker_id) as client:
        run.report(await client.release_ticket(**fields), _print_change)


async def revoke(run: Invocation, ticket_id: str) -> None:
    async with run.client() as client:
        run.report(await client.revoke_ticket(ticket_id), _print_change)


async def write_objective(run: Invocation, **changes: Any) -> None:
    async with run.client() as client:
        run.report(await client.write_objective(**changes), _print_change)


async def list_objectives(run: Invocation, state: str | None) -> None:
    async with run.client() as client:
        found = await every(client.objectives, state=state)
    rows = [(one.id, one.state, len(one.linked_tickets), one.title) for one in found]
    headings = ["id", "state", "tickets", "title"]
    run.report(Page(items=found), lambda _: _print(headings, rows, "No objectives."))


async def show_objective(run: Invocation, objective_id: str) -> None:
    async with run.client() as client:
        run.report(await client.objective(objective_id), _print_objective)


async def write_workflow(run: Invocation, **changes: Any) -> None:
    async with run.client() as client:
        run.report(await client.write_workflow(**_given(changes)), _print_written)


async def list_workflows(run: Invocation) -> None:
    async with run.client() as client:
        found = await every(client.workflows)
    rows = [(one.id, one.description) for one in found]
    run.report(Page(items=found), lambda _: _print(["id", "description"], rows, "No workflows."))


async def write_document(run: Invocation, **fields: Any) -> None:
    async with run.client() as client:
        run.report(await client.write_document(**fields), _print_written)


async def metadata(run: Invocation, values: dict[str, str | None]) -> None:
    async with run.client() as client:
        reply = await (client.set_metadata(values) if values else client.metadata())
    run.report(reply, _print_metadata)


def _print(headings: Sequence[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    if rows:
        table(headings, rows)
    else:
        say(if_none)


def _holding(holder: Holder) -> str:
    return f"{holder.worker_id or holder.runtime_id} until {moment(holder.expires_at)}"


def _print_tickets(tickets: Sequence[TicketHead]) -> None:
    rows = [
        (t.id, t.state, t.priority or "-", _holding(t.holder) if t.holder else "-", t.title)
        for t in tickets
    ]
    _print(["id", "state", "priority", "claimed by", "title"], rows, "No tickets.")


def _print_text(text: str) -> None:
    """Indented, so that no text can pass for a heading or an event."""
    if text.strip():
        say(indent(text.strip("\n"), "  "))


def _print_ticket(ticket: Ticket) -> None:
    say_labelled(f"{ticket.id} {ticket.state}", ticket.title)
    facts = {
        "claimed by": ticket.holder and _holding(ticket.holder),
        "priority": ticket.priority,
        "assignee": ticket.assignee,
        "tags": ", ".join(ticket.tags),
        "objectives": ", ".join(ticket.objectives),
        "blocked by": ", ".join(ticket.blocked_by),
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    for one in ticket.relations:
        lines.append(f"{one.source} {one.kind} {one.target}  {one.note or ''}")
    for line in lines:
        say(" ".join(line.split()))
    _print_text(ticket.description)
    for event in ticket.thread:
        details = [f"{key} {value}" for key, value in event.attributes.items() if key != "runtime"]
        parts = filter(None, [event.author, moment(event.at) if event.at else None, *details])
        say()
        say_labelled(event.kind, " ".join(", ".join(parts).split()))
        _print_text(event.text)
    if ticket.resolution:
        say("\nresolution", bold=True)
        _print_text(ticket.resolution)


def _print_change(changed: Ticket | Objective) -> None:
    warn(changed.warnings)
    say(f"{changed.id} is {changed.state}, at revision {changed.revision}.")


def _print_written(written: Workflow | WrittenRecord) -> None:
    warn(written.warnings)
    say(f"Stored as revision {written.revision}.")


def _print_claim(won: TicketClaim | None) -> None:
    if won is None:
        complain("no ticket is free; `memhost ticket list` shows their states")
        return
    say_labelled(won.ticket.id, won.ticket.title)
    say(f"Claimed until {moment(won.expires_at)}. To act on it, give --claim {won.claim_id}")


def _print_objective(objective: Objective) -> None:
    say_labelled(f"{objective.id} {objective.state}", objective.title)
    _print_text(objective.description)
    say()
    _print_tickets(objective.tickets)
    found = {ticket.id for ticket in objective.tickets}
    if missing := [slug for slug in objective.linked_tickets if slug not in found]:
        say(f"Linked, but not in this workspace: {', '.join(missing)}")


def _print_metadata(reply: WorkspaceMetadata) -> None:
    warn(reply.warnings)
    _print(["key", "value"], list(reply.metadata.items()), "No metadata. KEY=VALUE sets some.")
