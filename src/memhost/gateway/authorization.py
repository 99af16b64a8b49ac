"""From a token to a grant, and from there to the workspace, in fair shares."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from memhost.gateway.request_context import RequestContext
from memhost.gateway.responses import rejected
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant, Permission, unauthorized_binding
from memhost.types.observations import ObservationBatch, Receipt
from memhost.types.staging import AcquiredLease, LeaseRequest
from memhost.types.tokens import Token

# Of the store's eight reading threads, so that one token's searches cannot take them all.
_READS_PER_TOKEN = 4
_AUDIT_EVERY_SECONDS = 60
_REFUSALS_REMEMBERED = 1024


@dataclass(frozen=True)
class CallerHeaders:
    """What a request's headers say of its caller."""

    worker_id: str | None = None
    session_id: str | None = None
    reach: tuple[str, ...] = ("*",)
    """A Runtime narrows its token's workspaces to those of the Worker that calls."""

    def within(self, token: Token) -> tuple[str, ...]:
        pairs = ((self.reach, token.workspaces), (token.workspaces, self.reach))
        return tuple({one: None for some, others in pairs for one in some if covers(others, one)})


class Authorizer:
    def __init__(self, host: Host, nursery: trio.Nursery) -> None:
        self._host = host
        self._nursery = nursery
        self._reads = defaultdict[str, trio.Semaphore](partial(trio.Semaphore, _READS_PER_TOKEN))
        self._audited = defaultdict[str, set[tuple[str, ...]]](set)
        self._forget_at = 0.0

    async def authorize(
        self,
        visit: RequestContext,
        claims: CallerHeaders,
        workspace_id: str,
        operation: op.Operation[Any, Any],
    ) -> Caller:
        """The answer rests on the token alone, so it says nothing of whether a workspace exists."""
        token = visit.token
        assert token
        grant = Grant(
            workspace_id=workspace_id,
            permissions=token.permissions,
            runtime_id=token.runtime_id,
            session_id=claims.session_id,
            workers=token.workers,
            reach=claims.within(token),
        )
        covered = operation.host_wide or (
            token.covers(workspace_id) and self._host.is_local(workspace_id)
        )
        worker_id = claims.worker_id
        if worker_id is None and len(token.workers) == 1 and not operation.pushes:
            [worker_id] = token.workers
        named = worker_id is None or grant.speaks_for_worker(worker_id)
        if named and covered and worker_id:  # a stranger's words stay out of the audit log
            self._host.directory.resources.require_plain_names(worker_id)
            grant = grant.model_copy(update={"worker_id": worker_id})
        if not operation.pushes:
            self._host.directory.resources.require_plain_names(claims.session_id)
        caller = Caller(grant, visit.correlation_id, claims.session_id)
        try:
            if not named or (not covered and operation.pushes):
                raise unauthorized_binding()
            if not covered:
                raise MemhostError(
                    Code.PERMISSION_DENIED,
                    "the token is not for this workspace; name one that it covers",
                )
            operation.require(token.permissions)
            if token.workers and not worker_id and _needs_a_worker(operation):
                message = "name one of the token's Workers in the Memhost-Worker header"
                raise MemhostError(Code.UNAUTHORIZED_BINDING, message)
        except MemhostError as refusal:
            if not operation.host_wide:
                await self._audit(token, caller, operation.name, refusal, wait=covered)
            raise
        return caller

    async def _audit(
        self, token: Token, caller: Caller, action: str, refusal: MemhostError, *, wait: bool
    ) -> None:
        if self._is_news(token.token_id, caller.grant.workspace_id, action, refusal.code):
            audit = partial(self._host.directory.audit_refusal, caller, action, refusal)
            if wait:
                await audit()
            else:  # or the time that it takes would tell whether the workspace exists
                self._nursery.start_soon(audit)

    def _is_news(self, token_id: str, *refusal: str) -> bool:
        """Each kind of refusal is audited once a minute, and a token has only so many kinds."""
        if trio.current_time() >= self._forget_at:
            self._audited.clear()
            self._forget_at = trio.current_time() + _AUDIT_EVERY_SECONDS
        audited = self._audited[token_id]
        if refusal in audited or len(audited) >= _REFUSALS_REMEMBERED:
            return False
        audited.add(refusal)
        return True

    async def serve(
        self,
        visit: RequestContext,
        caller: Caller,
        operation: op.Operation[op.Request, op.Reply],
        request: op.Request,
    ) -> op.Reply:
        assert visit.token
        directory = self._host.directory
        if not operation.writes and not operation.long_poll:
            async with self._reads[visit.token.token_id]:
                return await directory.serve(caller, operation, request)
        reply = await directory.serve(caller, operation, request)
        if getattr(request, "wait_seconds", 0):
            await self._check_again(visit, caller, reply)
        return reply

    async def _check_again(self, visit: RequestContext, caller: Caller, reply: object) -> None:
        """A token that ended during a wait gets nothing of what it waited for."""
        try:
            await self._host.tokens.authenticate(visit.secret)
        except MemhostError:
            if isinstance(reply, AcquiredLease):
                release = LeaseRequest(lease_id=reply.lease_id)
                with suppress(MemhostError):
                    await self._host.directory.serve(caller, op.RELEASE, release)
            raise

    async def push(
        self, visit: RequestContext, caller: Caller, batch: ObservationBatch
    ) -> list[Receipt]:
        """Those that are not the caller's stop here, so that they cannot create a workspace."""
        assert visit.token
        refusals = [caller.grant.refusal_of(observation) for observation in batch.observations]
        if not (refusal := next(filter(None, refusals), None)):
            return (await self.serve(visit, caller, op.PUSH_BATCH, batch)).items
        own = [o for o, refused in zip(batch.observations, refusals, strict=True) if not refused]
        stored = iter(
            await self.push(visit, caller, ObservationBatch(observations=own)) if own else ()
        )
        await self._audit(visit.token, caller, op.PUSH.name, refusal, wait=True)
        return [rejected(visit, refused) if refused else next(stored) for refused in refusals]


def _needs_a_worker(operation: op.Operation[Any, Any]) -> bool:
    """Return whether it stores something under the name of the Worker in the request's header."""
    is_a_workers = operation.permission in (Permission.WRITE, Permission.OBSERVE)
    return is_a_workers and operation.writes and not operation.pushes
