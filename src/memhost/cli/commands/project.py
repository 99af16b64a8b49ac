"""Commands for tickets and the other project records."""

import click

from memhost.cli.commands.common import choice, main, or_standard_input, runs, together

_STATES = ["planning", "ready", "queued", "inprogress", "done", "closed"]
_COMMENTS = ["comment", "plan", "decision", "implementation_report", "review"]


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
_HOLDER = together(
    _WORKER, click.option("--claim", "claim_id", metavar="ID", help="What `claim` printed.")
)
_DESCRIPTION = click.option("-d", "--description", callback=_text, help="`-` reads standard input.")
_MESSAGE = click.option(
    "-m", "--message", "text", default="", callback=_text, help="For the thread."
)
_TAGS = click.option("--tag", "tags", multiple=True)
_OBJECTIVE = click.option("--objective", metavar="ID", help="Only among its linked tickets.")
_FIELDS = together(click.option("--priority"), click.option("--assignee"), _TAGS)
_METADATA = click.option("--set", "metadata", metavar="KEY=VALUE", multiple=True, callback=_pairs)


@main.group()
def ticket() -> None:
    """Plan, claim and finish the team's work."""


@ticket.command()
@click.argument("title")
@_DESCRIPTION
@click.option("--state", type=choice(_STATES[:3]), default="planning", show_default=True)
@click.option("--id", "ticket_id", metavar="ID", help="By default, one is made from the time.")
@together(_FIELDS, _METADATA, _WORKER)
@runs("project.create")
def create() -> None:
    """Create a ticket, and print its id."""


@ticket.command("list")
@click.option("--state", "states", multiple=True, type=choice(_STATES))
@click.option("--claimed/--unclaimed", default=None)
@together(_FIELDS, _OBJECTIVE)
@runs("project.list_tickets")
def list_tickets() -> None:
    """List the tickets, oldest first."""


@ticket.command()
@_ID
@runs("project.show")
def show() -> None:
    """Print a ticket with its relations and thread."""


@ticket.command()
@_ID
@runs("project.observations")
def observations() -> None:
    """List the turns that name a ticket."""


@ticket.command()
@_ID
@click.option("--title")
@together(_DESCRIPTION, _FIELDS, _METADATA, _HOLDER)
@runs("project.edit")
def edit() -> None:
    """Change the given fields of a ticket. Tags are replaced whole."""


@ticket.command()
@_ID
@click.argument("text", callback=_text)
@click.option("--kind", type=choice(_COMMENTS), default="comment", show_default=True)
@_WORKER
@runs("project.comment")
def comment() -> None:
    """Add to a ticket's thread. `-` reads the text from standard input."""


@ticket.command()
@_ID
@click.argument("state", type=choice(_STATES), metavar="STATE")
@click.option("--resolution", callback=_text, help="With done or closed.")
@together(_MESSAGE, _HOLDER)
@runs("project.move")
def move() -> None:
    """Move a ticket along planning, ready, queued, inprogress and done, or close it."""


@ticket.command()
@_ID
@click.argument("kind")
@click.argument("target")
@click.option("--note")
@click.option("--remove", is_flag=True, help="Remove the relation instead.")
@_WORKER
@runs("project.relate")
def relate() -> None:
    """Relate a ticket to another. KIND is a word such as depends_on, blocks or related."""


@ticket.command()
@click.argument("ticket_id", metavar="[ID]", required=False)
@click.option("--ttl", "ttl_seconds", type=float, metavar="SECONDS", default=300, show_default=True)
@together(_TAGS, _OBJECTIVE, _WORKER)
@runs("project.claim")
def claim() -> None:
    """Claim a ticket, or without ID the next free one. Fails if there is none."""


@ticket.command()
@_ID
@click.option("--ttl", "ttl_seconds", type=float, metavar="SECONDS", help="[default: as before]")
@_HOLDER
@runs("project.renew")
def renew() -> None:
    """Keep a claim from expiring."""


@ticket.command()
@together(_ID, _MESSAGE, _HOLDER)
@runs("project.release")
def release() -> None:
    """Give up a claim, and put the ticket back in the queue."""


@ticket.command()
@_ID
@runs("project.revoke")
def revoke() -> None:
    """Take a ticket from whoever has it, and put it back in the queue."""


@main.group()
def objective() -> None:
    """What the team is after, and the tickets that lead there."""


@objective.command("write")
@click.argument("objective_id", metavar="ID")
@click.option("--title")
@_DESCRIPTION
@click.option("--state", help="Any word; a new objective is active.")
@click.option("--link", metavar="TICKET", multiple=True)
@click.option("--unlink", metavar="TICKET", multiple=True)
@runs("project.write_objective")
def write_objective() -> None:
    """Create an objective, or change what is given."""


@objective.command("list")
@click.option("--state")
@runs("project.list_objectives")
def list_objectives() -> None:
    """List the objectives."""


@objective.command("show")
@click.argument("objective_id", metavar="ID")
@runs("project.show_objective")
def show_objective() -> None:
    """Print an objective and the state of its tickets."""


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
@runs("project.write_workflow")
def write_workflow() -> None:
    """Create a workflow, or change what is given. `-` reads the text from standard input."""


@workflow.command("list")
@runs("project.list_workflows")
def list_workflows() -> None:
    """List the workflows and what each is for."""


@main.group()
def document() -> None:
    """The team's plans and reports. `memhost list -k document` and `memhost show` read them."""


@document.command("write")
@click.argument("slug")
@click.argument("content", callback=_text)
@click.option("--expected-revision", type=click.IntRange(0), help="0: it must be new.")
@runs("project.write_document")
def write_document() -> None:
    """Store a document. `-` reads the content from standard input."""


@main.command()
@click.argument("values", metavar="[KEY=VALUE]...", nargs=-1, callback=_pairs)
@runs("project.metadata")
def metadata() -> None:
    """Print the workspace's metadata, after setting any that is given. KEY= removes a key."""
