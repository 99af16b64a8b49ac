"""The command line. This file declares the commands; each loads its code only when it runs."""

import sys
from collections.abc import Callable
from functools import reduce, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import click

_WORKSPACE = click.option(
    "-w", "--workspace", default="default", show_default=True, help="Workspace id."
)
_STORE = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--data", metavar="DIR", help="Data folder.  [env: MEMHOST_DATA]"),
    click.option("--database-url", metavar="URL", help="PostgreSQL.  [env: MEMHOST_DATABASE_URL]"),
    click.option("--config", metavar="FILE", help="TOML file.  [env: MEMHOST_CONFIG]"),
]
_LOCAL = [_WORKSPACE, *_STORE]
_GATEWAY = [
    click.option("--url", metavar="URL", help="A gateway.  [env: MEMHOST_URL]"),
    click.option("--token", metavar="TOKEN", help="Its token.  [env: MEMHOST_TOKEN]"),
]
_ANYWHERE = [*_LOCAL, *_GATEWAY]
_YES = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
_DRY_RUN = click.option("--dry-run", is_flag=True, help="Only say what it would do.")
_RUNTIME = click.option("--runtime", "runtime_id", metavar="ID", help="Only in this Runtime.")
_KINDS = ["summary", "decision", "request", "pattern", "skill", "episode", "knowledge", "schema"]

Declaration = Callable[..., None]


def _runs(target: str, common: list[Any] = _ANYWHERE) -> Callable[[Declaration], Declaration]:
    """Give a command the common options, and run it as `module.function` of this package."""

    def decorate(declaration: Declaration) -> Declaration:
        @wraps(declaration)
        def command(**arguments: Any) -> None:
            module, function = target.split(".")
            implementation = getattr(import_module(f"memhost.cli.{module}"), function)
            import_module("memhost.cli.invocation").invoke(implementation, arguments)

        for option in reversed(common):
            command = option(command)
        return command

    return decorate


def _choice(values: list[str]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def _or_standard_input(
    _context: click.Context, _argument: click.Parameter, text: str
) -> str | bytes:
    """Read before the event loop starts, while Ctrl-C can still interrupt it."""
    return sys.stdin.buffer.read() if text == "-" else text


def _limit(default: int) -> Callable[[Declaration], Declaration]:
    return click.option(
        "-n", "--limit", type=click.IntRange(1, 1000), default=default, show_default=True
    )


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="memhost")
def main() -> None:
    """Shared long-term memory for teams of AI agents.

    Start with `memhost ingest FOLDER`, then `memhost query TEXT`.
    """


@main.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@_runs("ingest.ingest")
def ingest() -> None:
    """Learn from transcripts, and print what was learned.

    PATHS are files or folders: Claude Code, Codex, OpenAI-style, Anthropic-style and plain chat
    transcripts, or JSON Lines of observations. Only what is new in them is added.
    """


@main.command()
@click.argument("text", nargs=-1, required=True)
@click.option("-k", "--kind", "kinds", multiple=True, type=_choice([*_KINDS, "observation"]))
@_limit(10)
@_runs("reading.query")
def query() -> None:
    """Search records and turns. An empty TEXT lists the newest."""


@main.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--budget", type=click.IntRange(1), default=2000, show_default=True, help="Tokens.")
@_runs("reading.context")
def context() -> None:
    """Print what an agent should know for a task."""


@main.command()
@click.argument("kind", type=_choice(_KINDS), metavar="KIND")
@click.argument("slug")
@click.option("--revision", type=click.IntRange(1), help="An earlier revision.")
@_runs("reading.show")
def show() -> None:
    """Print a record and its evidence."""


@main.command("list")
@click.option("-k", "--kind", "kinds", multiple=True, type=_choice(_KINDS))
@click.option("--deleted", is_flag=True, help="List the deleted records instead.")
@_runs("reading.list_records")
def list_records() -> None:
    """List the records."""


@main.command()
@_runs("status.status")
def status() -> None:
    """Show what the workspace holds, its backlog and its spend."""


@main.command()
@click.option("--action", "actions", multiple=True, help="Only this action, such as consolidation.")
@_limit(50)
@_runs("reading.audit")
def audit() -> None:
    """Show the latest entries of the audit log."""


@main.command()
@click.argument("operation")
@click.argument("request", metavar="[JSON]", default="{}", callback=_or_standard_input)
@_runs("call.call")
def call() -> None:
    """Perform any operation, and print its reply.

    `-` reads the JSON from standard input. `memhost call workspace.describe` lists the operations.
    """


@main.command()
@_runs("reading.workers")
def workers() -> None:
    """Show each Worker's last contact, contributions and rejections."""


@main.command()
@click.option("--after", type=click.IntRange(0), metavar="ID", help="Start past this audit entry.")
@_runs("upkeep.watch")
def watch() -> None:
    """Follow the runs, and whatever needs attention, until Ctrl-C."""


@main.command()
@click.argument("kind", type=_choice(_KINDS), metavar="KIND")
@click.argument("slug")
@_runs("provenance.why")
def why() -> None:
    """Show the quotes, Workers, turns and runs behind a record, and what it replaced."""


