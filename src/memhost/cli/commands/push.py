"""`memhost push`: adds a workspace on this machine to a team's."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AUTHOR, DRY_RUN, async_command, is_given
from memhost.cli.output import echo, plural, printable_line, progress_bar, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.interop.formats.pusher import Pushed

_LINES_SHOWN = 30


@main.command()
@click.option("--from", "source", metavar="ID", help="The local workspace.  [default: as -w]")
@AUTHOR
@DRY_RUN
@async_command()
async def push(cmd: Invocation, source: str | None, author: str | None, dry_run: bool) -> int:
    """Add the records on this machine to the team's workspace. It overwrites nothing."""
    from memhost.client.paging import every
    from memhost.host.configuration import load_config
    from memhost.interop.authors import author_at
    from memhost.interop.formats.pusher import push_records
    from memhost.types.diagnostics import Code, MemhostError
    from memhost.types.records import Person

    if not (source or is_given("workspace")):
        _require_own(cmd)
    source, config = source or cmd.workspace, load_config(cmd.config)
    if not cmd.url and "*" not in config.workspaces:  # here --data names only the source
        cmd = replace(cmd, url=os.environ.get("MEMHOST_URL"))
    paused = config.pipeline.model_copy(update={"paused": True})
    only_local = config.model_copy(update={"workspaces": {}, "pipeline": paused})
    async with cmd.local_host(only_local) as host:
        client = host.client(source)
        records, status = await every(client.export_records), await client.status()
        if not records:
            others = ", ".join(one for one in await host.workspaces() if one != source)
            hint = f"; --from takes one of: {others}" if others else ""
            raise MemhostError(Code.NOT_FOUND, f"{source} has no records on this machine{hint}")
        name = host.redactor.redact(author_at(Path(), author) or "").text
        here = Person(host.runtime_id, name)
    async with cmd.host(paused=True) as host:
        if host.is_local(cmd.workspace):
            raise click.UsageError("name the team's gateway with --url or MEMHOST_URL")
        with progress_bar() as show:
            team, progress = host.client(cmd.workspace), partial(show, "Pushing")
            pushed = await push_records(records, team, here, dry_run=dry_run, progress=progress)
    if status.pending + status.staged:
        warn([f"{source} has turns that it has not learned from yet; push again once it has"])
    cmd.report(pushed, partial(_print_pushed, cmd, source, status.observations))
    return int(any(item.outcome == "refused" for item in pushed.items))


def _require_own(cmd: Invocation) -> None:
    """An invitation names the team's workspace. On this machine that name may be another's."""
    from memhost.interop.repositories import WorkspaceNames, repository_at
    from memhost.interop.setup.bindings import binding_at

    if binding := binding_at():
        names, repository = WorkspaceNames(cmd.store.folder), repository_at(Path(binding.folder))
        if names.assign(repository, unasked=True) != cmd.workspace:
            doubt = f"this machine's {cmd.workspace} may be another repository's"
            raise click.UsageError(f"{doubt}; name the workspace to send with --from")


def _print_pushed(cmd: Invocation, source: str, turns: int, pushed: Pushed) -> None:
    lines = []
    for item in sorted(pushed.items, key=lambda item: item.outcome != "refused"):
        notes = [f"the name is taken, so it is {item.stored_as}"] if item.stored_as else []
        if notes := notes + item.remarks:
            label = {"refused": "Not pushed", "proposed": "Proposed", "known": "Known"}
            done = label.get(item.outcome, "Added")
            lines.append(f"{done} {item.kind}/{item.slug}: {'; '.join(notes)}")
    for line in lines[:_LINES_SHOWN]:
        echo(printable_line(line, 400))
    if lines[_LINES_SHOWN:]:
        echo(f"And {len(lines) - _LINES_SHOWN:,} more, which --json lists.")
    counts = Counter[str](item.outcome for item in pushed.items)
    labels = {"proposed": "for the inbox", "known": "already known", "refused": "refused"}
    parts = [plural(counts["created"], "new record")]
    parts += [
        f"{counts[outcome]:,} {label}" for outcome, label in labels.items() if counts[outcome]
    ]
    verb = "Would push" if pushed.dry_run else "Pushed"
    echo(f"{verb} {source} to the team's {pushed.workspace_id}: {', '.join(parts)}.")
    if counts["proposed"] and not pushed.dry_run:
        echo(f"A maintainer decides on those in {cmd.spelled('inbox')}.")
    left = {"turn": turns, "replaced or proposed record": pushed.kept_back}
    only_here = " and ".join(plural(count, noun) for noun, count in left.items() if count)
    echo("This machine keeps its copy." + f" Not sent: {only_here}." * bool(only_here))
