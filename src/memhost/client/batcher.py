"""Carrying the turns of all of a host's Workers to one workspace, in order and in batches."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import anyio
import anyio.lowlevel

from memhost.client.retry import attempt, pause_before_retry, rejection, retryable
from memhost.client.workspace_client import WorkspaceClient
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MemoryObservation, Receipt


@dataclass(slots=True)
class QueuedTurn:
    observation: MemoryObservation
    on_receipt: Callable[[Receipt], None]
    deadline: float = math.inf
    """Until someone waits for it, a turn is retried for as long as it takes."""

    def set_deadline(self, patience: float) -> None:
        self.deadline = min(self.deadline, anyio.current_time() + patience)


class TurnBatcher:
    """No timer: a lone turn leaves at once, and those that arrive meanwhile leave together."""

    def __init__(self, client: WorkspaceClient, batch_size: int) -> None:
        self.scope = anyio.CancelScope()
        self._client = client
        self._batch_size = batch_size
        self._waiting: deque[QueuedTurn] = deque()

    def post(self, queued: QueuedTurn) -> None:
        self._waiting.append(queued)

    async def run(self) -> None:
        """Deliver until nothing waits, or `scope` ends. Either way every turn gets a receipt."""
        failures = 0
        try:
            with self.scope:
                while self._waiting:
                    if setback := await self._deliver_some():
                        self._give_up(setback, anyio.current_time())
                    if setback and self._waiting:
                        await anyio.sleep(pause_before_retry(failures, [setback]))
                    failures = failures + 1 if setback else 0
                    # Lets the Workers that were just answered bring their next turns, together.
                    for _ in range(2):
                        await anyio.lowlevel.checkpoint()
        finally:
            if self._waiting:
                error = MemhostError(Code.HOST_CLOSED, "the host shut down before a receipt came")
                self._give_up(rejection(error), math.inf)

    async def _deliver_some(self) -> Receipt | None:
        """Returns a rejection that is worth retrying, if there was one."""
        size = min(len(self._waiting), self._batch_size)
        receipts = await attempt(
            self._client, [self._waiting[at].observation for at in range(size)]
        )
        again, setback = [], None
        for receipt in receipts:
            queued = self._waiting.popleft()
            if retryable(receipt):
                again.append(queued)
                setback = receipt
            else:
                queued.on_receipt(receipt)
        self._waiting.extendleft(reversed(again))
        return setback

    def _give_up(self, receipt: Receipt, now: float) -> None:
        queued_turns, self._waiting = (
            self._waiting,
            deque(p for p in self._waiting if p.deadline > now),
        )
        for queued in queued_turns:
            if queued.deadline <= now:
                queued.on_receipt(receipt)
