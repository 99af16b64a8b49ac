"""How others reach a Worker: its inbox, and the handle that `spawn` returns."""

from dataclasses import dataclass
from typing import Any

from memhost.actors.mailbox import Envelope, Mailbox, MailboxClosedError
from memhost.actors.supervisor import Child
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


@dataclass
class Outcome:
    """A Worker's result, which the host fills in across its restarts."""

    result: Any = None
    undelivered: MemhostError | None = None


class Worker:
    """Lets the spawner wait for a Worker, message it or stop it."""

    def __init__(
        self, worker_id: str, child: Child, outcome: Outcome, inbox: Inbox, spawner: str | None
    ) -> None:
        self.worker_id = worker_id
        self._child = child
        self._outcome = outcome
        self._inbox = inbox
        self._spawner = spawner

    def __repr__(self) -> str:
        return f"Worker({self.worker_id!r})"

    @property
    def running(self) -> bool:
        """Whether it is running or waiting to be restarted."""
        return self._child.running

    @property
    def restarts(self) -> int:
        """How often it has been restarted."""
        return self._child.restarts

    async def wait(self) -> Any:
        """Return the function's result, once it has ended and its turns have receipts.

        Raises `worker_failed`, from the last exception, if the Worker was given up. Raises the
        diagnostic of a turn that was not stored, if the Worker never asked for its receipt.
        Cancelling the wait does not stop the Worker.
        """
        await self._child.wait()
        if error := self._child.error:
            message = f"Worker {self.worker_id} failed with {type(error).__name__}"
            raise MemhostError(Code.WORKER_FAILED, message) from error
        if self._outcome.undelivered:
            raise self._outcome.undelivered
        return self._outcome.result

    async def close(self) -> None:
        """Cancel it and its children, deliver its finished turns, and revoke its client.

        It does not raise. If this call is cancelled, the Worker still stops.
        """
        await self._child.stop()

    async def send(self, body: Any) -> None:
        """Put a message in its inbox. Raises and is cancelled like `WorkerContext.send`."""
        await self._inbox.send(self._spawner, body)

    async def ask(self, body: Any) -> Any:
        """Send a message and return its reply. Raises and is cancelled like `WorkerContext.ask`."""
        return await self._inbox.ask(self._spawner, body)
