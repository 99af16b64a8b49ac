"""The transport under a host's clients. It holds the grant, so a caller cannot change it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Protocol

from pydantic import ValidationError

from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Caller, Grant, another_author
from memhost.types.import_export import BackupLabel, RestoreBackup
from memhost.types.operations import RELEASE, Operation, Reply, Request
from memhost.types.staging import AcquiredLease, LeaseRequest, RenewRequest


class Backend(Protocol):
    """Where a workspace lives: in this host's own store, or behind a gateway."""

    async def serve(
        self, caller: Caller, operation: Operation[Request, Reply], request: Request
    ) -> Reply: ...

    async def back_up(self, caller: Caller, file: IO[bytes]) -> None: ...

    async def restore(
        self, caller: Caller, file: IO[bytes], request: RestoreBackup
    ) -> BackupLabel: ...


class ScopedTransport:
    def __init__(
        self,
        backend: Backend,
        grant: Grant,
        session_id: str | None,
        require_plain: Callable[[str], None],
    ) -> None:
        self._backend: Backend | None = backend
        self._grant = grant
        self._session_id = session_id
        self._require_plain = require_plain
        self.runtime_id = grant.runtime_id
        self._lease_id: str | None = None

    def revoke(self) -> None:
        self._backend = None

    def for_author(self, author: str) -> "_BoundTransport":
        try:
            grant = Grant.model_validate(dict(self._grant) | {"author": author})
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
        if self._grant.author not in (None, grant.author):
            raise another_author()
        self._require_plain(author)
        return _BoundTransport(self, grant)

    async def send(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        return await self._send_as(self._grant, operation, request)

    async def _send_as(
        self, grant: Grant, operation: Operation[Request, Reply], request: Request
    ) -> Reply:
        if self._backend is None:
            raise MemhostError(Code.UNAUTHENTICATED, "this client's Worker has ended")
        operation.require_grant(grant)
        caller = Caller(grant, new_id("req"), self._session_id)
        reply = await self._backend.serve(caller, operation, request)
        if isinstance(reply, AcquiredLease):
            self._lease_id = reply.lease_id
        elif isinstance(request, LeaseRequest) and not isinstance(request, RenewRequest):
            self._lease_id = None
        return reply

    async def release_lease(self) -> None:
        """Give up the lease that the caller last took, if it may still hold that."""
        if self._lease_id:
            with suppress(MemhostError):  # it has expired, or soon will
                await self.send(RELEASE, LeaseRequest(lease_id=self._lease_id))


@dataclass(frozen=True)
class _BoundTransport:
    """Sends under a narrower grant, for as long as its parent is not revoked."""

    _parent: ScopedTransport
    _grant: Grant

    def for_author(self, author: str) -> "_BoundTransport":
        if author != self._grant.author:
            raise another_author()
        return self

    async def send(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        return await self._parent._send_as(self._grant, operation, request)
