"""The commands that an agent remembers by."""

from collections.abc import Sequence
from typing import Any

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import moment, origin, say, say_labelled, table, warn
from memhost.text.echo import label
from memhost.types.recall import Hits, MemoryContext, Suggestions
from memhost.types.stats import Stats
from memhost.types.timeline import Entries


async def query(run: Invocation, text: Sequence[str], **options: Any) -> None:
    async with run.client() as client:
        hits = await client.query(" ".join(text), **options)
        run.report(hits, lambda _: _print_hits(hits, run.workspace))


def _from(workspace_id: str, own: str) -> str:
    return "" if workspace_id == own else f"@{workspace_id}"


def _print_hits(hits: Hits, own: str) -> None:
    warn(hits.warnings)
    if not hits.items:
        say("Nothing matches.")
    for hit in hits.items:
        name = f"{hit.kind} {hit.slug}{_from(hit.workspace_id, own)}"
        say_labelled(name, "(replaced)" if hit.status == "replaced" else "")
        say(f"  {hit.excerpt or hit.title}")
        if hit.sources:
            more = f", and {len(hit.sources) - 1} more" if len(hit.sources) > 1 else ""
            say(f"  from {origin(hit.sources[-1])}{more}", dim=True)


async def context(run: Invocation, text: Sequence[str], budget: int, **options: Any) -> None:
    async with run.client() as client:
        run.report(await client.context(" ".join(text), budget, **options), _print_context)


def _print_context(known: MemoryContext) -> None:
    warn(known.warnings)
    if known.text:
        say(known.text)
    else:
        click.echo("Nothing is known yet, or nothing fits in the budget.", err=True)


async def suggestions(run: Invocation, text: Sequence[str], **options: Any) -> None:
    def show(found: Suggestions) -> None:
        warn(found.warnings)
        if not found.items:
            say("No record bears on that.")
        for one in found.items:
            # Labelled as in a context, so that a line pasted into a turn is not learned again.
            name = one.slug + _from(one.workspace_id, run.workspace)
            say(f"- {label(one.kind, name, one.at.date().isoformat())} {one.text}")

    async with run.client() as client:
        run.report(await client.suggestions(" ".join(text), **options), show)


async def timeline(run: Invocation, **options: Any) -> None:
    """Without a place to start from, the latest, with the newest last."""
    latest = not options["since"] and not options["around"]
    async with run.client() as client:
        found = await client.timeline(newest_first=latest, **options)
        if latest:
            found = Entries(items=found.items[::-1])
        run.report(found, lambda _: _print_entries(found, run.workspace))


async def index(run: Invocation, text: Sequence[str], **options: Any) -> None:
    async with run.client() as client:
        found = await client.index(" ".join(text), **options)
        run.report(found, lambda _: _print_entries(found, run.workspace))


def _print_entries(found: Entries, own: str) -> None:
    warn(found.warnings)
    rows = [
        (moment(e.at), e.kind, e.slug + _from(e.workspace_id, own), e.tokens, e.title)
        for e in found.items
    ]
    if rows:
        table(["at", "kind", "slug", "tokens", "title"], rows)
    else:
        say("There is nothing of the sort.")


async def stats(run: Invocation, session_id: str | None, limit: int) -> None:
    async with run.client() as client:
        run.report(await client.stats(session_id=session_id, limit=limit), _print_stats)


def _print_stats(found: Stats) -> None:
    for layer, count in found.layers.items():
        say_labelled(layer.ljust(10), f"{count:,}")
    say_labelled("total".ljust(10), f"{found.total:,}, of about {found.everything_tokens:,} tokens")
    if not found.sessions:
        return
    named = [(s.worker_id or "-", s.session_id or "-", s) for s in found.sessions]
    say()
    table(
        ["worker", "session", "calls", "discovery", "reads", "saved"],
        [
            (
                *names,
                s.calls,
                *(f"{n:,}" for n in (s.discovery_tokens, s.read_tokens, s.saved_tokens)),
            )
            for *names, s in [*named, ("all", "", found.spending)]
        ],
    )


async def record_interaction(run: Invocation, session_id: str | None, **said: Any) -> None:
    if not (said["user"].strip() or said["assistant"].strip()):
        raise click.UsageError("give --user, --assistant or both")
    async with run.client(worker_id=said.pop("worker_id"), session_id=session_id) as client:
        receipt = await client.record_interaction(**said)
        run.report(receipt, lambda _: say(f"Stored as {receipt.observation_id}."))


async def record_episode(
    run: Invocation, worker_id: str | None, session_id: str | None, **episode: Any
) -> None:
    async with run.client(worker_id=worker_id, session_id=session_id) as client:
        record = await client.record_episode(**episode)
        warn(record.warnings)
        run.report(record, lambda _: say(f"Stored as episode {record.slug}."))
