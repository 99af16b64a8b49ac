"""A courier for each workspace that has turns on their way, and none for the others."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.client.batcher import QueuedTurn, TurnBatcher
from memhost.client.retry import batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.types.settings import Config


class BatcherPool:
    def __init__(
        self,
        supervisor: Supervisor,
        client: Callable[[str], WorkspaceClient],
        is_local: Callable[[str], bool],
        config: Config,
    ) -> None:
        self._supervisor = supervisor
        self._client = client
        self._is_local = lru_cache(256)(is_local)
        self._config = config
        self._busy: dict[tuple[str, int], TurnBatcher] = {}
        self._last_call = math.inf

    def post(self, queued: QueuedTurn) -> None:
        """A remote workspace has two, so that Runtime and gateway work at the same time.

        A Worker always gets the same one, which keeps its turns in order.
        """
        workspace_id, worker_id = queued.observation.workspace_id, queued.observation.worker_id
        route = (workspace_id, 0 if self._is_local(workspace_id) else hash(worker_id) % 2)
        (self._busy.get(route) or self._start(route)).post(queued)

    def _start(self, route: tuple[str, int]) -> TurnBatcher:
        batcher = TurnBatcher(self._client(route[0]), batch_size(self._config.limits))
        done = partial(self._busy.pop, route)
        self._supervisor.start(ChildSpec("courier", batcher.run, Restart.TEMPORARY, on_exit=done))
        self._busy[route] = batcher
        self._limit(route)
        return batcher

    def close(self) -> None:
        """The host is shutting down, and will not wait long for a gateway."""
        self._last_call = anyio.current_time() + max(1, self._config.host.shutdown_seconds)
        for route in self._busy:
            self._limit(route)

    def _limit(self, route: tuple[str, int]) -> None:
        if not self._is_local(route[0]):
            self._busy[route].scope.deadline = self._last_call
