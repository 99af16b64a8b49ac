"""Spawns Workers: works out each one's grant, runs its sessions, and routes its turns."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from typing import Any

import anyio

from memhost.actors.supervisor import (
    ChildSpec,
    Restart,
    RestartPolicy,
    Supervisor,
    SupervisorClosedError,
    open_supervisor,
)
from memhost.client.batcher import Batcher, QueuedTurn, attempt, batch_size
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.routing import choose
from memhost.host.transport import ScopedTransport
from memhost.text.echo import EchoFilter
from memhost.types.base import as_names, covers, new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import WORKER_PERMISSIONS, Permission, parse_permissions, with_included
from memhost.types.operations import PUSH
from memhost.types.settings import Limits
from memhost.worker.context import SpawnOptions, WorkerContext, WorkerFunction, WorkerServices
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Inbox, Outcome, Worker
from memhost.worker.turns import Outbox, TurnIds, TurnSettings

logger = logging.getLogger(__name__)

Connect = Callable[
    [str, frozenset[Permission], str, tuple[str, ...], str | None, bool], ScopedTransport | None
]


@dataclass(frozen=True)
class WorkerGrant:
    """What one Worker may do. A child's grant lies within its parent's."""

    worker_id: str
    workspace_id: str | None
    permissions: frozenset[Permission]
    filesystem: FilesystemAuthority | None
    also_reads: tuple[str, ...]
    trusted: bool = True

    def require_within(self, parent: "WorkerGrant") -> None:
        readable = all(covers(parent.also_reads, other) for other in self.also_reads)
        if self.workspace_id not in (None, parent.workspace_id) or not readable:
            excess = "another workspace"
        elif wider := self.permissions - with_included(parent.permissions):
            excess = f"the permission to {', '.join(sorted(wider))}"
        elif self.trusted and not parent.trusted:
            excess = "trust"
        elif self.filesystem and not (
            parent.filesystem and parent.filesystem.covers(self.filesystem)
        ):
            excess = "that filesystem authority"
        else:
            return
        raise MemhostError(Code.PERMISSION_DENIED, f"a Worker cannot give its child {excess}")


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
        self, runtime_id: str, connect: Connect, batchers: BatcherPool, turn_settings: TurnSettings
    ) -> None:
        self._runtime_id = runtime_id
        self._connect = connect
        self._batchers = batchers
        self._turn_settings = turn_settings
        self._inboxes: dict[str, Inbox] = {}
        self._numbers = count(1)

    def inbox(self, worker_id: str) -> Inbox:
        if worker_id not in self._inboxes:
            raise MemhostError(Code.NOT_FOUND, "no running Worker has that id")
        return self._inboxes[worker_id]

    def spawn(
        self,
        supervisor: Supervisor,
        parent: WorkerGrant | None,
        function: WorkerFunction,
        args: tuple[Any, ...],
        filesystem: FilesystemAuthority | None,
        options: SpawnOptions,
    ) -> Worker:
        grant = self._grant(parent, function, filesystem, options)
        worker_id, outcome, inbox = grant.worker_id, Outcome(), Inbox(grant.worker_id)

        def ended() -> None:
            del self._inboxes[worker_id]
            inbox.close()

        try:
            child = supervisor.start(
                ChildSpec(
                    f"Worker {worker_id}",
                    partial(self._session, grant, partial(_call, function, args), outcome),
                    Restart(options.get("restart", Restart.TRANSIENT)),
                    options.get("policy", RestartPolicy()),
                    on_exit=ended,
                )
            )
        except BaseException as error:
            inbox.close()
            if isinstance(error, SupervisorClosedError):
                raise MemhostError(Code.HOST_CLOSED, "the spawner has shut down") from None
            raise
        self._inboxes[worker_id] = inbox
        return Worker(worker_id, child, outcome, inbox, parent.worker_id if parent else None)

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
        if grant.worker_id in self._inboxes:
            raise MemhostError(Code.INVALID_REQUEST, f"Worker {grant.worker_id} is already running")
        # Connect once, so that a bad name or workspace fails here and not in each session.
        workspace_id = "none" if grant.workspace_id is None else grant.workspace_id
        has_backend = self._transport(grant, workspace_id, None)
        return grant if has_backend else replace(grant, workspace_id=None)

    def _transport(
        self, grant: WorkerGrant, workspace_id: str, session_id: str | None
    ) -> ScopedTransport | None:
        access = (grant.permissions, grant.worker_id, grant.also_reads)
        return self._connect(workspace_id, *access, session_id, grant.trusted)

    async def _session(
        self, grant: WorkerGrant, function: WorkerFunction, outcome: Outcome
    ) -> None:
        transport = client = None
        session_id = new_id("ses")
        if grant.workspace_id:
            transport = self._transport(grant, grant.workspace_id, session_id)
            if transport:
                client = WorkspaceClient(grant.workspace_id, transport, grant.also_reads)
        identity: dict[str, Any] = {
            "runtime_id": transport.runtime_id if transport else self._runtime_id,
            "worker_id": grant.worker_id,
            "session_id": session_id,
            "workspace_id": grant.workspace_id,
        }
        outbox = Outbox(
            partial(self._post, grant),
            self._settings_for(grant),
            client.recalled if client else EchoFilter(),
            TurnIds(self._turn_settings.clock, **identity, trusted=grant.trusted),
        )
        try:
            async with open_supervisor() as children:
                context = WorkerContext(
                    **identity,
                    workspace_client=client,
                    filesystem=grant.filesystem,
                    _outbox=outbox,
                    _services=WorkerServices(self.inbox, partial(self.spawn, children, grant)),
                )
                outcome.result = await function(context)
        finally:
            if transport:
                transport.revoke()
            self._inboxes[grant.worker_id].fail_unanswered()
            with anyio.CancelScope(shield=True):
                if failure := await outbox.close():
                    logger.error("Worker %s: %s", grant.worker_id, failure)
                    outcome.undelivered = outcome.undelivered or failure

    def _post(self, grant: WorkerGrant, queued: QueuedTurn) -> None:
        """Queue a turn. The outbox has set its Worker id, so only the permission needs checking."""
        PUSH.require(grant.permissions)
        self._batchers.post(queued)

    def _settings_for(self, grant: WorkerGrant) -> TurnSettings:
        if grant.filesystem is None:
            return self._turn_settings
        redactor = self._turn_settings.redactor.with_roots(*grant.filesystem._spellings)
        return replace(self._turn_settings, redactor=redactor)


async def _call(function: WorkerFunction, args: tuple[Any, ...], context: WorkerContext) -> Any:
    return await function(context, *args)
