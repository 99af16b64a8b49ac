"""Commands that show the pipeline's state and log, and clear its backlog."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from memhost.cli import output
from memhost.cli.options import YES, async_command, limit
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types.base import Page
    from memhost.types.pipeline_admin import Hint, ListedEntry, SetAside
    from memhost.types.status import AuditEntry, WorkerActivity, WorkspaceStatus


@main.command()
@async_command()
async def status(cmd: Invocation) -> None:
    """Show what the workspace holds, its backlog and its spend."""
    async with cmd.client() as client:
        cmd.report(await client.status(), _print_status)


def _details(entry: AuditEntry) -> str:
    counts = entry.counts | {"invalid": entry.invalid}
    nonzero = (f"{name}={count}" for name, count in counts.items() if count)
    return " ".join(filter(None, [entry.subject, entry.reason, *nonzero]))


def _print_status(status: WorkspaceStatus) -> None:
    last, lease, spend = status.last_run, status.lease_expires_at, status.spend
    backlog = f"{status.pending:,} to extract, {status.staged:,} staged"
    if status.backlog_age_seconds is not None:
        backlog += f", the oldest for {status.backlog_age_seconds:,.0f} s"
    if status.deferred:
        backlog += f"; {status.deferred:,} for the model to catch up on"
    quota = status.quota_bytes
    if quota and status.record_bytes >= quota:
        backlog += "; consolidation waits because records are at their quota, see `memhost prune`"
    calls = output.plural(spend.calls, "call")
    spent = f"{spend.tokens:,} of {spend.daily_tokens:,} tokens today, in {calls}"
    stuck = (
        f"{status.set_aside:,} set aside, {status.invalid:,} invalid; see `memhost staging list`"
    )
    last_run = (
        last and f"{last.run_id} {last.status} at {output.timestamp(last.at)}; {_details(last)}"
    )
    lines = {
        "workspace": status.workspace_id,
        "records": ", ".join(f"{n:,} {kind}" for kind, n in status.records.items()) or "none",
        "inbox": status.proposals
        and f"{output.plural(status.proposals, 'proposal')} to decide on; see `memhost inbox`",
        "review": status.review and "on, so all that is learned waits in the inbox",
        "space": quota and f"{output.size(status.record_bytes)} of {output.size(quota)}",
        "observations": f"{status.observations:,}",
        "unread": status.unread
        and f"{output.plural(status.unread, 'turn')} that no model has read",
        "remarks": status.remarks and f"{status.remarks:,}",
        "unconfirmed": status.unconfirmed and f"{status.unconfirmed:,} wait for their quote",
        "engine": status.engine + (f"; {status.model_trouble}" if status.model_trouble else ""),
        "spend": (status.engine == "model" or spend.calls)
        and spent + ("; at the cap, the rules are used instead" if spend.capped else ""),
        "backlog": backlog + (" (the pipeline is paused)" if status.paused else ""),
        "lease": f"held until {output.timestamp(lease)}" if lease else "free",
        "last run": last_run or "none",
        "attention": (status.set_aside or status.invalid) and stuck,
    }
    for label, text in lines.items():
        if text:
            output.echo_labelled(label.ljust(12), str(text))


@main.command()
@click.option("--action", "actions", multiple=True, help="Only this action, such as consolidation.")
@limit(50)
@async_command()
async def audit(cmd: Invocation, actions: Sequence[str], limit: int) -> None:
    """Show the latest entries of the audit log."""
    async with cmd.client() as client:
        entries = await client.audit(actions=actions, newest_first=True, limit=limit)
    cmd.report(entries, _print_audit)


def _print_audit(entries: Page[AuditEntry]) -> None:
    rows = []
    for e in reversed(entries.items):
        ids = [e.worker_id or "-", e.run_id or "-"]
        rows.append([e.id, output.timestamp(e.at), e.action, e.status, *ids, _details(e)])
    headings = ["id", "at", "action", "status", "worker", "run", "details"]
    output.table(headings, rows, if_empty="The audit log has no such entries.")


@main.command()
@async_command()
async def workers(cmd: Invocation) -> None:
    """Show each Worker's last contact, contributions and rejections."""
    async with cmd.client() as client:
        await cmd.report_all(client.workers, _print_workers)


