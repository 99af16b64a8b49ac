"""Queues the callers that wait for the staging lease. The database decides who holds it."""

import math

import anyio

from memhost.service.context import OperationContext
from memhost.service.idempotency import forget_reply, perform
from memhost.service.staging import leases
from memhost.types import operations as op
from memhost.types.diagnostics import Code, MemhostError, lease_conflict
from memhost.types.grants import Caller
from memhost.types.staging import AcquiredLease, AcquireRequest, LeaseRequest
from memhost.workspace.committer import Committer, Job
from memhost.workspace.resources import Counters

_POLL_SECONDS = 0.25  # a holder in another process cannot notify this one


class LeaseQueue:
    """A FIFO queue. Only its head sends to the mailbox."""

    def __init__(self, committer: Committer, counters: Counters) -> None:
        self._counters = counters
        self._committer = committer
        self._head = anyio.Lock(fast_acquire=True)
        self._freed = anyio.Event()
        self._retry_at = -math.inf

    def notify_freed(self) -> None:
        self._freed.set()

    async def acquire(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        """Wait for the lease. A cancelled caller loses its place, and never leaves it held."""
        try:
            return await self._wait_in_queue(caller, request)
        except MemhostError as error:
            self._counters.lease_conflicts += error.code == Code.CONSOLIDATION_LOCK_CONFLICT
            raise

    async def _wait_in_queue(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        if not request.wait_seconds:
            if self._head.locked():
                raise lease_conflict(_POLL_SECONDS)
            return await self._try(caller, request)
        deadline = anyio.current_time() + request.wait_seconds
        with anyio.CancelScope(deadline=deadline) as waiting:
            await self._head.acquire()
        if waiting.cancelled_caught:
            raise lease_conflict(_POLL_SECONDS)
        try:
            return await self._try_until(deadline, caller, request)
        finally:
            self._head.release()

    async def _try_until(
        self, deadline: float, caller: Caller, request: AcquireRequest
    ) -> AcquiredLease:
        while True:
            retry_at = min(deadline, self._retry_at)
            if retry_at > anyio.current_time():
                with anyio.CancelScope(deadline=retry_at):
                    await self._freed.wait()
            self._freed = anyio.Event()
            try:
                lease = await self._try(caller, request)
            except MemhostError as error:
                conflict = error.code == Code.CONSOLIDATION_LOCK_CONFLICT
                if not conflict or anyio.current_time() >= deadline:
                    raise
                self._held_for(error.retry_after_seconds or 0)
            else:
                self._held_for(request.ttl_seconds if self._head.statistics().tasks_waiting else 0)
                return lease

    def _held_for(self, seconds: float) -> None:
        self._retry_at = anyio.current_time() + min(seconds, _POLL_SECONDS)

    async def _try(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        granted: list[AcquiredLease] = []

        def attempt(ctx: OperationContext) -> AcquiredLease:
            granted.append(perform(ctx, op.ACQUIRE, leases.acquire, request))
            return granted[0]

        creates = caller.grant is not self._committer.system.grant
        try:
            return await self._committer.submit(Job(caller, attempt, op.ACQUIRE.name, creates))
        except anyio.get_cancelled_exc_class():
            self.release_soon(caller, granted, request)
            raise

    def release_soon(
        self, caller: Caller, granted: list[AcquiredLease], request: AcquireRequest
    ) -> None:
        """Queue a release without waiting, because asyncio's cancellation ignores shields.

        The mailbox is ordered, so the release runs after the grant, if there is one, and before
        the next caller's attempt. If the release is lost, the lease still expires.
        """

        def release(ctx: OperationContext) -> None:
            for lease in granted:
                leases.release(ctx, LeaseRequest(lease_id=lease.lease_id))
                forget_reply(ctx, request)

        self._committer.offer(caller, release)
        self.notify_freed()
