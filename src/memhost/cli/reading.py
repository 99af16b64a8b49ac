"""The commands that show records, the audit log and the Workers."""

from collections.abc import Sequence
from textwrap import indent

from memhost.cli.invocation import Invocation
from memhost.cli.status import details
from memhost.cli.terminal import counted, moment, origin, say, say_labelled, table
from memhost.client.paging import every
from memhost.types.base import Page
from memhost.types.records import Kind, Record, RecordHead
from memhost.types.status import AuditEntry, WorkerActivity


async def show(run: Invocation, kind: Kind, slug: str, revision: int | None) -> None:
    async with run.client() as client:
        run.report(await client.read(kind, slug, revision=revision), _print_record)


def _print_record(record: Record) -> None:
    state = f"replaced by {record.replaced_by}" if record.replaced_by else record.status
    say_labelled(f"{record.kind} {record.slug}", f"{state}, revision {record.revision}")
    say(f"\n{record.content.rstrip()}")
    if record.sources:
        say(f"\nEvidence, from {counted(record.support, 'observation')}", bold=True)
    for source in record.sources:
        say(indent(source.quote or "", "  > "))
        say(f"    {source.role}; {origin(source)}", dim=True)


async def list_records(run: Invocation, kinds: Sequence[Kind], deleted: bool) -> None:
    async with run.client() as client:
        heads = await every(client.list, kinds=kinds, deleted=deleted)
        if heads or run.as_json:
            run.report(Page(items=heads), _print_heads)
        elif kinds or deleted:
            say(f"No such records in {run.workspace}.")
        else:
            say(f"No records in {run.workspace}. `memhost ingest FOLDER` learns some.")


def _print_heads(heads: Page[RecordHead]) -> None:
    ordered = sorted(heads.items, key=lambda head: (head.kind, head.slug))
    rows = [(head.kind, head.slug, head.status, head.support, head.title) for head in ordered]
    table(["kind", "slug", "status", "support", "title"], rows)


async def audit(run: Invocation, actions: Sequence[str], limit: int) -> None:
    async with run.client() as client:
        run.report(
            await client.audit(actions=actions, newest_first=True, limit=limit), _print_audit
        )


def _print_audit(entries: Page[AuditEntry]) -> None:
    if not entries.items:
        say("The audit log has no such entries.")
        return
    rows = [
        (e.id, moment(e.at), e.action, e.status, e.worker_id or "-", e.run_id or "-", details(e))
        for e in reversed(entries.items)
    ]
    table(["id", "at", "action", "status", "worker", "run", "details"], rows)


async def workers(run: Invocation) -> None:
    async with run.client() as client:
        run.report(Page(items=await every(client.workers)), _print_workers)


def _print_workers(workers: Page[WorkerActivity]) -> None:
    if not workers.items:
        say("No Worker has reported to this workspace.")
        return
    table(
        ["runtime", "worker", "last contact", "turns", "records supported", "writes", "rejections"],
        [
            (
                w.runtime_id,
                w.worker_id,
                moment(w.last_contact),
                w.observations,
                w.records_supported,
                w.writes,
                w.rejections,
            )
            for w in sorted(workers.items, key=lambda worker: worker.last_contact, reverse=True)
        ],
    )
