"""The transport under a host's clients. It holds the grant, so a caller cannot change it."""

from typing import IO, Protocol

from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant
from memhost.types.import_export import BackupLabel, RestoreBackup
from memhost.types.operations import Operation, Reply, Request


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
    def __init__(self, backend: Backend, grant: Grant, session_id: str | None = None) -> None:
        self._backend: Backend | None = backend
        self._grant = grant
        self._session_id = session_id
        self.runtime_id = grant.runtime_id

    def revoke(self) -> None:
        self._backend = None

    async def send(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        if self._backend is None:
            raise MemhostError(Code.UNAUTHENTICATED, "this client's Worker has ended")
        operation.require_grant(self._grant)
        caller = Caller(self._grant, new_id("req"), self._session_id)
        return await self._backend.serve(caller, operation, request)
