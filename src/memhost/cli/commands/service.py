"""`memhost run`, `ps`, `stop` and `restart`: host a team of Workers, and operate it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from memhost.cli import output
from memhost.cli.options import RUNTIME, async_command
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.client.workspace_client import WorkspaceClient
    from memhost.types.workers import Order, WorkerState

_POLL_SECONDS = 0.1
_WAIT = click.option(
    "--wait",
    "seconds",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for its Runtime to do it. With 0, only give the order.",
)


@main.command()
@click.option("--bind", metavar="HOST:PORT", help="Also serve the gateway there.")
@click.option(
    "--runtime", "runtime_id", metavar="ID", help="This Runtime's id, if it has no token."
)
@click.option("--until-done", is_flag=True, help="Exit once all have ended, with 1 if any failed.")
@async_command()
async def run(cmd: Invocation, bind: str | None, runtime_id: str | None, until_done: bool) -> int:
    """Host the Workers that --config declares, until SIGTERM or Ctrl-C. SIGHUP rereads the file."""
    from memhost.cli.running import Service

    return await Service(cmd, bind, runtime_id, until_done).run()


@main.command()
@async_command()
async def ps(cmd: Invocation) -> None:
    """List the Workers of every Runtime, with their states, restarts and last errors."""
    async with cmd.client(paused=True) as client:
        await cmd.report_all(client.ps, _print_states)


def _print_states(workers: Sequence[WorkerState]) -> None:
    rows = [
        (
            w.worker_id,
            w.runtime_id,
            w.state,
            output.timestamp(w.since),
            w.restarts,
            w.last_error or "",
        )
        for w in workers
    ]
    headings = ["worker", "runtime", "state", "since", "restarts", "last error"]
    output.table(headings, rows, if_empty="No Worker has run in this workspace.")


@main.command()
@click.argument("worker_id", metavar="ID")
@RUNTIME
@_WAIT
@async_command()
async def stop(cmd: Invocation, worker_id: str, runtime_id: str | None, seconds: float) -> int:
    """Stop a Worker, wherever it runs, and release its tickets."""
    return await _order(cmd, "stop", worker_id, runtime_id, seconds)


@main.command()
@click.argument("worker_id", metavar="ID")
@RUNTIME
@_WAIT
@async_command()
async def restart(cmd: Invocation, worker_id: str, runtime_id: str | None, seconds: float) -> int:
    """Restart a Worker, wherever it runs, also one that was stopped or given up."""
    return await _order(cmd, "restart", worker_id, runtime_id, seconds)


async def _order(
    cmd: Invocation, order: Order, worker_id: str, runtime_id: str | None, seconds: float
) -> int:
    import anyio

    async with cmd.client(paused=True) as client:
        give = client.stop_worker if order == "stop" else client.restart_worker
        now = before = await give(worker_id, runtime_id=runtime_id)
        # Seeing needs `read`, which a token that may only act lacks.
        waits = seconds > 0 and "worker.ps" in (await client.describe()).capabilities
        with anyio.move_on_after(seconds if waits else 0):
            while not _is_done(order, before, now):
                await anyio.sleep(_POLL_SECONDS)
                now = await _state_of(client, before)
    is_done = _is_done(order, before, now)
    done = f"is {now.state}" if order == "stop" else f"was restarted, and is {now.state}"
    outcome = done if is_done else f"was ordered to {order}, and is still {now.state}"
    cmd.report(now, lambda _: output.echo(f"{now.worker_id} {outcome}."))
    return int(waits and not is_done)


def _is_done(order: Order, before: WorkerState, now: WorkerState) -> bool:
    if order == "restart":
        return now.restarts > before.restarts
    return now.state in ("stopped", "finished", "failed")


async def _state_of(client: WorkspaceClient, worker: WorkerState) -> WorkerState:
    from memhost.client.paging import every

    name = (worker.worker_id, worker.runtime_id)
    found = (one for one in await every(client.ps) if (one.worker_id, one.runtime_id) == name)
    return next(found, worker)
