"""MCP at `/mcp`. It keeps no session, so each request stands on its token, on any gateway."""

from typing import Any
from urllib.parse import parse_qs

import trio

from memhost.client.workspace_client import WorkspaceClient
from memhost.gateway.authorization import Authorizer, CallerHeaders
from memhost.gateway.middleware import App, Event, Receive, Send
from memhost.gateway.request_context import RequestContext
from memhost.gateway.responses import problem
from memhost.host.extras import require_extra
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import check_workspace_id, clean
from memhost.types.diagnostics import Code, MemhostError

PATH = "/mcp"


class _TokenTransport:
    """A transport through the same checks as the gateway's own routes."""

    def __init__(
        self, access: Authorizer, visit: RequestContext, claims: CallerHeaders, workspace_id: str
    ) -> None:
        self._access, self._visit, self._claims = access, visit, claims
        self._workspace_id = workspace_id

    async def send(
        self, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        caller = await self._access.authorize(
            self._visit, self._claims, self._workspace_id, operation
        )
        return await self._access.serve(self._visit, caller, operation, request)


class McpMiddleware:
    def __init__(self, others: App, host: Host, nursery: trio.Nursery, stopped: trio.Event) -> None:
        self._others, self._nursery, self._stopped = others, nursery, stopped
        self._access = Authorizer(host, nursery)
        self._starting = trio.Lock()
        self._manager: Any = None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != PATH:
            await self._others(scope, receive, send)
            return
        visit: RequestContext = scope["memhost.visit"]
        visit.route = "mcp"
        try:
            if scope["method"] != "POST":
                raise MemhostError(Code.METHOD_NOT_ALLOWED, "this route takes POST")
            client = self._client(visit, parse_qs(scope["query_string"].decode("latin-1")))
            await client.describe()  # refuses a workspace that is not the token's
            async with self._starting:
                self._manager = self._manager or await self._nursery.start(self._manage, _server())
        except MemhostError as error:
            await _refuse(visit, error, send)
        else:
            await self._manager.handle_request(scope | {"memhost.client": client}, receive, send)

    def _client(self, visit: RequestContext, asked: dict[str, list[str]]) -> WorkspaceClient:
        assert visit.token
        [own, *others] = visit.token.workspaces
        [named] = asked.get("workspace", ["default" if others or own[-1] == "*" else own])[:1]
        try:
            visit.workspace_id = check_workspace_id(named)
        except ValueError as error:
            raise MemhostError(Code.INVALID_REQUEST, str(error)) from None
        worker_id, session_id = (
            clean(asked.get(key, [""])[0])[:200] for key in ("worker", "session")
        )
        claims = CallerHeaders(worker_id or None, session_id or None)
        return WorkspaceClient(named, _TokenTransport(self._access, visit, claims, named))

    async def _manage(self, server: Any, task_status: trio.TaskStatus[Any]) -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            task_status.started(manager)
            await self._stopped.wait()


def _server() -> Any:
    """Made at the first request, since the SDK takes a second to import."""
    try:
        require_extra("mcp", "MCP on this gateway", "mcp")
    except MemhostError as error:
        raise MemhostError(Code.NOT_FOUND, error.message) from None
    from memhost.interop.mcp import build_server

    return build_server(lambda asked: asked.request.scope["memhost.client"])  # type: ignore[union-attr]


async def _refuse(visit: RequestContext, error: MemhostError, send: Send) -> None:
    body, status, headers = problem(error, visit.correlation_id)
    visit.code = error.code
    headers |= {"Content-Length": str(len(body)), "Allow": "POST"}
    fields = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": fields})
    await send({"type": "http.response.body", "body": body})
