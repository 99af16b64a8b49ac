"""Runs an ASGI app on Hypercorn, with every workaround for it and for Quart-Trio on it.

- In Hypercorn's accept loop, an exception in one connection ends the server, and a malformed
  upgrade request raises one. So the loop is our own.
- Hypercorn never closes an idle HTTP/2 connection. So upgrades are declined, by a private hook.
- Quart-Trio cancels the task that is in the last `send`, and with it Hypercorn's end-of-response
  work. Idle connections then never close, and kept-alive ones can hang. So that send is shielded.
- Hypercorn blocks on a body that nobody reads, and closing with unread data loses the reply. So a
  refused body is read for a moment.
- Hypercorn shields its writes, so a client that stops reading would block shutdown. So sockets
  get `TCP_USER_TIMEOUT`, which only Linux has.

`tests/gateway/test_sockets.py` reproduces each fault.
"""

import logging
import socket
import ssl
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.protocol.h11 import H11Protocol
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState

from memhost.gateway.asgi import App, Event, Receive, Send
from memhost.gateway.request_context import logger
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import GatewaySettings

IDLE_CONNECTION_SECONDS = 5
_LINGER_SECONDS = 1


class _Http1Connection(TCPServer):
    async def _read_data(self) -> None:
        cast(Any, self.protocol.protocol)._check_protocol = _refuse_upgrade
        await super()._read_data()


async def _refuse_upgrade(_request: object) -> None:
    pass


def require_private_hooks() -> None:
    """Refuse a Hypercorn that does not call the private methods which we replace."""
    hooks = ((TCPServer, "run", "_read_data"), (H11Protocol, "_handle_events", "_check_protocol"))
    for owner, caller, hook in hooks:
        code = getattr(getattr(owner, caller, None), "__code__", None)
        if not (code and hook in code.co_names and hasattr(owner, hook)):
            message = (
                f"Hypercorn {version('hypercorn')} lacks `{hook}`, which the gateway needs; "
                "reinstall memhost to get a version that it supports"
            )
            raise MemhostError(Code.INVALID_CONFIGURATION, message)


async def _shield_last_send(app: App, scope: Event, receive: Receive, send: Send) -> None:
    async def shielded(event: Event) -> None:
        is_last = event["type"] == "http.response.body" and not event.get("more_body")
        with trio.CancelScope(shield=is_last):
            await send(event)

    await app(scope, receive, shielded)


async def discard_body(receive: Receive) -> None:
    """Read what is left of a request whose reply has been sent."""
    with trio.move_on_after(_LINGER_SECONDS):
        await _discard(receive, trio.Event())


async def end_refusal(reply: bytes, receive: Receive, send: Send) -> None:
    """Send a reply's body at once, but end it only after reading on briefly."""
    await send({"type": "http.response.body", "body": reply, "more_body": True})
    async with trio.open_nursery() as nursery:
        drained = trio.Event()
        nursery.start_soon(_discard, receive, drained)
        with trio.move_on_after(_LINGER_SECONDS):
            await drained.wait()
        await send({"type": "http.response.body", "body": b""})
        nursery.cancel_scope.cancel()


async def _discard(receive: Receive, drained: trio.Event) -> None:
    event: Event = {"type": "http.request"}
    while event["type"] == "http.request":
        event = await receive()
        if not event.get("more_body"):
            drained.set()


async def serve_app(
    app: App,
    settings: GatewaySettings,
    stopping: trio.Event,
    started: Callable[[str], object],
    listener: trio.abc.Listener[Any] | None = None,
) -> None:
    """Pass the URL to `started`. It is empty with a `listener`, which takes the place of `bind`."""
    config, context = _hypercorn_config(settings), WorkerContext(max_requests=None)
    wrapped = ASGIWrapper(cast(Any, partial(_shield_last_send, app)))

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
    require_private_hooks()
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
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = int(settings.body_seconds * 1000)
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    address = f"{f'[{name}]' if ':' in name else name}:{bound.getsockname()[1]}"
    scheme = "https" if settings.certfile or settings.keyfile else "http"
    return trio.SocketListener(trio.socket.from_stdlib_socket(bound)), f"{scheme}://{address}"
