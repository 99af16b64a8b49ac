"""Commands that read records, share them between workspaces, or call any operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from memhost.cli import completion
from memhost.cli.options import (
    DRY_RUN,
    KINDS,
    PERSON,
    RECORD,
    YES,
    async_command,
    choice,
    or_standard_input,
    record_words,
)
from memhost.cli.output import (
    echo,
    echo_labelled,
    evidence,
    marks,
    plural,
    print_json,
    quoted,
    require_consent,
    size,
    table,
    warn,
)
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types.records import Kind, PruneReport, Record
    from memhost.types.status import ContentTotals, Layer, Workspaces


_LAYERS: tuple[Layer, ...] = ("episodic", "semantic", "procedural")


@main.command()
@record_words()
@click.option("--revision", type=click.IntRange(1), help="An earlier revision.")
@async_command()
async def show(cmd: Invocation, words: str, revision: int | None) -> None:
    """Print a record and its evidence."""
    from memhost.cli.record_names import find_record

    async with cmd.client() as client:
        kind, slug, *_ = await find_record(client, words, searcher=client)
        cmd.report(await client.read(kind, slug, revision=revision), _print_record)


def _print_record(record: Record) -> None:
    state = f"replaced by {record.replaced_by}" if record.replaced_by else record.status
    echo_labelled(
        f"{record.kind} {record.slug}",
        ", ".join([state, *marks(record), f"revision {record.revision}"]),
    )
    echo(f"\n{record.content.rstrip()}")
    if record.sources:
        echo(f"\nEvidence, from {plural(record.support, 'observation')}", bold=True)
    for source in record.sources:
        echo(quoted(source.quote or ""))
        echo(f"    {evidence(source)}", dim=True)


@main.command("list")
@click.option("-k", "--kind", "kinds", multiple=True, type=choice(KINDS))
@click.option("--deleted", is_flag=True, help="List the deleted records instead.")
@PERSON
@async_command()
async def list_records(
    cmd: Invocation, kinds: Sequence[Kind], deleted: bool, person: str | None
) -> None:
    """List the records."""
    from memhost.client.paging import every

    async with cmd.client() as client:
        heads = await every(client.list, kinds=kinds, deleted=deleted, person=person)
    if kinds or deleted:
        if_empty = f"No such records in {cmd.workspace}."
    else:
        if_empty = (
            f"No records in {cmd.workspace}. `memhost ingest` or `memhost remember` adds some."
        )
    ordered = sorted(heads, key=lambda head: (head.kind, head.slug))
    rows = [(h.kind, h.slug, ", ".join([h.status, *marks(h)]), h.support, h.title) for h in ordered]
    headings = ["kind", "slug", "status", "support", "title"]
    cmd.report_list(heads, lambda _: table(headings, rows, if_empty=if_empty))


@main.command()
@async_command()
async def workspaces(cmd: Invocation) -> None:
    """List the workspaces that you may read, with their counts."""
    from memhost.client.paging import every
    from memhost.types.status import ContentTotals, Workspaces

    async with cmd.client() as client:
        items = await every(client.workspaces)
    layers = Counter({layer: sum(item.layers[layer] for item in items) for layer in _LAYERS})
    totals = ContentTotals(layers=layers, total=layers.total())
    cmd.report(Workspaces(items=items, totals=totals), _print_workspaces)


def _print_workspaces(found: Workspaces) -> None:
    def counts(totals: ContentTotals) -> list[str]:
        return [f"{count:,}" for count in (*map(totals.layers.get, _LAYERS), totals.total)]

    if not found.items:
        echo("There is no workspace yet. The first write makes one.")
        return
    rows = [(w.workspace_id, *counts(w), w.parent or "") for w in found.items]
    table(["workspace", *_LAYERS, "total", "parent"], [*rows, ("(all)", *counts(found.totals), "")])
    warn([f"{w.workspace_id} was not counted: {w.problem}" for w in found.items if w.problem])


@main.command()
@click.argument("parent", required=False, shell_complete=completion.workspaces)
@click.option("--none", is_flag=True, help="Inherit from no workspace.")
@async_command()
async def parent(cmd: Invocation, parent: str | None, none: bool) -> None:
    """Let the workspace inherit PARENT's records. Its own records of the same name win."""
    if bool(parent) == none:
        raise click.UsageError("name a parent, or give --none")
    async with cmd.client() as client:
        reply = await client.set_parent(parent)
    cmd.report(reply, lambda _: echo(f"{cmd.workspace} inherits from {parent or 'no workspace'}."))


