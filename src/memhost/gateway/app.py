"""The gateway's routes. Those for operations come from the operation table."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, cast

import trio
from pydantic_core import to_json
from quart import Response, request
from quart_trio import QuartTrio
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from memhost.gateway import older_runtimes, tokens
from memhost.gateway.asgi import App
from memhost.gateway.authorization import Authorizer
from memhost.gateway.console import add_console
from memhost.gateway.hypercorn_compat import serve_app
from memhost.gateway.leases import LeaseRequests
from memhost.gateway.mcp import McpMiddleware
from memhost.gateway.metrics import Metrics
from memhost.gateway.middleware import GatewayMiddleware
from memhost.gateway.openapi import document
from memhost.gateway.request_context import RequestContext
from memhost.gateway.requests import (
    caller_headers,
    current_context,
    json_body,
    with_idempotency_key,
)
from memhost.host.host import Host
from memhost.host.tokens import Tokens
from memhost.types import operations as op
from memhost.types.base import Page, Value
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Permission
from memhost.types.http_errors import OBSERVATIONS_PATH
from memhost.types.import_export import BACKUP_TYPE
from memhost.types.observations import MAX_BATCH, MemoryObservation, ObservationBatch, Receipt
from memhost.types.status import EVENT_WAIT_SECONDS, EventsRequest
from memhost.workspace.lease_queue import Waiter
from memhost.workspace.resources import diagnose

_HEARTBEAT_SECONDS = 5
_WORKSPACES_AT_ONCE = 4  # so that one batch cannot take every actor slot and writer thread
_BACKUPS_AT_ONCE = 4
_CHUNK_BYTES = 256 * 1024


class Routes:
    def __init__(
        self, host: Host, nursery: trio.Nursery, stopping: trio.Event, metrics: Metrics
    ) -> None:
        self._host = host
        self._authorizer = Authorizer(host, nursery)
        self._leases = LeaseRequests(host, self._authorizer)
        self._metrics = metrics
        self._stopping = stopping
        self._backups_running = 0

    async def _authorize(self, workspace_id: str, operation: op.Operation[Any, Any]) -> Caller:
        ctx = current_context()
        workspace_id = "host" if operation.host_wide else ctx.set_workspace(workspace_id)
        return await self._authorizer.authorize(ctx, caller_headers(), workspace_id, operation)

    async def operation(
        self, operation: op.Operation[Any, Any], workspace_id: str = ""
    ) -> Response:
        ctx, started = current_context(), time.perf_counter()
        caller = await self._authorize(workspace_id, operation)
        fields = await json_body()
        if "idempotency_key" in operation.request.model_fields:
            fields = with_idempotency_key(fields)
        parsed = operation.parse(fields)
        if operation is op.ACQUIRE:
            return _as_json(await self._leases.acquire(ctx, Waiter(caller, parsed)))
        if not operation.pushes:
            reply = await self._authorizer.serve(ctx, caller, operation, parsed)
            return _as_json(older_runtimes.readable(reply))
        is_batch = isinstance(parsed, ObservationBatch)
        batch = parsed if is_batch else ObservationBatch(observations=[parsed])
        receipts = await self._authorizer.push(ctx, caller, batch)
        self._metrics.count(receipts, started)
        return _as_json(Page(items=receipts) if is_batch else receipts[0].raise_if_rejected())

    async def hand_off(self, workspace_id: str) -> Response:
        ctx, headers = current_context(), caller_headers()
        caller = await self._authorizer.authorize(
            ctx, headers, ctx.set_workspace(workspace_id), op.HAND_OFF
        )
        parsed = op.HAND_OFF.parse(await json_body())
        return _as_json(await self._leases.hand_off(ctx, headers, caller, parsed))

    async def observations(self) -> Response:
        body, started = await json_body(), time.perf_counter()
        items = body if isinstance(body, list) else [with_idempotency_key(body)]
        receipts = await self._push_all(items)
        self._metrics.count(receipts, started)
        if isinstance(body, list):
            return _as_json(receipts)
        receipt = receipts[0].raise_if_rejected()
        return _as_json(receipt, 202 if receipt.status == "queued" else 200)

    async def _push_all(self, items: list[Any]) -> list[Receipt]:
        """Return a receipt for each item, in order. Items may be malformed or mix workspaces."""
        ctx, headers = current_context(), caller_headers()
        if len(items) > MAX_BATCH:
            message = f"a batch may have {MAX_BATCH} observations"
            raise MemhostError(Code.OVERSIZED_OBSERVATION, message)
        receipts: dict[int, Receipt] = {}
        by_workspace: dict[str, dict[int, MemoryObservation]] = {}
        slots = trio.Semaphore(_WORKSPACES_AT_ONCE)

        async def push(workspace_id: str, observations: dict[int, MemoryObservation]) -> None:
            batch = ObservationBatch.model_construct(observations=list(observations.values()))
            try:
                caller = await self._authorizer.authorize(ctx, headers, workspace_id, op.PUSH)
                async with slots:
                    answers = await self._authorizer.push(ctx, caller, batch)
            except MemhostError as error:
                answers = [ctx.rejected(error)] * len(observations)
            receipts.update(zip(observations, answers, strict=True))

        for index, item in enumerate(items):
            try:
                observation = op.PUSH.parse(item)
                by_workspace.setdefault(observation.workspace_id, {})[index] = observation
            except MemhostError as error:
                receipts[index] = ctx.rejected(error)
        if len(by_workspace) == 1:
            [(ctx.workspace_id, observations)] = by_workspace.items()
            await push(ctx.workspace_id, observations)
        else:
            async with trio.open_nursery() as nursery:
                for workspace_id, observations in by_workspace.items():
                    nursery.start_soon(push, workspace_id, observations)
        return [receipts[index] for index in range(len(items))]

    async def events(self, workspace_id: str) -> Response:
        ctx, caller = current_context(), await self._authorize(workspace_id, op.EVENTS)
        parsed = op.EVENTS.parse({"after": request.headers.get("Last-Event-ID") or None})
        after = parsed.after
        if after is None:
            after = (await self._authorizer.serve(ctx, caller, op.EVENTS, parsed)).last_id
        response = Response(self._stream(ctx, caller, after), content_type="text/event-stream")
        response.headers.update({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        response.timeout = None
        return response

    async def _stream(
        self, ctx: RequestContext, caller: Caller, after: int
    ) -> AsyncIterator[bytes]:
        """Yield events until the gateway stops or the token ends. A reconnect gets the reason."""
        heartbeat = 0.0
        with suppress(MemhostError):
            while not self._stopping.is_set():
                if trio.current_time() >= heartbeat:
                    heartbeat = trio.current_time() + _HEARTBEAT_SECONDS
                    yield b": following\n\n"
                poll = EventsRequest(after=after, wait_seconds=EVENT_WAIT_SECONDS)
                found = await self._authorizer.serve(ctx, caller, op.EVENTS, poll)
                for event in found.items:
                    yield b"id: %d\ndata: %b\n\n" % (event.id, to_json(event))
                after = found.last_id

    @contextmanager
    def _backup_file(self) -> Iterator[IO[bytes]]:
        """Open a temporary file for a backup, so that no transaction waits for a client."""
        if self._backups_running >= _BACKUPS_AT_ONCE:
            raise MemhostError(Code.BACKLOG_FULL, "other backups are under way; retry shortly", 5)
        self._backups_running += 1
        try:
            with TemporaryFile() as file:
                yield file
        except OSError as error:
            message = f"the gateway's temporary folder cannot be used: {error.strerror}"
            raise MemhostError(Code.STORE_UNAVAILABLE, message) from None
        finally:
            self._backups_running -= 1

    async def backup(self, workspace_id: str) -> Response:
        caller = await self._authorize(workspace_id, op.BACKUP)
        file = current_context().exits.enter_context(self._backup_file())
        await self._host.directory.back_up(caller, file)
        headers = {"Content-Length": str(file.tell()), "Cache-Control": "no-store"}
        file.seek(0)
        response = Response(_chunks(file), 200, headers, BACKUP_TYPE)
        response.timeout = None
        return response

    async def restore(self, workspace_id: str) -> Response:
        caller = await self._authorize(workspace_id, op.RESTORE_BACKUP)
        parsed = op.RESTORE_BACKUP.parse(with_idempotency_key(request.args.to_dict()))
        read_upload = current_context().read_upload
        assert read_upload
        with self._backup_file() as file:
            await read_upload(file)
            file.seek(0)
            return _as_json(await self._host.directory.restore(caller, file, parsed))

    async def token(self) -> Response:
        return _as_json(current_context().token)

    async def manage_tokens(self, route: Callable[[Tokens], Awaitable[Value]]) -> Response:
        response = _as_json(await route(self._host.tokens))
        response.headers["Cache-Control"] = "no-store"
        return response

    async def metrics(self) -> Response:
        token = current_context().token
        if not token or Permission.METRICS not in token.permissions:
            raise MemhostError(Code.PERMISSION_DENIED, "this needs the 'metrics' permission")
        text = await self._metrics.render()
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")

    async def openapi(self) -> Response:
        return _as_json(document())

    async def healthz(self) -> Response:
        return _as_json({"status": "ok"})

    async def readyz(self) -> Response:
        if self._stopping.is_set():
            raise MemhostError(Code.GATEWAY_UNAVAILABLE, "the gateway is shutting down")
        resources = self._host.directory.resources
        try:
            await resources.threads.write(resources.store.marked_workspaces)
        except MemhostError as error:
            raise MemhostError(Code.STORE_UNAVAILABLE, error.message) from None
        return _as_json({"status": "ready"})


def build_app(
    host: Host, nursery: trio.Nursery, stopping: trio.Event, metrics: Metrics | None = None
) -> QuartTrio:
    app = QuartTrio("memhost", static_folder=None)
    routes = Routes(host, nursery, stopping, metrics or Metrics(host))
    # `GatewayMiddleware` enforces the body limit.
    app.config.update(MAX_CONTENT_LENGTH=None, PROVIDE_AUTOMATIC_OPTIONS=False)
    app.url_map.merge_slashes = False
    # `path` matches ids such as ../x too, so that they get `invalid_request` and not `not_found`.
    workspace = "/v1/workspaces/<path:workspace_id>"
    for name, operation in op.OPERATIONS.items():
        view = partial(routes.operation, operation)
        prefix = "/v1" if operation.host_wide else workspace
        app.add_url_rule(f"{prefix}/{name}", name, view, methods=["POST"])
    app.add_url_rule(OBSERVATIONS_PATH, "observations", routes.observations, methods=["POST"])
    app.add_url_rule("/v1/token.describe", "token.describe", routes.token, methods=["POST"])
    for name, route in tokens.ROUTES.items():
        app.add_url_rule(
            f"/v1/{name}", name, partial(routes.manage_tokens, route), methods=["POST"]
        )
    app.add_url_rule(
        f"{workspace}/{op.HAND_OFF.name}", op.HAND_OFF.name, routes.hand_off, methods=["POST"]
    )
    app.add_url_rule(f"{workspace}/events", "events", routes.events)
    app.add_url_rule(f"{workspace}/backup", op.BACKUP.name, routes.backup)
    app.add_url_rule(f"{workspace}/backup", op.RESTORE_BACKUP.name, routes.restore, methods=["PUT"])
    app.add_url_rule("/openapi.json", "openapi", routes.openapi)
    for name in ("metrics", "healthz", "readyz"):
        app.add_url_rule(f"/{name}", name, getattr(routes, name))
    add_console(app)
    app.before_request(_record_route)
    app.register_error_handler(Exception, _as_problem)
    return app


def _as_json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, content_type="application/json")


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await trio.to_thread.run_sync(file.read, _CHUNK_BYTES):
        yield chunk


async def _record_route() -> None:
    current_context().route = request.endpoint


async def _as_problem(error: Exception) -> Response:
    ctx, allow = current_context(), {}
    if isinstance(error, MethodNotAllowed):
        allow = {"Allow": ", ".join(sorted(error.valid_methods or ()))}
        error = MemhostError(Code.METHOD_NOT_ALLOWED, f"this route takes {allow['Allow']}")
    elif isinstance(error, HTTPException):
        code = Code.NOT_FOUND if error.code == 404 else Code.INVALID_REQUEST
        error = MemhostError(code, "no such route or operation; /openapi.json lists them")
    body, status, headers = ctx.problem(diagnose(error, ctx.correlation_id))
    return Response(body, status, headers | allow, content_type=headers["Content-Type"])


async def serve(
    host: Host,
    stopping: trio.Event,
    *,
    metrics: Metrics | None = None,
    listener: trio.abc.Listener[trio.SocketStream] | None = None,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve the host's own workspaces as `[gateway]` says, and pass the URL to `task_status`.

    Once `stopping` is set, requests in flight have `drain_seconds` to finish, but none waits for a
    lock. One of several processes brings its own `metrics` and `listener`.
    """

    async def end_waits() -> None:
        await stopping.wait()
        host.directory.end_waits()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(end_waits)
        routes, stopped = cast(App, build_app(host, nursery, stopping, metrics)), trio.Event()
        app = GatewayMiddleware(McpMiddleware(routes, host, nursery, stopped), host)
        await serve_app(app, host.config.gateway, stopping, task_status.started, listener)
        stopped.set()
