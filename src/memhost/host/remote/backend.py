"""The HTTP transport: each operation as a request to a gateway, under the Runtime's token."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, Any, cast
from urllib.parse import quote

import anyio
from pydantic import ValidationError

from memhost.actors.supervisor import Supervisor
from memhost.client.retry import rejection
from memhost.host.remote.batcher import PushBatcher
from memhost.host.remote.http import HttpClient
from memhost.host.remote.lease_waiters import LeaseWaiters
from memhost.notes.tickets import SectionRedactor
from memhost.redaction.fields import redacted, redacted_json, redaction_warnings
from memhost.redaction.redactor import Redactor
from memhost.types import operations as op
from memhost.types.backups import BackupLabel, RestoreBackup
from memhost.types.base import Page, Value, Write, free_text_fields
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant
from memhost.types.http_errors import OBSERVATIONS_PATH, error_from
from memhost.types.ids import new_id
from memhost.types.observations import Bookmark, MemoryObservation, ObservationBatch, Receipt
from memhost.types.settings import Config
from memhost.types.staging import AcquireRequest
from memhost.types.status import Description

_SLOW_SECONDS = 3600
_IDENTITY_SECONDS = 2


class RemoteBackend:
    def __init__(
        self, http: HttpClient, supervisor: Supervisor, config: Config, redactor: Redactor
    ) -> None:
        self.runtime_id: str | None = None
        """The token's, once the gateway has told it."""
        self._http = http
        self._config = config
        self._redactor = redactor
        self._batcher = PushBatcher(supervisor, self._send_batch, config.limits.request_bytes)
        self._lease_waiters = LeaseWaiters()
        self._offered: set[str] = set()
        # The operations that are more than one plain request.
        self._handlers: dict[op.Operation[Any, Any], Callable[[Caller, Any], Awaitable[Any]]] = {
            op.PUSH: self._push_one,
            op.PUSH_BATCH: self._push_batch,
            op.ACQUIRE: self._acquire,
            op.DESCRIBE: lambda caller, _: self._describe(caller.grant),
        }

    async def fetch_identity(self) -> None:
        """Learn the Runtime's id now if the gateway is up. A Runtime starts either way."""
        with anyio.move_on_after(_IDENTITY_SECONDS), suppress(MemhostError):
            self._learn(await self._http.post_once("/v1/token.describe", b"{}"))

    def _learn(self, token: Any) -> None:
        self.runtime_id = _parsed(_TokenInfo, token).runtime_id

    async def serve(
        self, caller: Caller, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        if handler := self._handlers.get(operation):
            return cast(op.Reply, await handler(caller, request))
        return cast(op.Reply, await self._send(caller, operation, request))

    async def _push_one(self, caller: Caller, observation: MemoryObservation) -> Receipt:
        [receipt] = await self._push(caller.grant, [observation], None)
        return receipt.raise_if_rejected()

    async def _push_batch(self, caller: Caller, batch: ObservationBatch) -> Page[Receipt]:
        return Page(items=await self._push(caller.grant, batch.observations, batch.bookmark))

    async def _acquire(self, caller: Caller, request: AcquireRequest) -> Any:
        if not request.wait_seconds:
            return await self._send(caller, op.ACQUIRE, request)
        async with self._lease_waiters.wait_turn(caller.grant.workspace_id, request) as in_turn:
            return await self._send(caller, op.ACQUIRE, in_turn)

    async def _send(self, caller: Caller, operation: op.Operation[Any, Any], request: Any) -> Any:
        grant, counts = caller.grant, list[int]()
        changes = self._redacted_fields(request, counts)
        is_write = isinstance(request, Write)
        if is_write:
            changes["idempotency_key"] = request.idempotency_key or new_id("retry")
        if changes:
            request = operation.parse(dict(request) | changes)
        slow_by = _SLOW_SECONDS if operation.slow else getattr(request, "wait_seconds", 0)
        reply = _parsed(
            operation.reply,
            await self._post(grant, operation, _json(request), slow_by, caller.session_id),
        )
        if is_write and hasattr(reply, "warnings"):
            reply.warnings[:0] = redaction_warnings(sum(counts))
        return reply.plus_redactions(sum(counts)) if isinstance(reply, Receipt) else reply

    def _redacted_fields(self, request: Value, counts: list[int]) -> dict[str, Any]:
        """Redact free text here, since the gateway does not know this host's own secrets."""
        marks = free_text_fields(type(request))
        fields = request.model_dump(include=set(marks), exclude_defaults=True)
        for name, value in fields.items():
            redactor = SectionRedactor(self._redactor) if marks[name].by_section else self._redactor
            fields[name] = redacted_json(value, redactor, counts)
        return fields

    async def back_up(self, caller: Caller, file: IO[bytes]) -> None:
        await self._http.download(_backup_path(caller), file, _SLOW_SECONDS)

    async def restore(self, caller: Caller, file: IO[bytes], request: RestoreBackup) -> BackupLabel:
        # Asked first, since a refusal in the middle of an upload can look like a broken connection.
        op.RESTORE_BACKUP.require(frozenset((await self._describe(caller.grant)).permissions))
        path = f"{_backup_path(caller)}?replace={str(request.replace).lower()}"
        return _parsed(BackupLabel, await self._http.upload(path, file, _SLOW_SECONDS))

    async def _post(
        self,
        grant: Grant,
        operation: op.Operation[Any, Any],
        body: bytes,
        slow_by: float = 0,
        session_id: str | None = None,
    ) -> Any:
        if len(body) > (most := self._config.limits.request_bytes):
            raise MemhostError(Code.OVERSIZED_REQUEST, f"a request may have {most} bytes")
        within = "" if operation.host_wide else f"/workspaces/{grant.workspace_id}"
        path = f"/v1{within}/{operation.name}"
        names = {"Memhost-Worker": grant.worker_id, "Memhost-Session": session_id}
        headers = {header: quote(name) for header, name in names.items() if name}
        headers["Memhost-Reach"] = ",".join(grant.reach)
        try:
            return await self._http.post(path, body, headers, slow_by)
        except MemhostError as error:
            # Not found: the record, or the operation itself?
            unsure = operation is not op.DESCRIBE and operation.name not in self._offered
            if error.code == Code.NOT_FOUND and unsure:
                await self._describe(grant)
                if operation.name not in self._offered:
                    message = f"the gateway does not offer {operation.name}; upgrade it"
                    raise MemhostError(Code.UNSUPPORTED_OPERATION, message) from None
            raise

    async def _describe(self, grant: Grant) -> Description:
        """What the token may do, narrowed to what this client may."""
        token = _parsed(Description, await self._post(grant, op.DESCRIBE, b"{}"))
        self._offered.update(token.capabilities)
        allowed = {name for name, one in op.OPERATIONS.items() if one.allows(grant.permissions)}
        narrowed = {
            "permissions": [name for name in token.permissions if name in grant.permissions],
            "capabilities": [name for name in token.capabilities if name in allowed],
        }
        return token.model_copy(update=narrowed)

    async def _push(
        self, grant: Grant, observations: list[MemoryObservation], bookmark: Bookmark | None
    ) -> list[Receipt]:
        if self.runtime_id is None:
            self._learn(await self._http.post("/v1/token.describe", b"{}"))
        prepared = [self._prepare(grant, observation) for observation in observations]
        bodies = [one[0] for one in prepared if isinstance(one, tuple)]
        if bookmark and len(bodies) == len(prepared):
            answers = iter(await self._push_with_bookmark(grant, bodies, bookmark))
        else:
            answers = iter(await self._batcher.push(bodies))
        return [
            next(answers).plus_redactions(one[1]) if isinstance(one, tuple) else rejection(one)
            for one in prepared
        ]

    def _prepare(
        self, grant: Grant, claimed: MemoryObservation
    ) -> tuple[bytes, int] | MemhostError:
        """Its JSON and its redactions. Batches mix Workers, so the binding is checked here."""
        if refusal := grant.refusal_of(claimed):
            return refusal
        observation, count = redacted(claimed, self._redactor)
        if count or claimed.runtime_id == grant.runtime_id != self.runtime_id:
            # Turns made before the gateway could be asked still bear the host's own name. Two keys
            # must not become one by redaction.
            own = claimed.runtime_id == grant.runtime_id
            names = {
                "runtime_id": self.runtime_id if own else claimed.runtime_id,
                "idempotency_key": claimed.idempotency_key,
            }
            observation = observation.model_copy(update=names)
        body = _json(observation)
        if len(body) + 2 > (most := self._config.limits.request_bytes):
            return MemhostError(Code.OVERSIZED_OBSERVATION, f"a request may have {most} bytes")
        return body, count

    async def _push_with_bookmark(
        self, grant: Grant, bodies: list[bytes], bookmark: Bookmark
    ) -> list[Receipt]:
        body = b'{"observations":[%b],"bookmark":%b}' % (b",".join(bodies), _json(bookmark))
        return _receipts(_parsed(_Items, await self._post(grant, op.PUSH_BATCH, body)).items)

    async def _send_batch(self, body: bytes) -> list[Receipt]:
        return _receipts(await self._http.post(OBSERVATIONS_PATH, body))


class _TokenInfo(Value):
    runtime_id: str


class _Items(Value):
    items: list[Any]


def _backup_path(caller: Caller) -> str:
    return f"/v1/workspaces/{caller.grant.workspace_id}/backup"


def _json(value: Value) -> bytes:
    """Without defaults, so that an older gateway meets no field that the caller did not use."""
    return value.model_dump_json(exclude_defaults=True).encode()


def _parsed(model: type[op.Reply], fields: Any) -> op.Reply:
    try:
        return model.model_validate(fields, extra="ignore")  # a newer gateway may say more
    except ValidationError:
        message = "the gateway's reply is not one that this version understands"
        raise MemhostError(Code.UNSUPPORTED_OPERATION, message) from None


def _receipts(items: Any) -> list[Receipt]:
    for item in items:
        if item.get("diagnostic"):
            item["diagnostic"] = error_from(item["diagnostic"]).diagnostic
    return _parsed(Page[Receipt], {"items": items}).items
