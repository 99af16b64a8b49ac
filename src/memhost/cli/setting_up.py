"""The steps of `memhost setup`: the agent's files, the binding, and what to do next."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from memhost.cli.invocation import Invocation
from memhost.cli.output import (
    echo,
    echo_aside,
    print_json,
    require_consent,
    warn,
)
from memhost.cli.setup_offers import Answers, Offers
from memhost.host.configuration import load_config
from memhost.host.routing import Endpoint, choose
from memhost.interop.hooks.target import Target
from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.interop.setup import agents, merging
from memhost.interop.setup.bindings import Binding, binding_at
from memhost.interop.setup.pasted import hook_targets
from memhost.redaction.redactor import Redactor
from memhost.types.diagnostics import Code, MemhostError

_COLOURS = {"+": "green", "-": "red"}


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
        is_remote = "url" in made.place
        leaving = self._local_memory() if is_remote else None
        moved_from = leaving or (self._binding.moved_from if self._binding and is_remote else None)
        binding = Binding(
            str(self._main),
            cmd.workspace,
            agents=sorted([self.agent, *others]),
            moved_from=moved_from,
            **made.place,
        )
        wanted = made.settings
        if self._binding and replace(self._binding, agents=binding.agents) != binding:
            for other in others:  # or they would go on with the earlier memory
                wanted = wanted | agents.setup_for(other, cmd, self.author).settings
        warn(self._notes)
        self._change(wanted, binding, f"Connect {self._name} to {self._memory}?")
        offers = Offers(cmd, self.answers, self.author, self._checkout, self._main, self._gateway)
        status = await offers.make(moved_from, is_moving=bool(leaving))
        self._reply |= offers.reply
        self._say(f"\n{self._name} has a memory here: {self._memory}. Next:", bold=True)
        steps = [
            *made.notes,
            *offers.advice,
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

    def _local_memory(self) -> dict[str, str] | None:
        """Return the workspace on this machine that the repository uses, if it uses one."""
        if self._binding:
            used = [Target(self._binding.workspace, self._binding.data, url=self._binding.url)]
        else:
            used = [one for agent in agents.NAMES for one in hook_targets(self._checkout, agent)]
        local = next((one for one in used if not (one.url or one.database_url)), None)
        if not local:
            return None
        return {"workspace": local.workspace} | ({"data": local.data} if local.data else {})
