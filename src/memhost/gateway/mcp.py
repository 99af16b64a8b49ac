"""Serves MCP at `/mcp`. It keeps no session, so any gateway can serve any request."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qs

import trio

from memhost.client.tools.groups import tool_prefixes
from memhost.client.tools.toolset import workspace_patterns
from memhost.client.workspace_client import WorkspaceClient
from memhost.gateway.asgi import App, Event, Receive, Send
from memhost.gateway.authorization import Authorizer, CallerHeaders
from memhost.gateway.middleware import start_problem
from memhost.gateway.request_context import SCOPE_KEY, RequestContext
from memhost.host.configuration import require_extra
from memhost.host.host import Host
from memhost.types import operations as op
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError

PATH = "/mcp"


@dataclass(frozen=True)
class _TokenTransport:
    """Sends a client's operations through the same checks as the gateway's own routes."""

    authorizer: Authorizer
    ctx: RequestContext
    headers: CallerHeaders
    workspace_id: str

    def for_author(self, author: str) -> "_TokenTransport":
        return replace(self, headers=replace(self.headers, author=author))

    async def send(
        self, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        caller = await self.authorizer.authorize(
            self.ctx, self.headers, self.workspace_id, operation
        )
        return await self.authorizer.serve(self.ctx, caller, operation, request)


class McpMiddleware:
    def __init__(self, app: App, host: Host, nursery: trio.Nursery, stopped: trio.Event) -> None:
        self._app, self._nursery, self._stopped = app, nursery, stopped
        self._authorizer = Authorizer(host, nursery)
        self._starting = trio.Lock()
        self._manager: Any = None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != PATH:
            await self._app(scope, receive, send)
            return
        ctx: RequestContext = scope[SCOPE_KEY]
        ctx.route = "mcp"
        try:
            if scope["method"] != "POST":
                raise MemhostError(Code.METHOD_NOT_ALLOWED, "this route takes POST")
            query = parse_qs(scope["query_string"].decode("latin-1"))
            client, others = self._client(ctx, query), query.get("also_reads", [])
            person = clean(query.get("person", [""])[0])[:200] or None
            prefixes = tool_prefixes(query.get("tools", []))
            added = {"memhost.served": (client, workspace_patterns(others), person, prefixes)}
            await client.describe()  # refuses a workspace that is not the token's
            async with self._starting:
                if not self._manager:
                    self._manager = await self._nursery.start(self._run_manager, _build_server())
        except MemhostError as error:
            body = await start_problem(ctx, error, send, allow="POST")
            await send({"type": "http.response.body", "body": body})
        else:
            await self._manager.handle_request(scope | added, receive, send)

    def _client(self, ctx: RequestContext, query: dict[str, list[str]]) -> WorkspaceClient:
        assert ctx.token
        [first, *others] = ctx.token.workspaces
        default = "default" if others or first[-1] == "*" else first
        named = ctx.set_workspace(query.get("workspace", [default])[0])
        worker_id = clean(query.get("worker", [""])[0])[:200]
        session_id = clean(query.get("session", [""])[0])[:200]
        headers = CallerHeaders(worker_id or None, session_id or None)
        return WorkspaceClient(named, _TokenTransport(self._authorizer, ctx, headers, named))

    async def _run_manager(self, server: Any, task_status: trio.TaskStatus[Any]) -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            task_status.started(manager)
            await self._stopped.wait()


def _build_server() -> Any:
    """Build the MCP server. This waits for the first request: the SDK takes a second to import."""
    try:
        require_extra("mcp", "MCP on this gateway", "mcp")
    except MemhostError as error:
        raise MemhostError(Code.NOT_FOUND, error.message) from None
    from memhost.interop.mcp import Served, build_server

    async def served_for(call: Any) -> Served:
        return Served(*call.request.scope["memhost.served"])

    return build_server(served_for)
