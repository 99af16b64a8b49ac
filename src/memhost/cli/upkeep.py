"""`memhost watch`, `staging` and `hints`."""

from collections.abc import Sequence

import anyio
import click

from memhost.cli.invocation import Invocation
from memhost.cli.status import details
from memhost.cli.terminal import complain, counted, moment, print_json, require_consent, say, table
from memhost.client.paging import every
from memhost.types.base import Page, Value
from memhost.types.diagnostics import MemhostError
from memhost.types.pipeline_admin import Hint, ListedEntry, SetAside


class Staging(Value):
    items: list[ListedEntry]
    set_aside: list[SetAside]


async def watch(run: Invocation, after: int | None) -> None:
    async with run.host(paused=True) as host:
        events, away = host.client(run.workspace).events(after), False
        while True:
            try:
                event, away = await anext(events), False
            except MemhostError as error:
                if not error.retryable:
                    raise
                if not away:
                    complain(f"{error}; trying again")
                away = True
                await anyio.sleep(1)
                continue
            if run.as_json:
                print_json(event, compact=True)
            else:
                line = [moment(event.at), event.action, event.status, event.run_id, details(event)]
                say("  ".join(filter(None, line)), fg="red" if event.reason else None)


async def list_staging(run: Invocation) -> None:
    async with run.host(paused=True) as host:
        client = host.client(run.workspace)
        found = Staging(items=await every(client.staging), set_aside=await every(client.set_aside))
    run.report(found, _print_staging)


def _print_staging(found: Staging) -> None:
    if not found.items and not found.set_aside:
        say("Nothing is staged or set aside.")
    if found.items:
        rows = [
            (
                e.entry_id,
                moment(e.staged_at),
                "invalid" if e.invalid else "waiting",
                f"{e.entry.candidate.kind}: {e.entry.candidate.title}" if e.entry else e.unparsed,
            )
            for e in found.items
        ]
        table(["entry", "staged", "state", "content"], rows)
    if found.set_aside:
        aside = [(o.observation_id, o.worker_id, o.turn_id, o.complaint) for o in found.set_aside]
        table(["set aside", "worker", "turn", "why"], aside)


async def drop(run: Invocation, entry_ids: Sequence[int], invalid: bool, yes: bool) -> None:
    if not entry_ids and not invalid:
        raise click.UsageError("name entries by their ids, or give --invalid")
    if not yes:
        require_consent("Drop them for good?")
    async with run.host(paused=True) as host:
        dropped = await host.client(run.workspace).drop_staging(entry_ids, invalid=invalid)
    run.report(dropped, lambda reply: say(f"Dropped {reply.dropped:,}."))


async def retry(run: Invocation) -> None:
    async with run.client() as client:
        done = await client.run_pipeline(retry_set_aside=True)
        left = (await client.status()).set_aside
    run.report(
        done, lambda _: say(f"Tried them again: {counted(left, 'observation')} set aside now.")
    )


async def hints(run: Invocation) -> None:
    async with run.client() as client:
        run.report(Page(items=await every(client.hints)), _print_hints)


def _print_hints(found: Page[Hint]) -> None:
    if not found.items:
        say("There is nothing to tidy.")
        return
    rows = [
        (h.kind, h.slug, h.reason, h.detail, f"none: {h.protected}" if h.protected else h.action)
        for h in found.items
    ]
    table(["kind", "slug", "reason", "detail", "action"], rows)
