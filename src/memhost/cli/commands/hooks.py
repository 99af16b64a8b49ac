"""`memhost hook` and `memhost setup`: connect a coding agent."""

import os
from pathlib import Path
from typing import Any

import click

from memhost.cli import completion
from memhost.cli.options import ANYWHERE, AUTHOR, GATEWAY, STORE, choice, combine
from memhost.cli.output import echo, echo_error, print_json
from memhost.cli.root import main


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
@combine(AUTHOR, *ANYWHERE)
def hook(budget: int | None, deadline: float | None, as_json: bool, **target: Any) -> None:
    """Answer a Claude Code or Codex hook event on standard input.

    Prints context at SessionStart, SubagentStart and UserPromptSubmit. Ingests new turns at Stop,
    SubagentStop, PreCompact and SessionEnd. `memhost setup` prints the configuration.
    """
    from memhost.interop.hooks.runner import run_hook
    from memhost.types import NO_HOOKS

    if not os.environ.get(NO_HOOKS):
        run_hook(target, budget, deadline)


@main.command()
@click.argument("agent", type=choice(["claude-code", "codex"]), metavar="AGENT")
@click.option(
    "-w",
    "--workspace",
    help="Workspace id.  [default: the repository's name]",
    shell_complete=completion.workspaces,
)
@combine(AUTHOR, *STORE, *GATEWAY)
def setup(
    agent: str, workspace: str | None, author: str | None, as_json: bool, **target: Any
) -> None:
    """Print the configuration that gives a coding agent this memory.

    AGENT is claude-code or codex. None of the agent's files is changed, and no token is printed.
    """
    from memhost.interop.hooks.setup import choose_workspace, setup_for
    from memhost.interop.hooks.target import Target
    from memhost.types.base import check_workspace_id
    from memhost.types.diagnostics import MemhostError

    try:
        name, notes = workspace, list[str]()
        if name is None:
            name, notes = choose_workspace(Path.cwd(), Target(**target))
        made = setup_for(agent, Target(check_workspace_id(name), **target), author)
        made.notes.extend(notes)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--workspace") from None
    except MemhostError as error:
        if as_json:
            print_json(error.diagnostic)
        echo_error(str(error))
        raise SystemExit(1) from None
    if as_json:
        print_json(made)
        return
    for path, text in made.files.items():
        echo(f"# Add to {path}, for the workspace {name}:", bold=True)
        echo(f"{text}\n")
    for note in made.notes:
        echo(f"# {note}")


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
