"""Commands that change one record: `edit`, `pin`, `lock` and `forget`, and their opposites."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AUTHOR, UserPath, async_command, record_words
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation


@main.command()
@record_words()
@click.option(
    "--draft",
    type=UserPath(exists=True, dir_okay=False, path_type=Path),
    help="Go on with the file that a failed edit left.",
)
@AUTHOR
@async_command()
async def edit(cmd: Invocation, words: str, draft: Path | None, author: str | None) -> None:
    """Change a record in your editor, which is `$VISUAL` or `$EDITOR`."""
    from memhost.cli.editing import edit_record
    from memhost.cli.person import open_person

    async with open_person(cmd, author) as person:
        client, record = await person.open(words)
        saved = await edit_record(person, client, record, draft)
        person.report("Saved" if saved else "Unchanged:", saved or record)


def _add_switch(name: str, key: str, on: bool, help: str) -> None:
    """Add a command that sets or removes one key of a record's front matter."""

    @main.command(name, help=help)
    @record_words()
    @AUTHOR
    @async_command()
    async def switch(cmd: Invocation, words: str, author: str | None) -> None:
        from memhost.cli.person import is_set, name_of, open_person
        from memhost.types.diagnostics import Code, MemhostError

        async with open_person(cmd, author) as person:
            client, record = await person.open(words)
            if on and record.status in ("proposed", "replaced"):
                message = f"{name_of(record)} is {record.status}, and so not in force"
                raise MemhostError(Code.INVALID_REQUEST, message)
            if is_set(record, key) == on:
                person.report(f"Already {key}:" if on else f"Not {key}:", record)
                return
            if not await person.is_in_charge():
                message = f"this token's changes are only proposed, so it cannot {name} a record"
                raise MemhostError(Code.PERMISSION_DENIED, message)
            if not await person.is_in_charge(record):
                cause = "locked" if is_set(record, "locked") else "pinned by another person"
                message = f"{name_of(record)} is {cause}, so that needs the 'maintain' permission"
                raise MemhostError(Code.PERMISSION_DENIED, message)
            changed = await client.edit(
                record.kind,
                record.slug,
                metadata={key: on or None},
                expected_revision=record.revision,
            )
            person.report((key if on else f"un{key}").capitalize(), changed)


_add_switch("pin", "pinned", True, "Keep a record in force, whatever is said or learned later.")
_add_switch("unpin", "pinned", False, "Take back `pin`.")
_add_switch("lock", "locked", True, "Let only those with `maintain` change a record.")
_add_switch("unlock", "locked", False, "Take back `lock`.")


@main.command()
@record_words()
@click.option("--undo", is_flag=True, help="Bring back a record that was forgotten.")
@AUTHOR
@async_command()
async def forget(cmd: Invocation, words: str, undo: bool, author: str | None) -> None:
    """Delete a record, so that no agent is told of it. Its history stays."""
    from memhost.cli.person import name_of, open_person
    from memhost.cli.record_names import find_record
    from memhost.types.diagnostics import Code, MemhostError

    async with open_person(cmd, author) as person:
        if undo:
            chosen = await find_record(person.unbound, words, searcher=person.client, deleted=True)
            client = await person.client_for(chosen.kind, chosen.slug)
            if not (await client.why(chosen.kind, chosen.slug)).record.deleted:
                raise MemhostError(Code.INVALID_REQUEST, f"{chosen.name} is not forgotten")
            person.report("Brought back", await client.restore(chosen.kind, chosen.slug))
            return
        client, record = await person.open(words)
        gone = await client.delete(record.kind, record.slug, expected_revision=record.revision)
        person.report(
            "Forgot",
            gone,
            f"{cmd.spelled('forget', '--undo', name_of(gone))} brings it back.",
            "Its history and any turns that said it stay; `memhost erase` removes text for good.",
        )
