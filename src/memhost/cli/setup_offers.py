"""What `memhost setup` offers once the agent is connected: to push, to learn and to sync."""

import shlex
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from memhost.cli.commands.ingest import Outcome, Workspaces, progress_on
from memhost.cli.commands.sync import print_report
from memhost.cli.invocation import Invocation
from memhost.cli.output import (
    can_ask,
    confirm,
    echo,
    echo_error,
    plural,
    printable_line,
    progress_bar,
    warn,
)
from memhost.cli.person import open_person
from memhost.cli.pushing import has_memory, print_pushed, push_workspace, unknown_to
from memhost.interop.authors import author_at
from memhost.interop.hooks.target import Target
from memhost.interop.setup.past_sessions import past_sessions
from memhost.interop.sync.files import block_workspace, sync_file
from memhost.interop.transcripts.ingest import Options, ingest_paths
from memhost.types.diagnostics import MemhostError

_RECORDS_SHOWN = 10
_PROBLEMS_SHOWN = 5
_SYNC_QUESTION = "Keep a block of AGENTS.md in step with the memory, as `memhost sync` does?"


class Answers(NamedTuple):
    yes: bool = False
    no_learn: bool = False
    no_sync: bool = False


@dataclass
class Offers:
    cmd: Invocation
    answers: Answers
    author: str | None
    checkout: Path
    main_folder: Path
    gateway: str | None
    advice: list[str] = field(default_factory=list)
    """What is left for the user to do."""
    reply: dict[str, Any] = field(default_factory=dict)

    async def make(self, moved_from: dict[str, str] | None, *, is_moving: bool) -> int:
        """Return the exit status. One offer's failure does not stop the next."""
        laptop = self._on_this_machine(moved_from) if moved_from else None
        if laptop and is_moving:
            return await _attempt(self._move(laptop), "the memory was not moved")
        retry = "run this command again to retry"
        learned = await _attempt(self._learn(laptop), retry)
        return max(learned, await _attempt(self._sync(self.cmd), retry))

    def _say(self, text: str) -> None:
        if not self.cmd.as_json:
            echo(text)

    def _agrees(self, question: str) -> bool:
        return self.answers.yes or confirm(question)

    def _on_this_machine(self, place: dict[str, str]) -> Invocation:
        """Name the store outright, so that `MEMHOST_URL` cannot take its place."""
        store = Target(data=place.get("data")).store
        return replace(
            self.cmd,
            workspace=place["workspace"],
            data=None if store.database_url else str(store.folder),
            database_url=store.database_url,
            url=None,
        )

    async def _move(self, laptop: Invocation) -> None:
        """Offer to take the repository's memory to its gateway, as the user has corrected it."""
        if not await has_memory(laptop):
            await self._learn(None)
            await self._sync(self.cmd)
            return
        how_to_push = self._how_to_push(laptop)
        self.advice.append(how_to_push)
        has_block = self._block_workspace() == laptop.workspace
        question = "First bring AGENTS.md in step with this machine's memory?"
        if has_block and await self._sync(laptop, question):
            self.advice.append("`memhost sync AGENTS.md --adopt` takes that file to the team.")
        # Other repositories may share that workspace, so --yes does not answer this.
        if self.answers.yes or self.answers.no_learn or self.cmd.as_json or not can_ask():
            return
        if pushed := await push_workspace(laptop, self.cmd, confirm, self.author):
            self.advice.remove(how_to_push)
            print_pushed(self.cmd, laptop.workspace, pushed)
            await self._learn(laptop)
            if not has_block:
                await self._sync(self.cmd)

    def _how_to_push(self, laptop: Invocation) -> str:
        is_default = laptop.store.folder == Target().store.folder
        place = [] if is_default else ["--data", laptop.data or "", "--url", self.gateway or ""]
        words = shlex.join(["memhost", "push", "--from", laptop.workspace, *place])
        return (
            f"What was learned here before stays on this machine. `{words}` shares it, "
            "and with --records-only keeps your conversations here."
        )

    async def _learn(self, laptop: Invocation | None) -> None:
        cmd = self.cmd
        paths = [] if self.answers.no_learn else past_sessions(self.main_folder)
        if laptop:  # only a push may send its sessions, or what the user deleted would come back
            paths = await unknown_to(laptop, paths)
            if not paths:
                return
        if not paths:
            self._say("No past session was learned from.")
            return
        where = f", and send them to {url}" if (url := self.gateway) else ""
        sessions = plural(len(paths), "past session")
        if not self._agrees(f"Learn from this repository's {sessions}{where}?"):
            return
        author = author_at(self.checkout, self.author)
        async with cmd.host() as host:
            workspaces = Workspaces(host, cmd, by_repository=False)
            await workspaces.open(cmd.workspace)
            with progress_bar() as show:
                files = await ingest_paths(
                    host,
                    cmd.workspace,
                    paths,
                    progress_on(show),
                    Options(author_of=lambda path, transcript: author),
                )
                outcome = await workspaces.outcome(cmd.workspace, files, dry_run=False)
        problems = [
            f"{one.path}: {one.problems[0]}" for one in files if one.format and one.problems
        ]
        warn(problems[:_PROBLEMS_SHOWN])
        self.reply["learned"] = outcome._asdict()
        self._tell(outcome, sessions)

    def _tell(self, outcome: Outcome, sessions: str) -> None:
        learned = [one for one in outcome.learned or () if one.status == "open"]
        turns, records = plural(outcome.stored, "new turn"), plural(len(learned), "record")
        self._say(f"Read {turns} in {sessions}, and learned {records}{':' if learned else '.'}")
        for record in learned[:_RECORDS_SHOWN]:
            self._say(f"  {record.kind:9} {printable_line(record.title, 100)}")
        if outcome.remarks:
            self._say("New sessions are also told what was said in passing, such as:")
        for remark in outcome.remarks[:3]:
            self._say(f"  {printable_line(remark.text, 110)}")
        if outcome.unread:
            self._say('Ask the agent to "reflect on our past sessions", and it finds much more.')

    def _instruction_file(self) -> Path | None:
        path = self.checkout / "AGENTS.md"
        # A link that came with the clone may lead anywhere, such as to `.env` or into `.git`.
        real = path.resolve() if path.is_file() else None
        is_own = real and real.is_relative_to(self.checkout) and real.suffix == ".md"
        return path if is_own else None

    def _block_workspace(self) -> str | None:
        with suppress(MemhostError):  # a sync will say what is wrong with the file
            return block_workspace(path) if (path := self._instruction_file()) else None
        return None

    async def _sync(self, memory: Invocation, question: str = _SYNC_QUESTION) -> bool:
        path = self._instruction_file()
        if self.answers.no_sync or not path or not self._agrees(question):
            return False
        async with open_person(memory, self.author) as person:
            report = await sync_file(person.unbound, person.redactor, path, writer=person.client)
        self.reply["synced"] = report
        if not memory.as_json:
            print_report(report, memory.spelled("inbox"))
        return True


async def _attempt(step: Awaitable[object], advice: str) -> int:
    try:
        await step
    except MemhostError as error:
        echo_error(f"{error}; {advice}")
        return 1
    return 0
