"""The transport to a workspace in this process. It holds the grant, out of the caller's reach."""

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.grants import Grant
from memhost.model.ids import new_id
from memhost.model.operations import Operation, Reply, Request
from memhost.service.call import Caller
from memhost.workspace.directory import Directory


class LocalTransport:
    def __init__(self, directory: Directory, grant: Grant) -> None:
        self._directory: Directory | None = directory
        self._grant = grant

    def revoke(self) -> None:
        self._directory = None

    async def send(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        if self._directory is None:
            raise MemhostError(Code.UNAUTHENTICATED, "this client's Worker has ended")
        operation.require(self._grant.permissions)
        return await self._directory.serve(Caller(self._grant, new_id("req")), operation, request)
