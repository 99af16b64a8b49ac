"""Commands for coding agents."""

from importlib import import_module
from typing import Any

import click

from memhost.cli.commands.common import ANYWHERE, GATEWAY, STORE, choice, main, together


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
@together(*ANYWHERE)
def hook(as_json: bool, **arguments: Any) -> None:
    """Answer a Claude Code or Codex hook event on standard input.

    Prints context at SessionStart and UserPromptSubmit, and ingests the transcript's new turns at
    Stop, PreCompact and SessionEnd. `memhost setup` prints the configuration.
    """
    import_module("memhost.cli.hooks").hook(**arguments)


@main.command()
@click.argument("agent", type=choice(["claude-code", "codex"]), metavar="AGENT")
@click.option("-w", "--workspace", help="Workspace id.  [default: the repository's name]")
@together(*STORE, *GATEWAY)
def setup(**arguments: Any) -> None:
    """Print the configuration that gives a coding agent this memory.

    AGENT is claude-code or codex. No file is changed, and no token is printed.
    """
    import_module("memhost.cli.setup").setup(**arguments)


def _never_block_an_agent(command: click.Command) -> None:
    """Wrong usage exits with 2, at which an agent drops the prompt or refuses to stop."""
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
