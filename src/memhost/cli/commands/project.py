"""Commands for tickets, objectives, workflows, documents and the workspace's metadata."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from memhost.cli.options import async_command, choice, combine, or_standard_input
from memhost.cli.output import echo, echo_error, echo_labelled, table, timestamp, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types import project
    from memhost.types.observations import StoredObservation
    from memhost.types.records import WrittenRecord


_STATES = ["planning", "ready", "queued", "inprogress", "done", "closed"]
_COMMENT_KINDS = ["comment", "plan", "decision", "implementation_report", "review"]


def _text(context: click.Context, parameter: click.Parameter, given: str) -> str:
    text = or_standard_input(context, parameter, given)
    try:
        return text.decode("utf-8-sig") if isinstance(text, bytes) else text
    except UnicodeDecodeError:
        raise click.BadParameter("standard input is not UTF-8") from None


def _pairs(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str | None]:
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.BadParameter("write KEY=VALUE, or KEY= to remove a key")
    return {key: value or None for key, _, value in (pair.partition("=") for pair in pairs)}


_ID = click.argument("ticket_id", metavar="ID")
_WORKER = click.option("--worker", "worker_id", metavar="ID", help="Act as this Worker.")
_HOLDER = combine(
    _WORKER, click.option("--claim", "claim_id", metavar="ID", help="What `claim` printed.")
)
_DESCRIPTION = click.option("-d", "--description", callback=_text, help="`-` reads standard input.")
_MESSAGE = click.option(
    "-m", "--message", "text", default="", callback=_text, help="For the thread."
)
_TAGS = click.option("--tag", "tags", multiple=True)
_OBJECTIVE = click.option("--objective", metavar="ID", help="Only among its linked tickets.")
_FIELDS = combine(click.option("--priority"), click.option("--assignee"), _TAGS)
_METADATA = click.option("--set", "metadata", metavar="KEY=VALUE", multiple=True, callback=_pairs)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, (), {})}


@main.group()
def ticket() -> None:
    """Plan, claim and finish the team's work."""


@ticket.command()
@click.argument("title")
@_DESCRIPTION
@click.option("--state", type=choice(_STATES[:3]), default="planning", show_default=True)
@click.option("--id", "ticket_id", metavar="ID", help="By default, one is made from the time.")
@combine(_FIELDS, _METADATA, _WORKER)
@async_command()
async def create(
    cmd: Invocation, worker_id: str | None, ticket_id: str | None, **fields: Any
) -> None:
    """Create a ticket, and print its id."""
    async with cmd.client(worker_id=worker_id) as client:
        ticket = await client.create_ticket(id=ticket_id, **_given(fields))
    warn(ticket.warnings)
    cmd.report(ticket, lambda _: echo(ticket.id))


@ticket.command("list")
@click.option("--state", "states", multiple=True, type=choice(_STATES))
@click.option("--claimed/--unclaimed", default=None)
@combine(_FIELDS, _OBJECTIVE)
@async_command()
async def list_tickets(cmd: Invocation, **filters: Any) -> None:
    """List the tickets, oldest first."""
    async with cmd.client() as client:
        await cmd.report_all(client.tickets, _print_tickets, **filters)


@ticket.command()
@_ID
@async_command()
async def show(cmd: Invocation, ticket_id: str) -> None:
    """Print a ticket with its relations and thread."""
    async with cmd.client() as client:
        cmd.report(await client.ticket(ticket_id), _print_ticket)


@ticket.command()
@_ID
@async_command()
async def observations(cmd: Invocation, ticket_id: str) -> None:
    """List the turns that name a ticket."""
    async with cmd.client() as client:
        await cmd.report_all(client.ticket_observations, _print_turns, ticket_id=ticket_id)


def _print_turns(found: Sequence[StoredObservation]) -> None:
    from memhost.service.ingest.observations import done, said

    rows = [
        (o.observation_id, timestamp(o.observed_at), o.worker_id, said(o) or done(o)) for o in found
    ]
    table(["observation", "at", "worker", "text"], rows, if_empty="No turn names this ticket.")


@ticket.command()
@_ID
@click.option("--title")
@combine(_DESCRIPTION, _FIELDS, _METADATA, _HOLDER)
@async_command()
async def edit(cmd: Invocation, worker_id: str | None, **changes: Any) -> None:
    """Change the given fields of a ticket. Tags are replaced whole."""
    async with cmd.client(worker_id=worker_id) as client:
        cmd.report(await client.edit_ticket(**_given(changes)), _print_change)


@ticket.command()
@_ID
@click.argument("text", callback=_text)
@click.option("--kind", type=choice(_COMMENT_KINDS), default="comment", show_default=True)
@_WORKER
@async_command()
async def comment(cmd: Invocation, worker_id: str | None, **fields: Any) -> None:
    """Add to a ticket's thread. `-` reads the text from standard input."""
    async with cmd.client(worker_id=worker_id) as client:
        cmd.report(await client.comment_on_ticket(**fields), _print_change)


