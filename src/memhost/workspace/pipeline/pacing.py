"""Makes the pipeline give way to pushes, by working in short steps with pauses between them.

Its threads share the GIL with the event loop and the committer, so an acknowledgement waits for
whatever step is running, in a transaction or not. A pause is at most a fixed multiple of the step
before it, so the pipeline never starves.
"""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import anyio

from memhost.service.context import OperationContext
from memhost.service.records.reader import RecordReader
from memhost.service.staging.backlog import Backlog
from memhost.types.grants import Caller
from memhost.workspace.resources import HostResources

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALL_COMMIT = 32
"""The most turns or entries that the rules commit at once while pushes are arriving."""

_STEP_CHARACTERS = 32_000  # a few milliseconds of work
_QUIET_STEP_CHARACTERS = 512_000
_ITEM_CHARACTERS = 1000  # what an item costs apart from its text
_QUIET_SECONDS = 0.5
_MIN_PAUSE_RATIO, _MAX_PAUSE_RATIO = 0.1, 3
_MAX_PAUSE_SECONDS = 0.05


class Pacer:
    """Paces both stages of one workspace. Without pushes it only makes them take turns."""

    def __init__(self, resources: HostResources) -> None:
        self._resources = resources
        self._one_step = anyio.Lock(fast_acquire=True)
        self._one_stage = anyio.Lock(fast_acquire=True)
        self._pushed_at = -math.inf
        self._far_behind = False
        self._load = 1.0
        self._pause = 0.0

    def note_push(self) -> None:
        self._pushed_at = anyio.current_time()

    def forget_pushes(self) -> None:
        """Work at full speed until the next push."""
        self._pushed_at = -math.inf

    def note_backlog(self, waiting: Backlog) -> None:
        """Stop giving way at half of the backlog's limit, since at the limit pushes are refused."""
        limit = self._resources.config.limits.pending_observations
        self._far_behind = 2 * (waiting.pending + waiting.staged) >= limit

    @property
    def gives_way(self) -> bool:
        return not self._far_behind and anyio.current_time() < self._pushed_at + _QUIET_SECONDS

    def parts(
        self, items: Iterable[Item], characters: Callable[[Item], int]
    ) -> Iterator[list[Item]]:
        """Divide items into a step's worth each, which is less while pushes are arriving."""
        part, size = list[Item](), 0
        for item in items:
            part.append(item)
            size += characters(item) + _ITEM_CHARACTERS
            if size >= (_STEP_CHARACTERS if self.gives_way else _QUIET_STEP_CHARACTERS):
                yield part
                part, size = [], 0
        if part:
            yield part

    def planning(self, *, by_rules: bool) -> AbstractAsyncContextManager[None]:
        """Let one stage read or plan at a time, so that it works while the other commits.

        Stages that alternated step by step would finish together, and then both wait for the store.
        """
        return self._one_stage if by_rules and not self.gives_way else nullcontext()

    async def read(self, caller: Caller, function: Callable[[OperationContext], Result]) -> Result:
        """Call `function` on a snapshot, as one step."""
        async with self.step():
            return await self._resources.read(caller, function, slow=True)

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """Wait for the other stage's step and the pause after it. Never call an LLM in a step."""
        # Two steps at once would pass the GIL back and forth at every RE2 call, which is slower.
        async with self._one_step:
            if not self.gives_way:
                yield
                return
            await self._sleep()
            started = time.perf_counter()
            yield
            ratio = max(_MIN_PAUSE_RATIO, _MAX_PAUSE_RATIO * self._load**2)
            self._pause = min((time.perf_counter() - started) * ratio, _MAX_PAUSE_SECONDS)

    async def _sleep(self) -> None:
        """Pause, and measure how much of that time the process used. Idle time is wasted."""
        if pause := self._pause:
            self._pause, wall, used = 0, time.perf_counter(), time.process_time()
            await anyio.sleep(pause)
            self._load = min(
                1, (time.process_time() - used) / max(time.perf_counter() - wall, pause)
            )


@dataclass(frozen=True)
class PacedSnapshots:
    """Implements `RecordSnapshots` for the rules. Each look is a step."""

    pacer: Pacer
    caller: Caller

    async def look(self, function: Callable[[RecordReader], Result]) -> Result:
        return await self.pacer.read(self.caller, lambda ctx: function(ctx.records))
