"""Shares a few slots between owners, so that each gets an equal part of their time."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import anyio.lowlevel

_HALF_LIFE_SECONDS = 10
_FORGOTTEN_SECONDS = 0.001


class FairSlots:
    """A semaphore that serves first the owner that has lately held it least.

    In order of arrival, every short job would wait for a job of each busy owner. Past use fades,
    so an owner can neither save up time nor be passed over for ever.
    """

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._waiting: dict[str, deque[anyio.Event]] = {}
        self._used: dict[str, float] = {}
        self._since_halving = 0.0

    @asynccontextmanager
    async def held_by(self, owner: str) -> AsyncIterator[None]:
        """Hold a slot. A caller that is cancelled while it waits takes none."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        if self._free:
            self._free -= 1
        else:
            await self._wait(owner)
        started = anyio.current_time()
        try:
            yield
        finally:
            self._charge(owner, anyio.current_time() - started)
            self._release()

    def _charge(self, owner: str, seconds: float) -> None:
        self._used[owner] = self._used.get(owner, 0) + seconds
        self._since_halving += seconds
        if self._since_halving >= _HALF_LIFE_SECONDS:
            self._used = {one: n / 2 for one, n in self._used.items() if n > _FORGOTTEN_SECONDS}
            self._since_halving = 0

    async def _wait(self, owner: str) -> None:
        granted = anyio.Event()
        self._waiting.setdefault(owner, deque()).append(granted)
        try:
            await granted.wait()
        except BaseException:
            if granted.is_set():
                self._release()
            else:
                self._leave(owner, granted)
            raise

    def _leave(self, owner: str, waiter: anyio.Event) -> None:
        self._waiting[owner].remove(waiter)
        if not self._waiting[owner]:
            del self._waiting[owner]

    def _release(self) -> None:
        if self._waiting:
            owner = min(self._waiting, key=lambda one: self._used.get(one, 0))
            granted = self._waiting[owner][0]
            self._leave(owner, granted)
            granted.set()
        else:
            self._free += 1
