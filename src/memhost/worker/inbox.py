"""A Worker's inbox: messages from its own process, and those that the workspace holds for it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import anyio
import anyio.lowlevel

from memhost.actors.mailbox import Envelope, Mailbox, MailboxClosedError
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.workers import INBOX_CAPACITY, Delivery


class StoredMessages(Protocol):
    """The workspace's side of a Worker's stored messages."""

    def take(self, message_id: int, done: Callable[[bool], None]) -> None:
        """Mark a message as received. `done` is told later whether it still existed."""

    def answer(self, ask_id: str, body: Any) -> None: ...


class Message:
    """What `WorkerContext.receive` returns."""

    def __init__(self, sender: str | None, body: Any) -> None:
        self.sender = sender
        """The address to answer to: the sending Worker's id, or None for the host's owner."""
        self.body = body
        self.sender_runtime: str | None = None
        """The sender's Runtime, if the message came from another process."""
        self.trusted = True
        """False if it came from another process, under an untrusted grant."""
        self._send_answer: Callable[[Any], None] | None = None
        self._expects_reply = False
        self._awaiting: dict[Message, Envelope[Message, Any]] = {}

    def reply(self, answer: Any) -> None:
        """Answer an `ask`. For a message that was only sent, this does nothing.

        An answer to another process must be JSON. Raises `invalid_request` or `oversized_request`.
        """
        if self._send_answer:
            self._send_answer(answer)
            self._send_answer = None
        if envelope := self._awaiting.pop(self, None):
            envelope.answer(answer)


_STORED = Message(None, None)
_TAKE_SECONDS = 1


class Inbox:
    """Queues a Worker's messages. Those that it has not received survive its restarts."""

    def __init__(
        self, worker_id: str, stored: StoredMessages | None, is_ending: Callable[[], bool]
    ) -> None:
        self._worker_id = worker_id
        self._stored = stored
        self._is_ending = is_ending
        self._waiting = deque[Delivery]()
        self._next: Delivery | None = None
        """The stored message that is being taken, or once `_is_taken`, is received next."""
        self._is_taken = False
        self._is_announced = False
        self._mailbox = Mailbox[Message, Any](INBOX_CAPACITY)
        self._unanswered: dict[Message, Envelope[Message, Any]] = {}

    async def send(self, sender: str | None, body: Any) -> None:
        await self._tell(Message(sender, body))

    async def ask(self, sender: str | None, body: Any) -> Any:
        message = Message(sender, body)
        message._expects_reply = True
        try:
            return await (await self._tell(message)).outcome()
        finally:
            message._expects_reply = False
            self._unanswered.pop(message, None)

    async def _tell(self, message: Message) -> Envelope[Message, Any]:
        try:
            return await self._mailbox.tell(message)
        except MailboxClosedError:
            raise self._ended() from None

    def deliver(self, delivery: Delivery) -> None:
        """Queue a stored message. It stays in the store until the Worker asks for one."""
        if delivery.id not in self.unread:
            self._waiting.append(delivery)
            self._announce()

    def forget_waiting(self) -> None:
        self._waiting.clear()

    @property
    def unread(self) -> list[int]:
        """The ids of the stored messages that were taken, and not received."""
        return [self._next.id] if self._next else []

    def _announce(self) -> None:
        """Give stored messages one place in the mailbox, so that neither sort starves the other."""
        has_work = self._is_taken if self._next else bool(self._waiting)
        if has_work and not self._is_announced:
            self._is_announced = self._mailbox.offer(_STORED)

    async def _take_next(self) -> None:
        """Have the next stored message marked as taken.

        A kill loses a message that is taken and not received. So this outlasts a timeout around
        `receive`, after which the Worker might do other work for long.
        """
        assert self._stored
        if self._next or not self._waiting:
            return
        self._next, settled = self._waiting.popleft(), anyio.Event()
        self._stored.take(self._next.id, partial(self._on_taken, settled))
        with anyio.move_on_after(_TAKE_SECONDS, shield=True):
            await settled.wait()
        if self._is_ending():  # leave it for the next session
            await anyio.lowlevel.checkpoint()

    def _receive_taken(self) -> Message | None:
        if not (self._stored and self._next and self._is_taken):
            return None
        delivery, self._next, self._is_taken = self._next, None, False
        message = Message(delivery.sender, delivery.body)
        message.sender_runtime, message.trusted = delivery.sender_runtime, delivery.trusted
        if delivery.ask_id:
            message._send_answer = partial(self._stored.answer, delivery.ask_id)
        self._announce()
        return message

    def _on_taken(self, settled: anyio.Event, exists: bool) -> None:
        settled.set()
        self._is_taken = exists
        self._next = self._next if exists else None
        self._announce()

    async def receive(self) -> Message:
        while True:
            self._announce()
            try:
                envelope = await self._mailbox.receive()
            except MailboxClosedError:
                raise self._ended() from None
            if envelope.message is not _STORED:
                break
            self._is_announced = False
            await self._take_next()
            if stored := self._receive_taken():
                return stored
        message = envelope.message
        if message._expects_reply:
            message._awaiting = self._unanswered
            self._unanswered[message] = envelope
        return message

    def fail_unanswered(self) -> None:
        while self._unanswered:
            text = f"Worker {self._worker_id} stopped before it answered"
            self._unanswered.popitem()[1].fail(MemhostError(Code.ACTOR_CRASHED, text))

    def close(self) -> None:
        self._mailbox.abandon(self._ended)

    def _ended(self) -> MemhostError:
        return MemhostError(Code.NOT_FOUND, f"Worker {self._worker_id} has ended")
