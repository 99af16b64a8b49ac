"""A courier for each workspace that has turns on their way, and none for the others."""

from collections.abc import Callable
from functools import partial

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.client.courier import Courier
from memhost.client.delivery import batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.model.observations import MemoryObservation, Receipt
from memhost.worker.turns import Recording


class Couriers:
    def __init__(
        self, supervisor: Supervisor, client: Callable[[str], WorkspaceClient], recording: Recording
    ) -> None:
        self._supervisor = supervisor
        self._client = client
        self._recording = recording
        self._busy: dict[str, Courier] = {}

    def post(self, observation: MemoryObservation, on_receipt: Callable[[Receipt], None]) -> None:
        workspace_id = observation.workspace_id
        (self._busy.get(workspace_id) or self._start(workspace_id)).post(observation, on_receipt)

    def _start(self, workspace_id: str) -> Courier:
        size, patience = batch_size(self._recording.limits), self._recording.patience
        courier = Courier(self._client(workspace_id), size, patience)
        done = partial(self._busy.pop, workspace_id)
        self._supervisor.start(ChildSpec("courier", courier.run, Restart.TEMPORARY, on_exit=done))
        self._busy[workspace_id] = courier
        return courier
