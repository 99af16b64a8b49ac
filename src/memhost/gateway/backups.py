"""Backups over HTTP. They pass through a temporary file, so no transaction waits for a client."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import trio
from quart import Response, request

from memhost.gateway import requests
from memhost.gateway.authorization import Authorizer
from memhost.gateway.responses import as_json
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.backups import BACKUP_TYPE
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller

_AT_ONCE = 4
_CHUNK = 256 * 1024


class BackupRoutes:
    def __init__(self, host: Host, access: Authorizer) -> None:
        self._host = host
        self._access = access
        self._under_way = 0

    async def _authorize(self, workspace_id: str, operation: op.Operation[Any, Any]) -> Caller:
        visit, workspace_id = requests.current_visit(), requests.workspace(workspace_id)
        return await self._access.authorize(visit, requests.claims(), workspace_id, operation)

    @contextmanager
    def _spool(self) -> Iterator[IO[bytes]]:
        if self._under_way >= _AT_ONCE:
            raise MemhostError(Code.BACKLOG_FULL, "other backups are under way; retry shortly", 5)
        self._under_way += 1
        try:
            with TemporaryFile() as file:
                yield file
        except OSError as error:
            message = f"the gateway's temporary folder cannot be used: {error.strerror}"
            raise MemhostError(Code.STORE_UNAVAILABLE, message) from None
        finally:
            self._under_way -= 1

    async def download(self, workspace_id: str) -> Response:
        caller = await self._authorize(workspace_id, op.BACKUP)
        file = requests.current_visit().exits.enter_context(self._spool())
        await self._host.directory.back_up(caller, file)
        headers = {"Content-Length": str(file.tell()), "Cache-Control": "no-store"}
        file.seek(0)
        response = Response(_chunks(file), 200, headers, BACKUP_TYPE)
        response.timeout = None
        return response

    async def upload(self, workspace_id: str) -> Response:
        caller = await self._authorize(workspace_id, op.RESTORE_BACKUP)
        asked = op.RESTORE_BACKUP.parse(requests.with_idempotency_key(request.args.to_dict()))
        read_upload = requests.current_visit().read_upload
        assert read_upload
        with self._spool() as file:
            await read_upload(file)
            file.seek(0)
            return as_json(await self._host.directory.restore(caller, file, asked))


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await trio.to_thread.run_sync(file.read, _CHUNK):
        yield chunk
