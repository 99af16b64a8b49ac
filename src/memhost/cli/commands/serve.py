"""`memhost serve` and `mcp`: run the servers."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import BY_REPOSITORY, WHOLE_STORE, async_command, is_given
from memhost.cli.output import print_json
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation


@main.command()
@click.option("--bind", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8420]")
@click.option("--certfile", metavar="FILE", help="Serve TLS with this certificate, in PEM.")
@click.option("--keyfile", metavar="FILE", help="The certificate's key.")
@click.option(
    "--processes",
    type=click.IntRange(1, 128),
    metavar="N",
    help="Answer from N processes, to use N cores.  [default: 1]",
)
@async_command(WHOLE_STORE)
async def serve(cmd: Invocation, **flags: str | int | None) -> None:
    """Serve the store's workspaces over HTTP, until SIGTERM or Ctrl-C."""
    import signal

    import trio

    from memhost.gateway.app import serve as serve_gateway
    from memhost.gateway.console import CONSOLE_PATH
    from memhost.gateway.process_setup import set_up_process
    from memhost.gateway.processes.parent import serve_in_processes
    from memhost.host.configuration import load_config

    config = load_config(cmd.config)
    given = {name: value for name, value in flags.items() if value is not None}
    config = config.model_copy(update={"gateway": config.gateway.model_copy(update=given)})
    set_up_process()
    stopping = trio.Event()

    async def serve_here(task_status: trio.TaskStatus[str]) -> None:
        async with cmd.local_host(config, short_lived=False) as host:
            await serve_gateway(host, stopping, task_status=task_status)

    async def stop_on_signal() -> None:
        await anext(signals)
        stopping.set()

    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_on_signal)
            if config.gateway.processes == 1:
                url = await nursery.start(serve_here)
            else:
                url = await nursery.start(serve_in_processes, config, cmd.store, stopping)
            if stopping.is_set():
                return
            console = url + CONSOLE_PATH
            if cmd.as_json:
                print_json({"url": url, "console": console}, compact=True)
            else:
                click.echo(f"memhost is serving on {url}\nThe console is at {console}")


@main.command()
@click.option(
    "--worker", "worker_id", metavar="ID", help="Record turns and writes as this Worker's."
)
@click.option(
    "--also-reads",
    multiple=True,
    metavar="ID",
    help="Let the tools read this workspace too, or those with a prefix such as team-*.",
)
@click.option("--person", metavar="NAME", help="Whom the tools serve.  [default: git's user.name]")
@click.option(
    "--tools",
    multiple=True,
    metavar="GROUP,...",
    help="Offer only these of core, records, knowledge, schemas, tickets, workflows and turns.",
)
@BY_REPOSITORY
@async_command()
async def mcp(
    cmd: Invocation,
    by_repository: bool,
    worker_id: str | None,
    also_reads: tuple[str, ...],
    person: str | None,
    tools: tuple[str, ...],
) -> None:
    """Serve the workspace's tools over MCP, on standard input and output."""
    from memhost.client.tools.groups import tool_prefixes
    from memhost.client.tools.toolset import workspace_patterns
    from memhost.host.configuration import require_extra
    from memhost.interop.authors import author_at, name_to_act_as
    from memhost.types.base import new_id

    prefixes = tool_prefixes(tools)
    require_extra("mcp", "`memhost mcp`", "mcp")
    from memhost.interop.mcp import serve_stdio

    if by_repository and not is_given("workspace"):
        cmd = cmd.for_project()
    async with cmd.host(short_lived=False) as host:
        session_id = new_id("ses")
        client = host.client(
            cmd.workspace, worker_id=worker_id, session_id=session_id, also_reads="*"
        )
        find_person = partial(name_to_act_as, client, host.redactor, author_at(Path(), person))
        await serve_stdio(client, workspace_patterns(also_reads), prefixes, find_person)
