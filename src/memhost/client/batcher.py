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

_NOT_RETRIED = ""
"""The key of the queue for `push`. No workspace has this id."""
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
    """One workspace's turns. A turn stays here until it has its receipt."""

    turns: deque[QueuedTurn] = field(default_factory=deque)
    failures: int = 0
    resume_at: float = -math.inf

    def give_up(self, receipt: Receipt, now: float) -> None:
        """Answer every turn whose deadline has passed with `receipt`."""
        overdue = [turn for turn in self.turns if turn.deadline <= now]
        self.turns = deque(turn for turn in self.turns if turn.deadline > now)
        for turn in overdue:
            turn.on_receipt(receipt)


class Batcher:
    """Sends one batch at a time, from a task that runs only while something is queued.

    There is no timer: a lone observation leaves at once, and those that arrive meanwhile leave
    together. Each workspace backs off by itself, so one that fails does not hold up the others.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        send: Send,
        batch_size: int,
        on_idle: Callable[[], object] = lambda: None,
    ) -> None:
        self.waiting = 0
        """How many observations have no receipt yet."""
        self.is_sending = False
        self._supervisor = supervisor
        self._send = send
        self._batch_size = batch_size
        self._on_idle = on_idle
        self._queues: dict[str, _Queue] = {}
        self._running: anyio.CancelScope | None = None
        self._arrived: anyio.Event | None = None
        self._deadline = math.inf

    def post(self, turn: QueuedTurn) -> None:
        """Queue a turn, to be retried until its deadline. Raise `host_closed` after shutdown."""
        self._enqueue(turn.observation.workspace_id, turn)

    async def push(self, observations: Sequence[MemoryObservation]) -> list[Receipt]:
        """Send each observation once. Cancelling the wait does not withdraw them."""
        receipts: list[Receipt] = []
        answered = anyio.Event()

        def collect(receipt: Receipt) -> None:
            receipts.append(receipt)
            if len(receipts) == len(observations):
                answered.set()

        for observation in observations:
            self._enqueue(_NOT_RETRIED, QueuedTurn(observation, collect))
        if observations:
            await answered.wait()
        return receipts

    def stop_at(self, deadline: float) -> None:
        """From `deadline` on, answer everything with `host_closed`."""
        self._deadline = deadline
        if self._running:
            self._running.deadline = deadline

    def _enqueue(self, key: str, turn: QueuedTurn) -> None:
        if not self._running:
            scope = anyio.CancelScope(deadline=self._deadline)
            child = ChildSpec("batcher", lambda: self._run(scope), Restart.TEMPORARY)
            try:
                self._supervisor.start(child)
            except SupervisorClosedError:
                raise host_closed() from None
            self._running = scope
        if key not in self._queues:
            self._queues[key] = _Queue()
            if self._arrived:
                self._arrived.set()
        self._queues[key].turns.append(turn)
        self.waiting += 1

    async def _run(self, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                while self._queues:
                    await self._send_or_wait()
                    # Let the callers that were just answered queue their next turns together.
                    for _ in range(2):
                        await anyio.lowlevel.checkpoint()
        finally:
            for queue in self._queues.values():
                error = MemhostError(Code.HOST_CLOSED, "the host shut down before a receipt came")
                queue.give_up(rejection(error), math.inf)
            self._queues.clear()
            self._running, self.is_sending, self.waiting = None, False, 0
            self._on_idle()

    async def _send_or_wait(self) -> None:
        batch: list[MemoryObservation] = []
        taken: dict[str, slice] = {}
        now = anyio.current_time()
        for key, queue in self._queues.items():
            if (start := len(batch)) == self._batch_size:
                break
            if queue.resume_at <= now:
                batch += (t.observation for t in islice(queue.turns, self._batch_size - start))
                taken[key] = slice(start, len(batch))
        if not batch:
            self._arrived = anyio.Event()
            with anyio.CancelScope(deadline=min(q.resume_at for q in self._queues.values())):
                await self._arrived.wait()
            return
        self.is_sending = True
        receipts = await self._send(batch)
        self.is_sending = False
        for key, part in taken.items():
            self._settle(key, receipts[part])

    def _settle(self, key: str, receipts: list[Receipt]) -> None:
        """Answer the turns at the head of a queue, or keep them there for a retry."""
        queue = self._queues.pop(key)
        self.waiting -= len(queue.turns)
        to_retry, failure = [], None
        for receipt in receipts:
            turn = queue.turns.popleft()
            if key != _NOT_RETRIED and retryable(receipt):
                to_retry.append(turn)
                failure = receipt
            else:
                turn.on_receipt(receipt)
        queue.turns.extendleft(reversed(to_retry))
        if failure:
            now = anyio.current_time()
            queue.give_up(failure, now)
            queue.resume_at = now + pause_before_retry(queue.failures, [failure])
        queue.failures = queue.failures + 1 if failure else 0
        if queue.turns:
            self._queues[key] = queue  # at the back, so that the others go first
            self.waiting += len(queue.turns)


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
