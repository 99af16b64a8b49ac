"""The host's open actors. One starts on first use, and is evicted when others need its slot."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any, Protocol

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.text.request_size import SMALL_CHARACTERS, is_longer
from memhost.types.base import ForPerson
from memhost.types.diagnostics import MemhostError, host_closed
from memhost.types.grants import Caller
from memhost.types.import_export import BackupLabel, RestoreBackup
from memhost.types.operations import Operation, Reply, Request
from memhost.workspace import admin, preparation
from memhost.workspace.actor import WorkspaceActor
from memhost.workspace.events import EventPollers
from memhost.workspace.reads import ReadService
from memhost.workspace.resources import HostResources

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 10
_RESUMED_AT_ONCE = 16
_RESUME_PAUSE = 0.25


class Handler(Protocol):
    """A row of the table in `handlers.py`."""

    @property
    def operation(self) -> Operation[Any, Any]: ...

    async def serve(self, registry: "ActorRegistry", caller: Caller, request: Any) -> Any: ...


Handlers = dict[Operation[Any, Any], Handler]


class ActorRegistry:
    """The backend for the workspaces in the host's own store."""

    def __init__(
        self,
        resources: HostResources,
        handlers: Handlers,
        supervisor: Supervisor,
        holds: Callable[[str], bool],
    ) -> None:
        """`holds` says whether the configuration keeps a workspace in this store."""
        self.resources = resources
        self.reads = ReadService(resources, holds, self._embed_soon)
        self.holds = holds
        self.events = EventPollers(resources, supervisor)
        self._handlers = handlers
        self._embedded_at: dict[str, float] = {}
        self._supervisor = supervisor
        self._limit = min(resources.config.host.max_open_workspaces, resources.store.max_writers)
        self._slots = anyio.Semaphore(self._limit)
        self._actors: dict[str, WorkspaceActor] = {}  # the least recently used first
        self._newest_has_slot = anyio.Event()
        self._newest_has_slot.set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._actors)

    @property
    def open_ids(self) -> frozenset[str]:
        return frozenset(self._actors)

    @property
    def mailbox_depth(self) -> int:
        return sum(actor.waiting for actor in self._actors.values())

    async def serve(
        self, caller: Caller, operation: Operation[Request, Reply], request: Request
    ) -> Reply:
        if self._closed:
            raise host_closed()
        # A push's turns are measured one by one, as each gets its own receipt.
        if not operation.pushes and is_longer(request, SMALL_CHARACTERS):
            await self._check_size(caller, operation, request)
        if isinstance(request, ForPerson) and request.person:
            caller = replace(caller, person=request.person)
        reply: Reply = await self._handlers[operation].serve(self, caller, request)
        return reply

    async def _check_size(
        self, caller: Caller, operation: Operation[Request, Reply], request: Request
    ) -> None:
        limits, redactor = self.resources.config.limits, self.resources.redactor
        check = partial(preparation.check_size, request, limits, redactor)
        try:
            await self.resources.in_thread(check, caller)
        except MemhostError as error:
            if operation.writes:
                await self.audit_refusal(caller, operation.name, error)
            raise

    def end_waits(self) -> None:
        """From now on, answer `host_closed` to callers that would wait for another's lock."""
        self.resources.stopping.set()
        for actor in self._actors.values():
            actor.leases.reschedule_all()

    async def back_up(self, caller: Caller, file: IO[bytes]) -> None:
        work = partial(admin.back_up, self.resources, caller, file)
        label = await self.resources.run(work, caller.correlation_id)
        # The audit entry may fail: a store that cannot be written to still needs its backup.
        await self._try_write(
            caller, partial(audit.record, action="workspace.backup", counts=label.counts)
        )

    async def restore(self, caller: Caller, file: IO[bytes], request: RestoreBackup) -> BackupLabel:
        work = partial(admin.restore, self.resources, caller, file, request)
        label = await self.resources.run(work, caller.correlation_id)
        self.resources.wake_event_poller(caller.grant.workspace_id)
        self._resume(caller.grant.workspace_id)
        return label

    async def exists(self, caller: Caller) -> bool:
        """Return whether anything has been written to the caller's workspace."""
        has = partial(self.resources.store.has, caller.grant.workspace_id)
        return await self.resources.threads.read(has)

    async def close_deleted(self, caller: Caller) -> None:
        """Run an empty transaction, in which the actor finds the file deleted and closes it."""
        if caller.grant.workspace_id in self._actors:
            await self._try_write(caller, lambda _: None)

    async def audit_refusal(self, caller: Caller, action: str, error: MemhostError) -> None:
        """Audit a refusal if the workspace exists, so that strangers cannot start actors."""
        with suppress(MemhostError):
            if await self.exists(caller):
                record = partial(audit.record_rejection, action=action, error=error)
                await self._try_write(caller, record)

    async def _try_write(
        self, caller: Caller, function: Callable[[OperationContext], object]
    ) -> None:
        """Run a transaction whose failure is ignored. It does not create the workspace."""
        with suppress(MemhostError):
            await self.actor(caller.grant.workspace_id).committer.transact(caller, function)

    # Starting and evicting actors

    def actor(self, workspace_id: str) -> WorkspaceActor:
        """Return the workspace's actor, started if need be. Use it in a `with` block."""
        if self._closed:
            raise host_closed()
        actor = self._actors.pop(workspace_id, None) or self._start(workspace_id)
        self._actors[workspace_id] = actor
        return actor

    def _start(self, workspace_id: str) -> WorkspaceActor:
        if len(self._actors) >= self._limit:
            # Its successor may start before it has stopped. That is as safe as a second process.
            min(self._actors.values(), key=lambda actor: actor.callers > 0).retire()
        actor = WorkspaceActor(workspace_id, self.resources, partial(self._forget, workspace_id))
        stop = partial(actor.retire, wait_for_callers=False)
        previous, self._newest_has_slot = self._newest_has_slot, anyio.Event()
        run = partial(self._run, actor, previous, self._newest_has_slot)
        self._supervisor.start(ChildSpec(workspace_id, run, Restart.TEMPORARY, drain=stop))
        return actor

    async def _run(
        self, actor: WorkspaceActor, previous_has_slot: anyio.Event, has_slot: anyio.Event
    ) -> None:
        # Acquire slots in start order. Otherwise a later actor can take the slot that an earlier
        # one freed, and the earlier one waits forever.
        await previous_has_slot.wait()
        async with self._slots:
            has_slot.set()
            await actor.run()

    def _forget(self, workspace_id: str) -> None:
        del self._actors[workspace_id]

    def close(self) -> None:
        """Retire all actors at once, so that their grace periods overlap."""
        self._closed = True
        for actor in list(self._actors.values()):
            actor.retire(wait_for_callers=False)

    # Resuming unfinished work

    async def resume_some(self) -> None:
        """Resume a few backlogs at start-up, so that even a short-lived host recovers a crash."""
        for workspace_id in (await self._with_backlog())[:_RESUMED_AT_ONCE]:
            self._resume(workspace_id)

    async def keep_sweeping(self) -> None:
        """Resume every backlog, whichever process left it, a few at a time."""
        while True:
            for number, workspace_id in enumerate(await self._with_backlog(), start=1):
                self._resume(workspace_id)
                if number % _RESUMED_AT_ONCE == 0:
                    await anyio.sleep(_RESUME_PAUSE)
            await anyio.sleep(SWEEP_SECONDS)

    async def _with_backlog(self) -> list[str]:
        if not self.resources.runs_in_background:
            return []
        try:
            marked = await self.resources.threads.read(self.resources.store.marked_workspaces)
        except MemhostError as error:
            logger.warning("cannot look for unfinished work: %s", error)
            return []
        return [workspace_id for workspace_id in marked if self.holds(workspace_id)]

    def _resume(self, workspace_id: str) -> None:
        if actor := self._actors.get(workspace_id):
            actor.pipeline.look_for_work()
        elif not self._closed:
            self.actor(workspace_id)

    def _embed_soon(self, workspace_id: str) -> None:
        """Wake a searched workspace, which may lack this model's vectors if it is only read."""
        now = anyio.current_time()
        if self.resources.embeds_in_background and now >= self._embedded_at.get(workspace_id, now):
            if len(self._embedded_at) >= self._limit:
                del self._embedded_at[next(iter(self._embedded_at))]
            self._embedded_at[workspace_id] = now + SWEEP_SECONDS
            self._resume(workspace_id)
