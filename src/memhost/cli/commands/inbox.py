"""`memhost inbox`: shows what waits for a person, and approves or rejects it."""

from __future__ import annotations

import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AUTHOR, async_command, choice, record_words
from memhost.cli.output import (
    ask,
    can_ask,
    echo,
    echo_error,
    echo_labelled,
    printable_line,
    quoted,
    speaker,
    table,
)
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.cli.person import Person
    from memhost.types.inbox import InboxItem
    from memhost.types.records import Record

_REASONS = {
    "untrusted": "from an untrusted source",
    "review": "waits for review",
    "dispute": "disputes a record in force",
    "stale": "is in force, but looks stale",
}


@main.group(invoke_without_command=True)
@click.option("--list", "only_list", is_flag=True, help="Only list, even on a terminal.")
@AUTHOR
@async_command()
async def inbox(cmd: Invocation, only_list: bool, author: str | None) -> None:
    """Walk through the proposals and stale records that wait for a person.

    Without a terminal, or without the `maintain` permission, it lists them.
    """
    from memhost.cli.person import open_person

    async with open_person(cmd, author) as person:
        is_watched = can_ask() and sys.stdout.isatty() and not (only_list or cmd.as_json)
        if is_watched and person.may("inbox.approve"):
            await _walk(person)
        else:
            await cmd.report_all(person.unbound.inbox, _print_items)


def _print_items(items: list[InboxItem]) -> None:
    rows = []
    for item in items:
        source, title = speaker(item.author, item.runtime_id), item.title
        if item.reason == "stale":  # its author is who cast the doubt, not who said the title
            source, title = "-", f"{title} ({item.detail})" if item.detail else title
        rows.append((f"{item.kind}/{item.slug}", item.reason, source, _other(item) or "-", title))
    table(["record", "reason", "from", "against", "title"], rows, "Nothing waits in the inbox.")


def _other(item: InboxItem) -> str | None:
    return item.other and item.other.replace(":", "/", 1)


async def _walk(person: Person) -> None:
    from memhost.client.paging import every
    from memhost.types.diagnostics import Code, MemhostError

    seen, done = set[tuple[str, str, int]](), Counter[str]()
    items = await every(person.unbound.inbox)
    while left := [item for item in items if (item.kind, item.slug, item.revision) not in seen]:
        item = left[0]
        seen.add((item.kind, item.slug, item.revision))
        _print_item(item, f"{len(seen)} of {len(seen) + len(left) - 1}")
        question = "[a]pprove, [r]eject, [s]kip or [q]uit?"
        if item.reason == "stale":
            question = "Does it still hold? [a]pprove to keep it, [r]eject it, [s]kip or [q]uit?"
        answer = ask(question, ["approve", "reject", "skip", "quit"])
        if answer == "quit":
            break
        if answer != "skip":
            try:
                await _decide(person, item, approve=answer == "approve")
                done[answer] += 1
            except MemhostError as error:
                is_outdated = error.code in (Code.REVISION_CONFLICT, Code.NOT_FOUND)
                echo_error(
                    "it has just changed, so nothing was done" if is_outdated else str(error)
                )
            # A decision can settle or change the other items.
            items = await every(person.unbound.inbox)
        echo()
    if seen:
        echo(f"{done['approve']:,} approved, {done['reject']:,} rejected, {len(items):,} waiting.")
    else:
        _print_items([])


def _print_item(item: InboxItem, position: str) -> None:
    echo_labelled(f"{position}  {item.kind}/{item.slug}", _REASONS[item.reason])
    if item.reason != "stale":  # there they name who cast the doubt, as `detail` does
        echo(f"{speaker(item.author, item.runtime_id)}, on {item.at.date()}:")
    if item.title != item.slug and not item.text.startswith(item.title.removesuffix("…")):
        echo(quoted(item.title))  # agents are told it too
    echo(quoted(item.text))
    if item.detail:
        echo(printable_line(item.detail, 1000))
    if item.other_text is not None:
        echo(f"{'See' if item.reason == 'stale' else 'It would replace'} {_other(item)}:")
        echo(quoted(item.other_text))


async def _decide(person: Person, item: InboxItem, *, approve: bool) -> None:
    from memhost.cli.person import name_of

    client = await person.client_for(item.kind, item.slug)
    decide = client.approve if approve else client.reject
    record: Record = await decide(item.kind, item.slug, expected_revision=item.revision)
    if not approve:
        undo = person.cmd.spelled("forget", "--undo", name_of(record))
        person.report("Rejected", record, f"{undo} brings it back.")
    elif item.reason == "stale":
        person.report("Kept", record)
    else:
        has_replaced = _other(item) not in (None, name_of(record))
        person.report("Approved", record, *[f"It replaces {_other(item)}."] * has_replaced)


def _add_decision(name: str, help: str) -> None:
    @inbox.command(name, help=help)
    @record_words("proposed")
    @AUTHOR
    @async_command()
    async def decide(cmd: Invocation, words: str, author: str | None) -> None:
        from memhost.cli.person import open_person
        from memhost.cli.record_names import find_item
        from memhost.client.paging import every

        async with open_person(cmd, author) as person:
            item = find_item(await every(person.unbound.inbox), words)
            await _decide(person, item, approve=name == "approve")


_add_decision("approve", "Put a proposal in force, or keep a record that looks stale.")
_add_decision("reject", "Delete a proposal, or a record that looks stale.")


@inbox.command()
@click.argument("state", type=choice(["on", "off"]), required=False)
@async_command()
async def review(cmd: Invocation, state: str | None) -> None:
    """Turn review of everything on or off, or say which it is. Changing it needs `admin`."""
    async with cmd.client(paused=True) as client:
        if state:
            is_on = (await client.configure(review=state == "on")).review
        else:
            is_on = (await client.status()).review
    meaning = "all that is learned, or written without `maintain`, waits in the inbox"
    if not is_on:
        meaning = "only disputes, and what untrusted sources say, wait in the inbox"
    text = f"Review is {'on' if is_on else 'off'} in {cmd.workspace}: {meaning}."
    cmd.report({"review": is_on}, lambda _: echo(text))
