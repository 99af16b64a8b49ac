"""Running blocking store work in threads, and taking turns with them at the interpreter.

A thread must win the GIL back after every SQL statement. A loop that never idles gives it up only
for the instant of a poll, which also resets the interpreter's switch timer, so the thread may wait
for ever. The switch interval is the application's to set, not ours. Instead, when the loop is seen
to be computing while store work is in flight, it stands still for a moment.

A loop with nothing else to do also stands still for brief work: waking it costs about as much.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
from trio import lowlevel

Result = TypeVar("Result")

_LOOK_EVERY = 0.008
_STAND_STILL = 0.020
_BRIEF = 0.004
_EMPTY_ROUND = 0.0002


class _Lane:
    def __init__(self, places: int) -> None:
        self.places = anyio.Semaphore(places, fast_acquire=True)
        self.last_was_brief = False


class StoreThreads:
    """Writes, reads and the engines' work have separate limits, so none queues behind another."""

    def __init__(self) -> None:
        self._writers, self._readers, self._engines = map(_Lane, (32, 8, 2))
        on_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self._to_its_end = _wait_on_asyncio if on_asyncio else _wait_on_trio
        self._in_flight = 0
        self._work_started = anyio.Event()
        self._work_done = threading.Event()

    async def write(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._writers)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._readers)

    async def compute(self, work: Callable[[], Result]) -> Result:
        return await self._run(work, self._engines)

    async def _run(self, work: Callable[[], Result], lane: _Lane) -> Result:
        """Work that has started is finished, even if the caller is cancelled."""
        self._in_flight += 1
        try:
            alone = lane.last_was_brief and self._in_flight == 1 and await _loop_is_idle()
            async with lane.places:
                started, future = time.perf_counter(), _start(work)
                if not (alone and self._in_flight == 1 and wait([future], _BRIEF).done):
                    self._work_started.set()
                    future.add_done_callback(lambda _: self._work_done.set())
                    await self._to_its_end(future)
                lane.last_was_brief = time.perf_counter() - started < _BRIEF
                return future.result()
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
            wall, computing = time.perf_counter() - wall, time.thread_time() - computing
            spins = wall < _LOOK_EVERY / 2  # on a virtual clock
            busy = computing > wall / 2 and self._in_flight and not await _loop_is_idle()
            if (spins or busy) and self._in_flight:
                self._work_done.wait(_STAND_STILL)


def _start(work: Callable[[], Result]) -> Future[Result]:
    """Trio's cache of threads needs no running Trio. anyio's way takes more rounds of the loop."""
    future = Future[Result]()

    def deliver(outcome: Any) -> None:
        try:
            future.set_result(outcome.unwrap())
        except BaseException as error:
            future.set_exception(error)

    lowlevel.start_thread_soon(work, deliver, "memhost")
    return future


async def _loop_is_idle() -> bool:
    """Whether a round of the scheduler finds next to nothing to do."""
    started = time.thread_time()
    await anyio.lowlevel.checkpoint()
    return time.thread_time() - started < _EMPTY_ROUND


# A cancelled task must not go on to close a connection that its thread still uses.


async def _wait_on_trio(future: Future[Result]) -> None:
    task, token = lowlevel.current_task(), lowlevel.current_trio_token()
    future.add_done_callback(lambda _: token.run_sync_soon(lowlevel.reschedule, task))
    await lowlevel.wait_task_rescheduled(lambda _: lowlevel.Abort.FAILED)


async def _wait_on_asyncio(future: Future[Result]) -> None:
    work = asyncio.wrap_future(future)
    with anyio.CancelScope(shield=True):
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            await asyncio.wait([work])
            raise
        finally:
            work.exception()  # marks it as seen