@main.command()
@RECORD
@click.option(
    "--to",
    required=True,
    metavar="ID",
    help="The workspace that gets the copy.",
    shell_complete=completion.workspaces,
)
@click.option("--replace", is_flag=True, help="Overwrite another record of that name.")
@async_command()
async def promote(cmd: Invocation, kind: Kind, slug: str, to: str, replace: bool) -> None:
    """Copy a record to another workspace, with its evidence."""
    async with cmd.host() as host:
        copy = await host.client(to).promote(
            kind, slug, from_workspace=cmd.workspace, replace=replace
        )
    warn(copy.warnings)
    cmd.report(copy, lambda _: echo(f"Copied {kind} {copy.slug} to {to}, with its evidence."))


@main.command()
@click.argument("kind", type=choice(KINDS), metavar="[KIND]", required=False)
@click.argument("slug", required=False)
@click.option(
    "--keep",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="Each record's latest revisions that stay.",
)
@click.option(
    "--older-than",
    "older_than_days",
    type=click.FloatRange(0),
    default=0,
    metavar="DAYS",
    help="Spare what was current more recently.",
)
@click.option("--deleted", is_flag=True, help="Also deleted and archived records, whole.")
@DRY_RUN
@YES
@async_command()
async def prune(cmd: Invocation, dry_run: bool, yes: bool, **which: Any) -> None:
    """Free space by dropping the text of old revisions. It shows what would go, and asks first."""
    async with cmd.client(paused=True) as client:
        if not dry_run and not yes:
            preview = await client.prune(**which, dry_run=True)
            if preview.revisions:
                if not cmd.as_json:
                    _print_pruned(preview)
                require_consent("Drop this text for good?")
        cmd.report(await client.prune(**which, dry_run=dry_run), _print_pruned)


def _print_pruned(report: PruneReport) -> None:
    if report.revisions:
        rows = [(r.kind, r.slug, r.revisions, size(r.bytes)) for r in report.largest[:20]]
        table(["kind", "slug", "revisions", "size"], rows)
        what = f"{plural(report.revisions, 'revision')} of {plural(report.records, 'record')}"
        echo(f"{'Would free' if report.dry_run else 'Freed'} {size(report.freed_bytes)} in {what}.")
    else:
        echo("There is nothing to prune.")
    echo(f"That leaves {size(report.record_bytes)}, of a quota of {size(report.quota_bytes)}.")
    if report.record_bytes >= report.quota_bytes:
        advice = "Delete records and use `--keep 1 --deleted`, or raise `limits.record_bytes`."
        echo(f"The workspace is still full. {advice}")


@main.command()
@click.argument("operation")
@click.argument("request", metavar="[JSON]", default="{}", callback=or_standard_input)
@async_command()
async def call(cmd: Invocation, operation: str, request: str | bytes) -> None:
    """Perform any operation, and print its reply.

    `-` reads the JSON from standard input. `memhost call workspace.describe` lists the operations.
    """
    import json

    try:
        fields = json.loads(request)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="JSON") from None
    if not isinstance(fields, dict):
        raise click.BadParameter("must be an object, such as {}", param_hint="JSON")
    async with cmd.client() as client:
        print_json(await client.call(operation, **fields))
