"""Queues a Runtime's lease waiters in memory, so that only the first asks the gateway.

While one of the Runtime's callers holds the lease, the first waiter's request travels with the
release. A hand-off is then one request. The gateway stores no reply: it knows a retry by its id.
"""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor, SupervisorClosedError
from memhost.types.base import new_id
from memhost.types.diagnostics import MemhostError, lease_conflict
from memhost.types.grants import Caller
from memhost.types.staging import AcquiredLease, AcquireRequest, HandOffRequest, NextHolder

Send = Callable[[Caller, HandOffRequest], Awaitable[AcquiredLease | None]]

_CARRY_SECONDS = 0.25  # behind a longer hold, one more request costs little


@dataclass(eq=False)
class _Waiter:
    caller: Caller
    request: AcquireRequest
    since: float = field(default_factory=anyio.current_time)
    request_id: str = field(default_factory=partial(new_id, "acquire"))
    timer: anyio.CancelScope | None = None
    is_asking: bool = False
    """Whether a request for it is under way, its own or a release."""
    lease: AcquiredLease | None = None

    @property
    def deadline(self) -> float:
        return self.since + self.request.wait_seconds

    def next_holder(self) -> NextHolder:
        now = anyio.current_time()
        return NextHolder(
            request_id=self.request_id,
            worker_id=self.caller.grant.worker_id,
            ttl_seconds=self.request.ttl_seconds,
            wait_seconds=max(0, min(self.deadline - now, self.request.wait_seconds)),
            waited_seconds=now - self.since,
        )


@dataclass
class _Queue:
    waiters: deque[_Waiter] = field(default_factory=deque)
    ask_at: float = -math.inf
    """When the first waiter stops waiting for a release to carry its request."""

    def due_at(self, waiter: _Waiter) -> float:
        if waiter.lease:
            return -math.inf
        if waiter.is_asking:
            return math.inf
        return min(waiter.deadline, self.ask_at if waiter is self.waiters[0] else math.inf)

    def reschedule(self) -> None:
        if self.waiters and (timer := self.waiters[0].timer):
            timer.deadline = self.due_at(self.waiters[0])


class RemoteLeases:
    def __init__(self, send: Send, supervisor: Supervisor) -> None:
        self._send = send
        self._supervisor = supervisor
        self._queues: dict[str, _Queue] = {}
        self._giving_back: set[anyio.Event] = set()

    async def acquire(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        """Wait in FIFO order. A cancelled caller loses its place."""
        waiter, workspace_id = _Waiter(caller, request), caller.grant.workspace_id
        if not request.wait_seconds:
            return await self._ask(waiter)
        queue = self._queues.setdefault(workspace_id, _Queue())
        queue.waiters.append(waiter)
        try:
            lease = await self._wait(queue, waiter)
            queue.ask_at = anyio.current_time() + min(request.ttl_seconds, _CARRY_SECONDS)
            return lease
        except BaseException:
            if waiter.lease:
                self._release_soon(caller, waiter.lease)
            raise
        finally:
            queue.waiters.remove(waiter)
            queue.reschedule()
            if not queue.waiters:
                del self._queues[workspace_id]

    async def _wait(self, queue: _Queue, waiter: _Waiter) -> AcquiredLease:
        while (due_at := queue.due_at(waiter)) > anyio.current_time():
            with anyio.CancelScope(deadline=due_at) as waiter.timer:
                await anyio.sleep_forever()
            waiter.timer = None
        if waiter.lease:
            return waiter.lease
        if waiter is not queue.waiters[0]:
            raise lease_conflict()
        waiter.is_asking = True
        return await self._ask(waiter)

    async def _ask(self, waiter: _Waiter) -> AcquiredLease:
        lease = await self._send(waiter.caller, HandOffRequest(acquire=waiter.next_holder()))
        if not lease:
            raise lease_conflict()
        return lease

    async def release(self, caller: Caller, lease_id: str) -> None:
        queue = self._queues.get(caller.grant.workspace_id)
        if not queue or (waiter := queue.waiters[0]).is_asking or waiter.lease:
            await self._send(caller, HandOffRequest(release=lease_id))
            return
        waiter.is_asking = True
        queue.reschedule()
        try:
            request = HandOffRequest(release=lease_id, acquire=waiter.next_holder())
            waiter.lease = await self._send(caller, request)
        finally:
            # Without a lease it asks by itself, and so also finds a grant whose reply was lost.
            waiter.is_asking, queue.ask_at = False, -math.inf
            queue.reschedule()
        if waiter.lease and waiter not in queue.waiters:
            self._release_soon(waiter.caller, waiter.lease)

    def expect_end(self, caller: Caller) -> None:
        """Let the first waiter ask now, since the lease ends by a call that cannot carry it."""
        if queue := self._queues.get(caller.grant.workspace_id):
            queue.ask_at = -math.inf
            queue.reschedule()

    def _release_soon(self, caller: Caller, lease: AcquiredLease) -> None:
        """Give back a lease whose waiter has left. If that fails, it still expires."""
        ended = anyio.Event()

        async def release() -> None:
            try:
                with suppress(MemhostError):
                    await self.release(caller, lease.lease_id)
            finally:
                self._giving_back.remove(ended)
                ended.set()

        with suppress(SupervisorClosedError):
            self._supervisor.start(ChildSpec("lease release", release, Restart.TEMPORARY))
            self._giving_back.add(ended)

    async def drain(self, seconds: float) -> None:
        """Wait for the leases that are being given back, even if cancelled."""
        with anyio.move_on_after(seconds, shield=True):
            while self._giving_back:
                await next(iter(self._giving_back)).wait()
