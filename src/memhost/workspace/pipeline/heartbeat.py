"""Renews a lease or an extraction lock while an engine runs."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, open_supervisor
from memhost.types.diagnostics import MemhostError


@asynccontextmanager
async def heartbeat(renew: Callable[[], Awaitable[object]], lifetime: float) -> AsyncIterator[None]:
    async def keep_renewing() -> None:
        while True:
            await anyio.sleep(lifetime / 3)
            with suppress(MemhostError):  # a lost lease makes the run's commit fail
                await renew()

    async with open_supervisor() as supervisor:
        supervisor.start(ChildSpec("renewal", keep_renewing, Restart.TEMPORARY))
        yield
