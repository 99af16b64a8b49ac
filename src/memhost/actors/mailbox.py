"""A bounded, first-in first-out mailbox with ask and tell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import anyio

Message = TypeVar("Message")
Answer = TypeVar("Answer")


class MailboxClosedError(Exception):
    """The mailbox is closed. A receiver gets this only once it is also empty."""


class MailboxFullError(Exception):
    """The mailbox stayed full for `wait_seconds`, so the message was not admitted."""


class Envelope(Generic[Message, Answer]):
    """Holds a message and its reply. Only the first answer or failure counts."""

    __slots__ = ("_answer", "_error", "_settled", "message")
    _answer: Answer

    def __init__(self, message: Message) -> None:
        self.message = message
        self._error: Exception | None = None
        self._settled = anyio.Event()

    def answer(self, answer: Answer) -> None:
        if not self._settled.is_set():
            self._answer = answer
            self._settled.set()

    def fail(self, error: Exception) -> None:
        if not self._settled.is_set():
            self._error = error
            self._settled.set()

    async def outcome(self) -> Answer:
        """Wait for the answer. Cancelling the wait does not withdraw the message."""
        await self._settled.wait()
        if self._error is not None:
            raise self._error
        return self._answer


@dataclass(frozen=True)
class MailboxStatistics:
    waiting: int
    capacity: int
    blocked_senders: int


class Mailbox(Generic[Message, Answer]):
    """Queues an actor's messages. Its supervisor owns it, so they survive a restart."""

    def __init__(self, capacity: int) -> None:
        self._in, self._out = anyio.create_memory_object_stream[Envelope[Message, Answer]](capacity)

    async def tell(
        self, message: Message, *, wait_seconds: float | None = None
    ) -> Envelope[Message, Answer]:
        """Wait for room, at most `wait_seconds`, but not for the answer."""
        envelope: Envelope[Message, Answer] = Envelope(message)
        try:
            try:
                self._in.send_nowait(envelope)
            except anyio.WouldBlock:
                with anyio.fail_after(wait_seconds):
                    await self._in.send(envelope)
        except TimeoutError:
            raise MailboxFullError from None
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise MailboxClosedError from None
        return envelope

    def offer(self, message: Message) -> bool:
        """Send without waiting, or drop the message if there is no room. Return which it was."""
        with suppress(anyio.WouldBlock, anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._in.send_nowait(Envelope(message))
            return True
        return False

    async def ask(self, message: Message, *, wait_seconds: float | None = None) -> Answer:
        envelope = await self.tell(message, wait_seconds=wait_seconds)
        return await envelope.outcome()

    async def receive(self) -> Envelope[Message, Answer]:
        try:
            return await self._out.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            raise MailboxClosedError from None

    async def receive_batch(self, limit: int) -> list[Envelope[Message, Answer]]:
        """Wait for one message, then take those behind it. Return [] once closed and drained."""
        try:
            return [await self.receive(), *self.take_waiting(limit - 1)]
        except MailboxClosedError:
            return []

    def take_waiting(self, limit: int) -> list[Envelope[Message, Answer]]:
        """Take messages that are already here, without letting any other task run."""
        batch: list[Envelope[Message, Answer]] = []
        with suppress(anyio.WouldBlock, anyio.EndOfStream):
            while len(batch) < limit:
                batch.append(self._out.receive_nowait())
        return batch

    def close(self) -> None:
        """Admit no more. What was admitted can still be received."""
        self._in.close()

    def abandon(self, error: Callable[[], Exception]) -> None:
        """Close for good, and fail every message that is still waiting."""
        self.close()
        with suppress(anyio.WouldBlock, anyio.EndOfStream, anyio.ClosedResourceError):
            while True:
                self._out.receive_nowait().fail(error())
        self._out.close()

    def statistics(self) -> MailboxStatistics:
        stream = self._out.statistics()
        return MailboxStatistics(
            stream.current_buffer_used, int(stream.max_buffer_size), stream.tasks_waiting_send
        )
