"""Background loops: one that sleeps until it is woken, and one that renews a lease or lock."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, RestartPolicy, open_supervisor
from memhost.types.diagnostics import Code, MemhostError

logger = logging.getLogger(__name__)

_BACK_OFF = RestartPolicy(first_delay=0.5, max_delay=60)
_MAX_PAUSE = 3600


def pause_after(error: MemhostError, failures: int) -> float:
    retry_after = error.retry_after_seconds if error.code == Code.MODEL_UNAVAILABLE else None
    return max(_BACK_OFF.delay(failures), min(retry_after or 0, _MAX_PAUSE))


class BackgroundTask:
    """Repeats a step. The step returns the seconds until its next run, or None to await `wake`."""

    def __init__(self, name: str, step: Callable[[], Awaitable[float | None]]) -> None:
        self.name = name
        self.idle = False
        self._step = step
        self._woken = anyio.Event()

    def wake(self) -> None:
        self.idle = False
        self._woken.set()

    async def run(self) -> None:
        failures = 0
        while True:
            self._woken, self.idle = anyio.Event(), False
            try:
                delay = await self._step()
            except MemhostError as error:
                logger.warning("%s failed, and will be tried again: %s", self.name, error)
                await anyio.sleep(pause_after(error, failures))
                failures += 1
                continue
            failures, self.idle = 0, delay is None and not self._woken.is_set()
            with anyio.move_on_after(delay):
                await self._woken.wait()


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
