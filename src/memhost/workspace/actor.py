"""One workspace's actor: its supervision tree, its life, and where each write goes."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, RestartPolicy, open_supervisor
from memhost.service.context import OperationContext
from memhost.service.dispatch import perform
from memhost.service.ingest.admission import admit
from memhost.service.ingest.interactions import observation_of
from memhost.service.ingest.writer import Push
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller, Grant, Permission
from memhost.types.observations import Bookmark, MemoryObservation, Receipt
from memhost.workspace import reflections
from memhost.workspace.committer import Committer
from memhost.workspace.lease_queue import LeaseQueue
from memhost.workspace.pipeline.scheduler import PipelineScheduler
from memhost.workspace.resources import HostResources

_LOOK_AGAIN = 1
_ADMITTED_ON_THE_LOOP = 256 * 1024  # characters; redacting more could hold up other callers
_RESTARTS = RestartPolicy(max_restarts=5, within_seconds=30)


class WorkspaceActor:
    """It admits messages as soon as it exists, and serves them once it is run."""

    def __init__(
        self, workspace_id: str, resources: HostResources, on_retire: Callable[[], None]
    ) -> None:
        grant = Grant(
            workspace_id=workspace_id,
            permissions=frozenset({Permission.MAINTAIN}),
            runtime_id=resources.config.host.runtime_id,
        )
        self.callers = 0
        self._name = f"workspace {workspace_id}"
        self._resources = resources
        self._settings = resources.config.host
        self._committer = Committer(
            resources, Caller(grant, "retention"), lambda: self.pipeline.observations_arrived()
        )
        self._leases = LeaseQueue(self._committer, resources.counters)
        self.pipeline: PipelineScheduler = PipelineScheduler(
            resources, grant, self._committer, self._leases
        )
        self._on_retire = on_retire
        self._last_used = -math.inf  # one that only resumes a backlog stops when that is done
        self._retiring = anyio.Event()
        self._may_stop = anyio.Event()

    async def serve(
        self, caller: Caller, operation: op.Operation[Any, Any], request: Any, how: Any = None
    ) -> Any:
        """`how` takes the place of the operation's usual function."""
        self.callers += 1
        try:
            return await self._route(caller, operation, request, how)
        finally:
            self.callers -= 1
            self._last_used = anyio.current_time()
            if not self.callers and self._retiring.is_set():
                self._may_stop.set()

    async def _route(
        self, caller: Caller, operation: op.Operation[Any, Any], request: Any, how: Any
    ) -> Any:
        if operation is op.INTERACTION:
            resources = self._resources
            turn, redactions = await resources.threads.compute(
                partial(
                    observation_of, request, caller, resources.config.limits, resources.redactor
                )
            )
            [receipt] = await self._push(caller, [turn], None)
            return receipt.plus_redactions(redactions).raise_if_rejected()
        if operation is op.PUSH:
            [receipt] = await self._push(caller, [request], None)
            return receipt.raise_if_rejected()
        if operation is op.PUSH_BATCH:
            return Page(items=await self._push(caller, request.observations, request.bookmark))
        if operation is op.ACQUIRE:
            return await self._leases.acquire(caller, request)
        if operation is op.RUN_PIPELINE:
            return await self.pipeline.run(caller, request)
        if operation is op.SUBMIT_REFLECTION or operation is op.REMEMBER:
            return await self._take_candidates(caller, operation, request)
        if operation in (op.RELEASE, op.COMMIT):
            # Ahead of time: the next try follows it in the mailbox, and so can share its fsync.
            self._leases.notify_freed()
        function = partial(perform, operation, request, function=how)
        reply = await self._committer.transact(caller, function, operation.name)
        self.pipeline.texts_changed()
        if operation in (op.IMPORT, op.REPAIR, op.CONFIGURE, op.UNDO):
            self.pipeline.look_for_work()
        return reply

    async def _take_candidates(
        self, caller: Caller, operation: op.Operation[Any, Any], request: Any
    ) -> Any:
        how: Any = reflections.remember
        if operation is op.SUBMIT_REFLECTION:
            how = await reflections.prepare_submit(self._resources, caller, request)
        function = partial(perform, operation, request, function=how)
        reply = await self._committer.transact(caller, function, operation.name)
        await self.pipeline.entries_arrived()
        return reply

    async def _push(
        self, caller: Caller, observations: list[MemoryObservation], bookmark: Bookmark | None
    ) -> list[Receipt]:
        limits, redactor = self._resources.config.limits, self._resources.redactor
        checks = (admit(caller.grant, claimed, limits, redactor) for claimed in observations)
        if (
            len(observations) == 1
            or sum(o.characters() for o in observations) <= _ADMITTED_ON_THE_LOOP
        ):
            admitted = list(checks)
        else:
            admitted = await self._resources.threads.compute(lambda: list(checks))
        return await self._committer.push(Push(caller, admitted, bookmark))

    async def transact(
        self, caller: Caller, function: Callable[[OperationContext], object]
    ) -> None:
        await self._committer.transact(caller, function)

    @property
    def waiting(self) -> int:
        return self._committer.mailbox.statistics().waiting

    def retire(self, *, wait_for_callers: bool = True) -> None:
        """Take no new callers, and stop. What the mailbox admitted is always served."""
        if not self._retiring.is_set():
            self._retiring.set()
            self._on_retire()
        if not self.callers or not wait_for_callers:
            self._may_stop.set()

    async def run(self) -> None:
        async with open_supervisor() as supervisor:
            committing = supervisor.start(
                ChildSpec(
                    self._name,
                    self._committer.run,
                    Restart.TRANSIENT,
                    _RESTARTS,
                    drain=self._committer.mailbox.close,
                    on_exit=lambda: self._committer_ended(crashed=committing.error is not None),
                )
            )
            tasks = [
                supervisor.start(
                    ChildSpec(task.name, task.run, policy=_RESTARTS, on_exit=self.retire)
                )
                for task in self.pipeline.tasks
            ]
            await self._until_idle()
            await self._may_stop.wait()
            # The chores go on meanwhile, or a call that is under way would be paid for twice.
            grace = self._settings.shutdown_seconds
            with anyio.move_on_after(grace), suppress(MemhostError):  # the rest stays in the store
                await self.pipeline.drain(grace)
            for task in reversed(tasks):
                await task.stop()

    def _committer_ended(self, *, crashed: bool) -> None:
        """If it was given up, the next caller gets a new actor."""
        self._committer.abandon(crashed=crashed)
        self.retire(wait_for_callers=False)

    async def _until_idle(self) -> None:
        idle_seconds = self._settings.idle_seconds
        while not self._retiring.is_set():
            left = self._last_used + idle_seconds - anyio.current_time()
            if left <= 0 and not self.callers and self.pipeline.idle:
                self.retire()
            with anyio.move_on_after(left if left > 0 else _LOOK_AGAIN):
                await self._retiring.wait()
