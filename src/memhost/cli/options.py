"""The options that several commands share, and the decorator that runs a command."""

import os
import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from glob import glob
from pathlib import Path
from typing import Any

import click

from memhost.cli import completion

WORKSPACE = click.option(
    "-w",
    "--workspace",
    metavar="ID",
    default="default",
    help="Workspace id.  [default: the one that this repository is set up for, or else default]",
    shell_complete=completion.workspaces,
)
STORE = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option(
        "--data",
        metavar="DIR",
        help="Data folder.  [env: MEMHOST_DATA]",
        shell_complete=completion.paths("dir"),
    ),
    click.option("--database-url", metavar="URL", help="PostgreSQL.  [env: MEMHOST_DATABASE_URL]"),
    click.option(
        "--config",
        metavar="FILE",
        help="TOML file.  [env: MEMHOST_CONFIG]",
        shell_complete=completion.paths("file"),
    ),
]
LOCAL = [WORKSPACE, *STORE]
# For commands that act on the whole store. They accept -w but ignore it, so their help hides it.
WHOLE_STORE = [click.option("-w", "--workspace", default="default", hidden=True), *STORE]
GATEWAY = [
    click.option("--url", metavar="URL", help="A gateway.  [env: MEMHOST_URL]"),
    click.option("--token", metavar="TOKEN", help="Its token.  [env: MEMHOST_TOKEN]"),
]
ANYWHERE = [*LOCAL, *GATEWAY]
YES = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
DRY_RUN = click.option("--dry-run", is_flag=True, help="Only say what it would do.")
RUNTIME = click.option("--runtime", "runtime_id", metavar="ID", help="Only in this Runtime.")
BY_REPOSITORY = click.option(
    "--by-repository",
    is_flag=True,
    help="Without -w, give a repository that is not set up a workspace of its own.",
)
AUTHOR = click.option("--author", metavar="NAME", help="Your name.  [default: git's user.name]")
PERSON = click.option("--person", metavar="NAME", help="Leave out what is personal to others.")
AGENTS = ["claude-code", "codex", "gemini"]
KINDS = [
    "summary",
    "decision",
    "request",
    "pattern",
    "skill",
    "episode",
    "knowledge",
    "schema",
    "ticket",
    "objective",
    "workflow",
    "document",
]

_WINDOWS = sys.platform == "win32"

Callback = Callable[..., None]
Body = Callable[..., Awaitable[int | None] | int | None]


def async_command(shared: list[Any] = ANYWHERE) -> Callable[[Body], Callback]:
    """Add the `shared` options to a command, and run its body, under Trio if it is async.

    The body takes an `Invocation` and the command's own arguments. It may return an exit status.
    """

    def decorate(body: Body) -> Callback:
        @wraps(body)
        def callback(**arguments: Any) -> None:
            context = click.get_current_context()
            if context.invoked_subcommand:
                # A group's options count as its subcommand's, as in `inbox -w shop approve`.
                given = {name: arguments[name] for name in arguments if is_given(name)}
                context.default_map = {context.invoked_subcommand: given}
                return
            from memhost.cli.invocation import invoke

            invoke(body, with_binding(arguments))

        return combine(*shared)(callback)

    return decorate


def is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source not in (None, click.core.ParameterSource.DEFAULT)


def with_binding(arguments: dict[str, Any]) -> dict[str, Any]:
    """Fill in the workspace and the gateway or store that this repository is set up for."""
    from memhost.interop.setup import bindings
    from memhost.types.diagnostics import MemhostError

    try:
        return bindings.with_defaults(arguments, Path(), names_workspace=is_given("workspace"))
    except MemhostError as error:
        raise click.ClickException(str(error)) from None


def combine(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Make one decorator of several options. The help lists them in this order."""

    def decorate(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(callback)
        return callback

    return decorate


def choice(values: list[str]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


class UserPath(click.Path):
    """A path whose `~` is expanded on Windows, where the shell leaves that to the program."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(_with_home(value) if _WINDOWS else value, param, ctx)


class Paths(click.Argument):
    """Any number of paths, whose wildcards are expanded on Windows."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if _WINDOWS and isinstance(value, tuple | list):
            value = [path for pattern in value for path in _matching(_with_home(pattern))]
        return super().type_cast_value(ctx, value)


def _with_home(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (`Path` would drop a trailing slash)


def _matching(pattern: str) -> list[str]:
    if os.path.lexists(pattern):  # a real name may have brackets
        return [pattern]
    return sorted(glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207


def or_standard_input(context: click.Context, _argument: click.Parameter, text: str) -> str | bytes:
    """Read standard input for `-`. It runs before the event loop, so Ctrl-C can interrupt it."""
    return sys.stdin.buffer.read() if text == "-" and not context.resilient_parsing else text


def limit(default: int) -> Callable[[Callback], Callback]:
    return click.option(
        "-n", "--limit", type=click.IntRange(1, 1000), default=default, show_default=True
    )


RECORD = combine(click.argument("kind", type=choice(KINDS), metavar="KIND"), click.argument("slug"))


class _KindOrWord(click.types.StringParamType):
    """The first word of a record's name, which may be its kind."""

    choices = KINDS


def record_words(among: completion.Among = "live") -> Callable[[Callback], Callback]:
    """Add the arguments that name a record, and pass them on as one text, `words`."""
    complete = completion.records(among)
    arguments = combine(
        click.argument("first", type=_KindOrWord(), metavar="RECORD", shell_complete=complete),
        click.argument("rest", nargs=-1, metavar="[WORDS]...", shell_complete=complete),
    )

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def joined(first: str, rest: tuple[str, ...], **others: Any) -> None:
            if not (words := " ".join(" ".join([first, *rest]).split())):
                raise click.UsageError("give a record's slug, or a few of its words")
            callback(words=words, **others)

        return arguments(joined)

    return decorate
