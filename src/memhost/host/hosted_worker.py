"""Run one Worker's sessions under a supervisor, and report what becomes of them."""

import logging
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import anyio

from memhost.actors.supervisor import (
    Child,
    ChildSpec,
    Restart,
    RestartPolicy,
    Supervisor,
    SupervisorClosedError,
    open_supervisor,
)
from memhost.client.batcher import QueuedTurn
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.links import Link, Links
from memhost.host.messaging import Sender
from memhost.host.transport import ScopedTransport
from memhost.text.echo import EchoFilter
from memhost.text.truncate import one_line
from memhost.types.base import clean, covers, new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission, with_included
from memhost.types.workers import ERROR_CHARACTERS, Delivery, Event, WorkerChange
from memhost.worker.context import SpawnOptions, WorkerContext, WorkerFunction, WorkerServices
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.inbox import Inbox
from memhost.worker.turns import Outbox, TurnIds, TurnSettings

logger = logging.getLogger(__name__)

_RELEASE_SECONDS = 2
_ERROR_SCANNED = 20_000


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


class Spawner(Protocol):
    """What a Worker needs of its host."""

    runtime_id: str
    links: Links
    running: dict[str, "HostedWorker"]

    def transport(self, grant: WorkerGrant, session_id: str) -> ScopedTransport | None: ...

    def post(self, grant: WorkerGrant, queued: QueuedTurn) -> None: ...

    def keep(self, worker: "HostedWorker") -> None: ...

    def spawn(
        self,
        supervisor: Supervisor,
        parent: "HostedWorker | None",
        function: WorkerFunction,
        args: tuple[Any, ...],
        filesystem: FilesystemAuthority | None,
        options: SpawnOptions,
    ) -> Worker: ...


