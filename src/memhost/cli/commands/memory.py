"""Commands for what a workspace has learned."""

from pathlib import Path

import click

from memhost.cli.commands.common import (
    DRY_RUN,
    KINDS,
    RUNTIME,
    YES,
    choice,
    main,
    or_standard_input,
    runs,
)

# Taken like everywhere else, but unused, so the help does not offer them.
_UNUSED = ["--data", "--database-url", "--config", "--url", "--token"]
NO_STORE = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("-w", "--workspace", default="default", hidden=True),
    *(click.option(name, hidden=True) for name in _UNUSED),
]


@main.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@runs("ingest.ingest")
def ingest() -> None:
    """Learn from transcripts, and print what was learned.

    PATHS are files or folders: Claude Code, Codex, OpenAI-style, Anthropic-style and plain chat
    transcripts, or JSON Lines of observations. Only what is new in them is added.
    """


@main.command()
@click.argument("kind", type=choice(KINDS), metavar="KIND")
@click.argument("slug")
@click.option("--revision", type=click.IntRange(1), help="An earlier revision.")
@runs("reading.show")
def show() -> None:
    """Print a record and its evidence."""


@main.command("list")
@click.option("-k", "--kind", "kinds", multiple=True, type=choice(KINDS))
@click.option("--deleted", is_flag=True, help="List the deleted records instead.")
@runs("reading.list_records")
def list_records() -> None:
    """List the records."""


@main.command()
@click.argument("operation")
@click.argument("request", metavar="[JSON]", default="{}", callback=or_standard_input)
@runs("call.call")
def call() -> None:
    """Perform any operation, and print its reply.

    `-` reads the JSON from standard input. `memhost call workspace.describe` lists the operations.
    """


@main.command()
@click.argument("kind", type=choice(KINDS), metavar="KIND")
@click.argument("slug")
@runs("provenance.why")
def why() -> None:
    """Show the quotes, Workers, turns and runs behind a record, and what it replaced."""


@main.command()
@click.argument("sentence", callback=or_standard_input)
@click.option(
    "--role",
    type=choice(["user", "assistant"]),
    default="user",
    show_default=True,
    help="Who says it.",
)
@runs("explain.explain", NO_STORE)
def explain() -> None:
    """Say what a sentence would become without a model, and why.

    SENTENCE may be a whole message, and `-` reads it from standard input. No store is opened.
    """


@main.command()
@click.option("--run", "run_id", metavar="ID", help="A run, as `why` and `audit` name it.")
@click.option("--worker", "worker_id", metavar="ID", help="All that a Worker contributed.")
@RUNTIME
@DRY_RUN
@YES
@runs("provenance.undo")
def undo() -> None:
    """Revert a run or a Worker, as new revisions. What others have a part in stays."""


@main.command()
@click.option("--text", callback=or_standard_input, help="`-` keeps it out of the shell's history.")
@click.option("--worker", "worker_id", metavar="ID")
@click.option("--session", "session_id", metavar="ID")
@RUNTIME
@DRY_RUN
@YES
@runs("provenance.erase")
def erase() -> None:
    """Remove text, a Worker or a session from everything, history included, and verify it."""
