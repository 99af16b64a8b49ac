"""Running blocking store work in threads without letting a busy event loop starve them.

A thread must win the GIL back after every SQL statement. A loop that never idles gives it up only
for the instant of a poll, which also resets the interpreter's switch timer, so the thread may wait
for ever. The switch interval is the application's to set, not ours. Instead, when the loop is seen
to be computing while store work is in flight, it stands still for a moment.
"""

import threading
import time
from collections.abc import Callable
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
            return await anyio.to_thread.run_sync(work_and_signal, limiter=limiter)
        finally:
            self._in_flight -= 1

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
