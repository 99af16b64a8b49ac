"""Runs a push from this machine's store to a gateway, and says what it did."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

import click

from memhost.cli.invocation import Invocation
from memhost.cli.output import echo, plural, printable_line, progress_bar, warn
from memhost.host.configuration import load_config, with_paused_pipeline
from memhost.host.host import Host
from memhost.host.saved_tokens import SavedTokens
from memhost.interop.authors import author_at
from memhost.interop.push.pusher import Pushed, Pusher, written_records
from memhost.interop.push.turns import ingested_steps
from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.interop.setup.past_sessions import past_sessions
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Person

_UNNAMED = "unnamed"
"""Stands for a user without a name, whose turns would otherwise be anybody's."""
_READERS = "The team's admins and services can read your turns there. Invited people cannot.\n"
_LINES_SHOWN = 30
_LABELS = {"created": "Added", "proposed": "Proposed", "known": "Known", "refused": "Not pushed"}
_LABELS_IN_A_DRY_RUN = _LABELS | {
    "created": "Would add",
    "proposed": "Would propose",
    "refused": "Would not push",
}
_COUNTED_AS = {
    "proposed": "for the inbox",
    "known": "already known",
    "archived": "archived as outdated",
    "refused": "refused",
}


def _only_local(laptop: Invocation) -> AbstractAsyncContextManager[Host]:
    config = with_paused_pipeline(load_config(laptop.config))
    return laptop.local_host(config.model_copy(update={"workspaces": {}}))


async def has_memory(laptop: Invocation) -> bool:
    async with _only_local(laptop) as host:
        client = host.client(laptop.workspace)
        return bool((await client.status()).observations or await written_records(client))


async def unknown_to(laptop: Invocation, sessions: Sequence[Path]) -> list[Path]:
    """Return the sessions of which the workspace has ingested nothing."""
    async with _only_local(laptop) as host:
        client = host.client(laptop.workspace)
        return [path for path in sessions if not await ingested_steps(client, path)]


async def push_workspace(
    laptop: Invocation,
    team: Invocation,
    agrees: Callable[[str], bool],
    author: str | None = None,
    *,
    dry_run: bool = False,
    records_only: bool = False,
) -> Pushed | None:
    """Return None unless the user `agrees`. Raises `not_found` if there is nothing to send."""
    source = laptop.workspace
    async with _only_local(laptop) as host:
        client = host.client(source)
        records, turns = await written_records(client), (await client.status()).observations
        if not (records or turns):
            others = ", ".join(one for one in await host.workspaces() if one != source)
            hint = f"; --from takes one of: {others}" if others else ""
            raise MemhostError(Code.NOT_FOUND, f"{source} is empty on this machine{hint}")
        name = author_at(Path(), author) or (_UNNAMED if author is None else "")
        here = Person(host.runtime_id, host.redactor.redact(name).text)
        async with _with_saved_token(team).host(paused=True) as remote:
            if remote.is_local(team.workspace):
                raise click.UsageError("name the team's gateway with --url or MEMHOST_URL")
            to = remote.client(team.workspace)
            token = await to.describe()
            pusher = Pusher(client, here, to, token, dry_run=dry_run, records_only=records_only)
            if pusher.records_only and not records_only:
                warn(["this token lacks 'observe', so only the text of records in force is sent"])
            what, readers = plural(sum(map(pusher.sends, records)), "record"), ""
            if turns and not pusher.records_only:
                what += f" and {plural(turns, 'turn')} of your conversations"
                readers = _READERS
            question = f"Send this machine's {source}, {what}, to the team's {team.workspace}?"
            if not agrees((readers if name else "") + question):
                return None
            checkout = checkout_of(Path.cwd().resolve())
            sessions = past_sessions(main_folder_of(checkout)) if checkout else []
            with progress_bar() as show:
                return await pusher.push(records, sessions, show)


def _with_saved_token(team: Invocation) -> Invocation:
    """`--data` names the source, while `join` may have saved the token in the default folder."""
    is_elsewhere = team.url and not SavedTokens(team.store.folder, team.url).by_workspace()
    return replace(team, data=None) if is_elsewhere else team


def is_complete(pushed: Pushed) -> bool:
    return not (pushed.turns.refused or any(item.outcome == "refused" for item in pushed.items))


def print_pushed(team: Invocation, source: str, pushed: Pushed) -> None:
    lines = _remarks(pushed)
    for line in lines[:_LINES_SHOWN]:
        echo(printable_line(line, 400))
    if lines[_LINES_SHOWN:]:
        echo(f"And {len(lines) - _LINES_SHOWN:,} more, which --json lists.")
    counts, turns = Counter[str](item.outcome for item in pushed.items), pushed.turns
    verb = "Would push" if pushed.dry_run else "Pushed"
    echo(f"{verb} {source} to the team's {pushed.workspace_id}:")
    echo(f"  {_counted('new record', counts)}")
    of_turns = Counter(created=turns.new, known=turns.known, refused=turns.refused.total())
    if of_turns.total() or turns.remarks:
        remarks = f", with {plural(turns.remarks, 'remark')}" if turns.remarks else ""
        echo(f"  {_counted('turn' if pushed.dry_run else 'new turn', of_turns, remarks)}")
    if counts["proposed"] and not pushed.dry_run:
        echo(f"A maintainer decides on the proposals in {team.spelled('inbox')}.")
    left = {"turn": turns.kept_back, "record": pushed.kept_back}
    only_here = " and ".join(plural(count, noun) for noun, count in left.items() if count)
    echo("This machine keeps its copy." + (f" Not sent: {only_here}." if only_here else ""))
    if turns.kept_back and of_turns.total():
        echo("A turn stays if it is private, or behind something that you deleted or undid.")


def _remarks(pushed: Pushed) -> list[str]:
    refused, labels = pushed.turns.refused, _LABELS_IN_A_DRY_RUN if pushed.dry_run else _LABELS
    lines = [f"{labels['refused']} {plural(n, 'turn')}: {why}" for why, n in refused.items()]
    for item in sorted(pushed.items, key=lambda item: item.outcome != "refused"):
        name, notes = f"{item.kind}/{item.slug}", item.remarks
        if item.outcome != "known" and item.stored_as not in (None, name):
            notes = [f"the name is taken, so it is {item.stored_as}", *notes]
        if notes and item.outcome in labels:
            lines.append(f"{labels[item.outcome]} {name}: {'; '.join(notes)}")
    return lines


def _counted(noun: str, counts: Counter[str], addition: str = "") -> str:
    others = [f"{counts[key]:,} {words}" for key, words in _COUNTED_AS.items() if counts[key]]
    return ", ".join([plural(counts["created"], noun) + addition, *others])
