"""Commands that search memory, build a context, and report turns and episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from memhost.cli import completion
from memhost.cli.options import KINDS, PERSON, async_command, choice, combine, limit
from memhost.cli.output import echo, echo_labelled, marks, origin, table, timestamp, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types.recall import Entries, Hits, MemoryContext, Suggestions
    from memhost.types.status import Stats


_TIME = "2026-03-01, or a time in ISO 8601."


def _pairs(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in given)


_WORKER = click.option("--worker", "worker_id", metavar="ID")
_SESSION = click.option("--session", "session_id", metavar="ID")
_TAGS = click.option("--tag", "tags", multiple=True, help="Repeatable.")
_FILTERS = combine(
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
_SCOPE = combine(
    click.option(
        "--across",
        "workspaces",
        multiple=True,
        metavar="ID",
        help="Another workspace, a prefix such as 'team-*', or '*'. Repeatable.",
        shell_complete=completion.workspaces,
    ),
    click.option("--inherit/--no-inherit", default=True, help="Search the parents too."),
    PERSON,
)
_TEXT = click.argument("text", nargs=-1, required=True)


@main.command()
@_TEXT
@_FILTERS
@_SCOPE
@limit(10)
@async_command()
async def query(cmd: Invocation, text: Sequence[str], **options: Any) -> None:
    """Search records and turns. An empty TEXT lists the newest."""
    async with cmd.client() as client:
        hits = await client.query(" ".join(text), **options)
        cmd.report(hits, lambda _: _print_hits(hits, cmd.workspace))


def _suffix(workspace_id: str, own: str) -> str:
    """Return `@ID` for an item from another workspace."""
    return "" if workspace_id == own else f"@{workspace_id}"


def _print_hits(hits: Hits, own: str) -> None:
    warn(hits.warnings)
    if not hits.items:
        echo("Nothing matches.")
    for hit in hits.items:
        name = f"{hit.kind} {hit.slug}{_suffix(hit.workspace_id, own)}"
        notes = ["replaced"] * (hit.status == "replaced") + marks(hit)
        echo_labelled(name, f"({', '.join(notes)})" if notes else "")
        echo(f"  {hit.excerpt or hit.title}")
        if hit.sources:
            more = f", and {len(hit.sources) - 1} more" if len(hit.sources) > 1 else ""
            echo(f"  from {origin(hit.sources[-1])}{more}", dim=True)


@main.command()
@_TEXT
@click.option("--budget", type=click.IntRange(1), default=2000, show_default=True, help="Tokens.")
@click.option(
    "--task",
    "task_type",
    type=choice(["exploration", "implementation", "debugging", "review", "refactoring"]),
    help="By default, inferred from TEXT.",
)
@click.option("--top-k", type=click.IntRange(1, 200), default=20, help="Matches of each layer.")
@_SCOPE
@async_command()
async def context(cmd: Invocation, text: Sequence[str], budget: int, **options: Any) -> None:
    """Print what an agent should know for a task."""
    async with cmd.client() as client:
        cmd.report(await client.context(" ".join(text), budget, **options), _print_context)


def _print_context(known: MemoryContext) -> None:
    warn(known.warnings)
    if known.text:
        echo(known.text)
    else:
        click.echo("Nothing is known yet, or nothing fits in the budget.", err=True)


@main.command()
@_TEXT
@_SCOPE
@limit(5)
@async_command()
async def suggestions(cmd: Invocation, text: Sequence[str], **options: Any) -> None:
    """Say what the records advise for a task, and name each."""
    from memhost.text.echo import label

    def render(found: Suggestions) -> None:
        warn(found.warnings)
        if not found.items:
            echo("No record is relevant to that.")
        for one in found.items:
            # Label it as a context does, so that a line pasted into a turn is not learned again.
            name = one.slug + _suffix(one.workspace_id, cmd.workspace)
            echo(f"- {label(one.kind, name, one.at.date().isoformat())} {one.text}")

    async with cmd.client() as client:
        cmd.report(await client.suggestions(" ".join(text), **options), render)


@main.command()
@click.option("--around", metavar="NAME", help="An observation's id, or KIND/SLUG.")
@_FILTERS
@PERSON
@limit(30)
@async_command()
async def timeline(cmd: Invocation, **options: Any) -> None:
    """List turns and records in time order."""
    from memhost.types.recall import Entries

    # Without a starting point, show the latest entries, with the newest last.
    latest = not options["since"] and not options["around"]
    async with cmd.client() as client:
        found = await client.timeline(newest_first=latest, **options)
        if latest:
            found = Entries(items=found.items[::-1])
        cmd.report(found, lambda _: _print_entries(found, cmd.workspace))


@main.command()
@click.argument("text", nargs=-1)
@_FILTERS
@_SCOPE
@limit(100)
@async_command()
async def index(cmd: Invocation, text: Sequence[str], **options: Any) -> None:
    """List the records, or what matches TEXT, with the tokens that reading each would cost."""
    async with cmd.client() as client:
        found = await client.index(" ".join(text), **options)
        cmd.report(found, lambda _: _print_entries(found, cmd.workspace))


def _print_entries(found: Entries, own: str) -> None:
    warn(found.warnings)
    rows = []
    for e in found.items:
        name = e.slug + _suffix(e.workspace_id, own)
        state = [] if e.state in (None, "open") else [e.state]
        title = [*(f"({mark})" for mark in (*state, *marks(e))), e.title]
        rows.append((timestamp(e.at), e.kind, name, e.tokens, " ".join(title)))
    table(["at", "kind", "slug", "tokens", "title"], rows, if_empty="Nothing matches.")


@main.command()
@_SESSION
@limit(20)
@async_command()
async def stats(cmd: Invocation, session_id: str | None, limit: int) -> None:
    """Show what each layer holds, and the tokens that each session has spent and saved."""
    async with cmd.client() as client:
        cmd.report(await client.stats(session_id=session_id, limit=limit), _print_stats)


def _print_stats(found: Stats) -> None:
    for layer, count in found.layers.items():
        echo_labelled(layer.ljust(10), f"{count:,}")
    echo_labelled(
        "total".ljust(10), f"{found.total:,}, of about {found.everything_tokens:,} tokens"
    )
    if not found.sessions:
        return
    named = [(s.worker_id or "-", s.session_id or "-", s) for s in found.sessions]
    rows = []
    for worker, session, usage in [*named, ("all", "", found.spending)]:
        tokens = (usage.discovery_tokens, usage.read_tokens, usage.saved_tokens)
        rows.append([worker, session, usage.calls, *(f"{n:,}" for n in tokens)])
    echo()
    table(["worker", "session", "calls", "discovery", "reads", "saved"], rows)


@main.group()
def record() -> None:
    """Report a turn, or write down a task."""


@record.command("interaction")
@click.option("--user", default="", metavar="TEXT")
@click.option("--assistant", default="", metavar="TEXT")
@click.option("--author", metavar="NAME", help="The user's name.")
@_WORKER
@_SESSION
@async_command()
async def record_interaction(cmd: Invocation, session_id: str | None, **said: Any) -> None:
    """Report what a user and an assistant said."""
    if not (said["user"].strip() or said["assistant"].strip()):
        raise click.UsageError("give --user, --assistant or both")
    async with cmd.client(worker_id=said.pop("worker_id"), session_id=session_id) as client:
        receipt = await client.record_interaction(**said)
        cmd.report(receipt, lambda _: echo(f"Stored as {receipt.observation_id}."))


@record.command("episode")
@click.argument("task")
@click.option("-a", "--action", "actions", multiple=True, help="Repeatable, in order.")
@click.option("--outcome", default="", metavar="TEXT")
@click.option("--ok/--failed", default=None)
@_TAGS
@_WORKER
@_SESSION
@async_command()
async def record_episode(
    cmd: Invocation, worker_id: str | None, session_id: str | None, **episode: Any
) -> None:
    """Write down a task, what was done, and how it ended."""
    async with cmd.client(worker_id=worker_id, session_id=session_id) as client:
        record = await client.record_episode(**episode)
        warn(record.warnings)
        cmd.report(record, lambda _: echo(f"Stored as episode {record.slug}."))
