"""Commands for the pipeline and the store."""

from collections.abc import Callable
from pathlib import Path

import click

from memhost.cli.commands.common import (
    GATEWAY,
    STORE,
    YES,
    Declaration,
    limit,
    main,
    runs,
)


@main.command()
@runs("status.status")
def status() -> None:
    """Show what the workspace holds, its backlog and its spend."""


@main.command()
@click.option("--action", "actions", multiple=True, help="Only this action, such as consolidation.")
@limit(50)
@runs("reading.audit")
def audit() -> None:
    """Show the latest entries of the audit log."""


@main.command()
@runs("reading.workers")
def workers() -> None:
    """Show each Worker's last contact, contributions and rejections."""


@main.command()
@click.option("--after", type=click.IntRange(0), metavar="ID", help="Start past this audit entry.")
@runs("upkeep.watch")
def watch() -> None:
    """Follow the runs, and whatever needs attention, until Ctrl-C."""


@main.command()
@runs("upkeep.hints")
def hints() -> None:
    """List the records that could be tidied, and what the pipeline will do about each."""


@main.group()
def staging() -> None:
    """See and clear what waits for consolidation, and what was set aside."""


@staging.command("list")
@runs("upkeep.list_staging")
def list_staging() -> None:
    """List the staging entries, and the observations that extraction failed on."""


@staging.command("drop")
@click.argument("entry_ids", nargs=-1, type=click.IntRange(0), metavar="[ID]...")
@click.option("--invalid", is_flag=True, help="Every invalid entry.")
@YES
@runs("upkeep.drop")
def drop_staging() -> None:
    """Remove staging entries for good."""


@staging.command("retry")
@runs("upkeep.retry")
def retry_staging() -> None:
    """Try again what was set aside."""


def _target(default: str) -> Callable[[Declaration], Declaration]:
    return click.option("-w", "--workspace", "target", help=f"Workspace id.  [default: {default}]")


@main.command()
@click.argument("path", type=click.Path(readable=False))  # as typed: a last slash means a folder
@click.option("--all", "everything", is_flag=True, help="Every workspace and the tokens.")
@YES
@runs("backups.backup")
def backup() -> None:
    """Save a workspace to the file PATH, or with --all everything to the folder PATH.

    Hosts can go on serving. A backup of either store can be restored to either.
    """


@main.command()
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@_target("the one that was saved")
@YES
@runs("backups.restore", [*STORE, *GATEWAY])
def restore() -> None:
    """Put a backup, or a folder of them, in the store. It asks before it replaces a workspace."""


@main.command()
@_target("all of the store's")
@click.option("--repair", is_flag=True, help="First make the search index and counters anew.")
@runs("doctor.doctor", [*STORE, *GATEWAY])
def doctor() -> None:
    """Check the configuration, integrity, index and stuck work, and say what to do."""
