"""`memhost hook` and `memhost setup`: connect a coding agent."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from memhost.cli import completion
from memhost.cli.options import (
    AGENTS,
    ANYWHERE,
    AUTHOR,
    BY_REPOSITORY,
    GATEWAY,
    STORE,
    YES,
    async_command,
    choice,
    combine,
    is_given,
)
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation


@main.command()
@click.option(
    "--budget",
    type=click.IntRange(1, 100_000),
    help="Tokens of context.  [default: 2000 at the start, 800 for a prompt]",
)
@click.option(
    "--deadline",
    type=click.FloatRange(0, 3600, min_open=True),
    metavar="SECONDS",
    help="When to give up.  [default: 2.5 to 10, by event]",
)
@combine(BY_REPOSITORY, AUTHOR, *ANYWHERE)
def hook(
    budget: int | None, deadline: float | None, by_repository: bool, as_json: bool, **target: Any
) -> None:
    """Answer a hook event of Claude Code, Codex or Gemini CLI on standard input.

    Prints context at SessionStart, SubagentStart and UserPromptSubmit. Ingests new turns at Stop,
    SubagentStop, PreCompact and SessionEnd. `memhost setup` connects an agent to it.
    """
    from memhost.interop.hooks.runner import Choice, run_hook
    from memhost.types import NO_HOOKS

    if not os.environ.get(NO_HOOKS):
        unnamed: Choice = "by_repository" if by_repository else "bound"
        run_hook(target, budget, deadline, "named" if is_given("workspace") else unnamed)


@main.command()
@click.argument("agent", type=choice(AGENTS), metavar="AGENT")
@click.option("--write", is_flag=True, help="Show the change to the agent's files, and make it.")
@click.option("--remove", is_flag=True, help="Take it back. The memory stays.")
@click.option("--no-learn", is_flag=True, help="Do not offer to learn from past sessions.")
@click.option("--no-sync", is_flag=True, help="Do not offer to sync AGENTS.md.")
@click.option(
    "-w",
    "--workspace",
    default="default",
    help="Workspace id.  [default: the one that it is set up for, or else the repository's name]",
    shell_complete=completion.workspaces,
)
@combine(YES, AUTHOR)
@async_command([*STORE, *GATEWAY])
def setup(
    cmd: Invocation, agent: str, write: bool, remove: bool, author: str | None, **answers: bool
) -> int | None:
    """Give a coding agent in this repository a memory.

    AGENT is claude-code, codex or gemini. Without --write it only prints the configuration. With
    it, every command run in the repository then uses its workspace. No token is printed or written.
    """
    from memhost.cli.invocation import run_in_trio
    from memhost.cli.setting_up import SettingUp
    from memhost.cli.setup_offers import Answers

    setting_up = SettingUp(cmd, agent, Answers(**answers), author)
    if remove:
        setting_up.remove()
        return 0
    setting_up.choose_workspace(is_named=is_given("workspace"))
    if not write:
        setting_up.print()
        return 0
    return run_in_trio(setting_up.write)


def _never_block_an_agent(command: click.Command) -> None:
    """Exit with 1 on a usage error. On click's 2, an agent drops the prompt or refuses to stop."""
    parse = command.parse_args

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        is_a_hook = command is hook or "hook" in args
        try:
            return parse(ctx, args)
        except click.UsageError as error:
            raise click.ClickException(error.format_message()) if is_a_hook else error from None

    command.parse_args = parse_args  # type: ignore[method-assign]


_never_block_an_agent(hook)
_never_block_an_agent(main)  # for options that were put before the command
