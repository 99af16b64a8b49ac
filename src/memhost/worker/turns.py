"""A Worker's turns, from their beginning to their receipt."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Any, Self, TypedDict

import anyio
import anyio.lowlevel

from memhost.client.delivery import rejection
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
from memhost.text.redact import Redactor
from memhost.worker.recorder import Recorder

OUTBOX_CAPACITY = 128
_FAILURES_KEPT = 100

Post = Callable[[MemoryObservation, Callable[[Receipt], None]], None]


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
    redactor: Redactor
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
    def __init__(
        self, outbox: "Outbox", recording: Recording, recalled: Recalled, fields: dict[str, Any]
    ) -> None:
        super().__init__(recording.limits, recording.redactor, recalled)
        self.turn_id: str = fields["turn_id"]
        self._outbox = outbox
        self._fields = fields
        self._settled = anyio.Event()
        self._receipt: Receipt | None = None
        self._receipt_seen = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._outbox.hand_over(self)
        if exception_type is None:
            await self._outbox.wait_for_room()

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


class Outbox:
    """One session's turns that have been handed over and have no receipt yet."""

    def __init__(
        self, post: Post, recording: Recording, recalled: Recalled, names: TurnNames
    ) -> None:
        self._post = post
        self._recording = recording
        self._recalled = recalled
        self._names = names
        self._unsettled: deque[Turn] = deque()
        self._failed: list[Turn] = []
        self._closed = False

    def begin(self, details: TurnDetails) -> Turn:
        self._require_open()
        return Turn(self, self._recording, self._recalled, self._names.next(details))

    def hand_over(self, turn: Turn) -> None:
        """Never waits, so that cancellation cannot lose a turn."""
        self._require_open()
        turn.seal()
        if turn._fields["workspace_id"] is None:
            turn._settle(rejection(MemhostError(Code.NO_WORKSPACE, "this Worker has no workspace")))
        elif turn.empty:
            turn._settle(rejection(MemhostError(Code.INVALID_REQUEST, "the turn recorded nothing")))
        else:
            try:
                self._post(turn.observation(**turn._fields), self._settle_oldest)
                self._unsettled.append(turn)
            except MemhostError as error:
                self._settle(turn, rejection(error))

    def _require_open(self) -> None:
        if self._closed:
            raise MemhostError(Code.UNAUTHENTICATED, "this Worker has ended")

    def _settle_oldest(self, receipt: Receipt) -> None:
        self._settle(self._unsettled.popleft(), receipt)

    def _settle(self, turn: Turn, receipt: Receipt) -> None:
        turn._settle(receipt)
        if receipt.status == "rejected":
            unseen = [failed for failed in self._failed if not failed._receipt_seen]
            self._failed = [*unseen, turn][:_FAILURES_KEPT]

    async def wait_for_room(self) -> None:
        if not self._unsettled:  # nothing else would make a loop of such turns yield
            await anyio.lowlevel.checkpoint()
        while len(self._unsettled) > OUTBOX_CAPACITY:
            await self._unsettled[0]._settled.wait()

    async def close(self) -> MemhostError | None:
        """Wait for every receipt. Returns the first failure that the Worker did not ask about."""
        self._closed = True
        while self._unsettled:
            await self._unsettled[0]._settled.wait()
        for turn in self._failed:
            if not turn._receipt_seen and turn._receipt and (why := turn._receipt.diagnostic):
                return MemhostError(why.code, f"a turn was not stored: {why.message}")
        return None
