"""Serves the lease's requests. A Runtime's release can carry its next waiter's acquire."""

from contextlib import suppress
from dataclasses import replace

from memhost.gateway.authorization import Authorizer, CallerHeaders
from memhost.gateway.request_context import RequestContext
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import digest
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.types.staging import (
    AcquiredLease,
    AcquireRequest,
    HandOff,
    HandOffRequest,
    LeaseRequest,
    NextHolder,
)
from memhost.workspace.lease_queue import Waiter


class LeaseRequests:
    def __init__(self, host: Host, authorizer: Authorizer) -> None:
        self._host = host
        self._authorizer = authorizer

    async def acquire(self, ctx: RequestContext, waiter: Waiter) -> AcquiredLease:
        """Wait for the lease. Give it back if the token ended during the wait."""
        with self._host.directory.actor(waiter.caller.grant.workspace_id) as actor:
            lease = await actor.leases.wait(waiter)
            try:
                if waiter.has_waited:
                    await self._host.tokens.authenticate(ctx.secret)
            except MemhostError:
                with suppress(MemhostError):
                    await actor.leases.release(waiter.caller, LeaseRequest(lease_id=lease.lease_id))
                raise
            except BaseException:
                actor.leases.release_soon(waiter.caller, lease)
                raise
            return lease

    async def hand_off(
        self, ctx: RequestContext, headers: CallerHeaders, caller: Caller, request: HandOffRequest
    ) -> HandOff:
        waiter = None
        if asked := request.acquire:
            # The next holder may be another of the Runtime's Workers.
            its_headers = replace(headers, worker_id=asked.worker_id, session_id=None)
            workspace_id = caller.grant.workspace_id
            try:
                its = await self._authorizer.authorize(ctx, its_headers, workspace_id, op.ACQUIRE)
                waiter = _waiter(its, asked, may_wait=not request.release)
            except MemhostError:
                if not request.release:  # otherwise it is told when it asks by itself
                    raise
        if not request.release:
            return HandOff(lease=await self.acquire(ctx, waiter) if waiter else None)
        release = LeaseRequest(lease_id=request.release)
        with self._host.directory.actor(caller.grant.workspace_id) as actor:
            if waiter:
                return HandOff(lease=await actor.leases.hand_off(caller, release, waiter))
            await actor.leases.release(caller, release)
            return HandOff(lease=None)


def _waiter(caller: Caller, asked: NextHolder, *, may_wait: bool) -> Waiter:
    wait_seconds = asked.wait_seconds if may_wait else 0
    request = AcquireRequest(ttl_seconds=asked.ttl_seconds, wait_seconds=wait_seconds)
    request_id = digest(caller.grant.runtime_id, caller.grant.worker_id or "", asked.request_id)
    return Waiter(caller, request, request_id.hex(), asked.waited_seconds)
