"""One-for-one supervision, in Erlang/OTP's words.

A child that ends is started again according to its `Restart` type, after a delay that doubles
with each recent restart. One that passes its restart intensity is given up alone: its siblings
never notice, and whoever waits for it learns why. Children stop in reverse order of starting.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import StrEnum

import anyio
from anyio.abc import TaskGroup

logger = logging.getLogger(__name__)


class Restart(StrEnum):
    """Says when a Worker, or any supervised child, is started again."""

    PERMANENT = "permanent"
    """Whenever it ends."""
    TRANSIENT = "transient"
    """Only when it raises."""
    TEMPORARY = "temporary"
    """Never."""


@dataclass(frozen=True)
class RestartPolicy:
    """Allows `max_restarts` in any `within_seconds`, each after a growing delay."""

    max_restarts: int = 3
    within_seconds: float = 60
    first_delay: float = 0.05
    max_delay: float = 5

    def delay(self, recent_restarts: int) -> float:
        """Return the seconds to wait before the next restart."""
        return min(self.max_delay, self.first_delay * 2.0 ** min(recent_restarts, 64))


@dataclass(frozen=True)
class ChildSpec:
    name: str
    run: Callable[[], Awaitable[object]]
    restart: Restart = Restart.PERMANENT
    policy: RestartPolicy = RestartPolicy()
    drain: Callable[[], object] | None = None
    """Asks `run` to finish its work and return. Without it, stopping cancels."""
    on_exit: Callable[[], object] | None = None
    """Called once, when the child has ended for good."""
    on_crash: Callable[[BaseException], Awaitable[object]] | None = None
    """Awaited after each run that raises, before any restart."""


class RestartIntensityError(Exception):
    """A permanent child kept returning."""


class Child:
    def __init__(self, spec: ChildSpec) -> None:
        self.spec = spec
        self.restarts = 0
        self.error: BaseException | None = None
        """Why the last run ended, if it raised or was given up."""
        self._stopping = False
        self._this_run = anyio.CancelScope()
        self._ended = anyio.Event()
        # Shielded, so that a cancelled supervisor still stops its children one by one.
        self._scope = anyio.CancelScope(shield=True)

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    @property
    def was_stopped(self) -> bool:
        return self._stopping

    def interrupt(self) -> None:
        """Cancel the current run and start another, which does not count against its policy."""
        self._this_run.cancel()

    async def wait(self) -> None:
        """Return when the child has ended for good; `error` says how."""
        await self._ended.wait()

    async def stop(self) -> None:
        self._stopping = True
        if self.spec.drain:
            self.spec.drain()
        else:
            self._scope.cancel()
        await self.wait()

    def abort(self) -> None:
        """Cancel it for good, without waiting."""
        self._stopping = True
        self._scope.cancel()

    async def _supervise(self) -> None:
        try:
            with self._scope:
                recent: deque[float] = deque()
                while await self._run_once() and await self._back_off(recent):
                    self.restarts += 1
                    self._this_run = anyio.CancelScope()
        finally:
            if self.spec.on_exit:
                self.spec.on_exit()
            self._ended.set()

    async def _run_once(self) -> bool:
        """Run the child, and return whether it should run again."""
        self.error = None
        try:
            with self._this_run:
                await self.spec.run()
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and not _is_stray(self._scope):
                raise
            self.error = error
            # The exception's text may hold anything, so only its type is logged.
            logger.warning("%s crashed with %s", self.spec.name, type(error).__name__)
            if self.spec.on_crash:
                await self.spec.on_crash(error)
            wanted = not self._stopping or self.spec.drain is not None
            return wanted and (
                self.spec.restart != Restart.TEMPORARY or self._this_run.cancel_called
            )
        again = self.spec.restart == Restart.PERMANENT or self._this_run.cancel_called
        return again and not self._stopping

    async def _back_off(self, recent: deque[float]) -> bool:
        """Wait before a restart. Return False if there have been too many."""
        if self._this_run.cancel_called:
            return True
        policy, now = self.spec.policy, anyio.current_time()
        while recent and recent[0] <= now - policy.within_seconds:
            recent.popleft()
        if len(recent) >= policy.max_restarts:
            logger.error("%s was given up after %d restarts", self.spec.name, len(recent))
            self.error = self.error or RestartIntensityError(f"{self.spec.name} keeps ending")
            return False
        await anyio.sleep(policy.delay(len(recent)))
        recent.append(now)
        return True


def _is_stray(scope: anyio.CancelScope) -> bool:
    """Tell whether a `CancelledError` came from an awaited asyncio task, and not from ours."""
    task = asyncio.current_task()
    return not scope.cancel_called and task is not None and not task.cancelling()


class SupervisorClosedError(Exception):
    """The supervisor is shutting down, and starts no more children."""


class Supervisor:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._children: dict[Child, None] = {}  # an ordered set
        self._closed = False

    def start(self, spec: ChildSpec) -> Child:
        if self._closed:
            raise SupervisorClosedError
        child = Child(spec)
        self._children[child] = None
        self._tasks.start_soon(self._run_child, child, name=spec.name)
        return child

    async def _run_child(self, child: Child) -> None:
        try:
            await child._supervise()
        finally:
            del self._children[child]

    async def _shut_down(self) -> None:
        self._closed = True
        try:
            for child in reversed(list(self._children)):
                await child.stop()
        finally:
            # Children remain only after an interruption that ignores shields: a second Ctrl-C.
            for child in self._children:
                child.abort()


@asynccontextmanager
async def open_supervisor() -> AsyncIterator[Supervisor]:
    """Leaving the block, even by cancellation, stops the children in reverse order.

    An exception from the block comes out as it is, not inside an exception group.
    """
    try:
        async with anyio.create_task_group() as tasks:
            supervisor = Supervisor(tasks)
            try:
                yield supervisor
            finally:
                with anyio.CancelScope(shield=True):
                    await supervisor._shut_down()
        return
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        [error] = group.exceptions
    raise error
