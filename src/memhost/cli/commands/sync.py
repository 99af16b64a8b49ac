"""`memhost sync`: memory in a file that agents read and people review."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AUTHOR, UserPath, async_command
from memhost.cli.output import echo, plural, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.interop.sync.files import Report


@main.command()
@click.argument("path", metavar="FILE", type=UserPath(path_type=Path, readable=False))
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if they differ.")
@click.option("--adopt", is_flag=True, help="Add the lines that came from another memory.")
@AUTHOR
@async_command()
async def sync(cmd: Invocation, path: Path, check: bool, adopt: bool, author: str | None) -> int:
    """Keep a block of a file, such as AGENTS.md, in step with the team's records, both ways.

    A line that is edited, added or deleted in the block changes its record. A change on both sides
    goes to the inbox as a dispute. The rest of the file is untouched.
    """
    from memhost.cli.person import open_person
    from memhost.interop.sync.files import sync_file

    async with open_person(cmd, author) as person:
        report = await sync_file(
            person.unbound, person.redactor, path, check=check, adopt=adopt, writer=person.client
        )
    cmd.report(report, lambda _: print_report(report, cmd.spelled("inbox")))
    return int(report.differs if check else any(one.action == "refused" for one in report.left))


def print_report(report: Report, inbox: str) -> None:
    from memhost.text.truncate import one_line

    workspace, would = (
        f"the workspace {report.workspace_id}",
        ", a sync would change" * report.check,
    )
    sections = {
        f"In {workspace}{would}:": report.memory,
        f"In {report.path}{would}:": report.file,
        f"Only in {report.path}:": report.left,
    }
    if report.new_block:
        echo(f"{report.path} has no block." if report.check else f"Added a block to {report.path}.")
    for heading, changes in sections.items():
        if changes:
            echo(heading, bold=True)
        for change in changes:
            echo(f"  {change.action:8}  {one_line(change.text, 200)}")
            if change.reason:
                echo(f"{'':12}({change.reason})", dim=True)
    if not report.differs:
        echo(f"{report.path} is in step with {workspace}.")
    if not report.check and any(change.action == "proposed" for change in report.memory):
        echo(f"A proposal is not in force until it is approved in {inbox}.")
    if unknown := sum(change.action == "unknown" for change in report.left):
        advice = "Check --url and --data. If they are right, delete or --adopt what is unknown."
        echo(f"This memory has no record for {plural(unknown, 'line')}. {advice}")
    warn(report.warnings)