@main.command()
@click.option("--run", "run_id", metavar="ID", help="A run, as `why` and `audit` name it.")
@click.option("--worker", "worker_id", metavar="ID", help="All that a Worker contributed.")
@_RUNTIME
@_DRY_RUN
@_YES
@_runs("provenance.undo")
def undo() -> None:
    """Revert a run or a Worker, as new revisions. What others support or changed since stays."""


@main.command()
@click.option(
    "--text", callback=_or_standard_input, help="`-` keeps it out of the shell's history."
)
@click.option("--worker", "worker_id", metavar="ID")
@click.option("--session", "session_id", metavar="ID")
@_RUNTIME
@_DRY_RUN
@_YES
@_runs("provenance.erase")
def erase() -> None:
    """Remove text, a Worker or a session from everything, history included, and verify it."""


@main.command()
@_runs("upkeep.hints")
def hints() -> None:
    """List the records that could be tidied, and what the pipeline will do about each."""


@main.group()
def staging() -> None:
    """See and clear what waits for consolidation, and what was set aside."""


@staging.command("list")
@_runs("upkeep.list_staging")
def list_staging() -> None:
    """List the staging entries, and the observations that extraction failed on."""


@staging.command("drop")
@click.argument("entry_ids", nargs=-1, type=click.IntRange(0), metavar="[ID]...")
@click.option("--invalid", is_flag=True, help="Every invalid entry.")
@_YES
@_runs("upkeep.drop")
def drop_staging() -> None:
    """Remove staging entries for good."""


@staging.command("retry")
@_runs("upkeep.retry")
def retry_staging() -> None:
    """Try again what was set aside."""


@main.command()
@click.option("--bind", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8420]")
@click.option("--certfile", metavar="FILE", help="Serve TLS with this certificate, in PEM.")
@click.option("--keyfile", metavar="FILE", help="The certificate's key.")
@_runs("serve.serve", _LOCAL)
def serve() -> None:
    """Serve the store's workspaces over HTTP, until SIGTERM or Ctrl-C."""


def _target(default: str) -> Callable[[Declaration], Declaration]:
    return click.option("-w", "--workspace", "target", help=f"Workspace id.  [default: {default}]")


@main.command()
@click.argument("path", type=click.Path(readable=False))  # as typed: a last slash means a folder
@click.option("--all", "everything", is_flag=True, help="Every workspace and the tokens.")
@_YES
@_runs("backups.backup")
def backup() -> None:
    """Save a workspace to the file PATH, or with --all everything to the folder PATH.

    Hosts can go on serving. A backup of either store can be restored to either.
    """


@main.command()
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@_target("the one that was saved")
@_YES
@_runs("backups.restore", [*_STORE, *_GATEWAY])
def restore() -> None:
    """Put a backup, or a folder of them, in the store. It asks before it replaces a workspace."""


@main.command()
@_target("all of the store's")
@click.option("--repair", is_flag=True, help="First make the search index and counters anew.")
@_runs("doctor.doctor", [*_STORE, *_GATEWAY])
def doctor() -> None:
    """Check the configuration, integrity, index and stuck work, and say what to do."""


@main.group()
def token() -> None:
    """Manage the gateway's tokens. This needs the store itself."""


@token.command("create")
@click.option("--runtime", required=True, metavar="ID", help="The Runtime that it speaks for.")
@click.option(
    "-w",
    "--workspace",
    "workspaces",
    multiple=True,
    default=["default"],
    show_default=True,
    help="A workspace, or a prefix such as 'team-*'. Repeatable.",
)
@click.option(
    "--allow",
    default="observe,read,write",
    show_default=True,
    help="Any of observe, read, write, maintain, admin and metrics.",
)
@click.option(
    "--worker", "workers", multiple=True, metavar="ID", help="Only this Worker. Repeatable."
)
@click.option("--expires", metavar="SPAN", help="Such as 12h or 30d.  [default: never]")
@_runs("tokens.create", _STORE)
def create_token() -> None:
    """Make a token, and print it alone. It cannot be shown again."""


@token.command("list")
@_runs("tokens.list_tokens", _LOCAL)
def list_tokens() -> None:
    """List the tokens, without their secrets."""


@token.command("revoke")
@click.argument("which", metavar="ID_OR_TOKEN")
@_runs("tokens.revoke", _LOCAL)
def revoke_token() -> None:
    """Revoke a token. A running gateway refuses it from its next request."""


@main.group()
def bench() -> None:
    """Measure memhost beside a baseline, in a scratch folder."""


def _load_options(observations: int) -> Callable[[Declaration], Declaration]:
    options = [
        click.option("--workers", type=click.IntRange(1, 10_000), default=64, show_default=True),
        click.option(
            "--observations",
            type=click.IntRange(64, 10**6),
            default=observations,
            show_default=True,
        ),
        click.option("--runs", type=click.IntRange(1, 100), default=5, show_default=True),
        click.option(
            "--scratch",
            type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
            help="A folder on the disk to measure.  [default: the temporary folder]",
        ),
    ]
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


@bench.command("ingest")
@_load_options(12_800)
@_runs("bench.ingest", _LOCAL)
def bench_ingest() -> None:
    """Ingest rate with extraction paused, beside bare batched SQL."""


@bench.command("remote")
@_load_options(6400)
@_runs("bench.remote", _LOCAL)
def bench_remote() -> None:
    """Ingest rate through a gateway on loopback, beside an empty route."""
