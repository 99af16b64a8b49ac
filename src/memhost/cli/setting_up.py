"""The steps of `memhost setup`: the agent's files, past sessions, AGENTS.md and what to do next."""

import shlex
import shutil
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
    echo_aside,
    echo_error,
    plural,
    print_json,
    printable_line,
    progress_bar,
    require_consent,
    warn,
)
from memhost.cli.person import open_person
from memhost.cli.pushing import has_memory, print_pushed, push_workspace
from memhost.host.configuration import load_config
from memhost.host.routing import Endpoint, choose
from memhost.interop.authors import author_at
from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.interop.setup import agents, merging
from memhost.interop.setup.bindings import Binding, binding_at
from memhost.interop.setup.past_sessions import past_sessions
from memhost.interop.sync.files import sync_file
from memhost.interop.transcripts.ingest import Options, ingest_paths
from memhost.redaction.redactor import Redactor
from memhost.types.diagnostics import Code, MemhostError

_RECORDS_SHOWN = 10
_PROBLEMS_SHOWN = 5
_COLOURS = {"+": "green", "-": "red"}


class Answers(NamedTuple):
    yes: bool = False
    no_learn: bool = False
    no_sync: bool = False


def likely_agent() -> str | None:
    """Return the agent that this repository uses, or else one that is installed."""
    if (binding := binding_at()) and binding.agents:
        return binding.agents[0]
    installed = (agent for agent in agents.NAMES if shutil.which(agent.removesuffix("-code")))
    return next(installed, None) if checkout_of(Path.cwd()) else None


