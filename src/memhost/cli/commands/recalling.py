"""Commands for recall, in one workspace or across several."""

import click

from memhost.cli.commands.common import (
    KINDS,
    choice,
    limit,
    main,
    runs,
    together,
)

_TIME = "2026-03-01, or a time in ISO 8601."


def _pairs(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("it looks like KEY=VALUE")
    return dict(pair.split("=", 1) for pair in given)


_WORKER = click.option("--worker", "worker_id", metavar="ID")
_SESSION = click.option("--session", "session_id", metavar="ID")
_TAGS = click.option("--tag", "tags", multiple=True, help="Repeatable.")
_FILTERS = together(
    click.option("-k", "--kind", "kinds", multiple=True, type=choice([*KINDS, "observation"])),
    click.option("--type", help="A note's type."),
    _TAGS,
    click.option(
        "--where",
        "metadata",
        multiple=True,
        callback=_pairs,
        metavar="KEY=VALUE",
        help="A front-matter value. Repeatable.",
    ),
    _WORKER,
    _SESSION,
    click.option("--since", metavar="TIME", help=_TIME),
    click.option("--until", metavar="TIME", help=_TIME),
)
_SPAN = together(
    click.option(
        "--across",
        "workspaces",
        multiple=True,
        metavar="ID",
        help="Another workspace, a prefix such as 'team-*', or '*'. Repeatable.",
    ),
    click.option("--inherit/--no-inherit", default=True, help="Search the parents too."),
)
_TEXT = click.argument("text", nargs=-1, required=True)


@main.command()
@_TEXT
@_FILTERS
@_SPAN
@limit(10)
@runs("recalling.query")
def query() -> None:
    """Search records and turns. An empty TEXT lists the newest."""


@main.command()
@_TEXT
@click.option("--budget", type=click.IntRange(1), default=2000, show_default=True, help="Tokens.")
@click.option(
    "--task",
    "task_type",
    type=choice(["exploration", "implementation", "debugging", "review", "refactoring"]),
    help="By default, told from TEXT.",
)
@click.option("--top-k", type=click.IntRange(1, 200), default=20, help="Matches of each layer.")
@_SPAN
@runs("recalling.context")
def context() -> None:
    """Print what an agent should know for a task."""


@main.command()
@_TEXT
@_SPAN
@limit(5)
@runs("recalling.suggestions")
def suggestions() -> None:
    """Say what the records advise for a task, and name each."""


@main.command()
@click.option("--around", metavar="NAME", help="An observation's id, or KIND/SLUG.")
@_FILTERS
@limit(30)
@runs("recalling.timeline")
def timeline() -> None:
    """List turns and records in the order of their times."""


@main.command()
@click.argument("text", nargs=-1)
@_FILTERS
@_SPAN
@limit(100)
@runs("recalling.index")
def index() -> None:
    """List the records, or what matches TEXT, with the tokens that reading each would cost."""


@main.command()
@_SESSION
@limit(20)
@runs("recalling.stats")
def stats() -> None:
    """Show what each layer holds, and the tokens that each session has spent and saved."""


@main.group()
def record() -> None:
    """Report a turn, or write down a task."""


@record.command("interaction")
@click.option("--user", default="", metavar="TEXT")
@click.option("--assistant", default="", metavar="TEXT")
@click.option("--author", metavar="NAME", help="The user's.")
@_WORKER
@_SESSION
@runs("recalling.record_interaction")
def record_interaction() -> None:
    """Report what a user and an assistant said."""


@record.command("episode")
@click.argument("task")
@click.option("-a", "--action", "actions", multiple=True, help="Repeatable, in order.")
@click.option("--outcome", default="", metavar="TEXT")
@click.option("--ok/--failed", default=None)
@_TAGS
@_WORKER
@_SESSION
@runs("recalling.record_episode")
def record_episode() -> None:
    """Write down a task, what was done, and how it ended."""


@main.command()
@runs("sharing.workspaces")
def workspaces() -> None:
    """List the workspaces that you may read, with their counts."""


@main.command()
@click.argument("parent", required=False)
@click.option("--none", is_flag=True, help="Inherit from no workspace.")
@runs("sharing.parent")
def parent() -> None:
    """Let the workspace inherit PARENT's records. Its own of the same name win."""


@main.command()
@click.argument("kind", type=choice(KINDS), metavar="KIND")
@click.argument("slug")
@click.option("--to", required=True, metavar="ID", help="The workspace that gets the copy.")
@click.option("--replace", is_flag=True, help="Overwrite another record of that name.")
@runs("sharing.promote")
def promote() -> None:
    """Copy a record to another workspace, with its evidence."""
