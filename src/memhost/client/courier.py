"""Carrying the turns of all of a host's Workers to one workspace, in order and in batches."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import anyio
import anyio.lowlevel

from memhost.client.delivery import deliver, rejection
from memhost.client.workspace_client import WorkspaceClient
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.observations import MemoryObservation, Receipt


class _Parcel(NamedTuple):
    observation: MemoryObservation
    on_receipt: Callable[[Receipt], None]
    deadline: float


class Courier:
    """No timer: a lone turn leaves at once, and those that arrive meanwhile leave together."""

    def __init__(self, client: WorkspaceClient, batch_size: int, patience: float) -> None:
        self._client = client
        self._batch_size = batch_size
        self._patience = patience
        self._waiting: deque[_Parcel] = deque()

    def post(self, observation: MemoryObservation, on_receipt: Callable[[Receipt], None]) -> None:
        deadline = anyio.current_time() + self._patience
        self._waiting.append(_Parcel(observation, on_receipt, deadline))

    async def run(self) -> None:
        """Deliver until nothing waits. Whatever happens, every turn gets a receipt."""
        try:
            while self._waiting:
                await self._deliver(min(len(self._waiting), self._batch_size))
                # Lets the Workers that were just answered bring their next turns, all together.
                for _ in range(2):
                    await anyio.lowlevel.checkpoint()
        finally:
            while self._waiting:
                error = MemhostError(Code.INTERNAL_ERROR, "the turn's delivery was cut short")
                self._waiting.popleft().on_receipt(rejection(error))

    async def _deliver(self, size: int) -> None:
        parcels = [self._waiting[at] for at in range(size)]
        patience = parcels[-1].deadline - anyio.current_time()
        observations = [parcel.observation for parcel in parcels]
        for receipt in await deliver(self._client, observations, patience=patience):
            self._waiting.popleft().on_receipt(receipt)