def _print_workers(workers: Sequence[WorkerActivity]) -> None:
    rows = []
    for w in sorted(workers, key=lambda worker: worker.last_contact, reverse=True):
        counts = [w.observations, w.records_supported, w.writes, w.rejections]
        rows.append([w.runtime_id, w.worker_id, output.timestamp(w.last_contact), *counts])
    output.table(
        ["runtime", "worker", "last contact", "turns", "records supported", "writes", "rejections"],
        rows,
        if_empty="No Worker has reported to this workspace.",
    )


@main.command()
@click.option("--after", type=click.IntRange(0), metavar="ID", help="Start past this audit entry.")
@async_command()
async def watch(cmd: Invocation, after: int | None) -> None:
    """Follow the runs, and whatever needs attention, until Ctrl-C."""
    import anyio

    from memhost.types.diagnostics import MemhostError

    async with cmd.client(paused=True) as client:
        events = client.events(after)
        failing = False
        while True:
            try:
                event = await anext(events)
            except MemhostError as error:
                if not error.retryable:
                    raise
                if not failing:
                    output.echo_error(f"{error}; trying again")
                failing = True
                await anyio.sleep(1)
                continue
            failing = False
            if cmd.as_json:
                output.print_json(event, compact=True)
            else:
                when = output.timestamp(event.at)
                who = (
                    f"{event.worker_id}@{event.runtime_id}"
                    if event.action.startswith("worker.") and event.worker_id
                    else None
                )
                line = [when, event.action, event.status, who, event.run_id, _details(event)]
                output.echo("  ".join(filter(None, line)), fg="red" if event.reason else None)


@main.command()
@async_command()
async def hints(cmd: Invocation) -> None:
    """List the records that could be tidied, and what the pipeline will do about each."""
    async with cmd.client() as client:
        await cmd.report_all(client.hints, _print_hints)


def _print_hints(found: Sequence[Hint]) -> None:
    rows = [
        (h.kind, h.slug, h.reason, h.detail, f"none: {h.protected}" if h.protected else h.action)
        for h in found
    ]
    output.table(
        ["kind", "slug", "reason", "detail", "action"], rows, if_empty="There is nothing to tidy."
    )


@main.group()
def staging() -> None:
    """See and clear what waits for consolidation, and what was set aside."""


@staging.command("list")
@async_command()
async def list_staging(cmd: Invocation) -> None:
    """List the staging entries, and the observations that extraction failed on."""
    from memhost.client.paging import every

    async with cmd.client(paused=True) as client:
        entries, set_aside = await every(client.staging), await every(client.set_aside)
    reply = {"items": entries, "set_aside": set_aside}
    cmd.report(reply, lambda _: _print_staging(entries, set_aside))


def _print_staging(entries: Sequence[ListedEntry], set_aside: Sequence[SetAside]) -> None:
    if not entries and not set_aside:
        output.echo("Nothing is staged or set aside.")
    if entries:
        rows = [
            (
                e.entry_id,
                output.timestamp(e.staged_at),
                "invalid" if e.invalid else "waiting",
                f"{e.entry.candidate.kind}: {e.entry.candidate.title}" if e.entry else e.unparsed,
            )
            for e in entries
        ]
        output.table(["entry", "staged", "state", "content"], rows)
        output.warn([f"entry {e.entry_id} is invalid: {e.reason}" for e in entries if e.reason])
    if set_aside:
        aside = [(o.observation_id, o.worker_id, o.turn_id, o.complaint) for o in set_aside]
        output.table(["set aside", "worker", "turn", "why"], aside)


@staging.command("drop")
@click.argument("entry_ids", nargs=-1, type=click.IntRange(0), metavar="[ID]...")
@click.option("--invalid", is_flag=True, help="Every invalid entry.")
@YES
@async_command()
async def drop_staging(cmd: Invocation, entry_ids: Sequence[int], invalid: bool, yes: bool) -> None:
    """Remove staging entries for good."""
    if not entry_ids and not invalid:
        raise click.UsageError("name entries by their ids, or give --invalid")
    if not yes:
        output.require_consent("Drop them for good?")
    async with cmd.client(paused=True) as client:
        dropped = await client.drop_staging(entry_ids, invalid=invalid)
    cmd.report(dropped, lambda reply: output.echo(f"Dropped {reply.dropped:,}."))


@staging.command("retry")
@async_command()
async def retry_staging(cmd: Invocation) -> None:
    """Retry the observations that were set aside."""
    async with cmd.client() as client:
        done = await client.run_pipeline(retry_set_aside=True)
        left = (await client.status()).set_aside
    cmd.report(
        done,
        lambda _: output.echo(f"Retried them: {output.plural(left, 'observation')} set aside now."),
    )
