"""Spawns Workers: works out each one's grant, and routes its turns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from typing import Any

from memhost.actors.supervisor import Supervisor
from memhost.client.batcher import Batcher, QueuedTurn, attempt, batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.hosted_worker import HostedWorker, WorkerGrant
from memhost.host.links import Links
from memhost.host.routing import choose
from memhost.host.transport import ScopedTransport
from memhost.types.base import as_names
from memhost.types.grants import WORKER_PERMISSIONS, Permission, parse_permissions
from memhost.types.operations import PUSH
from memhost.types.settings import Limits
from memhost.worker.context import SpawnOptions, WorkerContext, WorkerFunction
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.turns import TurnSettings

_MAX_KEPT = 1000

Connect = Callable[
    [str, frozenset[Permission], str, tuple[str, ...], str | None, bool], ScopedTransport | None
]


class BatcherPool:
    """Gives a turn to its gateway's batcher, or to one that a local workspace has while busy."""

    def __init__(
        self,
        supervisor: Supervisor,
        remote: Mapping[str, Batcher | None],
        client: Callable[[str], WorkspaceClient],
        limits: Limits,
    ) -> None:
        self._supervisor = supervisor
        self._client = client
        self._batch_size = batch_size(limits)
        self._busy: dict[str, Batcher] = {}
        self._remote_of = lru_cache(256)(partial(choose, remote))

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


class Workers:
    def __init__(
        self,
        runtime_id: str,
        connect: Connect,
        batchers: BatcherPool,
        links: Links,
        turn_settings: TurnSettings,
    ) -> None:
        self.runtime_id = runtime_id
        self.links = links
        self.running: dict[str, HostedWorker] = {}
        self._connect = connect
        self._batchers = batchers
        self._turn_settings = turn_settings
        self._kept: dict[HostedWorker, None] = {}  # an ordered set
        self._numbers = count(1)

    def spawn(
        self,
        supervisor: Supervisor,
        parent: HostedWorker | None,
        function: WorkerFunction,
        args: tuple[Any, ...],
        filesystem: FilesystemAuthority | None,
        options: SpawnOptions,
    ) -> Worker:
        grant = self._grant(parent.grant if parent else None, function, filesystem, options)
        call = partial(_call, function, args)
        hosted = HostedWorker(self, supervisor, parent, grant, call, options, self._turn_settings)
        hosted.start()
        return Worker(grant.worker_id, hosted, parent.grant.worker_id if parent else None)

    def keep(self, worker: HostedWorker) -> None:
        """Keep an ended Worker for an order to restart it. Its arguments take memory meanwhile."""
        if not worker.stays_revivable:  # those are kept by their team
            self._kept[worker] = None
        if len(self._kept) > _MAX_KEPT:
            oldest = next(iter(self._kept))
            del self._kept[oldest]
            oldest.forget()

    def _grant(
        self,
        parent: WorkerGrant | None,
        function: WorkerFunction,
        filesystem: FilesystemAuthority | None,
        options: SpawnOptions,
    ) -> WorkerGrant:
        if unknown := options.keys() - SpawnOptions.__optional_keys__:
            raise TypeError(f"spawn() got an unexpected keyword argument {min(unknown)!r}")
        name = options.get("worker_id")
        name = name or f"{getattr(function, '__name__', 'worker')}-{next(self._numbers)}"
        inherited = WORKER_PERMISSIONS | {Permission.TICKETS}
        defaults = inherited & parent.permissions if parent else WORKER_PERMISSIONS
        grant = WorkerGrant(
            worker_id=f"{parent.worker_id}/{name}" if parent else name,
            workspace_id=options.get("workspace_id", parent.workspace_id if parent else None),
            permissions=parse_permissions(options.get("permissions", defaults)),
            filesystem=filesystem,
            also_reads=as_names(options.get("also_reads", parent.also_reads if parent else ())),
            trusted=options.get("trusted", parent.trusted if parent else True),
        )
        if parent:
            grant.require_within(parent)
        # Connect once, so that a bad name or workspace fails here and not in each session.
        workspace_id = "none" if grant.workspace_id is None else grant.workspace_id
        has_backend = self._transport(grant, workspace_id, None)
        return grant if has_backend else replace(grant, workspace_id=None)

    def _transport(
        self, grant: WorkerGrant, workspace_id: str, session_id: str | None
    ) -> ScopedTransport | None:
        access = (grant.permissions, grant.worker_id, grant.also_reads)
        return self._connect(workspace_id, *access, session_id, grant.trusted)

    def transport(self, grant: WorkerGrant, session_id: str) -> ScopedTransport | None:
        return (
            self._transport(grant, grant.workspace_id, session_id) if grant.workspace_id else None
        )

    def post(self, grant: WorkerGrant, queued: QueuedTurn) -> None:
        """Queue a turn. The outbox has set its Worker id, so only the permission needs checking."""
        PUSH.require(grant.permissions)
        self._batchers.post(queued)


async def _call(function: WorkerFunction, args: tuple[Any, ...], context: WorkerContext) -> Any:
    return await function(context, *args)
