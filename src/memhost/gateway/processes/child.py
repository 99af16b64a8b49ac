"""One serving process. It is a whole gateway, except that its connections come from the parent."""

import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from functools import partial

import trio

from memhost.gateway.app import serve
from memhost.gateway.metrics import Metrics, Snapshot
from memhost.gateway.process_setup import set_up_process
from memhost.gateway.processes.channel import Channel, Launch, Ready
from memhost.gateway.processes.handoff import HandoffListener
from memhost.gateway.request_context import logger
from memhost.host.host import open_host
from memhost.types.diagnostics import Code, MemhostError

_TOTALS_SECONDS = 10


async def _run(messages: socket.socket, connections: socket.socket) -> int:
    channel, status = Channel(messages), 0
    launch = await channel.receive()
    if not isinstance(launch, Launch):
        return status
    set_up_process(pid=os.getpid())
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        try:
            await _serve(launch, channel, HandoffListener(connections), signals)
        except* MemhostError as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            await channel.send(error)  # the parent tells it, once for all children
            status = 1
    return status


async def _serve(
    launch: Launch, channel: Channel, listener: HandoffListener, signals: AsyncIterator[int]
) -> None:
    stopping, location = trio.Event(), launch.location

    async def stop_on_signal() -> None:
        async for _ in signals:
            stopping.set()

    async def totals() -> Snapshot:
        if not await channel.refresh_metrics(_TOTALS_SECONDS):
            raise MemhostError(Code.GATEWAY_UNAVAILABLE, "the parent process does not answer")
        return channel.metrics

    async def own() -> Snapshot:
        return metrics.snapshot()

    async def follow_parent() -> None:
        await channel.exchange_metrics(own)
        logger.warning("the parent process has gone; stopping")
        stopping.set()

    async with trio.open_nursery() as background:
        background.start_soon(stop_on_signal)
        async with (
            open_host(
                location.folder, database_url=location.database_url, config=launch.config
            ) as host,
            trio.open_nursery() as serving,
        ):
            metrics = Metrics(host, totals)
            await serving.start(partial(serve, host, stopping, metrics=metrics, listener=listener))
            await channel.send(Ready())
            background.start_soon(follow_parent)
        await channel.send(metrics.snapshot())
        background.cancel_scope.cancel()


if __name__ == "__main__":
    _messages, _connections = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    sys.exit(trio.run(_run, _messages, _connections))
