"""Records a Worker's turns, and tracks each until it has a receipt."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any, Self, TypedDict

import anyio
import anyio.lowlevel

from memhost.client.batcher import QueuedTurn, rejection
from memhost.redaction.redactor import Redactor
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.diagnostics import Code, Diagnostic, MemhostError
from memhost.types.observations import ModelName, Privacy, Receipt, Segment, Trigger
from memhost.types.settings import Limits

logger = logging.getLogger(__name__)

OUTBOX_CAPACITY = 128
_FAILURES_KEPT = 1000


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
class TurnSettings:
    """The host's settings for recording and delivering turns."""

    limits: Limits
    redactor: Redactor
    clock: Callable[[], float]
    patience: float
    """The `delivery_seconds` setting."""


class TurnIds:
    """Numbers and dates one session's turns."""

    def __init__(self, clock: Callable[[], float], **identity: str | bool | None) -> None:
        self._clock = clock
        self._identity = identity
        self._numbers = count(1)

    def next(self, details: TurnDetails) -> dict[str, Any]:
        turn_id = f"t{next(self._numbers)}"
        defaults = {
            "turn_id": turn_id,
            "idempotency_key": f"{self._identity['session_id']}/{turn_id}",
            "observed_at": datetime.fromtimestamp(self._clock(), UTC),
        }
        return {**defaults, **details, **self._identity}


class Turn(ObservationBuilder):
    """A turn that a Worker records inside `async with ctx.turn()`."""

    def __init__(
        self, outbox: "Outbox", settings: TurnSettings, recalled: EchoFilter, fields: dict[str, Any]
    ) -> None:
        super().__init__(settings.limits, settings.redactor, recalled)
        self.turn_id: str = fields["turn_id"]
        self._outbox = outbox
        self._number = next(outbox._numbers)
        self._fields = fields
        self._settled = anyio.Event()
        self._receipt: Receipt | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._outbox.submit(self)
        if exception_type is None:
            await self._outbox.wait_for_room()

    async def receipt(self) -> Receipt:
        """Wait until the turn is durable. Cancelling the wait does not withdraw the turn.

        Raises the diagnostic of a rejection, or the last error once `delivery_seconds` have passed.
        """
        if not self._sealed:
            raise MemhostError(Code.INVALID_REQUEST, "a turn has a receipt only after its block")
        await self._outbox.wait_for(self)
        assert self._receipt
        self._outbox._unreported.pop(self._number, None)
        return self._receipt.raise_if_rejected()

    def _settle(self, receipt: Receipt) -> None:
        self._receipt = receipt.plus_redactions(self.redactions)
        self._settled.set()


class Outbox:
    """Holds one session's finished turns until they have receipts."""

    def __init__(
        self,
        post: Callable[[QueuedTurn], None],
        settings: TurnSettings,
        recalled: EchoFilter,
        ids: TurnIds,
    ) -> None:
        self._post = post
        self._settings = settings
        self._recalled = recalled
        self._ids = ids
        self._numbers = count()
        self._unsettled: dict[Turn, QueuedTurn] = {}
        self._unreported: dict[int, Diagnostic] = {}
        self._more_failures = 0
        self._closed = False

    def begin(self, details: TurnDetails) -> Turn:
        self._require_open()
        return Turn(self, self._settings, self._recalled, self._ids.next(details))

    def submit(self, turn: Turn) -> None:
        """Queue a turn. This never waits, so cancellation cannot lose it."""
        self._require_open()
        turn.seal()
        if turn._fields["workspace_id"] is None:
            turn._settle(rejection(MemhostError(Code.NO_WORKSPACE, "this Worker has no workspace")))
        elif turn.empty:
            turn._settle(rejection(MemhostError(Code.INVALID_REQUEST, "the turn recorded nothing")))
        else:
            try:
                queued = QueuedTurn(turn.observation(**turn._fields), partial(self._settle, turn))
                self._post(queued)
                self._unsettled[turn] = queued
            except MemhostError as error:
                self._settle(turn, rejection(error))

    def _require_open(self) -> None:
        if self._closed:
            raise MemhostError(Code.UNAUTHENTICATED, "this Worker has ended")

    def _settle(self, turn: Turn, receipt: Receipt) -> None:
        self._unsettled.pop(turn, None)
        turn._settle(receipt)
        if receipt.status != "rejected" or not (diagnostic := receipt.diagnostic):
            return
        if len(self._unreported) == 1:  # log once, since a Worker may run for days
            logger.warning(
                "turns of Worker %s are failing: %s", turn._fields["worker_id"], diagnostic.code
            )
        if len(self._unreported) < _FAILURES_KEPT:
            self._unreported[turn._number] = diagnostic
        else:
            self._more_failures += 1

    async def wait_for(self, turn: Turn) -> None:
        """Wait for a turn's receipt, and start the delivery timeout of all queued turns."""
        if turn in self._unsettled:
            for queued in self._unsettled.values():
                queued.set_deadline(self._settings.patience)
        await turn._settled.wait()

    async def wait_for_room(self) -> None:
        if not self._unsettled:  # or a loop of rejected turns would never yield
            await anyio.lowlevel.checkpoint()
        while len(self._unsettled) > OUTBOX_CAPACITY:
            await self.wait_for(next(iter(self._unsettled)))

    async def close(self) -> MemhostError | None:
        """Wait for every receipt. Return the failures that the Worker did not ask about."""
        self._closed = True
        while self._unsettled:
            await self.wait_for(next(reversed(self._unsettled)))
        if diagnostic := next(iter(self._unreported.values()), None):
            count = len(self._unreported) + self._more_failures
            lost = "a turn was" if count == 1 else f"{count} turns were"
            return MemhostError(diagnostic.code, f"{lost} not stored: {diagnostic.message}")
        return None
