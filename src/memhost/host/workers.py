"""Running Workers: what each is granted, and the life of each of its sessions."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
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
from memhost.client.batcher import QueuedTurn
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.batchers import BatcherPool
from memhost.host.transport import ScopedTransport
from memhost.text.echo import EchoFilter
from memhost.types.base import as_names, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import WORKER_PERMISSIONS, Permission, parse_permissions
from memhost.types.ids import new_id
from memhost.types.operations import PUSH
from memhost.worker.context import SpawnOptions, WorkerContext, WorkerFunction, WorkerServices
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Outcome, Worker
from memhost.worker.messages import Inbox
from memhost.worker.turns import Outbox, TurnIds, TurnSettings

logger = logging.getLogger(__name__)

Connect = Callable[
    [str, frozenset[Permission], str, tuple[str, ...], str | None], ScopedTransport | None
]


@dataclass(frozen=True)
class WorkerGrant:
    """What one Worker may do. A child's lies within its parent's."""

    worker_id: str
    workspace_id: str | None
    permissions: frozenset[Permission]
    filesystem: FilesystemAuthority | None
    also_reads: tuple[str, ...]

    def require_within(self, parent: "WorkerGrant") -> None:
        readable = all(covers(parent.also_reads, other) for other in self.also_reads)
        if self.workspace_id not in (None, parent.workspace_id) or not readable:
            excess = "another workspace"
        elif wider := self.permissions - parent.permissions:
            excess = f"the permission to {', '.join(sorted(wider))}"
        elif self.filesystem and not (
            parent.filesystem and parent.filesystem.covers(self.filesystem)
        ):
            excess = "that filesystem authority"
        else:
            return
        raise MemhostError(Code.PERMISSION_DENIED, f"a Worker cannot give its child {excess}")


class Workers:
    def __init__(
        self,
        runtime_id: str,
        connect: Connect,
        batchers: BatcherPool,
        recording: TurnSettings,
    ) -> None:
        self._runtime_id = runtime_id
        self._connect = connect
        self._batchers = batchers
        self._recording = recording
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
        worker_grant = self._worker_grant(parent, function, filesystem, options)
        worker_id, outcome, inbox = worker_grant.worker_id, Outcome(), Inbox(worker_grant.worker_id)

        def ended() -> None:
            del self._inboxes[worker_id]
            inbox.close()

        try:
            child = supervisor.start(
                ChildSpec(
                    f"Worker {worker_id}",
                    partial(self._session, worker_grant, partial(_call, function, args), outcome),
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

    def _worker_grant(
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
        usual = WORKER_PERMISSIONS & parent.permissions if parent else WORKER_PERMISSIONS
        worker_grant = WorkerGrant(
            worker_id=f"{parent.worker_id}/{name}" if parent else name,
            workspace_id=options.get("workspace_id", parent.workspace_id if parent else None),
            permissions=parse_permissions(options.get("permissions", usual)),
            filesystem=filesystem,
            also_reads=as_names(options.get("also_reads", parent.also_reads if parent else ())),
        )
        if parent:
            worker_grant.require_within(parent)
        if worker_grant.worker_id in self._inboxes:
            raise MemhostError(
                Code.INVALID_REQUEST, f"Worker {worker_grant.worker_id} is already running"
            )
        # Refuses a bad name or workspace now, rather than in each session.
        workspace_id = "none" if worker_grant.workspace_id is None else worker_grant.workspace_id
        has_backend = self._connect(
            workspace_id,
            worker_grant.permissions,
            worker_grant.worker_id,
            worker_grant.also_reads,
            None,
        )
        return worker_grant if has_backend else replace(worker_grant, workspace_id=None)

    async def _session(
        self, worker_grant: WorkerGrant, function: WorkerFunction, outcome: Outcome
    ) -> None:
        transport = client = None
        session_id = new_id("ses")
        if worker_grant.workspace_id:
            transport = self._connect(
                worker_grant.workspace_id,
                worker_grant.permissions,
                worker_grant.worker_id,
                worker_grant.also_reads,
                session_id,
            )
            client = WorkspaceClient(worker_grant.workspace_id, transport) if transport else None
        identity: dict[str, Any] = {
            "runtime_id": transport.runtime_id if transport else self._runtime_id,
            "worker_id": worker_grant.worker_id,
            "session_id": session_id,
            "workspace_id": worker_grant.workspace_id,
        }
        outbox = Outbox(
            partial(self._post, worker_grant),
            self._recording_for(worker_grant),
            client.recalled if client else EchoFilter(),
            TurnIds(self._recording.clock, **identity),
        )
        try:
            async with open_supervisor() as children:
                context = WorkerContext(
                    **identity,
                    workspace_client=client,
                    filesystem=worker_grant.filesystem,
                    _outbox=outbox,
                    _family=WorkerServices(self.inbox, partial(self.spawn, children, worker_grant)),
                )
                outcome.result = await function(context)
        finally:
            if transport:
                transport.revoke()
            self._inboxes[worker_grant.worker_id].fail_unanswered()
            with anyio.CancelScope(shield=True):
                if failure := await outbox.close():
                    logger.error("Worker %s: %s", worker_grant.worker_id, failure)
                    outcome.undelivered = outcome.undelivered or failure

    def _post(self, worker_grant: WorkerGrant, queued: QueuedTurn) -> None:
        """The outbox names the turn after its Worker, so only the permission is left to check."""
        PUSH.require(worker_grant.permissions)
        self._batchers.post(queued)

    def _recording_for(self, worker_grant: WorkerGrant) -> TurnSettings:
        if worker_grant.filesystem is None:
            return self._recording
        redactor = self._recording.redactor.with_roots(*worker_grant.filesystem._spellings)
        return replace(self._recording, redactor=redactor)


async def _call(function: WorkerFunction, args: tuple[Any, ...], context: WorkerContext) -> Any:
    return await function(context, *args)
