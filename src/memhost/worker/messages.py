"""Messages between the Workers of one host."""

from typing import Any

from memhost.actors.mailbox import Envelope, Mailbox, MailboxClosedError
from memhost.types.diagnostics import Code, MemhostError

INBOX_CAPACITY = 256


class Message:
    """What `WorkerContext.receive` returns."""

    def __init__(self, sender: str | None, body: Any) -> None:
        self.sender = sender
        """The sending Worker's id, as the host knows it; None for the host's owner."""
        self.body = body
        self._expects_reply = False
        self._awaiting: dict[Message, Envelope[Message, Any]] = {}

    def reply(self, answer: Any) -> None:
        """Answer an `ask`. For a message that was only sent, this does nothing."""
        if envelope := self._awaiting.pop(self, None):
            envelope.answer(answer)


class Inbox:
    """Queues a Worker's messages. Those that it has not received survive its restarts."""

    def __init__(self, worker_id: str) -> None:
        self._worker_id = worker_id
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

    async def receive(self) -> Message:
        try:
            envelope = await self._mailbox.receive()
        except MailboxClosedError:
            raise self._ended() from None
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
