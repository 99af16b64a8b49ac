"""Runs a push from this machine's store to a gateway, and says what it did."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click

from memhost.cli.invocation import Invocation
from memhost.cli.output import echo, plural, printable_line, progress_bar
from memhost.host.configuration import load_config
from memhost.interop.authors import author_at
from memhost.interop.push.pusher import Pushed, PushedTurns, Pusher, written_records
from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.interop.setup.past_sessions import past_sessions
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Person

_LINES_SHOWN = 30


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
    config, source = load_config(laptop.config), laptop.workspace
    paused = config.pipeline.model_copy(update={"paused": True})
    only_local = config.model_copy(update={"workspaces": {}, "pipeline": paused})
    async with laptop.local_host(only_local) as host:
        client = host.client(source)
        records, turns = await written_records(client), (await client.status()).observations
        if not (records or turns):
            others = ", ".join(one for one in await host.workspaces() if one != source)
            hint = f"; --from takes one of: {others}" if others else ""
            raise MemhostError(Code.NOT_FOUND, f"{source} is empty on this machine{hint}")
        here = Person(host.runtime_id, host.redactor.redact(author_at(Path(), author) or "").text)
        async with team.host(paused=True) as remote:
            if remote.is_local(team.workspace):
                raise click.UsageError("name the team's gateway with --url or MEMHOST_URL")
            what = plural(len(records), "record")
            if turns and not records_only:
                what += f" and {plural(turns, 'turn')} of your conversations"
            if not agrees(f"Send this machine's {source}, {what}, to the team's {team.workspace}?"):
                return None
            checkout = checkout_of(Path.cwd().resolve())
            sessions = past_sessions(main_folder_of(checkout)) if checkout else []
            with progress_bar() as show:
                to = remote.client(team.workspace)
                pusher = Pusher(client, to, here, show, dry_run, records_only)
                return await pusher.push(records, sessions)


def is_complete(pushed: Pushed) -> bool:
    return not (pushed.turns.refused or any(item.outcome == "refused" for item in pushed.items))


def print_pushed(team: Invocation, source: str, pushed: Pushed) -> None:
    lines = _remarks(pushed)
    for line in lines[:_LINES_SHOWN]:
        echo(printable_line(line, 400))
    if lines[_LINES_SHOWN:]:
        echo(f"And {len(lines) - _LINES_SHOWN:,} more, which --json lists.")
    counts = Counter[str](item.outcome for item in pushed.items)
    verb = "Would push" if pushed.dry_run else "Pushed"
    echo(f"{verb} {source} to the team's {pushed.workspace_id}:")
    echo(f"  {_counted('new record', counts)}")
    if pushed.turns.sent or pushed.turns.remarks:
        echo(f"  {_turns(pushed.turns, pushed.dry_run)}")
    if counts["proposed"] and not pushed.dry_run:
        echo(f"A maintainer decides on the proposals in {team.spelled('inbox')}.")
    left = {"turn": pushed.turns.kept_back, "record": pushed.kept_back}
    only_here = " and ".join(plural(count, noun) for noun, count in left.items() if count)
    echo("This machine keeps its copy." + f" Not sent: {only_here}." * bool(only_here))


def _remarks(pushed: Pushed) -> list[str]:
    refused = pushed.turns.refused
    lines = [f"Not pushed {plural(count, 'turn')}: {reason}" for reason, count in refused.items()]
    for author, _ in pushed.turns.other_authors.most_common(1):
        lines.append(f"If you are {author} here, give that as --author.")
    for item in sorted(pushed.items, key=lambda item: item.outcome != "refused"):
        name, notes = f"{item.kind}/{item.slug}", item.remarks
        if item.outcome != "known" and item.stored_as not in (None, name):
            notes = [f"the name is taken, so it is {item.stored_as}", *notes]
        if notes:
            label = {"refused": "Not pushed", "proposed": "Proposed", "known": "Known"}
            lines.append(f"{label.get(item.outcome, 'Added')} {name}: {'; '.join(notes)}")
    return lines


def _counted(noun: str, counts: Counter[str]) -> str:
    labels = {"proposed": "for the inbox", "known": "already known", "refused": "refused"}
    others = [f"{counts[key]:,} {label}" for key, label in labels.items() if counts[key]]
    return ", ".join([plural(counts["created"], noun), *others])


def _turns(turns: PushedTurns, dry_run: bool) -> str:
    refused = turns.refused.total()
    counts = Counter(created=turns.sent - turns.known - refused, known=turns.known, refused=refused)
    text = _counted("turn" if dry_run else "new turn", counts)
    return text + f", with {plural(turns.remarks, 'remark')}" * bool(turns.remarks)
