"""Run blocking store work in threads, and keep the event loop from starving them of the GIL.

A thread must reacquire the GIL after every SQL statement. A loop that never idles releases it only
for the instant of a poll, which also resets the interpreter's switch timer, so the thread may wait
forever. The switch interval belongs to the application, so we leave it alone. Instead, the loop
blocks briefly when it is busy while a thread has work. A thread that waits for a lock or a socket
gains nothing from that, so the stores mark such waits (see `waits.py`).
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, TypeVar, cast

import anyio
import anyio.lowlevel
from trio import lowlevel

from memhost.actors.fair_slots import FairSlots
from memhost.store.waits import waiting

Result = TypeVar("Result")

_NAME = "memhost"
_CHECK_INTERVAL = 0.008
_BUSY_SHARE = 0.5
_VIRTUAL_CLOCK_PAUSE = 0.020
_YIELD_SECONDS = 0.0001
_MAX_YIELD_INTERVAL = 0.05
_SHORT_WAIT_SECONDS = 0.002
"""A pause outlasts waits this short, such as a round trip to a nearby database."""
_IDLE_ROUND_SECONDS = 0.0002


class StoreExecutor:
    """Runs writes, reads and engine work under separate limits, so none queues behind another."""

    def __init__(self) -> None:
        self.pauses = 0
        self.paused_seconds = 0.0
        self._writers = anyio.Semaphore(32, fast_acquire=True)
        self._readers = anyio.Semaphore(8, fast_acquire=True)
        self._engines = FairSlots(2)
        on_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self._in_a_thread = _from_asyncio if on_asyncio else _from_trio
        self._in_flight = 0  # without the calls that wait for a slot
        self._threads: set[int] = set()
        self._work_started = anyio.Event()
        self._work_done = threading.Event()
        self._yielded_at = 0.0

    async def write(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._writers)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._readers)

    async def compute(self, work: Callable[[], Result], owner: str = "") -> Result:
        """Run engine work. Owners, which are workspaces, share the threads' time equally."""
        return await self._run(work, self._engines.held_by(owner))

    async def _run(
        self, work: Callable[[], Result], slots: AbstractAsyncContextManager[object]
    ) -> Result:
        """Run `work` in a thread. Once started it finishes, even if the caller is cancelled."""

        def work_and_signal() -> Result:
            thread = threading.get_ident()
            self._threads.add(thread)
            try:
                return work()
            finally:
                self._threads.remove(thread)
                if not self._work_done.is_set():
                    self._work_done.set()

        async with slots:
            self._in_flight += 1
            self._work_started.set()
            try:
                return cast(Result, await self._in_a_thread(work_and_signal))
            finally:
                self._in_flight -= 1

    async def prevent_gil_starvation(self, max_pause: float) -> None:
        """Pause a busy event loop while threads can use the GIL. Runs until cancelled."""
        while True:
            if not self._in_flight:
                self._work_started = anyio.Event()
                await self._work_started.wait()
            self._work_done.clear()
            wall, computing = time.perf_counter(), time.thread_time()
            await anyio.sleep(_CHECK_INTERVAL)
            wall, computing = time.perf_counter() - wall, time.thread_time() - computing
            if not self._in_flight:
                continue
            if wall < _CHECK_INTERVAL / 2:  # a virtual clock would race ahead of any thread
                self._work_done.wait(_VIRTUAL_CLOCK_PAUSE)
            elif max_pause and computing > wall * _BUSY_SHARE and not await _loop_is_idle():
                await self._give_way(time.perf_counter() + max_pause)

    async def _give_way(self, deadline: float) -> None:
        """Pause whenever a thread can run, until some work is done or the deadline passes."""
        while self._in_flight and not self._work_done.is_set():
            now, blocked_since = time.perf_counter(), self._blocked_since()
            if now >= deadline:
                return
            if blocked_since > now or self._a_wait_has_ended(now):
                self._pause(deadline)
            elif now - blocked_since > _CHECK_INTERVAL:
                return
            await anyio.lowlevel.checkpoint()

    def _pause(self, deadline: float) -> None:
        """Block until some work is done, all threads wait, or the deadline passes."""
        started = now = time.perf_counter()
        while now < deadline:
            done = self._work_done.wait(min(_SHORT_WAIT_SECONDS, deadline - now))
            if done or self._blocked_since() < now:
                break
            now = time.perf_counter()
        self.pauses += 1
        self.paused_seconds += time.perf_counter() - started

    def _blocked_since(self) -> float:
        """Return since when every call in flight has been waiting, or infinity if one can run."""
        began = [waiting.since.get(thread, math.inf) for thread in self._threads.copy()]
        return max(began, default=math.inf) if len(began) == self._in_flight else math.inf

    def _a_wait_has_ended(self, now: float) -> bool:
        """Release the GIL for an instant, since a thread needs it even to remove its mark.

        The longer the threads have waited, the less often this is tried.
        """
        if now - self._yielded_at < min((now - self._blocked_since()) / 4, _MAX_YIELD_INTERVAL):
            return False
        self._yielded_at = now
        time.sleep(_YIELD_SECONDS)
        return self._blocked_since() > now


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
