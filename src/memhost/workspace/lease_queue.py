"""Queues the callers that wait for the staging lease. The database decides who holds it.

The first waiter's attempt joins the transaction that frees the lease. Another process cannot do
that for it, so it also polls: seldom if the holder is this host's, and otherwise often at first.
"""

import math
from bisect import insort
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import anyio

from memhost.actors.mailbox import Envelope
from memhost.service import audit
from memhost.service.idempotency import perform
from memhost.service.staging import leases
from memhost.store.messages import Acquire, Attempt, Release
from memhost.types import operations as op
from memhost.types.base import new_id
from memhost.types.diagnostics import MemhostError, host_closed, lease_conflict
from memhost.types.grants import Caller
from memhost.types.staging import (
    AcquiredLease,
    AcquireRequest,
    LeaseRequest,
    PipelineAcquireRequest,
)
from memhost.workspace.committer import Committer, Job, Message
from memhost.workspace.resources import HostResources

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.002, 0.25
_POLL_SHARE = 0.2  # of the time since the first refusal, so that polling adds little to a wait
_PLACE_SECONDS = 1.0  # how long a waiter whose process has died can hold up the others


class Waiter:
    """One call for the lease. A Runtime gives its request's id, and how long it queued there."""

    def __init__(
        self,
        caller: Caller,
        request: AcquireRequest,
        request_id: str | None = None,
        waited_seconds: float = 0,
    ) -> None:
        now = anyio.current_time()
        self.caller, self.request = caller, request
        self.lease_id = new_id("lease")
        self.request_id = request_id or self.lease_id
        self.since, self.deadline = now - waited_seconds, now + request.wait_seconds
        self.has_waited = False
        """Whether it had to wait in this queue."""
        self.envelope: Envelope[Any, Any] = Envelope(None)
        """Where the committer answers, if it makes the next attempt."""
        self.timer: anyio.CancelScope | None = None
        self.in_flight = False
        self.has_place = False
        self.refused_at = math.inf
        self.frees_seen = 0