@ticket.command()
@_ID
@click.argument("state", type=choice(_STATES), metavar="STATE")
@click.option("--resolution", callback=_text, help="With done or closed.")
@combine(_MESSAGE, _HOLDER)
@async_command()
async def move(cmd: Invocation, worker_id: str | None, **fields: Any) -> None:
    """Move a ticket along planning, ready, queued, inprogress and done, or close it."""
    async with cmd.client(worker_id=worker_id) as client:
        cmd.report(await client.move_ticket(**fields), _print_change)


@ticket.command()
@_ID
@click.argument("kind")
@click.argument("target")
@click.option("--note")
@click.option("--remove", is_flag=True, help="Remove the relation instead.")
@_WORKER
@async_command()
async def relate(cmd: Invocation, worker_id: str | None, **fields: Any) -> None:
    """Relate a ticket to another. KIND is a word such as depends_on, blocks or related."""
    async with cmd.client(worker_id=worker_id) as client:
        cmd.report(await client.relate_tickets(**fields), _print_change)


@ticket.command()
@click.argument("ticket_id", metavar="[ID]", required=False)
@click.option("--ttl", "ttl_seconds", type=float, metavar="SECONDS", default=300, show_default=True)
@combine(_TAGS, _OBJECTIVE, _WORKER)
@async_command()
async def claim(
    cmd: Invocation,
    worker_id: str | None,
    ticket_id: str | None,
    ttl_seconds: float,
    **filters: Any,
) -> int:
    """Claim a ticket, or without ID the next free one. Fails if there is none."""
    if ticket_id is not None and _given(filters):
        raise click.UsageError("--tag and --objective choose the next ticket; leave out the ID")
    async with cmd.client(worker_id=worker_id) as client:
        claim = await (
            client.claim_next_ticket(ttl_seconds, **filters)
            if ticket_id is None
            else client.claim_ticket(ticket_id, ttl_seconds)
        )
    cmd.report(claim, _print_claim)
    return 0 if claim else 1


@ticket.command()
@_ID
@click.option("--ttl", "ttl_seconds", type=float, metavar="SECONDS", help="[default: as before]")
@_HOLDER
@async_command()
async def renew(cmd: Invocation, worker_id: str | None, **fields: Any) -> None:
    """Keep a claim from expiring."""
    async with cmd.client(worker_id=worker_id) as client:
        holder = await client.renew_ticket(**fields)
    cmd.report(holder, lambda _: echo(f"Claimed by {_holder_text(holder)}."))


@ticket.command()
@combine(_ID, _MESSAGE, _HOLDER)
@async_command()
async def release(cmd: Invocation, worker_id: str | None, **fields: Any) -> None:
    """Give up a claim, and put the ticket back in the queue."""
    async with cmd.client(worker_id=worker_id) as client:
        cmd.report(await client.release_ticket(**fields), _print_change)


@ticket.command()
@_ID
@async_command()
async def revoke(cmd: Invocation, ticket_id: str) -> None:
    """Take a ticket from whoever has it, and put it back in the queue."""
    async with cmd.client() as client:
        cmd.report(await client.revoke_ticket(ticket_id), _print_change)


@main.group()
def objective() -> None:
    """Manage the team's objectives, and the tickets linked to them."""


@objective.command("write")
@click.argument("objective_id", metavar="ID")
@click.option("--title")
@_DESCRIPTION
@click.option("--state", help="Any word; a new objective is active.")
@click.option("--link", metavar="TICKET", multiple=True)
@click.option("--unlink", metavar="TICKET", multiple=True)
@async_command()
async def write_objective(cmd: Invocation, **changes: Any) -> None:
    """Create an objective, or change what is given."""
    async with cmd.client() as client:
        cmd.report(await client.write_objective(**changes), _print_change)


@objective.command("list")
@click.option("--state")
@async_command()
async def list_objectives(cmd: Invocation, state: str | None) -> None:
    """List the objectives."""
    async with cmd.client() as client:
        await cmd.report_all(client.objectives, _print_objectives, state=state)


def _print_objectives(found: Sequence[project.ObjectiveHead]) -> None:
    rows = [(one.id, one.state, len(one.linked_tickets), one.title) for one in found]
    table(["id", "state", "tickets", "title"], rows, if_empty="No objectives.")


@objective.command("show")
@click.argument("objective_id", metavar="ID")
@async_command()
async def show_objective(cmd: Invocation, objective_id: str) -> None:
    """Print an objective and the state of its tickets."""
    async with cmd.client() as client:
        cmd.report(await client.objective(objective_id), _print_objective)


