"""The actors that a host has open. One starts on first use, and makes room when others need it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any, NoReturn, cast

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.service.audit import log as audit
from memhost.service.context import OperationContext
from memhost.service.dispatch import perform
from memhost.service.records import sharing
from memhost.types.backups import BackupLabel, RestoreBackup
from memhost.types.base import Empty, Write
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.grants import Caller
from memhost.types.operations import (
    DELETE_WORKSPACE,
    EVENTS,
    PROMOTE,
    PUSH,
    PUSH_BATCH,
    SET_PARENT,
    SLOW,
    Operation,
    Reply,
    Request,
)
from memhost.types.provenance import EraseRequest
from memhost.types.reflection import NextReflectionRequest
from memhost.types.sharing import ParentRequest, PromoteRequest
from memhost.types.status import Events, EventsRequest
from memhost.workspace import admin, erase, reflections
from memhost.workspace.actor import WorkspaceActor
from memhost.workspace.reads import SERVED, ReadService
from memhost.workspace.resources import HostResources

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 10
_EVENT_POLL_SECONDS = 0.2
_RESUMED_AT_ONCE = 16
_RESUME_PAUSE = 0.25
_HOT: set[Operation[Any, Any]] = {PUSH, PUSH_BATCH}


def _refuse(error: MemhostError, *_: object) -> NoReturn:
    raise error


class ActorRegistry:
    def __init__(
        self, resources: HostResources, supervisor: Supervisor, holds: Callable[[str], bool]
    ) -> None:
        """`holds` says whether the configuration keeps a workspace in this store."""
        self.resources = resources
        self._reads = ReadService(resources, holds, self._embed_soon)
        self._embedded_at: dict[str, float] = {}
        self._supervisor = supervisor
        self._most = min(resources.config.host.max_open_workspaces, resources.store.max_writers)
        self._slots = anyio.Semaphore(self._most)
        self._actors: dict[str, WorkspaceActor] = {}  # the least recently used first
        self._last_seated = anyio.Event()
        self._last_seated.set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._actors)

    async def serve(
        self, caller: Caller, operation: Operation[Request, Reply], request: Request
    ) -> Reply:
        if self._closed:
            raise host_closed()
        if operation in _HOT:
            actor = self._actor(caller.grant.workspace_id)
            return cast(Reply, await actor.serve(caller, operation, request))
        if operation in SERVED:
            return cast(Reply, await self._reads.serve(caller, operation, request))
        if isinstance(request, ParentRequest | PromoteRequest):
            return cast(Reply, await self._share(caller, request))
        if not operation.writes:
            if isinstance(request, EventsRequest):
                return cast(Reply, await self._wait_for_events(caller, request))
            if isinstance(request, NextReflectionRequest):
                digest = partial(reflections.next_reflection, request=request)
                return cast(Reply, await self.resources.read(caller, digest, slow=True))
            function = partial(perform, operation, request)
            return await self.resources.read(caller, function, slow=operation in SLOW)
        if isinstance(request, EraseRequest):
            work = partial(erase.erase, self.resources, caller, request)
            return cast(Reply, await self.resources.run(work, caller.correlation_id))
        if operation.name == DELETE_WORKSPACE.name:
            return cast(Reply, await self._delete(caller, cast(Write, request)))
        reply: Reply = await self._actor(caller.grant.workspace_id).serve(
            caller, operation, request
        )
        return reply

    async def _share(self, caller: Caller, request: ParentRequest | PromoteRequest) -> Any:
        """A write that first reads other workspaces."""
        look, workspace_id = partial(self._reads.look, caller), caller.grant.workspace_id
        if isinstance(request, PromoteRequest):
            try:
                original = await look(partial(sharing.original_of, request=request))
                copy: Callable[..., Any] = partial(sharing.promote, original)
            except MemhostError as error:
                # The original may have gone since an earlier try, whose reply the actor has.
                gone = error.code in (Code.NOT_FOUND, Code.INVALID_REQUEST)
                exists = partial(self.resources.store.has, workspace_id)
                if not (
                    gone and request.idempotency_key and await self.resources.threads.read(exists)
                ):
                    raise
                copy = partial(_refuse, error)
            return await self._actor(workspace_id).serve(caller, PROMOTE, request, copy)
        if not request.parent:
            return await self._actor(workspace_id).serve(caller, SET_PARENT, request)
        check = partial(sharing.check_ancestry, parent=request.parent)
        await look(check)
        reply = await self._actor(workspace_id).serve(caller, SET_PARENT, request)
        try:  # another caller may have closed the circle from its other end meanwhile
            await look(check)
        except MemhostError as error:
            if error.code == Code.INVALID_REQUEST:
                await self._actor(workspace_id).serve(
                    caller, SET_PARENT, ParentRequest(parent=None)
                )
            raise
        return reply

    def _embed_soon(self, workspace_id: str) -> None:
        """After a search, since a workspace that is only read may lack this model's vectors."""
        now = anyio.current_time()
        if self.resources.embeds_in_background and now >= self._embedded_at.get(workspace_id, now):
            if len(self._embedded_at) >= self._most:
                del self._embedded_at[next(iter(self._embedded_at))]
            self._embedded_at[workspace_id] = now + SWEEP_SECONDS
            self._resume(workspace_id)

    async def back_up(self, caller: Caller, file: IO[bytes]) -> None:
        work = partial(admin.back_up, self.resources, caller, file)
        label = await self.resources.run(work, caller.correlation_id)
        # A store that can no longer be written to is the one most in need of a backup.
        await self._tell(
            caller, partial(audit.record, action="workspace.backup", counts=label.counts)
        )

    async def restore(self, caller: Caller, file: IO[bytes], request: RestoreBackup) -> BackupLabel:
        work = partial(admin.restore, self.resources, caller, file, request)
        label = await self.resources.run(work, caller.correlation_id)
        self._resume(caller.grant.workspace_id)
        return label

    async def _delete(self, caller: Caller, request: Write) -> Empty:
        work = partial(admin.delete, self.resources, caller, request)
        reply = await self.resources.run(work, caller.correlation_id)
        if caller.grant.workspace_id in self._actors:
            await self._tell(caller, lambda _: None)  # it finds the file empty, and lets go of it
        return reply

    async def _tell(self, caller: Caller, function: Callable[[OperationContext], object]) -> None:
        """A transaction that may be lost, and that brings no workspace into being."""
        if not self._closed:
            with suppress(MemhostError):
                await self._actor(caller.grant.workspace_id).transact(caller, function)

    async def _wait_for_events(self, caller: Caller, request: EventsRequest) -> Events:
        """It polls, since any host on the store may be the one to write them."""
        deadline = anyio.current_time() + request.wait_seconds
        while True:
            found = await self.resources.read(caller, partial(perform, EVENTS, request))
            left = deadline - anyio.current_time()
            if found.items or left <= 0:
                return found
            request = EventsRequest(after=found.last_id)
            await anyio.sleep(min(left, _EVENT_POLL_SECONDS))

    async def audit_refusal(self, caller: Caller, action: str, error: MemhostError) -> None:
        """Only in a workspace that exists: strangers must not be able to start actors."""
        exists = partial(self.resources.store.has, caller.grant.workspace_id)
        with suppress(MemhostError):
            if await self.resources.threads.read(exists):
                await self._tell(
                    caller, partial(audit.record_rejection, action=action, error=error)
                )

    @property
    def mailbox_depth(self) -> int:
        return sum(actor.waiting for actor in self._actors.values())

    def _actor(self, workspace_id: str) -> WorkspaceActor:
        actor = self._actors.pop(workspace_id, None) or self._start(workspace_id)
        self._actors[workspace_id] = actor
        return actor

    def _start(self, workspace_id: str) -> WorkspaceActor:
        if len(self._actors) >= self._most:
            # Its successor may start before it has stopped. That is as safe as a second process.
            min(self._actors.values(), key=lambda actor: actor.callers > 0).retire()
        actor = WorkspaceActor(workspace_id, self.resources, partial(self._forget, workspace_id))
        stop = partial(actor.retire, wait_for_callers=False)
        ahead, self._last_seated = self._last_seated, anyio.Event()
        run = partial(self._run, actor, ahead, self._last_seated)
        self._supervisor.start(ChildSpec(workspace_id, run, Restart.TEMPORARY, drain=stop))
        return actor

    async def _run(self, actor: WorkspaceActor, ahead: anyio.Event, seated: anyio.Event) -> None:
        # Slots go in order of starting. A newcomer must not take the one that an earlier actor
        # freed for itself, as nothing would free another.
        await ahead.wait()
        async with self._slots:
            seated.set()
            await actor.run()

    def _forget(self, workspace_id: str) -> None:
        del self._actors[workspace_id]

    async def _marked(self) -> list[str]:
        if not self.resources.runs_in_background:
            return []
        try:
            return await self.resources.threads.read(self.resources.store.marked_workspaces)
        except MemhostError as error:
            logger.warning("cannot look for unfinished work: %s", error)
            return []

    def _resume(self, workspace_id: str) -> None:
        if actor := self._actors.get(workspace_id):
            actor.pipeline.look_for_work()
        elif not self._closed:
            self._actor(workspace_id)

    async def resume_some(self) -> None:
        """At the start, so that even a short-lived host takes up what a crash left."""
        for workspace_id in (await self._marked())[:_RESUMED_AT_ONCE]:
            self._resume(workspace_id)

    async def keep_sweeping(self) -> None:
        """Take up every backlog, whichever process left it, a few at a time."""
        while True:
            for number, workspace_id in enumerate(await self._marked(), start=1):
                self._resume(workspace_id)
                if number % _RESUMED_AT_ONCE == 0:
                    await anyio.sleep(_RESUME_PAUSE)
            await anyio.sleep(SWEEP_SECONDS)

    def close(self) -> None:
        """Tell all the actors at once, so that their grace runs side by side."""
        self._closed = True
        for actor in list(self._actors.values()):
            actor.retire(wait_for_callers=False)
