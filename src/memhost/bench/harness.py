"""What the benchmarks run on: percentiles, calls at a fixed rate, and scratch workspaces."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from itertools import count

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission

_CLEANUP_SECONDS = 15


def milliseconds(seconds: Iterable[float], share: float) -> float:
    """Return the percentile `share` of the times, in milliseconds, or 0 if there are none."""
    ordered = sorted(seconds) or [0]
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)] * 1000


async def on_a_schedule(
    send: Callable[[], Awaitable[object]], per_second: float, is_over: Callable[[], bool]
) -> list[float]:
    """Call `send` at a fixed rate. Time each call from when it was due, so that stalls count."""
    waits, start = list[float](), anyio.current_time()

    async def timed(due: float) -> None:
        await send()
        waits.append(anyio.current_time() - due)

    last_due = math.inf
    async with anyio.create_task_group() as tasks:
        for number in count():
            await anyio.sleep_until(due := start + number / per_second)
            if last_due == math.inf and is_over():
                # Still send the overdue calls: the event loop may have stalled past the end.
                last_due = anyio.current_time() - 1 / per_second
            if due > last_due:
                break
            tasks.start_soon(timed, due)
    return waits


async def run_with_cleanup(work: Callable[[], Awaitable[object]], stop: Callable[[], None]) -> None:
    """Run `work`. If cancelled, call `stop` and give the work time to end by itself.

    An abandoned call could still arrive, and recreate a deleted workspace.
    """
    shield, ended = anyio.CancelScope(shield=True), anyio.Event()

    async def shielded() -> None:
        with shield:
            await work()
        ended.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(shielded)
        try:
            await ended.wait()
        finally:
            stop()
            shield.deadline = anyio.current_time() + _CLEANUP_SECONDS


async def require_permissions(host: Host, *needed: Permission, prefix: str = "bench") -> None:
    """Raise `permission_denied` now, and not after a scratch workspace has been made."""
    try:
        if set((await host.client(f"{prefix}-check").describe()).permissions) >= set(needed):
            return
    except MemhostError as error:
        if error.code != Code.PERMISSION_DENIED:
            raise
    names = f"{', '.join(needed[:-1])} and {needed[-1]}"
    raise MemhostError(Code.PERMISSION_DENIED, f"the token needs {names} in the workspaces bench-*")


@asynccontextmanager
async def scratch_workspace(host: Host, prefix: str = "bench") -> AsyncIterator[WorkspaceClient]:
    """Yield a client of a new workspace, and delete the workspace even if cancelled."""
    client = host.client(new_id(prefix).replace("_", "-"))
    try:
        yield client
    finally:
        with anyio.CancelScope(shield=True):
            await client.delete_workspace()
