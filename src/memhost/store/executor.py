"""Run blocking store work in threads, and keep the event loop from starving them of the GIL.

A thread must reacquire the GIL after every SQL statement. A loop that never idles releases it only
for the instant of a poll, which also resets the interpreter's switch timer, so the thread may wait
forever. The switch interval belongs to the application, so we leave it alone. Instead, the loop
blocks briefly when it is busy while store work is in flight.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import anyio
import anyio.lowlevel
from trio import lowlevel

Result = TypeVar("Result")

_NAME = "memhost"
_CHECK_INTERVAL = 0.008
_MAX_PAUSE = 0.020
_IDLE_ROUND_SECONDS = 0.0002


class StoreExecutor:
    """Runs writes, reads and engine work under separate limits, so none queues behind another."""

    def __init__(self) -> None:
        self._writers = anyio.Semaphore(32, fast_acquire=True)
        self._readers = anyio.Semaphore(8, fast_acquire=True)
        self._engines = anyio.Semaphore(2, fast_acquire=True)
        on_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self._in_a_thread = _from_asyncio if on_asyncio else _from_trio
        self._in_flight = 0
        self._work_started = anyio.Event()
        self._work_done = threading.Event()

    async def write(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._writers)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._readers)

    async def compute(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._engines)

    async def _run(self, work: Callable[[], Result], slots: anyio.Semaphore) -> Result:
        """Run `work` in a thread. Once started it finishes, even if the caller is cancelled."""

        def work_and_signal() -> Result:
            try:
                return work()
            finally:
                self._work_done.set()

        self._in_flight += 1
        self._work_started.set()
        try:
            async with slots:
                return cast(Result, await self._in_a_thread(work_and_signal))
        finally:
            self._in_flight -= 1

    async def prevent_gil_starvation(self) -> None:
        """Pause a busy event loop while threads have work. Runs until cancelled."""
        while True:
            if not self._in_flight:
                self._work_started = anyio.Event()
                await self._work_started.wait()
            self._work_done.clear()
            wall, computing = time.perf_counter(), time.thread_time()
            await anyio.sleep(_CHECK_INTERVAL)
            wall, computing = time.perf_counter() - wall, time.thread_time() - computing
            spins = wall < _CHECK_INTERVAL / 2  # on a virtual clock
            busy = computing > wall / 2 and self._in_flight and not await _loop_is_idle()
            if (spins or busy) and self._in_flight:
                self._work_done.wait(_MAX_PAUSE)


async def _loop_is_idle() -> bool:
    """Return whether a round of the scheduler finds almost nothing to do."""
    started = time.thread_time()
    await anyio.lowlevel.checkpoint()
    return time.thread_time() - started < _IDLE_ROUND_SECONDS


# Both use Trio's thread cache, which works without a running Trio. anyio's threads take more rounds
# of the loop, and on asyncio can keep the process from exiting. Neither can be cancelled: the
# caller might go on to close a connection that its thread still uses.


@lowlevel.enable_ki_protection  # or the thread could wake a task that had not begun to wait
async def _from_trio(work: Callable[[], object]) -> Any:
    task, token = lowlevel.current_task(), lowlevel.current_trio_token()
    lowlevel.start_thread_soon(work, partial(token.run_sync_soon, lowlevel.reschedule, task), _NAME)
    return await lowlevel.wait_task_rescheduled(lambda _: lowlevel.Abort.FAILED)


async def _from_asyncio(work: Callable[[], object]) -> Any:
    loop = asyncio.get_running_loop()
    outcome = loop.create_future()

    def deliver(result: object) -> None:
        loop.call_soon_threadsafe(outcome.set_result, result)

    lowlevel.start_thread_soon(work, deliver, _NAME)
    cancelled = None
    with anyio.CancelScope(shield=True):
        while not outcome.done():  # `Task.cancel` passes the shield, and may come again
            try:
                await asyncio.wait([outcome])
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled
    return outcome.result().unwrap()
