"""Turns a token and headers into a grant, and serves its operations within per-token limits."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from memhost.gateway.request_context import RequestContext
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import (
    Caller,
    Grant,
    Permission,
    Token,
    another_author,
    unauthorized_binding,
)
from memhost.types.observations import ObservationBatch, Receipt

_READS_PER_TOKEN = 4  # of the store's eight reader threads, so that one token cannot take them all
_AUDIT_EVERY_SECONDS = 60
_MAX_REFUSAL_KINDS = 1024


@dataclass(frozen=True)
class CallerHeaders:
    """The caller's Worker, session and restrictions, as the request states them."""

    worker_id: str | None = None
    session_id: str | None = None
    reach: tuple[str, ...] = ("*",)
    """A Runtime narrows its token's workspaces to those of the Worker that calls."""
    trusted: bool = True
    author: str | None = None
    """Like `trusted`, it can only restrict the token further."""

    def within(self, token: Token) -> tuple[str, ...]:
        both = [one for one in self.reach if covers(token.workspaces, one)]
        both += [one for one in token.workspaces if covers(self.reach, one)]
        return tuple(dict.fromkeys(both))


class Authorizer:
    def __init__(self, host: Host, nursery: trio.Nursery) -> None:
        self._host = host
        self._nursery = nursery
        self._reads = defaultdict[str, trio.Semaphore](partial(trio.Semaphore, _READS_PER_TOKEN))
        self._audited = defaultdict[str, set[tuple[str, ...]]](set)
        self._forget_at = 0.0

    async def authorize(
        self,
        ctx: RequestContext,
        headers: CallerHeaders,
        workspace_id: str,
        operation: op.Operation[Any, Any],
    ) -> Caller:
        """Return the caller, or raise. A refusal does not reveal whether the workspace exists."""
        token = ctx.token
        assert token
        grant = Grant(
            workspace_id=workspace_id,
            permissions=token.permissions,
            runtime_id=token.runtime_id,
            session_id=headers.session_id,
            workers=token.workers,
            reach=headers.within(token),
            trusted=token.trusted and headers.trusted,
            author=token.author or headers.author,
        )
        covered = operation.host_wide or (
            token.covers(workspace_id) and self._host.is_local(workspace_id)
        )
        worker_id = headers.worker_id
        if (
            worker_id is None
            and len(token.workers) == 1
            and not (operation.pushes or operation.for_all_workers)
        ):
            [worker_id] = token.workers
        may_name_worker = worker_id is None or grant.speaks_for_worker(worker_id)
        if (
            may_name_worker and covered and worker_id
        ):  # keep unauthorized names out of the audit log
            self._host.directory.resources.require_plain_names(worker_id)
            grant = grant.model_copy(update={"worker_id": worker_id})
        if not operation.pushes:
            self._host.directory.resources.require_plain_names(headers.session_id)
        self._host.directory.resources.require_plain_names(headers.author)
        caller = Caller(grant, ctx.correlation_id, headers.session_id)
        try:
            if not may_name_worker or (not covered and operation.pushes):
                raise unauthorized_binding()
            if not covered:
                message = "the token is not for this workspace; name one that it covers"
                raise MemhostError(Code.PERMISSION_DENIED, message)
            if headers.author not in (None, grant.author):
                raise another_author()
            operation.require_grant(grant)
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
        if self._should_audit(token.token_id, caller.grant.workspace_id, action, refusal.code):
            audit = partial(self._host.directory.audit_refusal, caller, action, refusal)
            if wait:
                await audit()
            else:  # the time that it takes would reveal whether the workspace exists
                self._nursery.start_soon(audit)

    def _should_audit(self, token_id: str, *refusal: str) -> bool:
        """Audit each kind of refusal once a minute, up to a limit of kinds for each token."""
        if trio.current_time() >= self._forget_at:
            self._audited.clear()
            self._forget_at = trio.current_time() + _AUDIT_EVERY_SECONDS
        audited = self._audited[token_id]
        if refusal in audited or len(audited) >= _MAX_REFUSAL_KINDS:
            return False
        audited.add(refusal)
        return True

    async def serve(
        self,
        ctx: RequestContext,
        caller: Caller,
        operation: op.Operation[op.Request, op.Reply],
        request: op.Request,
    ) -> op.Reply:
        assert ctx.token
        directory = self._host.directory
        if not operation.writes and not operation.long_poll:
            async with self._reads[ctx.token.token_id]:
                return await directory.serve(caller, operation, request)
        reply = await directory.serve(caller, operation, request)
        if getattr(request, "wait_seconds", 0):
            await self._host.tokens.authenticate(ctx.secret)  # it may have ended during the wait
        return reply

    async def push(
        self, ctx: RequestContext, caller: Caller, batch: ObservationBatch
    ) -> list[Receipt]:
        """Push a batch. Reject others' observations here, so they cannot create a workspace."""
        assert ctx.token
        refusals = [caller.grant.refusal_of(observation) for observation in batch.observations]
        refusal = next(filter(None, refusals), None)
        if not refusal:
            return (await self.serve(ctx, caller, op.PUSH_BATCH, batch)).items
        kept = [o for o, refused in zip(batch.observations, refusals, strict=True) if not refused]
        rest = ObservationBatch(observations=kept)
        stored = iter(await self.push(ctx, caller, rest) if kept else ())
        await self._audit(ctx.token, caller, op.PUSH.name, refusal, wait=True)
        return [ctx.rejected(refused) if refused else next(stored) for refused in refusals]


def _needs_a_worker(operation: op.Operation[Any, Any]) -> bool:
    """Return whether it stores something under the name of the Worker in the request's header."""
    is_worker_permission = operation.permission in (Permission.WRITE, Permission.OBSERVE)
    names_its_own = operation.pushes or operation.for_all_workers
    return is_worker_permission and operation.writes and not names_its_own
