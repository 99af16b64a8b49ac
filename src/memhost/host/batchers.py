"""Chooses the batcher for each turn of a host's Workers."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Protocol, runtime_checkable

from memhost.actors.supervisor import Supervisor
from memhost.client.batcher import Batcher, QueuedTurn
from memhost.client.retry import attempt, batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.routing import choose
from memhost.host.transport import Backend
from memhost.types.settings import Limits


@runtime_checkable
class BatchingBackend(Protocol):
    """A backend with batchers of its own, as a gateway takes many workspaces in one request."""

    def post(self, turn: QueuedTurn) -> None: ...


class BatcherPool:
    """Keeps a batcher for each local workspace that has turns waiting, and none for the others."""

    def __init__(
        self,
        supervisor: Supervisor,
        backends: Mapping[str, Backend | None],
        client: Callable[[str], WorkspaceClient],
        limits: Limits,
    ) -> None:
        self._supervisor = supervisor
        self._client = client
        self._batch_size = batch_size(limits)
        self._busy: dict[str, Batcher] = {}
        remotes = {p: b if isinstance(b, BatchingBackend) else None for p, b in backends.items()}
        self._remote_of = lru_cache(256)(partial(choose, remotes))

    def post(self, turn: QueuedTurn) -> None:
        workspace_id = turn.observation.workspace_id
        if remote := self._remote_of(workspace_id):
            remote.post(turn)
            return
        if workspace_id not in self._busy:
            send = partial(attempt, self._client(workspace_id))
            forget = partial(self._busy.pop, workspace_id)
            self._busy[workspace_id] = Batcher(self._supervisor, send, self._batch_size, forget)
        self._busy[workspace_id].post(turn)
