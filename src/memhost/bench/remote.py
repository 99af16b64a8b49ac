"""`memhost bench remote`: times remote Workers, beside an empty route called once a turn."""

import gc
import os
import ssl
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anyio
import httpx
from anyio.streams.buffered import BufferedByteReceiveStream

from memhost.bench import load
from memhost.bench.ingest import WORKSPACE, IngestFigures, Series
from memhost.host.host import Host, open_host
from memhost.types.grants import Permission

PAUSED = {"pipeline": {"paused": True}}


async def bench_remote(
    workers: int, observations: int, runs: int, parent: Path | None
) -> IngestFigures:
    turns = load.turn_texts(observations)
    baselines, push, turn = [], Series(recorded=False), Series(recorded=True)
    for _ in range(runs):
        await through_a_gateway(push, turns, workers, parent)
        baselines.append(await empty_route_rate(turns, workers))
        await through_a_gateway(turn, turns, workers, parent)
    return IngestFigures.of(workers, observations, baselines, push, turn)


@asynccontextmanager
async def _server(
    *arguments: str,
    environment: Mapping[str, str] | None = None,
    own_session: bool = False,
    on_start: Callable[[int], object] = lambda pid: None,
) -> AsyncIterator[str]:
    """Run a server process on loopback, and yield the URL that ends its first line of output."""
    command = [sys.executable, "-m", *arguments]
    async with await anyio.open_process(
        command,
        stdin=None,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=own_session,
    ) as process:
        try:
            on_start(process.pid)
            assert process.stdout
            line = await BufferedByteReceiveStream(process.stdout).receive_until(b"\n", 1000)
            yield line.decode().split()[-1]
        finally:
            process.terminate()


@asynccontextmanager
async def gateway_url(
    folder: Path, database_url: str | None, settings: str, **options: Any
) -> AsyncIterator[tuple[str, Host]]:
    """Start a gateway process, and yield its URL and a host on its store."""
    with TemporaryDirectory(prefix="memhost-bench-") as scratch:
        await (config := anyio.Path(scratch, "memhost.toml")).write_text(settings, "utf-8")
        # Pass the store in the environment, because other users can read a process's flags.
        store = {"MEMHOST_DATA": str(folder), "MEMHOST_DATABASE_URL": database_url or ""}
        serve = ("memhost", "serve", "--bind", "127.0.0.1:0", "--config", str(config))
        async with (
            open_host(folder, database_url=database_url, config=PAUSED) as owner,
            _server(*serve, environment=os.environ | store, **options) as url,
        ):
            yield url, owner


@asynccontextmanager
async def gateway(
    folder: Path,
    database_url: str | None,
    settings: str,
    workspaces: str,
    *,
    own_session: bool = False,
    on_start: Callable[[int], object] = lambda pid: None,
) -> AsyncIterator[Host]:
    """Start a gateway process, and yield a Runtime whose token is revoked afterwards.

    With `own_session`, Ctrl-C does not reach the gateway, so clean-up can still go through it.
    `on_start` is given the gateway's process id.
    """
    serving = gateway_url(
        folder, database_url, settings, own_session=own_session, on_start=on_start
    )
    async with serving as (url, owner):
        token, _ = await owner.tokens.create("bench", [workspaces], Permission)
        try:
            async with open_host(url=url, token=token, config={}) as runtime:
                yield runtime
        finally:
            with anyio.CancelScope(shield=True):
                await owner.tokens.revoke(token)


async def through_a_gateway(
    series: Series, turns: Sequence[load.TurnText], workers: int, parent: Path | None
) -> None:
    settings = f"pipeline.paused = true\nlimits.pending_observations = {len(turns) + 1}"
    with TemporaryDirectory(prefix="memhost-bench-", dir=parent) as data:
        async with gateway(Path(data), None, settings, WORKSPACE) as runtime:
            await series.measure(runtime, turns, workers)


async def empty_route_rate(turns: Sequence[load.TurnText], workers: int) -> float:
    identity = {"workspace_id": WORKSPACE, "runtime_id": "bench", "worker_id": "w"}
    bodies = [o.model_dump_json().encode() for o in load.observations(turns, **identity)]
    # One client for each Worker: a shared pool of this size would slow the baseline down.
    no_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    clients = [
        httpx.AsyncClient(verify=no_tls, timeout=60, trust_env=False) for _ in range(workers)
    ]

    async def call_each(client: httpx.AsyncClient, share: list[bytes]) -> None:
        async with aclosing(client):
            for body in share:
                (await client.post(url, content=body)).raise_for_status()

    async with _server("memhost.bench.empty_route") as url:
        for client in clients:  # connecting is not timed, as it is not for the gateway
            await client.post(url, content=bodies[0])
        gc.collect()
        started = time.perf_counter()
        async with anyio.create_task_group() as tasks:
            for number, client in enumerate(clients):
                tasks.start_soon(call_each, client, bodies[number::workers])
        return len(bodies) / (time.perf_counter() - started)