@dataclass
class SettingUp:
    cmd: Invocation
    agent: str
    answers: Answers
    author: str | None = None
    _notes: list[str] = field(default_factory=list)
    _reply: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        here = Path.cwd().resolve()
        self._binding = binding_at(here)
        checkout = checkout_of(here)
        self._checkout = checkout or (Path(self._binding.folder) if self._binding else here)
        self._main = main_folder_of(checkout) if checkout else self._checkout

    def choose_workspace(self, *, is_named: bool) -> None:
        if not (is_named or self._binding):
            name, self._notes = agents.choose_workspace(self._main, self.cmd)
            self.cmd = replace(self.cmd, workspace=name)

    def print(self) -> None:
        made = agents.setup_for(self.agent, self.cmd, self.author)
        notes = made.notes + self._notes
        if self.cmd.as_json:
            print_json({"workspace_id": made.workspace_id, "files": made.files, "notes": notes})
            return
        for path, text in made.files.items():
            echo(f"# Add to {path}, for the workspace {made.workspace_id}:", bold=True)
            echo(f"{text}\n")
        for note in [*notes, "With --write, memhost adds this to the files for you."]:
            echo(f"# {note}")

    async def write(self) -> int:
        """Return the exit status. The agent stays connected even if a later step fails."""
        cmd, made = self.cmd, agents.setup_for(self.agent, self.cmd, self.author)
        others = [one for one in self._bound_agents if one != self.agent]
        binding = Binding(
            str(self._main), cmd.workspace, agents=sorted([self.agent, *others]), **made.place
        )
        wanted = made.settings
        if self._binding and replace(self._binding, agents=binding.agents) != binding:
            for other in others:  # or they would go on with the earlier memory
                wanted = wanted | agents.setup_for(other, cmd, self.author).settings
        warn(self._notes)
        self._change(wanted, binding, f"Connect {self._name} to {self._memory}?")
        status, advice, offers = 0, list[str](), [self._learn, self._sync]
        if laptop := await self._memory_so_far(binding):
            # Unless that is pushed, past sessions would bring back what the user has corrected.
            is_pushed = await self._push(laptop)
            offers = [self._learn] if is_pushed else []
            advice = self._advice_on_moving(laptop, binding, is_pushed)
        for step in offers:
            try:
                await step()
            except MemhostError as error:
                echo_error(f"{error}; run this command again to retry")
                status = 1
        self._say(f"\n{self._name} has a memory here: {self._memory}. Next:", bold=True)
        steps = [
            *made.notes,
            *advice,
            f"Start {self._name} in this repository, or restart it, and allow memhost if it asks.",
            'Tell it a rule, such as "Never push directly to main." Later sessions are told it.',
            "`memhost list` shows what is remembered, and `memhost doctor` checks the hooks.",
            f"Do not commit the change to {' or '.join(made.settings)}: it has local paths.",
        ]
        for one in steps:
            self._say(f"- {one}")
        self._finish(workspace_id=cmd.workspace, notes=made.notes + self._notes)
        return status

    def remove(self) -> None:
        others = [one for one in self._bound_agents if one != self.agent]
        binding = self._binding
        if binding and self.agent in binding.agents:
            binding = replace(binding, agents=others) if others else None
        nothing: dict[str, agents.Settings] = {name: {} for name in agents.FILES[self.agent]}
        self._change(nothing, binding, f"Disconnect {self._name}?")
        self._say(f"{self._name} is not connected here. What was learned is kept.")
        self._finish()

    @property
    def _name(self) -> str:
        return agents.NAMES[self.agent]

    @property
    def _gateway(self) -> str | None:
        """The workspace's URL, whether an option, a variable or the configuration gives it."""
        cmd = replace(self.cmd, token="unused")  # a token may be set only later
        with suppress(MemhostError):
            backend = choose(cmd.backends(load_config(cmd.config)), cmd.workspace)
            return backend.url if isinstance(backend, Endpoint) else None
        return cmd.url

    @property
    def _memory(self) -> str:
        url = self._gateway
        return f"the workspace {self.cmd.workspace}" + (f" at {url}" if url else "")

    @property
    def _bound_agents(self) -> list[str]:
        return self._binding.agents if self._binding else []

    def _say(self, text: str, **style: Any) -> None:
        if not self.cmd.as_json:
            echo(text, **style)

    def _finish(self, **fields: object) -> None:
        if self.cmd.as_json:
            print_json(fields | self._reply)

    def _agrees(self, question: str) -> bool:
        return self.answers.yes or confirm(question)

    def _change(
        self, wanted: dict[str, agents.Settings], binding: Binding | None, question: str
    ) -> None:
        """Plan every file first, so that one which cannot be changed leaves all as they are."""
        planned = (merging.plan(self._checkout, name, wanted[name]) for name in wanted)
        changes = [*filter(None, planned)]
        self._reply["changed"] = [change.name for change in changes]
        if not changes and binding == self._binding:
            self._say("Nothing needs to change.")
            return
        redactor = Redactor()  # the user's own entries may hold keys
        for line in (redactor.without_secrets(line) for one in changes for line in one.diff):
            if self.cmd.as_json:
                echo_aside(line)
            else:
                echo(line, fg=_COLOURS.get(line[:1]))
        if not self.answers.yes:
            require_consent(question)
        try:
            if binding:
                binding.save()
            elif self._binding:
                self._binding.remove()
        except OSError as error:
            message = f"the repository's workspace cannot be recorded: {error}"
            raise MemhostError(Code.STORE_UNAVAILABLE, message) from None
        for change in changes:
            change.apply()
        if changes:
            self._say(f"\nChanged {' and '.join(self._reply['changed'])}.")

    async def _memory_so_far(self, binding: Binding) -> Invocation | None:
        """Return what the repository has learned on this machine, if it now moves to a gateway."""
        old = self._binding
        if not (old and binding.url) or old.url:
            return None
        laptop = replace(self.cmd, workspace=old.workspace, data=old.data)
        with suppress(MemhostError):  # if it cannot be read, `push` will say why
            if not await has_memory(laptop):
                return None
        return laptop

    async def _push(self, laptop: Invocation) -> bool:
        # Other repositories may share that workspace, so --yes does not answer this.
        if self.answers.yes or self.answers.no_learn or self.cmd.as_json or not can_ask():
            return False
        try:
            pushed = await push_workspace(laptop, self.cmd, confirm, self.author)
        except MemhostError as error:
            echo_error(str(error))
            return False
        if pushed:
            print_pushed(self.cmd, laptop.workspace, pushed)
        return pushed is not None

    def _advice_on_moving(self, laptop: Invocation, binding: Binding, is_pushed: bool) -> list[str]:
        advice = []
        if not is_pushed:
            place = ["--data", laptop.data, "--url", binding.url or ""] if laptop.data else []
            words = shlex.join(["memhost", "push", "--from", laptop.workspace, *place])
            advice += [f"What was learned here before stays on this machine. `{words}` shares it."]
        if (self._checkout / "AGENTS.md").is_file():
            advice += ["`memhost sync AGENTS.md --adopt` puts that file in step with the team."]
        return advice

    async def _learn(self) -> None:
        cmd = self.cmd
        paths = [] if self.answers.no_learn else past_sessions(self._main)
        if not paths:
            self._say("No past session was learned from.")
            return
        where = f", and send them to {url}" if (url := self._gateway) else ""
        sessions = plural(len(paths), "past session")
        if not self._agrees(f"Learn from this repository's {sessions}{where}?"):
            return
        author = author_at(self._checkout, self.author)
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
        self._reply["learned"] = outcome._asdict()
        self._tell(outcome, sessions)

    def _tell(self, outcome: Outcome, sessions: str) -> None:
        learned = [one for one in outcome.learned or () if one.status == "open"]
        turns, records = plural(outcome.stored, "new turn"), plural(len(learned), "record")
        self._say(f"Read {turns} in {sessions}, and learned {records}{':' if learned else '.'}")
        for record in learned[:_RECORDS_SHOWN]:
            self._say(f"  {record.kind:9} {printable_line(record.title, 100)}")
        if outcome.remarks:
            self._say("New sessions are also told what you said in passing, such as:")
        for remark in outcome.remarks[:3]:
            self._say(f"  {printable_line(remark.text, 110)}")
        if outcome.unread:
            self._say('Ask the agent to "reflect on our past sessions", and it finds much more.')

    async def _sync(self) -> None:
        path = self._checkout / "AGENTS.md"
        # A link that came with the clone may lead anywhere, such as to `.env` or into `.git`.
        real = path.resolve() if path.is_file() else None
        is_own = real and real.is_relative_to(self._checkout) and real.suffix == ".md"
        if self.answers.no_sync or not is_own:
            return
        if not self._agrees(
            "Keep a block of AGENTS.md in step with the memory, as `memhost sync` does?"
        ):
            return
        async with open_person(self.cmd, self.author) as person:
            report = await sync_file(person.unbound, person.redactor, path, writer=person.client)
        self._reply["synced"] = report
        if not self.cmd.as_json:
            print_report(report, self.cmd.spelled("inbox"))
