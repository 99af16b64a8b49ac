"""Workspaces that a benchmark makes, and removes however it ends."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.types.ids import new_id

_WIND_DOWN_SECONDS = 15


async def run_with_cleanup(work: Callable[[], Awaitable[object]], stop: Callable[[], None]) -> None:
    """If cancelled, call `stop` and give the work time to end by itself.

    A call that is abandoned may still arrive, and bring a removed workspace back.
    """
    shelter, ended = anyio.CancelScope(shield=True), anyio.Event()

    async def sheltered() -> None:
        with shelter:
            await work()
        ended.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(sheltered)
        try:
            await ended.wait()
        finally:
            stop()
            shelter.deadline = anyio.current_time() + _WIND_DOWN_SECONDS


@asynccontextmanager
async def scratch_workspace(host: Host) -> AsyncIterator[WorkspaceClient]:
    client = host.client(new_id("bench").replace("_", "-"))
    try:
        yield client
    finally:
        with anyio.CancelScope(shield=True):
            await client.delete_workspace()