class HostedWorker:
    child: Child
    inbox: Inbox

    def __init__(
        self,
        spawner: Spawner,
        supervisor: Supervisor,
        parent: "HostedWorker | None",
        grant: WorkerGrant,
        function: WorkerFunction,
        options: SpawnOptions,
        settings: TurnSettings,
    ) -> None:
        self.result: Any = None
        self.undelivered: MemhostError | None = None
        self.stays_revivable = False
        """Whether an order can start it again even after it has finished."""
        self.parent, self.grant = parent, grant
        self._spawner, self._supervisor = spawner, supervisor
        self._function = function
        self._restart = Restart(options.get("restart", Restart.TRANSIENT))
        self._policy = options.get("policy", RestartPolicy())
        self._is_listed = options.get("listed", True)
        self._settings = settings
        if grant.filesystem:
            redactor = settings.redactor.with_roots(*grant.filesystem._spellings)
            self._settings = replace(settings, redactor=redactor)
        self._link: Link | None = None
        self._session_id: str | None = None
        self._sessions = self._last_change = 0
        self._is_interrupted = False
        """Whether the session is being ended by an order or `restart`."""
        self._starts_after_stop = self._has_crashed = self._is_dismissed = False
        self._next_session: anyio.Event | None = None

    @property
    def _lets_go(self) -> bool:
        """Whether the session's claims and lease end with it. A child's end with its parent's."""
        own = self._is_interrupted or self._has_crashed
        return own or (self.parent is not None and self.parent._lets_go)

    def _is_ending(self) -> bool:
        own = self._is_interrupted or self._has_crashed or self.child.was_stopped
        return own or (self.parent is not None and self.parent._is_ending())

    @property
    def restarts(self) -> int:
        return max(0, self._sessions - 1)

    def start(self) -> None:
        """Raises `invalid_request` if the id is running, and `host_closed` after the spawner."""
        worker_id, workspace_id = self.grant.worker_id, self.grant.workspace_id
        spawner = self._spawner
        if worker_id in spawner.running:
            raise MemhostError(Code.INVALID_REQUEST, f"Worker {worker_id} is already running")
        how = (self._session, self._restart, self._policy)
        spec = ChildSpec(f"Worker {worker_id}", *how, on_exit=self._ended, on_crash=self._crashed)
        try:
            self.child = self._supervisor.start(spec)
        except SupervisorClosedError:
            raise MemhostError(Code.HOST_CLOSED, "the spawner has shut down") from None
        self._link = spawner.links.to(workspace_id) if workspace_id and self._is_listed else None
        self.inbox = Inbox(worker_id, self._link, self._is_ending)
        self.result, self.undelivered = None, None
        self._is_interrupted = False
        spawner.running[worker_id] = self
        if self._link:
            self._link.members[worker_id] = self

    async def restart(self) -> None:
        started = self._next_session = self._next_session or anyio.Event()
        self._restart_soon()
        await started.wait()
        await self.reported()

    def _restart_soon(self) -> None:
        if self.child.running and self.child.was_stopped:
            self._starts_after_stop = True
        elif self.child.running:
            self._is_interrupted = True
            self.child.interrupt()
        else:
            self.start()

    def stop_soon(self) -> None:
        """Stop it as an order does, which also releases its claims and lease."""
        self._is_interrupted, self._starts_after_stop = True, False
        self.child.abort()

    async def dismiss(self) -> None:
        """Stop it as an order does, but for good."""
        self._is_dismissed = True
        self.stop_soon()
        await self.child.wait()
        self.forget()

    def accept(self, delivery: Delivery) -> None:
        if self._is_dismissed:
            return
        if delivery.kind == "restart":
            with suppress(MemhostError):  # its id was taken, or the host is closing
                self._restart_soon()
        elif delivery.kind == "stop":
            self.stop_soon()
        elif self.child.running:
            self.inbox.deliver(delivery)

    async def reported(self) -> None:
        if self._link:
            await self._link.flushed(self._last_change)

    def as_resumed(self) -> WorkerChange | None:
        self.inbox.forget_waiting()  # they come again, perhaps under other ids
        return self._change("resume") if self.child.running else None

    def _change(self, event: Event, **more: Any) -> WorkerChange:
        names: dict[str, Any] = {"worker_id": self.grant.worker_id, "session_id": self._session_id}
        return WorkerChange(
            **names, event=event, restarts=self.restarts, unread=self.inbox.unread, **more
        )

    def _note(self, event: Event, **more: Any) -> None:
        if self._link:
            self._last_change = self._link.note(self._change(event, **more))

    async def _crashed(self, error: BaseException) -> None:
        """Have its claims released before it restarts, so that the next session can take them."""
        self._note("crash", error=self._described(error), releases=True)
        await self.reported()

    def _described(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # This never raises, even if the exception's own `__str__` does.
        text = "".join(traceback.format_exception_only(error))
        redacted = self._settings.redactor.redact(clean(text[:_ERROR_SCANNED])).text
        return one_line(redacted, ERROR_CHARACTERS)

    def _ended(self) -> None:
        child, worker_id = self.child, self.grant.worker_id
        event: Event = "stop" if child.was_stopped else "give_up" if child.error else "finish"
        is_wanted = self.stays_revivable or self._is_interrupted or event == "give_up"
        error = self._described(child.error) if child.error and event == "give_up" else None
        self._note(event, error=error, releases=self._lets_go, revivable=is_wanted)
        del self._spawner.running[worker_id]
        self.inbox.close()
        if self._starts_after_stop:
            self._starts_after_stop = False
            with suppress(MemhostError):
                self.start()
                return
        self._announce_session()
        if is_wanted:
            self._spawner.keep(self)
        else:
            self.forget()

    def forget(self) -> None:
        """Take no more orders for it, unless it runs again."""
        worker_id, link = self.grant.worker_id, self._link
        if link and link.members.get(worker_id) is self and worker_id not in self._spawner.running:
            del link.members[worker_id]
            link.wake()

    def _announce_session(self) -> None:
        if self._next_session:
            self._next_session.set()
            self._next_session = None

    async def _session(self) -> None:
        grant, spawner, session_id = self.grant, self._spawner, new_id("ses")
        self._session_id, self._sessions = session_id, self._sessions + 1
        self._note("restart" if self.restarts else "start", releases=self._is_interrupted)
        if self._is_interrupted and not self.child.was_stopped:
            self._is_interrupted = False
            await self.reported()
        self._announce_session()
        transport, client = spawner.transport(grant, session_id), None
        if transport and grant.workspace_id:
            client = WorkspaceClient(grant.workspace_id, transport, grant.also_reads)
        identity: dict[str, Any] = {
            "runtime_id": transport.runtime_id if transport else spawner.runtime_id,
            "worker_id": grant.worker_id,
            "session_id": session_id,
            "workspace_id": grant.workspace_id,
        }
        outbox = Outbox(
            partial(spawner.post, grant),
            self._settings,
            client.recalled if client else EchoFilter(),
            TurnIds(self._settings.clock, **identity, trusted=grant.trusted),
        )
        sender = Sender(grant.worker_id, self._inbox_of, transport, self._link, self._settings)
        self._has_crashed = False
        try:
            async with open_supervisor() as children:
                spawn = partial(spawner.spawn, children, self)
                context = WorkerContext(
                    **identity,
                    workspace_client=client,
                    filesystem=grant.filesystem,
                    _outbox=outbox,
                    _services=WorkerServices(sender.send, sender.ask, self.inbox.receive, spawn),
                )
                try:
                    self.result = await self._function(context)
                except Exception:
                    self._has_crashed = True  # before its children are stopped
                    raise
        finally:
            self.inbox.fail_unanswered()
            with anyio.CancelScope(shield=True):
                await self._close(transport, outbox, releases=self._lets_go)

    async def _close(
        self, transport: ScopedTransport | None, outbox: Outbox, *, releases: bool
    ) -> None:
        if transport:
            if releases:
                with anyio.move_on_after(_RELEASE_SECONDS):
                    await transport.release_lease()
            transport.revoke()
        if failure := await outbox.close():
            logger.error("Worker %s: %s", self.grant.worker_id, failure)
            self.undelivered = self.undelivered or failure

    def _inbox_of(self, worker_id: str) -> Inbox | None:
        other = self._spawner.running.get(worker_id)
        return other.inbox if other else None
