"""Running blocking store work in threads without letting a busy event loop starve them.

A thread must win the GIL back after every SQL statement. A loop that never idles gives it up only
for the instant of a poll, which also resets the interpreter's switch timer, so the thread may wait
for ever. The switch interval is the application's to set, not ours. Instead, when the loop is seen
to be computing while store work is in flight, it stands still for a moment.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import anyio
import anyio.to_thread

Result = TypeVar("Result")

_LOOK_EVERY = 0.008
_STAND_STILL = 0.020


class StoreThreads:
    """Writes, reads and the engines' work have separate limits, so none queues behind another."""

    def __init__(self) -> None:
        self._writers = anyio.CapacityLimiter(32)
        self._readers = anyio.CapacityLimiter(8)
        self._engines = anyio.CapacityLimiter(2)
        # anyio's own threads can outlive an asyncio loop, and then the process never exits.
        on_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self._pool = ThreadPoolExecutor(64, "memhost") if on_asyncio else None
        self._in_flight = 0
        self._work_started = anyio.Event()
        self._work_done = threading.Event()

    async def write(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._writers)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._readers)

    async def compute(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._engines)

    async def _run(self, work: Callable[[], Result], limiter: anyio.CapacityLimiter) -> Result:
        """Work that has started is finished, even if the caller is cancelled."""

        def work_and_signal() -> Result:
            try:
                return work()
            finally:
                self._work_done.set()

        self._in_flight += 1
        self._work_started.set()
        try:
            if self._pool is None:
                return await anyio.to_thread.run_sync(work_and_signal, limiter=limiter)
            async with limiter:
                return await _to_its_end(asyncio.wrap_future(self._pool.submit(work_and_signal)))
        finally:
            self._in_flight -= 1

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)

    async def share_the_interpreter(self) -> None:
        """Runs for as long as the host does."""
        while True:
            if not self._in_flight:
                self._work_started = anyio.Event()
                await self._work_started.wait()
            self._work_done.clear()
            wall, computing = time.perf_counter(), time.thread_time()
            await anyio.sleep(_LOOK_EVERY)
            busy = time.thread_time() - computing > (time.perf_counter() - wall) / 2
            if busy and self._in_flight:
                self._work_done.wait(_STAND_STILL)


async def _to_its_end(work: "asyncio.Future[Result]") -> Result:
    """A cancelled task must not go on to close a connection that its thread still uses."""
    with anyio.CancelScope(shield=True):
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            await asyncio.wait([work])
            work.exception()  # marks it as seen
            raise
    return work.result()
