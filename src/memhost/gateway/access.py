"""From a token to a grant, and from there to the workspace, in fair shares."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from memhost.gateway.visits import Visit
from memhost.host.host import Host
from memhost.model import operations as op
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.grants import Grant, unauthorized_binding
from memhost.service.call import Caller

# Of the store's eight reading threads, so that one token's searches cannot take them all.
_READS_PER_TOKEN = 4
_AUDIT_EVERY_SECONDS = 60
_REFUSALS_REMEMBERED = 1024
_PUSHES = (op.PUSH, op.PUSH_BATCH)


@dataclass(frozen=True)
class Claims:
    """What a request's headers say of its caller."""

    worker_id: str | None = None
    session_id: str | None = None


class Access:
    def __init__(self, host: Host, nursery: trio.Nursery) -> None:
        self._host = host
        self._nursery = nursery
        self._reads = defaultdict[str, trio.Semaphore](partial(trio.Semaphore, _READS_PER_TOKEN))
        self._audited = defaultdict[str, set[tuple[str, ...]]](set)
        self._forget_at = 0.0

    async def authorize(
        self, visit: Visit, claims: Claims, workspace_id: str, operation: op.Operation[Any, Any]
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
        )
        named = claims.worker_id is None or grant.speaks_for_worker(claims.worker_id)
        if named and claims.worker_id:
            self._host.directory.backend.require_plain_names(claims.worker_id)
            grant = grant.model_copy(update={"worker_id": claims.worker_id})
        elif len(token.workers) == 1 and operation not in _PUSHES:
            grant = grant.model_copy(update={"worker_id": token.workers[0]})
        caller = Caller(grant, visit.correlation_id)
        covered = token.covers(workspace_id) and self._host.is_local(workspace_id)
        try:
            if not named or (not covered and operation in _PUSHES):
                raise unauthorized_binding()
            if not covered:
                raise MemhostError(Code.PERMISSION_DENIED, "the token is not for this workspace")
            operation.require(token.permissions)
        except MemhostError as refusal:
            if self._is_news(token.token_id, workspace_id, operation.name, refusal.code):
                audit = partial(self._host.directory.audit_refusal, caller, operation.name, refusal)
                if covered:
                    await audit()
                else:  # or the time that it takes would tell
                    self._nursery.start_soon(audit)
            raise
        return caller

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
        visit: Visit,
        caller: Caller,
        operation: op.Operation[op.Request, op.Reply],
        request: op.Request,
    ) -> op.Reply:
        assert visit.token
        waits = operation.writes or operation.name == op.EVENTS.name
        async with nullcontext() if waits else self._reads[visit.token.token_id]:
            return await self._host.directory.serve(caller, operation, request)
