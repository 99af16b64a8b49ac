"""Running the gateway: Hypercorn on Trio, on a socket of our own."""

import logging
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import hypercorn.trio
import trio
from hypercorn.config import Config

from memhost.gateway.app import build_app
from memhost.gateway.door import App, Door
from memhost.host.host import Host
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.settings import GatewaySettings

IDLE_CONNECTION_SECONDS = 5


async def serve(
    host: Host,
    stopping: trio.Event,
    *,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve the host's own workspaces, as `[gateway]` says, and report the URL as started.

    Once `stopping` is set, requests in flight have `drain_seconds` to finish.
    """
    async with trio.open_nursery() as nursery:
        app = Door(cast(App, build_app(host, nursery, stopping)), host)
        await serve_app(app, host.config.gateway, stopping, task_status.started)


async def serve_app(
    app: App, settings: GatewaySettings, stopping: trio.Event, started: Callable[[str], object]
) -> None:
    config = _hypercorn_config(settings)
    run = partial(hypercorn.trio.serve, cast(Any, app), config, shutdown_trigger=stopping.wait)
    async with trio.open_nursery() as nursery:
        [url] = await nursery.start(run)
        started(url)


def _hypercorn_config(settings: GatewaySettings) -> Config:
    config = Config()
    config.certfile = settings.certfile or None
    config.keyfile = settings.keyfile or settings.certfile or None
    try:
        if settings.keyfile and not settings.certfile:
            raise ssl.SSLError
        config.create_ssl_context()
    except OSError:
        message = "TLS needs a `certfile` and its `keyfile`, both readable and in PEM"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    config.bind = [f"fd://{_listening_socket(settings).detach()}"]
    config.backlog = 2048
    config.keep_alive_timeout = config.ssl_handshake_timeout = IDLE_CONNECTION_SECONDS
    config.graceful_timeout = settings.drain_seconds
    config.include_server_header = False
    config.errorlog = logging.getLogger("hypercorn.error")
    return config


def _listening_socket(settings: GatewaySettings) -> socket.socket:
    name, _, port = settings.bind.rpartition(":")
    name = name.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        listener = socket.create_server((name, int(port)), family=family)
    except (ValueError, OverflowError, TypeError):
        raise MemhostError(Code.INVALID_CONFIGURATION, "`bind` is HOST:PORT") from None
    except OSError as error:
        message = f"cannot listen on {settings.bind}: {error.strerror}"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    # Hypercorn shields its writes, so a client that stops reading would block shutdown for ever.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = int(settings.body_seconds * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener
