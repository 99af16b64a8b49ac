"""The root command, and the options that several share."""

import sys
from collections.abc import Callable
from functools import reduce, wraps
from importlib import import_module
from typing import Any

import click

from memhost.cli.commands.listing import SectionedListing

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
# These commands take -w like the rest, but it narrows nothing, so their help does not offer it.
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

Declaration = Callable[..., None]


def runs(target: str, common: list[Any] = ANYWHERE) -> Callable[[Declaration], Declaration]:
    """Give a command the common options, and run it as `module.function` of this package."""

    def decorate(declaration: Declaration) -> Declaration:
        @wraps(declaration)
        def command(**arguments: Any) -> None:
            module, function = target.split(".")
            implementation = getattr(import_module(f"memhost.cli.{module}"), function)
            import_module("memhost.cli.invocation").invoke(implementation, arguments)

        return together(*common)(command)

    return decorate


def together(
    *options: Callable[[Declaration], Declaration],
) -> Callable[[Declaration], Declaration]:
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def choice(values: list[str]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def or_standard_input(
    _context: click.Context, _argument: click.Parameter, text: str
) -> str | bytes:
    """Read before the event loop starts, while Ctrl-C can still interrupt it."""
    return sys.stdin.buffer.read() if text == "-" else text


def limit(default: int) -> Callable[[Declaration], Declaration]:
    return click.option(
        "-n", "--limit", type=click.IntRange(1, 1000), default=default, show_default=True
    )


@click.group(
    cls=SectionedListing,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="memhost")
def main() -> None:
    """Shared long-term memory for teams of AI agents.

    Start with `memhost ingest FOLDER`, then `memhost query TEXT`.
    """
