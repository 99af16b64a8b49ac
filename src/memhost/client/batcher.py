"""Delivers observations: in ordered batches, with back-off for what may succeed later."""

import math
import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

import anyio
import anyio.lowlevel

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor, SupervisorClosedError
from memhost.client.workspace_client import WorkspaceClient
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.observations import MAX_BATCH, Bookmark, MemoryObservation, Receipt
from memhost.types.settings import Limits

Send = Callable[[list[MemoryObservation]], Awaitable[list[Receipt]]]
"""Sends one batch and returns a receipt for each observation. A failure is a receipt too."""

_Key = tuple[str, int]
"""A workspace id, and one of its queues."""

_NOT_RETRIED = ""  # in place of a workspace id, for the queues of `push`
_SPLIT_AT = 16  # past this many queued pushes, another sender takes some
_MAX_WAITING = 8 * MAX_BATCH
_FIRST_DELAY = 0.1
_MAX_DELAY = 2.0
_jitter = random.SystemRandom()


@dataclass(slots=True)
class QueuedTurn:
    observation: MemoryObservation
    on_receipt: Callable[[Receipt], None]
    deadline: float = math.inf
    """When to stop retrying. There is none until someone waits for the receipt."""

    def set_deadline(self, timeout: float) -> None:
        self.deadline = min(self.deadline, anyio.current_time() + timeout)


@dataclass(slots=True)
class _Queue:
    """Turns in order. Each stays here until it has its receipt."""

    turns: deque[QueuedTurn] = field(default_factory=deque)
    in_flight: bool = False
    failures: int = 0
    resume_at: float = -math.inf

    def give_up(self, receipt: Receipt, now: float) -> None:
        """Answer every turn whose deadline has passed with `receipt`."""
        overdue = [turn for turn in self.turns if turn.deadline <= now]
        self.turns = deque(turn for turn in self.turns if turn.deadline > now)
        for turn in overdue:
            turn.on_receipt(receipt)


