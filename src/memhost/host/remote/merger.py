"""Merging concurrent pushes into batch requests. With no timer, a lone one is not delayed."""

from collections import deque
from collections.abc import Awaitable, Callable

from memhost.actors.mailbox import Envelope
from memhost.actors.supervisor import ChildSpec, Restart, Supervisor, SupervisorClosedError
from memhost.client.delivery import rejection
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.observations import MAX_BATCH, Receipt

# While the gateway stores one batch, the Runtime prepares another.
_REQUESTS_AT_ONCE = 2
_MOST_WAITING = 16 * MAX_BATCH

Pending = Envelope[bytes, Receipt]


class Merger:
    def __init__(
        self, supervisor: Supervisor, send: Callable[[bytes], Awaitable[list[Receipt]]], room: int
    ) -> None:
        self._supervisor = supervisor
        self._send = send
        self._room = room
        self._waiting: deque[Pending] = deque()
        self._senders = 0

    async def push(self, observations: list[bytes]) -> list[Receipt]:
        """Each is an observation's JSON. A failure of the request becomes a receipt for each."""
        if len(self._waiting) >= _MOST_WAITING:
            raise MemhostError(Code.BACKLOG_FULL, "too many pushes wait for the gateway", 1)
        if self._senders < _REQUESTS_AT_ONCE:
            try:
                self._supervisor.start(ChildSpec("batch sender", self._run, Restart.TEMPORARY))
            except SupervisorClosedError:
                raise MemhostError(Code.HOST_CLOSED, "the host has shut down") from None
            self._senders += 1
        pending: list[Pending] = [Envelope(observation) for observation in observations]
        self._waiting += pending
        return [await one.outcome() for one in pending]

    async def _run(self) -> None:
        batch: list[Pending] = []
        try:
            while batch := self._take():
                try:
                    receipts = await self._send(b"[%b]" % b",".join(one.message for one in batch))
                except MemhostError as error:
                    receipts = [rejection(error)] * len(batch)
                for one, receipt in zip(batch, receipts, strict=True):
                    one.answer(receipt)
        finally:
            self._senders -= 1
            while batch := batch or self._take():
                batch.pop().fail(MemhostError(Code.GATEWAY_UNAVAILABLE, "the push was cut short"))

    def _take(self) -> list[Pending]:
        batch: list[Pending] = []
        size = 1
        while self._waiting and len(batch) < MAX_BATCH:
            size += len(self._waiting[0].message) + 1
            if batch and size > self._room:
                break
            batch.append(self._waiting.popleft())
        return batch
