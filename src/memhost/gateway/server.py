"""Runs the gateway for a host."""

from typing import cast

import trio

from memhost.gateway.app import build_app
from memhost.gateway.hypercorn_compat import serve_app
from memhost.gateway.mcp import McpMiddleware
from memhost.gateway.middleware import App, GatewayMiddleware
from memhost.host.host import Host


async def serve(
    host: Host,
    stopping: trio.Event,
    *,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve the host's own workspaces as `[gateway]` says, and pass the URL to `task_status`.

    Once `stopping` is set, requests in flight have `drain_seconds` to finish.
    """
    async with trio.open_nursery() as nursery:
        routes, stopped = cast(App, build_app(host, nursery, stopping)), trio.Event()
        app = GatewayMiddleware(McpMiddleware(routes, host, nursery, stopped), host)
        await serve_app(app, host.config.gateway, stopping, task_status.started)
        stopped.set()