class Batcher:
    """Sends up to `senders` batches at a time, from tasks that run only while something is queued.

    There is no timer: a lone observation leaves at once, and those that arrive meanwhile leave
    together. A workspace has a queue for each sender, and a Worker always uses the same one, which
    keeps its order. Each queue backs off by itself, and any free sender may take it.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        send: Send,
        batch_size: int,
        on_idle: Callable[[], object] = lambda: None,
        senders: int = 1,
    ) -> None:
        self._supervisor = supervisor
        self._send = send
        self._batch_size = batch_size
        self._on_idle = on_idle
        self._senders = senders
        self._queues: dict[_Key, _Queue] = {}
        self._running: list[anyio.CancelScope] = []
        self._arrived: anyio.Event | None = None
        self._deadline = math.inf

    def post(self, turn: QueuedTurn) -> None:
        """Queue a turn, to be retried until its deadline. Raise `host_closed` after shutdown."""
        lane = hash(turn.observation.worker_id) % self._senders
        self._enqueue((turn.observation.workspace_id, lane), turn)

    async def push(self, observations: Sequence[MemoryObservation]) -> list[Receipt]:
        """Send each observation once. Cancelling the wait does not withdraw them."""
        receipts: list[Receipt] = []
        answered = anyio.Event()

        def collect(receipt: Receipt) -> None:
            receipts.append(receipt)
            if len(receipts) == len(observations):
                answered.set()

        lanes = {n: self._queues.get((_NOT_RETRIED, n)) or _Queue() for n in range(self._senders)}
        lane = min(lanes, key=lambda n: (lanes[n].in_flight, len(lanes[n].turns) // _SPLIT_AT))
        if len(lanes[lane].turns) >= _MAX_WAITING:
            raise MemhostError(Code.BACKLOG_FULL, "too many pushes wait for the gateway", 1)
        for observation in observations:
            self._enqueue((_NOT_RETRIED, lane), QueuedTurn(observation, collect))
        if observations:
            await answered.wait()
        return receipts

    def stop_at(self, deadline: float) -> None:
        """From `deadline` on, answer everything with `host_closed`."""
        self._deadline = deadline
        for scope in self._running:
            scope.deadline = deadline

    def _enqueue(self, key: _Key, turn: QueuedTurn) -> None:
        is_new = key not in self._queues
        if len(self._running) < min(self._senders, len(self._queues) + is_new):
            scope = anyio.CancelScope(deadline=self._deadline)
            child = ChildSpec("batcher", lambda: self._run(scope), Restart.TEMPORARY)
            try:
                self._supervisor.start(child)
            except SupervisorClosedError:
                raise host_closed() from None
            self._running.append(scope)
        if is_new:
            self._queues[key] = _Queue()
            if self._arrived:
                self._arrived.set()
        self._queues[key].turns.append(turn)

    async def _run(self, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                while not all(queue.in_flight for queue in self._queues.values()):
                    await self._send_or_wait()
                    # Let the callers that were just answered queue their next turns together.
                    for _ in range(2):
                        await anyio.lowlevel.checkpoint()
        finally:
            self._running.remove(scope)
            if not self._running:
                for queue in self._queues.values():
                    message = "the host shut down before a receipt came"
                    queue.give_up(rejection(MemhostError(Code.HOST_CLOSED, message)), math.inf)
                self._queues.clear()
                self._on_idle()

    async def _send_or_wait(self) -> None:
        """Send the ready queues of one lane, so that the next sender has a batch too."""
        batch: list[MemoryObservation] = []
        taken: dict[_Key, slice] = {}
        now, lane = anyio.current_time(), None
        for key, queue in self._queues.items():
            if (start := len(batch)) == self._batch_size:
                break
            if queue.resume_at <= now and not queue.in_flight and lane in (None, key[1]):
                batch += (t.observation for t in islice(queue.turns, self._batch_size - start))
                taken[key], queue.in_flight, lane = slice(start, len(batch)), True, key[1]
        if batch:
            receipts = await self._send(batch)
            for key, part in taken.items():
                self._settle(key, receipts[part])
            return
        if not self._arrived or self._arrived.is_set():
            self._arrived = anyio.Event()
        resume_at = min(queue.resume_at for queue in self._queues.values() if not queue.in_flight)
        with anyio.CancelScope(deadline=resume_at):
            await self._arrived.wait()

    def _settle(self, key: _Key, receipts: list[Receipt]) -> None:
        """Answer the turns at the head of a queue, or keep them there for a retry."""
        queue = self._queues.pop(key)
        to_retry, failure = [], None
        for receipt in receipts:
            turn = queue.turns.popleft()
            if key[0] != _NOT_RETRIED and retryable(receipt):
                to_retry.append(turn)
                failure = receipt
            else:
                turn.on_receipt(receipt)
        queue.turns.extendleft(reversed(to_retry))
        if failure:
            now = anyio.current_time()
            queue.give_up(failure, now)
            queue.resume_at = now + pause_before_retry(queue.failures, [failure])
        queue.failures, queue.in_flight = queue.failures + 1 if failure else 0, False
        if queue.turns:
            self._queues[key] = queue  # at the back, so that the others go first


def batch_size(limits: Limits) -> int:
    """Return how many observations of the largest size fit in one request."""
    return max(1, min(MAX_BATCH, limits.request_bytes // limits.observation_bytes))


def back_off(failures: int, retry_after: float | None) -> float:
    """Return a delay of at least `retry_after`, with jitter so that callers spread out."""
    delay = min(_MAX_DELAY, _FIRST_DELAY * 2.0 ** min(failures, 16))
    return max(delay, retry_after or 0) * _jitter.uniform(1, 1.5)


def pause_before_retry(failures: int, receipts: Iterable[Receipt]) -> float:
    waits = (r.diagnostic.retry_after_seconds or 0 for r in receipts if r.diagnostic)
    return back_off(failures, max(waits, default=0))


def retryable(receipt: Receipt) -> bool:
    return receipt.diagnostic is not None and receipt.diagnostic.retryable


def rejection(error: MemhostError) -> Receipt:
    return Receipt.rejecting(error, new_id("req"))


async def attempt(
    client: WorkspaceClient, observations: list[MemoryObservation], bookmark: Bookmark | None = None
) -> list[Receipt]:
    try:
        return (await client.push_batch(observations, bookmark=bookmark)).items
    except MemhostError as error:
        return [rejection(error)] * len(observations)


async def deliver(
    client: WorkspaceClient,
    observations: Sequence[MemoryObservation],
    *,
    retry_seconds: float,
    bookmark: Bookmark | None = None,
) -> list[Receipt]:
    """Push, and retry for up to `retry_seconds`. A failure is a receipt, not an exception."""
    deadline = anyio.current_time() + retry_seconds
    receipts: dict[int, Receipt] = {}
    unsent = list(range(len(observations)))
    for failures in count():
        answers = await attempt(client, [observations[at] for at in unsent], bookmark)
        receipts.update(zip(unsent, answers, strict=True))
        unsent = [at for at in unsent if retryable(receipts[at])]
        if not unsent or anyio.current_time() >= deadline:
            break
        if any(r.status == "rejected" and not retryable(r) for r in answers):
            bookmark = None  # do not mark a refused turn as read
        await anyio.sleep(pause_before_retry(failures, answers))
    return list(receipts.values())
