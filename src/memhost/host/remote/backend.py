"""Sends each operation to a gateway as an HTTP request, under the Runtime's token."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast
from urllib.parse import quote

import anyio
from pydantic import ValidationError

from memhost.actors.supervisor import Supervisor
from memhost.client.batcher import Batcher, rejection
from memhost.host.remote.http import HttpClient
from memhost.host.remote.leases import RemoteLeases
from memhost.notes.tickets import SectionRedactor
from memhost.redaction.fields import (
    NAME_CHARACTERS,
    redacted,
    redacted_json,
    redaction_warnings,
    remove_private_from_interaction,
)
from memhost.redaction.redactor import Redactor
from memhost.text import request_size
from memhost.types import operations as op
from memhost.types.base import Empty, Page, Value, Write, free_text_fields, new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant, Permission, with_included, without_included
from memhost.types.http_errors import OBSERVATIONS_PATH, error_from
from memhost.types.import_export import BackupLabel, RestoreBackup
from memhost.types.observations import (
    MAX_BATCH,
    Bookmark,
    InteractionRequest,
    MemoryObservation,
    ObservationBatch,
    Receipt,
)
from memhost.types.settings import Config
from memhost.types.staging import (
    AcquiredLease,
    AcquireRequest,
    CommitRequest,
    HandOff,
    HandOffRequest,
    LeaseRequest,
)
from memhost.types.status import Description

_SLOW_SECONDS = 3600
_IDENTITY_SECONDS = 2
_CHECKED_CHARACTERS = 64_000
"""A shorter request costs less to redact than asking the gateway for its limits."""


class _Encoded(NamedTuple):
    json: bytes
    redactions: int


class RemoteBackend:
    def __init__(
        self, http: HttpClient, supervisor: Supervisor, config: Config, redactor: Redactor
    ) -> None:
        self.runtime_id: str | None = None
        """The token's Runtime id, once the gateway has told it."""
        self._http = http
        self._config = config
        self._redactor = redactor
        self._first_runtime_id = config.host.runtime_id
        self._max_json = config.limits.request_bytes - len(b"[]")
        # Two at once, so that the gateway stores one batch while this host prepares the next.
        self.batcher = Batcher(supervisor, self._send_batch, MAX_BATCH, senders=2)
        self.leases = RemoteLeases(self._hand_off, supervisor)
        self._takes_hand_offs = True
        self._restricts = False
        self._offered: set[str] = set()
        # The operations that are more than one plain request.
        self._handlers: dict[op.Operation[Any, Any], Callable[[Caller, Any], Awaitable[Any]]] = {
            op.PUSH: self._push_one,
            op.PUSH_BATCH: self._push_batch,
            op.ACQUIRE: self._acquire,
            op.RELEASE: self._release,
            op.COMMIT: self._commit,
            op.DESCRIBE: lambda caller, _: self._describe(caller.grant),
        }

    async def fetch_identity(self) -> None:
        """Learn the Runtime's id now if the gateway is up. A Runtime starts either way."""
        with anyio.move_on_after(_IDENTITY_SECONDS), suppress(MemhostError):
            token = await self._http.post_once("/v1/token.describe", b"{}")
            self.runtime_id = self._first_runtime_id = parsed(_TokenInfo, token).runtime_id

    async def _require_identity(self) -> None:
        if self.runtime_id is None:
            token = await self._http.post("/v1/token.describe", b"{}")
            self.runtime_id = parsed(_TokenInfo, token).runtime_id

    def start_shutdown(self) -> None:
        """Limit how long the turns that are still queued may wait for the gateway."""
        self.batcher.stop_at(anyio.current_time() + max(1, self._config.host.shutdown_seconds))

    async def serve(
        self, caller: Caller, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        if caller.grant.is_restricted:
            await self._require_restrictions(caller.grant)
        if not operation.pushes and request_size.is_longer(request, _CHECKED_CHARACTERS):
            await self._check_size(caller.grant, request)
        if handler := self._handlers.get(operation):
            return cast(op.Reply, await handler(caller, request))
        return cast(op.Reply, await self._send(caller, operation, request))

    async def _require_restrictions(self, grant: Grant) -> None:
        """Refuse an older gateway, which would ignore the headers that restrict a caller."""
        if not self._restricts:
            described = parsed(Description, await self._post(grant, op.DESCRIBE, b"{}"))
            self._restricts = "trusted" in described.model_fields_set
        if not self._restricts:
            message = "the gateway knows no untrusted callers or bound authors; upgrade it"
            raise MemhostError(Code.UNSUPPORTED_OPERATION, message)

    async def _check_size(self, grant: Grant, request: Value) -> None:
        """Check by the gateway's limit on records, which may be higher than this host's."""
        record_characters = (await self._describe(grant)).record_characters
        limits = (self._config.limits.request_bytes, record_characters)
        await anyio.to_thread.run_sync(request_size.check, request, *limits, self._redactor)

    async def _size_refusal(self, grant: Grant, turn: MemoryObservation) -> MemhostError | None:
        limit = self._config.limits.request_bytes
        with suppress(MemhostError):  # then the turn waits for the gateway like any other
            limit = min(limit, (await self._describe(grant)).observation_bytes or limit)
        loose_limit = request_size.SHRINKAGE * limit
        if not await anyio.to_thread.run_sync(
            request_size.cannot_fit, turn, loose_limit, self._redactor
        ):
            return None
        message = f"an observation may have {limit} bytes; split or shorten it"
        return MemhostError(Code.OVERSIZED_OBSERVATION, message)

    async def _push_one(self, caller: Caller, observation: MemoryObservation) -> Receipt:
        [receipt] = await self._push(caller.grant, [observation], None)
        return receipt.raise_if_rejected()

    async def _push_batch(self, caller: Caller, batch: ObservationBatch) -> Page[Receipt]:
        return Page(items=await self._push(caller.grant, batch.observations, batch.bookmark))

    async def _acquire(self, caller: Caller, request: AcquireRequest) -> Any:
        if request.idempotency_key:
            return await self._send(caller, op.ACQUIRE, request)
        return await self.leases.acquire(caller, request)

    async def _release(self, caller: Caller, request: LeaseRequest) -> Any:
        if request.idempotency_key:
            self.leases.expect_end(caller)
            return await self._send(caller, op.RELEASE, request)
        await self.leases.release(caller, request.lease_id)
        return Empty()

    async def _commit(self, caller: Caller, request: CommitRequest) -> Any:
        self.leases.expect_end(caller)
        return await self._send(caller, op.COMMIT, request)

    async def _hand_off(self, caller: Caller, request: HandOffRequest) -> AcquiredLease | None:
        asked = None if request.release else request.acquire
        if self._takes_hand_offs:
            failures: list[MemhostError] = []
            path = f"/v1/workspaces/{caller.grant.workspace_id}/{op.HAND_OFF.name}"
            headers, seconds = (
                _headers(caller.grant, caller.session_id),
                asked and asked.wait_seconds,
            )
            try:
                reply = await self._http.post(path, _json(request), headers, seconds or 0, failures)
                return parsed(HandOff, reply).lease
            except MemhostError as error:
                if error.code == Code.STALE_LEASE and failures:
                    return None  # an earlier attempt may have released it, and it has ended anyway
                if error.code != Code.NOT_FOUND:
                    raise
                self._takes_hand_offs = False  # an older gateway
        if request.release:
            await self._send(caller, op.RELEASE, LeaseRequest(lease_id=request.release))
            return None
        assert asked
        plain = AcquireRequest(ttl_seconds=asked.ttl_seconds, wait_seconds=asked.wait_seconds)
        return cast(AcquiredLease, await self._send(caller, op.ACQUIRE, plain))

    async def _send(self, caller: Caller, operation: op.Operation[Any, Any], request: Any) -> Any:
        grant, counts = caller.grant, list[int]()
        if request_size.is_longer(request, _CHECKED_CHARACTERS):
            changes = await anyio.to_thread.run_sync(self._redacted_fields, request, counts)
        else:
            changes = self._redacted_fields(request, counts)
        if isinstance(request, Write):
            changes["idempotency_key"] = request.idempotency_key or new_id("retry")
        request = operation.parse(dict(request) | changes) if changes else request
        extra_seconds = _SLOW_SECONDS if operation.slow else getattr(request, "wait_seconds", 0)
        reply = parsed(
            operation.reply,
            await self._post(grant, operation, _json(request), extra_seconds, caller.session_id),
        )
        if isinstance(request, Write) and hasattr(reply, "warnings"):
            reply.warnings[:0] = redaction_warnings(sum(counts))
        return reply.plus_redactions(sum(counts)) if isinstance(reply, Receipt) else reply

    def _redacted_fields(self, request: Value, counts: list[int]) -> dict[str, Any]:
        """Redact free text here, since the gateway does not know this host's own secrets."""
        marks = free_text_fields(type(request))
        fields = request.model_dump(include=set(marks), exclude_defaults=True)
        if isinstance(request, InteractionRequest):
            remove_private_from_interaction(fields, counts)
        for name, value in fields.items():
            match marks[name].use:
                case "search":
                    fields[name] = self._redactor.without_secrets(value)
                case "tickets":
                    fields[name] = redacted_json(value, SectionRedactor(self._redactor), counts)
                case "stored":
                    fields[name] = redacted_json(value, self._redactor, counts)
        return fields

    async def back_up(self, caller: Caller, file: IO[bytes]) -> None:
        await self._http.download(_backup_path(caller), file, _SLOW_SECONDS)

    async def restore(self, caller: Caller, file: IO[bytes], request: RestoreBackup) -> BackupLabel:
        # Check first: a refusal in the middle of an upload can look like a broken connection.
        op.RESTORE_BACKUP.require(frozenset((await self._describe(caller.grant)).permissions))
        path = f"{_backup_path(caller)}?replace={str(request.replace).lower()}"
        return parsed(BackupLabel, await self._http.upload(path, file, _SLOW_SECONDS))

    async def _post(
        self,
        grant: Grant,
        operation: op.Operation[Any, Any],
        body: bytes,
        extra_seconds: float = 0,
        session_id: str | None = None,
    ) -> Any:
        if len(body) > (limit := self._config.limits.request_bytes):
            raise MemhostError(Code.OVERSIZED_REQUEST, f"a request may have {limit} bytes")
        within = "" if operation.host_wide else f"/workspaces/{grant.workspace_id}"
        path = f"/v1{within}/{operation.name}"
        try:
            return await self._http.post(path, body, _headers(grant, session_id), extra_seconds)
        except MemhostError as error:
            # A 404 can also mean that an older gateway lacks the operation.
            unsure = operation is not op.DESCRIBE and operation.name not in self._offered
            if error.code == Code.NOT_FOUND and unsure:
                await self._describe(grant)
                if operation.name not in self._offered:
                    message = f"the gateway does not offer {operation.name}; upgrade it"
                    raise MemhostError(Code.UNSUPPORTED_OPERATION, message) from None
            raise

    async def _describe(self, grant: Grant) -> Description:
        """Return what the token may do, narrowed to this client's grant."""
        token = parsed(Description, await self._post(grant, op.DESCRIBE, b"{}"))
        self._offered.update(token.capabilities)
        allowed = {name for name, one in op.OPERATIONS.items() if one.allows(grant.permissions)}
        narrowed = {
            "permissions": sorted(_narrowed(frozenset(token.permissions), grant.permissions)),
            "capabilities": [name for name in token.capabilities if name in allowed],
        }
        return token.model_copy(update=narrowed)

    async def _push(
        self, grant: Grant, observations: list[MemoryObservation], bookmark: Bookmark | None
    ) -> list[Receipt]:
        await self._require_identity()
        # A batch mixes callers under one token, so the gateway cannot check their grants.
        refusals = [grant.refusal_of(observation) for observation in observations]
        for at, turn in enumerate(observations):
            if not refusals[at] and _is_large(turn, self._config.limits.observation_bytes):
                refusals[at] = await self._size_refusal(grant, turn)
        if bookmark and not any(refusals):
            return await self._push_with_bookmark(grant, observations, bookmark)
        allowed = [grant.sign(o) for o, no in zip(observations, refusals, strict=True) if not no]
        receipts = iter(await self.batcher.push(allowed))
        return [rejection(refusal) if refusal else next(receipts) for refusal in refusals]

    async def _push_with_bookmark(
        self, grant: Grant, observations: list[MemoryObservation], bookmark: Bookmark
    ) -> list[Receipt]:
        encoded = [self._encode(observation) for observation in observations]
        if any(len(one.json) > self._max_json for one in encoded):
            return await self._send_encoded(encoded)  # the bookmark must not pass a refused turn
        body = b'{"observations":%b,"bookmark":%b}' % (_array(encoded), _json(bookmark))
        reply = parsed(_Items, await self._post(grant, op.PUSH_BATCH, body))
        return _receipts(reply.items, encoded)

    async def _send_batch(self, observations: list[MemoryObservation]) -> list[Receipt]:
        try:
            await self._require_identity()
            encoded = [self._encode(one) for one in observations]
        except MemhostError as error:
            return [rejection(error)] * len(observations)
        except Exception:  # from one that skipped validation, which must fail alone
            if len(observations) == 1:
                return [rejection(MemhostError(Code.INVALID_REQUEST, "the turn is malformed"))]
            return [(await self._send_batch([one]))[0] for one in observations]
        return await self._send_encoded(encoded)

    async def _send_encoded(self, batch: list[_Encoded]) -> list[Receipt]:
        """Send a batch, in halves if it is too large. A failure becomes a receipt for each."""
        body, limit = _array(batch), self._config.limits.request_bytes
        if len(body) <= limit:
            try:
                return _receipts(await self._http.post(OBSERVATIONS_PATH, body), batch)
            except MemhostError as error:
                return [rejection(error)] * len(batch)
        if len(batch) == 1:
            message = f"a request may have {limit} bytes"
            return [rejection(MemhostError(Code.OVERSIZED_OBSERVATION, message))]
        middle = len(batch) // 2
        return await self._send_encoded(batch[:middle]) + await self._send_encoded(batch[middle:])

    def _encode(self, original: MemoryObservation) -> _Encoded:
        observation, count = redacted(original, self._redactor)
        # Turns made before the gateway told the token's Runtime id still have the host's own.
        misnamed = original.runtime_id == self._first_runtime_id != self.runtime_id
        if count or misnamed:
            names = {
                "runtime_id": self.runtime_id if misnamed else original.runtime_id,
                # Redaction must not turn two keys into one.
                "idempotency_key": original.idempotency_key,
            }
            observation = observation.model_copy(update=names)
        return _Encoded(_json(observation), count)


class _TokenInfo(Value):
    runtime_id: str


class _Items(Value):
    items: list[Any]


def _narrowed(token: frozenset[Permission], own: frozenset[Permission]) -> frozenset[Permission]:
    return without_included(with_included(token) & with_included(own))


def _is_large(turn: MemoryObservation, limit: int) -> bool:
    """Return whether it is worth measuring. This runs for every turn, so it reads no names."""
    try:
        names = len(turn.segments) + len(turn.tickets) + len(turn.objectives)
        parts = names + len(turn.excerpts) + len(turn.tools)
        return turn.characters() + parts * NAME_CHARACTERS > request_size.SHRINKAGE * limit
    except (AttributeError, TypeError):  # it skipped validation, and will be rejected alone
        return False


def _headers(grant: Grant, session_id: str | None) -> dict[str, str]:
    names = {"Memhost-Worker": grant.worker_id, "Memhost-Session": session_id}
    names["Memhost-Author"] = grant.author
    headers = {header: quote(name) for header, name in names.items() if name}
    headers["Memhost-Trusted"] = str(grant.trusted).lower()
    return headers | {"Memhost-Reach": ",".join(grant.reach)}


def _backup_path(caller: Caller) -> str:
    return f"/v1/workspaces/{caller.grant.workspace_id}/backup"


def _json(value: Value) -> bytes:
    """Serialize without defaults, so that an older gateway sees only the fields in use."""
    return value.model_dump_json(exclude_defaults=True).encode()


def parsed(model: type[op.Reply], fields: Any) -> op.Reply:
    try:
        return model.model_validate(fields, extra="ignore")  # a newer gateway may say more
    except ValidationError:
        raise _not_understood() from None


def _array(batch: list[_Encoded]) -> bytes:
    return b"[%b]" % b",".join(one.json for one in batch)


def _receipts(items: Any, batch: list[_Encoded]) -> list[Receipt]:
    for item in items:
        if item.get("diagnostic"):
            item["diagnostic"] = error_from(item["diagnostic"]).diagnostic
    receipts = parsed(Page[Receipt], {"items": items}).items
    if len(receipts) != len(batch):
        raise _not_understood()
    return [r.plus_redactions(one.redactions) for r, one in zip(receipts, batch, strict=True)]


def _not_understood() -> MemhostError:
    message = "this version cannot read the gateway's reply; check the URL and both versions"
    return MemhostError(Code.UNSUPPORTED_OPERATION, message)