class LeaseQueue:
    """Serves waiters by the time at which they began to wait."""

    def __init__(self, committer: Committer, resources: HostResources) -> None:
        self._committer = committer
        self._resources = resources
        self._waiters: list[Waiter] = []
        self._by_request: dict[str, Waiter] = {}
        # These only say when an attempt is worth making.
        self._poll_at = -math.inf
        self._frees = 0
        self._holder: str | None = None
        self._last_granted: str | None = None

    async def acquire(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        return await self.wait(Waiter(caller, request))

    async def wait(self, waiter: Waiter) -> AcquiredLease:
        """Wait for the lease. A cancelled caller loses its place, and never leaves it held."""
        with self._queued(waiter):
            while True:
                outcome = await self._next_outcome(waiter)
                if outcome and (lease := await self._settle(waiter, outcome)):
                    return lease
                if self._must_stop(waiter):
                    raise host_closed()
                if anyio.current_time() >= waiter.deadline:
                    break
                waiter.has_waited = True
        self._resources.counters.lease_conflicts += 1
        conflict = lease_conflict((outcome and outcome.seconds_left) or _MAX_POLL_SECONDS)
        if outcome:
            await self._audit(waiter.caller, op.ACQUIRE.name, conflict)
        raise conflict

    async def release(self, caller: Caller, request: LeaseRequest) -> None:
        if request.idempotency_key:
            once = partial(perform, operation=op.RELEASE, function=leases.release, request=request)
            await self._committer.submit(Job(caller, once, op.RELEASE.name, frees_lease=True))
        elif not await self._committer.ask(Release(caller, request.lease_id)):
            await self._audit(caller, op.RELEASE.name, leases.stale_lease())
            raise leases.stale_lease()

    async def hand_off(
        self, caller: Caller, request: LeaseRequest, waiter: Waiter
    ) -> AcquiredLease | None:
        """Release the lease, and return a new one for `waiter` if it is next."""
        with self._queued(waiter):
            await self.release(caller, request)
            if waiter.in_flight:
                return await self._settle(waiter, await waiter.envelope.outcome())
        return None

    def release_soon(self, caller: Caller, lease: AcquiredLease) -> None:
        """Queue a release without waiting, because asyncio's cancellation ignores shields."""
        self._committer.mailbox.offer(Release(caller, lease.lease_id))

    def next_grant(self) -> Envelope[Message, Any] | None:
        """Return the first waiter's attempt, for the committer to add to a batch that frees."""
        self._note_freed()
        if not self._waiters or (first := self._waiters[0]).in_flight:
            return None
        first.envelope.message = self._attempt(first)
        return first.envelope

    def notify_freed(self) -> None:
        """Say that the lease may have ended in a transaction that did not grant it again."""
        self._note_freed()
        self._reschedule()

    def reschedule_all(self) -> None:
        for waiter in self._waiters:
            self._reschedule(waiter)

    def _note_freed(self) -> None:
        self._frees += 1
        self._poll_at = -math.inf

    @contextmanager
    def _queued(self, waiter: Waiter) -> Iterator[None]:
        if abandoned := self._by_request.get(waiter.request_id):  # its connection broke unnoticed
            abandoned.deadline = -math.inf
            self._reschedule(abandoned)
        self._by_request[waiter.request_id] = waiter
        insort(self._waiters, waiter, key=lambda one: one.since)
        try:
            yield
        finally:
            self._waiters.remove(waiter)
            if self._by_request.get(waiter.request_id) is waiter:
                del self._by_request[waiter.request_id]
            if waiter.in_flight or waiter.has_place:
                # The mailbox is ordered, so this follows the attempt. If it is lost, both expire.
                withdraw = partial(
                    leases.withdraw,
                    request=waiter.request,
                    request_id=waiter.request_id,
                    lease_id=waiter.lease_id,
                )
                self._committer.mailbox.offer(Job(waiter.caller, withdraw, frees_lease=True))
            self._reschedule()

    def _may_try(self, waiter: Waiter) -> bool:
        """The holder's retry must not queue behind those who wait for its release."""
        return waiter is self._waiters[0] or waiter.request_id == self._holder

    def _must_stop(self, waiter: Waiter) -> bool:
        """The host's own pipeline goes on until its actor stops."""
        if not self._resources.stopping.is_set() or not waiter.request.wait_seconds:
            return False
        return waiter.caller.grant is not self._committer.system.grant

    def _due_at(self, waiter: Waiter) -> float:
        if waiter.request_id == self._holder or self._must_stop(waiter):
            return -math.inf
        return min(waiter.deadline, self._poll_at if waiter is self._waiters[0] else math.inf)

    def _reschedule(self, waiter: Waiter | None = None) -> None:
        """Move a waiter's timer, by default the first's. That wakes no task until it is due."""
        waiter = waiter or next(iter(self._waiters), None)
        if waiter and waiter.timer:
            waiter.timer.deadline = self._due_at(waiter)

    async def _next_outcome(self, waiter: Waiter) -> Any:
        """Return the outcome of the waiter's next attempt, or None if it may not try yet."""
        due_at = self._due_at(waiter)
        if not waiter.in_flight and due_at > anyio.current_time():
            waiter.has_waited = True
            try:
                with anyio.CancelScope(deadline=due_at) as waiter.timer:
                    return await waiter.envelope.outcome()
            finally:
                waiter.timer = None
        if waiter.in_flight:
            return await waiter.envelope.outcome()
        return await self._committer.ask(self._attempt(waiter)) if self._may_try(waiter) else None

    def _attempt(self, waiter: Waiter) -> Message:
        caller, request, now = waiter.caller, waiter.request, anyio.current_time()
        message = Acquire(
            caller,
            waiter.lease_id,
            waiter.request_id,
            request.ttl_seconds,
            waited_seconds=now - waiter.since,
            place_seconds=max(0, min(_PLACE_SECONDS, waiter.deadline - now)),
            with_entries=not isinstance(request, PipelineAcquireRequest),
            creates=caller.grant is not self._committer.system.grant,
        )
        waiter.in_flight, waiter.frees_seen = True, self._frees
        waiter.has_place |= message.place_seconds > 0
        if not request.idempotency_key:
            return message
        once = partial(leases.acquire_once, request=request, message=message)
        return Job(caller, once, op.ACQUIRE.name, message.creates)

    async def _settle(
        self, waiter: Waiter, outcome: Attempt | AcquiredLease
    ) -> AcquiredLease | None:
        """Return the lease if the attempt was granted. Either way, time the next attempt."""
        now = anyio.current_time()
        if isinstance(outcome, AcquiredLease) or outcome.request_id == waiter.request_id:
            self._holder = self._last_granted = waiter.request_id
            self._poll_after(waiter, min(waiter.request.ttl_seconds, _MAX_POLL_SECONDS))
            lease = await self._parse(waiter, outcome) if isinstance(outcome, Attempt) else outcome
            waiter.in_flight = waiter.has_place = False
            return lease

        waiter.in_flight, waiter.envelope = False, Envelope(None)
        waiter.refused_at = min(waiter.refused_at, now)
        self._holder = holder = outcome.request_id
        seconds = max(_MIN_POLL_SECONDS, _POLL_SHARE * (now - waiter.refused_at))
        if holder and holder == self._last_granted:
            seconds = _MAX_POLL_SECONDS
        self._poll_after(waiter, min(seconds, outcome.seconds_left or seconds, _MAX_POLL_SECONDS))
        if holder in self._by_request:
            self._reschedule(self._by_request[holder])
        return None

    def _poll_after(self, waiter: Waiter, seconds: float) -> None:
        if waiter.frees_seen == self._frees:  # or what the attempt saw is out of date
            self._poll_at = anyio.current_time() + seconds

    async def _parse(self, waiter: Waiter, attempt: Attempt) -> AcquiredLease:
        if not attempt.entries:
            return leases.granted(attempt)
        lease = await self._resources.threads.read(partial(leases.granted, attempt))
        if len(lease.entries) == len(attempt.entries):
            return lease
        flag = partial(leases.without_invalid, lease=lease)
        return await self._committer.transact(waiter.caller, flag)

    async def _audit(self, caller: Caller, action: str, error: MemhostError) -> None:
        with suppress(MemhostError):
            record = partial(audit.record_rejection, action=action, error=error)
            await self._committer.transact(caller, record)
