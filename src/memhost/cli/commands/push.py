"""`memhost push`: adds a workspace on this machine to a team's."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AUTHOR, DRY_RUN, YES, async_command, is_given
from memhost.cli.output import can_ask, confirm, echo_aside
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation


@main.command()
@click.option("--from", "source", metavar="ID", help="The local workspace.  [default: as -w]")
@click.option(
    "--records-only", is_flag=True, help="Send only the records in force, and no conversations."
)
@AUTHOR
@DRY_RUN
@YES
@async_command()
async def push(
    cmd: Invocation,
    source: str | None,
    records_only: bool,
    author: str | None,
    dry_run: bool,
    yes: bool,
) -> int:
    """Add a workspace on this machine to the team's. It overwrites nothing.

    It sends the records with their history, and your turns. In a terminal it asks first.
    """
    from memhost.cli.pushing import is_complete, print_pushed, push_workspace
    from memhost.host.configuration import load_config

    if not (source or is_given("workspace")):
        _require_own(cmd)
    laptop = replace(cmd, workspace=source or cmd.workspace)
    if not cmd.url and "*" not in load_config(cmd.config).workspaces:
        cmd = replace(cmd, url=os.environ.get("MEMHOST_URL"))  # here --data names only the source

    def agrees(question: str) -> bool:
        return yes or dry_run or not can_ask() or confirm(question)

    pushed = await push_workspace(
        laptop, cmd, agrees, author, dry_run=dry_run, records_only=records_only
    )
    if not pushed:
        hint = "" if records_only else " With --records-only, your conversations stay here."
        echo_aside(f"Nothing was sent.{hint}")
        return 1
    cmd.report(pushed, partial(print_pushed, cmd, laptop.workspace))
    return 0 if is_complete(pushed) else 1


def _require_own(cmd: Invocation) -> None:
    """An invitation names the team's workspace. On this machine that name may be another's."""
    from memhost.interop.repositories import WorkspaceNames, repository_at
    from memhost.interop.setup.bindings import binding_at

    if binding := binding_at():
        names, repository = WorkspaceNames(cmd.store.folder), repository_at(Path(binding.folder))
        if names.assign(repository, unasked=True) != cmd.workspace:
            doubt = f"this machine's {cmd.workspace} may be another repository's"
            raise click.UsageError(f"{doubt}; name the workspace to send with --from")
