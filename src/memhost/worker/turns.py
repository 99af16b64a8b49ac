"""A Worker's turns, from their beginning to their receipt."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Any, TypedDict

import anyio
import anyio.lowlevel

from memhost.client.delivery import batch_size, deliver, rejection
from memhost.client.workspace_client import WorkspaceClient
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.observations import (
    MemoryObservation,
    ModelName,
    Privacy,
    Receipt,
    Segment,
    Trigger,
)
from memhost.model.settings import Limits
from memhost.text.recalled import Recalled
from memhost.text.redact import Redacted
from memhost.worker.recorder import Recorder

OUTBOX_CAPACITY = 128
_FAILURES_KEPT = 100


class TurnDetails(TypedDict, total=False):
    """The fields of an observation that a Worker may set itself."""

    turn_id: str
    idempotency_key: str
    observed_at: datetime | str
    segments: Sequence[Segment | dict[str, Any]]
    tickets: Sequence[str]
    objectives: Sequence[str]
    model: ModelName | dict[str, str]
    trigger: Trigger
    privacy: Privacy | dict[str, bool]


@dataclass(frozen=True)
class Recording:
    """The host's terms for recording and delivering turns."""

    limits: Limits
    redact: Callable[[str], Redacted]
    clock: Callable[[], float]
    patience: float


class TurnNames:
    """Numbers and dates one session's turns."""

    def __init__(self, clock: Callable[[], float], **identity: str | None) -> None:
        self._clock = clock
        self._identity = identity
        self._numbers = count(1)

    def next(self, details: TurnDetails) -> dict[str, Any]:
        turn_id = f"t{next(self._numbers)}"
        usual = {
            "turn_id": turn_id,
            "idempotency_key": f"{self._identity['session_id']}/{turn_id}",
            "observed_at": datetime.fromtimestamp(self._clock(), UTC),
        }
        return {**usual, **details, **self._identity}


class Turn(Recorder):
    def __init__(self, recording: Recording, recalled: Recalled, fields: dict[str, Any]) -> None:
        super().__init__(recording.limits, recording.redact, recalled)
        self.turn_id: str = fields["turn_id"]
        self._fields = fields
        self._settled = anyio.Event()
        self._receipt: Receipt | None = None
        self._receipt_seen = False

    async def receipt(self) -> Receipt:
        """Wait until the turn is durable. Raises if it was rejected or could not be delivered."""
        if not self._sealed:
            raise MemhostError(Code.INVALID_REQUEST, "a turn has a receipt only after its block")
        await self._settled.wait()
        assert self._receipt
        self._receipt_seen = True
        return self._receipt.raise_if_rejected()

    def _settle(self, receipt: Receipt) -> None:
        self._receipt = self.with_own_redactions(receipt)
        self._settled.set()


class Reporter:
    """Delivers one session's turns in order. Those that wait together travel together."""

    def __init__(
        self, client: WorkspaceClient | None, recording: Recording, **identity: str | None
    ) -> None:
        self._client = client
        self._recording = recording
        self._names = TurnNames(recording.clock, **identity)
        self._recalled = client.recalled if client else Recalled()
        self._outbox: deque[tuple[Turn, MemoryObservation]] = deque()
        self._failed: list[Turn] = []
        self._closed = False
        self._arrival = anyio.Event()
        self._room = anyio.Event()

    def begin(self, details: TurnDetails) -> Turn:
        self._require_open()
        return Turn(self._recording, self._recalled, self._names.next(details))

    def hand_over(self, turn: Turn) -> None:
        """Never waits, so that cancellation cannot lose a turn."""
        self._require_open()
        turn.seal()
        if self._client is None:
            turn._settle(rejection(MemhostError(Code.NO_WORKSPACE, "this Worker has no workspace")))
        elif turn.empty:
            turn._settle(rejection(MemhostError(Code.INVALID_REQUEST, "the turn recorded nothing")))
        else:
            try:
                self._outbox.append((turn, turn.observation(**turn._fields)))
            except MemhostError as error:
                self._settle(turn, rejection(error))
            self._arrival.set()

    async def wait_for_room(self) -> None:
        await anyio.lowlevel.checkpoint()
        while len(self._outbox) > OUTBOX_CAPACITY:
            await self._room.wait()

    def _require_open(self) -> None:
        if self._closed:
            raise MemhostError(Code.UNAUTHENTICATED, "this Worker has ended")

    async def run(self) -> None:
        """Deliver until closed and empty."""
        while self._outbox or not self._closed:
            if self._outbox:
                await self._deliver_some()
            else:
                self._arrival = anyio.Event()
                await self._arrival.wait()

    async def _deliver_some(self) -> None:
        assert self._client
        size = min(len(self._outbox), batch_size(self._recording.limits))
        batch = [self._outbox[at][1] for at in range(size)]
        for receipt in await deliver(self._client, batch, patience=self._recording.patience):
            self._settle(self._outbox.popleft()[0], receipt)
        self._room.set()
        self._room = anyio.Event()

    def _settle(self, turn: Turn, receipt: Receipt) -> None:
        turn._settle(receipt)
        if receipt.status == "rejected":
            unseen = [failed for failed in self._failed if not failed._receipt_seen]
            self._failed = [*unseen, turn][:_FAILURES_KEPT]

    def close(self) -> None:
        self._closed = True
        self._arrival.set()

    def unreported_failure(self) -> MemhostError | None:
        """The first failure that the Worker did not learn of through `receipt()`."""
        for turn in self._failed:
            if not turn._receipt_seen and turn._receipt and (why := turn._receipt.diagnostic):
                return MemhostError(why.code, f"a turn was not stored: {why.message}")
        return None
