"""The options that several commands share, and the decorator that runs a command."""

import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import click

WORKSPACE = click.option(
    "-w", "--workspace", metavar="ID", default="default", show_default=True, help="Workspace id."
)
STORE = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--data", metavar="DIR", help="Data folder.  [env: MEMHOST_DATA]"),
    click.option("--database-url", metavar="URL", help="PostgreSQL.  [env: MEMHOST_DATABASE_URL]"),
    click.option("--config", metavar="FILE", help="TOML file.  [env: MEMHOST_CONFIG]"),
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

Callback = Callable[..., None]
Body = Callable[..., Awaitable[int | None]]


def async_command(shared: list[Any] = ANYWHERE) -> Callable[[Body], Callback]:
    """Add the `shared` options to a command, and run its body under Trio.

    The body takes an `Invocation` and the command's own arguments. It may return an exit status.
    """

    def decorate(body: Body) -> Callback:
        @wraps(body)
        def callback(**arguments: Any) -> None:
            from memhost.cli.invocation import invoke

            invoke(body, arguments)

        return combine(*shared)(callback)

    return decorate


def combine(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Make one decorator of several options. The help lists them in this order."""

    def decorate(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(callback)
        return callback

    return decorate


def choice(values: list[str]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def or_standard_input(
    _context: click.Context, _argument: click.Parameter, text: str
) -> str | bytes:
    """Read standard input for `-`. It runs before the event loop, so Ctrl-C can interrupt it."""
    return sys.stdin.buffer.read() if text == "-" else text


def limit(default: int) -> Callable[[Callback], Callback]:
    return click.option(
        "-n", "--limit", type=click.IntRange(1, 1000), default=default, show_default=True
    )


RECORD = combine(click.argument("kind", type=choice(KINDS), metavar="KIND"), click.argument("slug"))
