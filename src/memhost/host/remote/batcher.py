"""Merging concurrent pushes into batch requests. With no timer, a lone one is not delayed."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator

from memhost.actors.mailbox import Envelope
from memhost.actors.supervisor import ChildSpec, Restart, Supervisor, SupervisorClosedError
from memhost.client.retry import rejection
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.observations import MAX_BATCH, Receipt

_REQUESTS_AT_ONCE = 2
_CROWD = 32
_MOST_WAITING = 16 * MAX_BATCH

QueuedPush = Envelope[list[bytes], list[Receipt]]
"""Observations, each as JSON, that fit in one request and travel together."""


def _size(observations: list[bytes]) -> int:
    return sum(map(len, observations)) + len(observations)


class PushBatcher:
    def __init__(
        self, supervisor: Supervisor, send: Callable[[bytes], Awaitable[list[Receipt]]], room: int
    ) -> None:
        self._supervisor = supervisor
        self._send = send
        self._room = room - 1  # for the array's own bracket
        self._queue: deque[QueuedPush] = deque()
        self._waiting = self._senders = self._in_flight = 0

    async def push(self, observations: list[bytes]) -> list[Receipt]:
        """A failure of the request becomes a receipt for each."""
        receipts = []
        for some in self._requests_for(observations):
            receipts += await self._enqueue(some).outcome()
        return receipts

    def _requests_for(self, observations: list[bytes]) -> Iterator[list[bytes]]:
        if len(observations) > 1 and _size(observations) > self._room:
            middle = len(observations) // 2
            yield from self._requests_for(observations[:middle])
            yield from self._requests_for(observations[middle:])
        elif observations:
            yield observations

    def _enqueue(self, observations: list[bytes]) -> QueuedPush:
        if self._waiting >= _MOST_WAITING:
            raise MemhostError(Code.BACKLOG_FULL, "too many pushes wait for the gateway", 1)
        if self._senders < _REQUESTS_AT_ONCE:
            try:
                self._supervisor.start(ChildSpec("batch sender", self._run, Restart.TEMPORARY))
            except SupervisorClosedError:
                raise host_closed() from None
            self._senders += 1
        self._queue.append(Envelope(observations))
        self._waiting += len(observations)
        return self._queue[-1]

    async def _run(self) -> None:
        batch: list[QueuedPush] = []
        try:
            while batch := self._take():
                receipts = await self._request([one for push in batch for one in push.message])
                for push in batch:
                    push.answer([receipts.popleft() for _ in push.message])
        finally:
            self._senders -= 1
            while batch := batch or self._take():
                batch.pop().fail(MemhostError(Code.GATEWAY_UNAVAILABLE, "the push was cut short"))

    async def _request(self, observations: list[bytes]) -> deque[Receipt]:
        self._in_flight += 1
        try:
            return deque(await self._send(b"[%b]" % b",".join(observations)))
        except MemhostError as error:
            return deque([rejection(error)] * len(observations))
        finally:
            self._in_flight -= 1

    def _take(self) -> list[QueuedPush]:
        # A crowd goes in two halves: the gateway stores one while the other prepares its next.
        crowded = self._waiting >= _CROWD and not self._in_flight
        most = self._waiting // 2 if crowded else MAX_BATCH
        batch: list[QueuedPush] = []
        count = size = 0
        while self._queue:
            next_ = self._queue[0].message
            count, size = count + len(next_), size + _size(next_)
            if batch and (count > min(most, MAX_BATCH) or size > self._room):
                break
            self._waiting -= len(next_)
            batch.append(self._queue.popleft())
        return batch
