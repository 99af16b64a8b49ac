"""The routes. Those for operations come from the operation table."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from pydantic_core import to_json
from quart import Response, request
from quart_trio import QuartTrio
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from memhost.gateway import requests
from memhost.gateway.authorization import Authorizer
from memhost.gateway.backups import BackupRoutes
from memhost.gateway.console.routes import add_console
from memhost.gateway.metrics import Metrics
from memhost.gateway.observations import push_all
from memhost.gateway.openapi import document
from memhost.gateway.request_context import RequestContext
from memhost.gateway.requests import current_visit
from memhost.gateway.responses import as_json, problem
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Permission
from memhost.types.http_errors import OBSERVATIONS_PATH
from memhost.types.observations import ObservationBatch
from memhost.types.status import EVENT_WAIT_SECONDS, EventsRequest
from memhost.workspace.resources import diagnose

_HEARTBEAT_SECONDS = 5


class Routes:
    def __init__(self, host: Host, nursery: trio.Nursery, stopping: trio.Event) -> None:
        self._host = host
        self._access = Authorizer(host, nursery)
        self.backups = BackupRoutes(host, self._access)
        self._metrics = Metrics(host)
        self._stopping = stopping

    async def operation(
        self, operation: op.Operation[Any, Any], workspace_id: str = ""
    ) -> Response:
        visit, started = current_visit(), time.perf_counter()
        workspace_id = "host" if operation.host_wide else requests.workspace(workspace_id)
        caller = await self._access.authorize(visit, requests.claims(), workspace_id, operation)
        fields = await requests.json_body()
        if "idempotency_key" in operation.request.model_fields:
            fields = requests.with_idempotency_key(fields)
        asked = operation.parse(fields)
        if not operation.pushes:
            return as_json(await self._access.serve(visit, caller, operation, asked))
        batch = (
            asked if isinstance(asked, ObservationBatch) else ObservationBatch(observations=[asked])
        )
        receipts = await self._access.push(visit, caller, batch)
        self._metrics.count(receipts, started)
        return as_json(Page(items=receipts) if batch is asked else receipts[0].raise_if_rejected())

    async def observations(self) -> Response:
        body, started = await requests.json_body(), time.perf_counter()
        items = body if isinstance(body, list) else [requests.with_idempotency_key(body)]
        receipts = await push_all(self._access, current_visit(), requests.claims(), items)
        self._metrics.count(receipts, started)
        if isinstance(body, list):
            return as_json(receipts)
        return as_json(
            receipts[0].raise_if_rejected(), 202 if receipts[0].status == "queued" else 200
        )

    async def events(self, workspace_id: str) -> Response:
        visit, workspace_id = current_visit(), requests.workspace(workspace_id)
        caller = await self._access.authorize(visit, requests.claims(), workspace_id, op.EVENTS)
        asked = op.EVENTS.parse({"after": request.headers.get("Last-Event-ID") or None})
        after = asked.after
        if after is None:
            after = (await self._access.serve(visit, caller, op.EVENTS, asked)).last_id
        response = Response(self._stream(visit, caller, after), content_type="text/event-stream")
        response.headers.update({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        response.timeout = None
        return response

    async def _stream(
        self, visit: RequestContext, caller: Caller, after: int
    ) -> AsyncIterator[bytes]:
        """Ends when the gateway stops or the token does. Reconnecting then gives the reason."""
        heartbeat = 0.0
        with suppress(MemhostError):
            while not self._stopping.is_set():
                if trio.current_time() >= heartbeat:
                    heartbeat = trio.current_time() + _HEARTBEAT_SECONDS
                    yield b": following\n\n"
                waiting = EventsRequest(after=after, wait_seconds=EVENT_WAIT_SECONDS)
                found = await self._access.serve(visit, caller, op.EVENTS, waiting)
                for event in found.items:
                    yield b"id: %d\ndata: %b\n\n" % (event.id, to_json(event))
                after = found.last_id

    async def token(self) -> Response:
        return as_json(current_visit().token)

    async def metrics(self) -> Response:
        token = current_visit().token
        if not token or Permission.METRICS not in token.permissions:
            raise MemhostError(Code.PERMISSION_DENIED, "this needs the 'metrics' permission")
        text = await self._metrics.render()
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")

    async def openapi(self) -> Response:
        return as_json(document())

    async def healthz(self) -> Response:
        return as_json({"status": "ok"})

    async def readyz(self) -> Response:
        if self._stopping.is_set():
            raise MemhostError(Code.GATEWAY_UNAVAILABLE, "the gateway is shutting down")
        resources = self._host.directory.resources
        try:
            await resources.threads.write(resources.store.marked_workspaces)
        except MemhostError as error:
            raise MemhostError(Code.STORE_UNAVAILABLE, error.message) from None
        return as_json({"status": "ready"})


def build_app(host: Host, nursery: trio.Nursery, stopping: trio.Event) -> QuartTrio:
    app, routes = QuartTrio("memhost", static_folder=None), Routes(host, nursery, stopping)
    app.config.update(MAX_CONTENT_LENGTH=None, PROVIDE_AUTOMATIC_OPTIONS=False)  # the door counts
    app.url_map.merge_slashes = False
    # `path` matches ids such as ../x too, so that they are refused for what they are.
    workspace = "/v1/workspaces/<path:workspace_id>"
    for name, operation in op.OPERATIONS.items():
        view = partial(routes.operation, operation)
        within = "/v1" if operation.host_wide else workspace
        app.add_url_rule(f"{within}/{name}", name, view, methods=["POST"])
    app.add_url_rule(OBSERVATIONS_PATH, "observations", routes.observations, methods=["POST"])
    app.add_url_rule("/v1/token.describe", "token.describe", routes.token, methods=["POST"])
    app.add_url_rule(f"{workspace}/events", "events", routes.events)
    app.add_url_rule(f"{workspace}/backup", op.BACKUP.name, routes.backups.download)
    app.add_url_rule(
        f"{workspace}/backup", op.RESTORE_BACKUP.name, routes.backups.upload, methods=["PUT"]
    )
    app.add_url_rule("/openapi.json", "openapi", routes.openapi)
    for name in ("metrics", "healthz", "readyz"):
        app.add_url_rule(f"/{name}", name, getattr(routes, name))
    add_console(app)
    app.before_request(_name_the_route)
    app.register_error_handler(Exception, _as_problem)
    return app


async def _name_the_route() -> None:
    current_visit().route = request.endpoint


async def _as_problem(error: Exception) -> Response:
    visit, allow = current_visit(), {}
    if isinstance(error, MethodNotAllowed):
        allow = {"Allow": ", ".join(sorted(error.valid_methods or ()))}
        error = MemhostError(Code.METHOD_NOT_ALLOWED, f"this route takes {allow['Allow']}")
    elif isinstance(error, HTTPException):
        code = Code.NOT_FOUND if error.code == 404 else Code.INVALID_REQUEST
        error = MemhostError(code, "no such route or operation; /openapi.json lists them")
    failure = diagnose(error, visit.correlation_id)
    visit.code = failure.code
    body, status, headers = problem(failure, visit.correlation_id)
    return Response(body, status, headers | allow, content_type=headers["Content-Type"])