@main.group()
def workflow() -> None:
    """The team's procedures. `memhost show workflow ID` prints one."""


@workflow.command("write")
@click.argument("workflow_id", metavar="ID")
@click.argument("text", required=False, callback=_text)
@_DESCRIPTION
@click.option("--model/--no-model", "model_invokation", default=None, help="A model may start it.")
@click.option("--user/--no-user", "user_invocable", default=None, help="A user may start it.")
@click.option("--requires", metavar="SLUG", multiple=True)
@async_command()
async def write_workflow(cmd: Invocation, **changes: Any) -> None:
    """Create a workflow, or change what is given. `-` reads the text from standard input."""
    async with cmd.client() as client:
        cmd.report(await client.write_workflow(**_given(changes)), _print_written)


@workflow.command("list")
@async_command()
async def list_workflows(cmd: Invocation) -> None:
    """List the workflows and what each is for."""
    async with cmd.client() as client:
        await cmd.report_all(client.workflows, _print_workflows)


def _print_workflows(found: Sequence[project.WorkflowHead]) -> None:
    rows = [(one.id, one.description) for one in found]
    table(["id", "description"], rows, if_empty="No workflows.")


@main.group()
def document() -> None:
    """The team's plans and reports. `memhost list -k document` and `memhost show` read them."""


@document.command("write")
@click.argument("slug")
@click.argument("content", callback=_text)
@click.option("--expected-revision", type=click.IntRange(0), help="0: it must be new.")
@async_command()
async def write_document(cmd: Invocation, **fields: Any) -> None:
    """Store a document. `-` reads the content from standard input."""
    async with cmd.client() as client:
        cmd.report(await client.write_document(**fields), _print_written)


@main.command()
@click.argument("values", metavar="[KEY=VALUE]...", nargs=-1, callback=_pairs)
@async_command()
async def metadata(cmd: Invocation, values: dict[str, str | None]) -> None:
    """Print the workspace's metadata, after setting any that is given. KEY= removes a key."""
    async with cmd.client() as client:
        reply = await (client.set_metadata(values) if values else client.metadata())
    cmd.report(reply, _print_metadata)


def _holder_text(holder: project.Holder) -> str:
    return f"{holder.worker_id or holder.runtime_id} until {timestamp(holder.expires_at)}"


def _print_tickets(tickets: Sequence[project.TicketHead]) -> None:
    rows = [
        (t.id, t.state, t.priority or "-", _holder_text(t.holder) if t.holder else "-", t.title)
        for t in tickets
    ]
    table(["id", "state", "priority", "claimed by", "title"], rows, if_empty="No tickets.")


def _print_text(text: str) -> None:
    """Print stored text indented, so that it cannot pass for a heading or an event."""
    if text.strip():
        echo(indent(text.strip("\n"), "  "))


def _print_ticket(ticket: project.Ticket) -> None:
    echo_labelled(f"{ticket.id} {ticket.state}", ticket.title)
    facts = {
        "claimed by": ticket.holder and _holder_text(ticket.holder),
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
        echo(" ".join(line.split()))
    _print_text(ticket.description)
    for event in ticket.thread:
        details = [f"{key} {value}" for key, value in event.attributes.items() if key != "runtime"]
        parts = filter(None, [event.author, timestamp(event.at) if event.at else None, *details])
        echo()
        echo_labelled(event.kind, " ".join(", ".join(parts).split()))
        _print_text(event.text)
    if ticket.resolution:
        echo("\nresolution", bold=True)
        _print_text(ticket.resolution)


def _print_change(changed: project.Ticket | project.Objective) -> None:
    warn(changed.warnings)
    echo(f"{changed.id} is {changed.state}, at revision {changed.revision}.")


def _print_written(written: project.Workflow | WrittenRecord) -> None:
    warn(written.warnings)
    echo(f"Stored as revision {written.revision}.")


def _print_claim(claim: project.TicketClaim | None) -> None:
    if claim is None:
        echo_error("no ticket is free; `memhost ticket list` shows their states")
        return
    echo_labelled(claim.ticket.id, claim.ticket.title)
    echo(
        f"Claimed until {timestamp(claim.expires_at)}. To act on it, give --claim {claim.claim_id}"
    )


def _print_objective(objective: project.Objective) -> None:
    echo_labelled(f"{objective.id} {objective.state}", objective.title)
    _print_text(objective.description)
    echo()
    _print_tickets(objective.tickets)
    found = {ticket.id for ticket in objective.tickets}
    if missing := [slug for slug in objective.linked_tickets if slug not in found]:
        echo(f"Linked, but not in this workspace: {', '.join(missing)}")


def _print_metadata(reply: project.WorkspaceMetadata) -> None:
    warn(reply.warnings)
    rows = list(reply.metadata.items())
    table(["key", "value"], rows, if_empty="No metadata. KEY=VALUE sets some.")
