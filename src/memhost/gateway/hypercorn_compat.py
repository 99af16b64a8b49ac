"""Runs an ASGI app on Hypercorn's connection handler, under an accept loop of our own.

In Hypercorn's own loop, an exception in one connection ends the server, and a malformed upgrade
request raises one. Here it ends only that connection.
"""

import logging
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState

from memhost.gateway.middleware import App
from memhost.gateway.request_context import logger
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import GatewaySettings

IDLE_CONNECTION_SECONDS = 5


class _Http1Connection(TCPServer):
    """Declines to upgrade to HTTP/2, on which Hypercorn never closes an idle connection."""

    async def _read_data(self) -> None:
        cast(Any, self.protocol.protocol)._check_protocol = _refuse_upgrade
        await super()._read_data()


async def _refuse_upgrade(_request: object) -> None:
    pass


async def serve_app(
    app: App,
    settings: GatewaySettings,
    stopping: trio.Event,
    started: Callable[[str], object],
    listener: trio.abc.Listener[Any] | None = None,
) -> None:
    """Pass the URL to `started`. It is empty with a `listener`, which takes the place of `bind`."""
    config, context = _hypercorn_config(settings), WorkerContext(max_requests=None)
    wrapped = ASGIWrapper(cast(Any, app))

    async def handle_connection(stream: Any) -> None:
        try:
            await _Http1Connection(wrapped, config, context, ConnectionState({}), stream)
        except Exception:
            logger.warning("a connection failed", exc_info=True)

    tls, url = tls_context(settings), ""
    if listener is None:
        listener, url = listen(settings)
    if tls:
        listener = trio.SSLListener(listener, tls, https_compatible=True)
    async with trio.open_nursery() as connections:
        async with trio.open_nursery() as accepting:
            accept = partial(
                trio.serve_listeners, handle_connection, [listener], handler_nursery=connections
            )
            await accepting.start(accept)
            started(url)
            await stopping.wait()
            accepting.cancel_scope.cancel()
        await context.terminated.set()  # closes the idle connections
        connections.cancel_scope.relative_deadline = settings.drain_seconds


def _hypercorn_config(settings: GatewaySettings) -> Config:
    config = Config()
    config.certfile = settings.certfile or settings.keyfile or None
    config.keyfile = settings.keyfile or settings.certfile or None
    config.alpn_protocols = ["http/1.1"]
    config.keep_alive_timeout = config.ssl_handshake_timeout = IDLE_CONNECTION_SECONDS
    config.include_server_header = False
    config.errorlog = logging.getLogger("hypercorn.error")
    return config


def tls_context(settings: GatewaySettings) -> ssl.SSLContext | None:
    try:
        return _hypercorn_config(settings).create_ssl_context()
    except OSError:
        message = "TLS needs a `certfile` and its `keyfile`, both readable and in PEM"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None


def listen(settings: GatewaySettings) -> tuple[trio.SocketListener, str]:
    """Bind the port. Return its listener, which does no TLS itself, and the gateway's URL."""
    name, _, port = settings.bind.rpartition(":")
    name = name.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        bound = socket.create_server((name, int(port)), family=family, backlog=2048)
    except (ValueError, OverflowError, TypeError):
        raise MemhostError(Code.INVALID_CONFIGURATION, "`bind` is HOST:PORT") from None
    except OSError as error:
        message = f"cannot listen on {settings.bind}: {error.strerror}"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    # Hypercorn shields its writes, so a client that stops reading would block shutdown for ever.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = int(settings.body_seconds * 1000)
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    address = f"{f'[{name}]' if ':' in name else name}:{bound.getsockname()[1]}"
    scheme = "https" if settings.certfile or settings.keyfile else "http"
    return trio.SocketListener(trio.socket.from_stdlib_socket(bound)), f"{scheme}://{address}"
