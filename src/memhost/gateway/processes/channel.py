"""The messages between the parent and one child, over a socket pair that only they hold.

Both ends are this program, so messages are pickled. Secrets go this way too, and never in a
command line. The end of the stream tells each that the other has gone, even by SIGKILL.
"""

import pickle
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import trio

from memhost.gateway.metrics import Snapshot
from memhost.gateway.request_context import logger
from memhost.host.configuration import StoreLocation
from memhost.types.settings import Config

_LENGTH_BYTES = 4


@dataclass(frozen=True)
class Launch:
    """The parent's first message. A restarted child gets the same, whatever the file says now."""

    config: Config
    location: StoreLocation


@dataclass(frozen=True)
class Ready:
    """The child's first message, unless it sends the `MemhostError` that kept it from starting."""


@dataclass(frozen=True)
class MetricsRequest:
    """Asks a child for its own `Snapshot`, or the parent for the total of all."""


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self.metrics = Snapshot()
        """The last that the other end sent."""
        self._stream = trio.SocketStream(trio.socket.from_stdlib_socket(end))
        self._received = bytearray()
        self._sending = trio.Lock()
        self._answered = trio.Event()
        self._answered.set()
        self._requests = 0
        self._ended = False

    async def send(self, message: object) -> None:
        """Send a message, or drop it if the other end has gone."""
        data = pickle.dumps(message)
        async with self._sending:
            with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                await self._stream.send_all(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def receive(self) -> object:
        """Return the next message, or None if the other end has gone."""
        try:
            length = int.from_bytes(await self._read(_LENGTH_BYTES))
            return pickle.loads(await self._read(length))
        except (EOFError, trio.BrokenResourceError):
            return None

    async def _read(self, size: int) -> bytearray:
        while len(self._received) < size:
            if not (data := await self._stream.receive_some()):
                raise EOFError
            self._received += data
        wanted, self._received = self._received[:size], self._received[size:]
        return wanted

    async def exchange_metrics(self, provide: Callable[[], Awaitable[Snapshot]]) -> None:
        """Answer the other end's requests and take its answers, until it has gone."""

        async def answer() -> None:
            await self.send(await provide())

        async with trio.open_nursery() as nursery:
            while message := await self.receive():
                if isinstance(message, Snapshot):
                    self.metrics = message
                    self._answered.set()
                elif isinstance(message, MetricsRequest):
                    nursery.start_soon(answer)
                else:
                    logger.error("a process failed: %s", message)
            self._ended = True
            self._answered.set()
            nursery.cancel_scope.cancel()

    async def refresh_metrics(self, seconds: float) -> bool:
        """Make `metrics` newer than this call. Return False if no answer comes in time.

        Only one request is unanswered at a time, so none pile up for a process that is frozen.
        """
        earlier = self._requests
        with trio.move_on_after(seconds):
            await self._answered.wait()
            if self._requests == earlier and not self._ended:  # or share another caller's
                self._requests += 1
                self._answered = trio.Event()
                with trio.CancelScope(shield=True):
                    await self.send(MetricsRequest())
            await self._answered.wait()
            return not self._ended
        return False

    def close(self) -> None:
        self._stream.socket.close()
