"""A courier for each workspace that has turns on their way, and none for the others."""

import math
from collections.abc import Callable
from functools import partial

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.client.courier import Courier, Parcel
from memhost.client.delivery import batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.model.settings import Config


class Couriers:
    def __init__(
        self, supervisor: Supervisor, client: Callable[[str], WorkspaceClient], config: Config
    ) -> None:
        self._supervisor = supervisor
        self._client = client
        self._config = config
        self._busy: dict[str, Courier] = {}
        self._last_call = math.inf

    def post(self, parcel: Parcel) -> None:
        workspace_id = parcel.observation.workspace_id
        (self._busy.get(workspace_id) or self._start(workspace_id)).post(parcel)

    def _start(self, workspace_id: str) -> Courier:
        courier = Courier(self._client(workspace_id), batch_size(self._config.limits))
        run, done = (
            partial(courier.run, lambda: self._last_call),
            partial(self._busy.pop, workspace_id),
        )
        self._supervisor.start(ChildSpec("courier", run, Restart.TEMPORARY, on_exit=done))
        self._busy[workspace_id] = courier
        return courier

    def close(self) -> None:
        """The host is shutting down: retry only a little longer."""
        self._last_call = anyio.current_time() + self._config.host.shutdown_seconds
