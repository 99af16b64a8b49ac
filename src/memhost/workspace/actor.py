"""One workspace's actor. It supervises the committer and the pipeline's background tasks."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, RestartPolicy, open_supervisor
from memhost.service.ingest.admission import admit
from memhost.service.ingest.interactions import observation_of
from memhost.service.ingest.writer import Push
from memhost.types.base import Empty, Page
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller, Grant, Permission
from memhost.types.observations import (
    InteractionRequest,
    MemoryObservation,
    ObservationBatch,
    Receipt,
)
from memhost.types.staging import AcquiredLease, AcquireRequest, LeaseRequest, RunReport, RunRequest
from memhost.workspace.committer import Committer
from memhost.workspace.lease_queue import LeaseQueue
from memhost.workspace.pipeline.scheduler import PipelineScheduler
from memhost.workspace.resources import HostResources

_IDLE_CHECK_SECONDS = 1
_MAX_ON_LOOP = 256 * 1024  # characters; redacting more could hold up other callers
_RESTARTS = RestartPolicy(max_restarts=5, within_seconds=30)


class WorkspaceActor:
    """Accepts messages as soon as it is created, and serves them once `run` is called."""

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
        self.committer = Committer(
            resources,
            Caller(grant, "retention"),
            on_push=lambda: self.pipeline.observations_arrived(),
            next_grant=lambda: self.leases.next_grant(),
        )
        self.leases: LeaseQueue = LeaseQueue(self.committer, resources)
        self.pipeline: PipelineScheduler = PipelineScheduler(
            resources, grant, self.committer, self.leases
        )
        self._on_retire = on_retire
        self._last_used = -math.inf  # without callers, it stops once its backlog is done
        self._retiring = anyio.Event()
        self._may_stop = anyio.Event()

    def __enter__(self) -> Self:
        """Keep the actor from stopping while a caller uses it."""
        self.callers += 1
        return self

    def __exit__(self, *_: object) -> None:
        self.callers -= 1
        if not self.callers:
            self._last_used = anyio.current_time()
            if self._retiring.is_set():
                self._may_stop.set()

    async def acquire_lease(self, caller: Caller, request: AcquireRequest) -> AcquiredLease:
        return await self.leases.acquire(caller, request)

    async def release_lease(self, caller: Caller, request: LeaseRequest) -> Empty:
        await self.leases.release(caller, request)
        return Empty()

    async def run_pipeline(self, caller: Caller, request: RunRequest) -> RunReport:
        """Run the pipeline, which must see and file everyone's records, whoever asks."""
        return await self.pipeline.run(replace(caller, grant=caller.grant.unrestricted()), request)

    async def push(self, caller: Caller, observation: MemoryObservation) -> Receipt:
        resources = self._resources
        admitted = admit(caller.grant, observation, resources.config.limits, resources.redactor)
        receipts: list[Receipt] = await self.committer.ask(Push(caller, [admitted]))
        return receipts[0].raise_if_rejected()

    async def push_batch(self, caller: Caller, batch: ObservationBatch) -> Page[Receipt]:
        resources, observations = self._resources, batch.observations
        limits, redactor = resources.config.limits, resources.redactor
        checks = (admit(caller.grant, one, limits, redactor) for one in observations)
        if len(observations) == 1 or sum(o.characters() for o in observations) <= _MAX_ON_LOOP:
            admitted = list(checks)
        else:
            workspace_id = caller.grant.workspace_id
            admitted = await resources.threads.compute(lambda: list(checks), workspace_id)
        return Page(items=await self.committer.ask(Push(caller, admitted, batch.bookmark)))

    async def record_interaction(self, caller: Caller, request: InteractionRequest) -> Receipt:
        limits, redactor = self._resources.config.limits, self._resources.redactor
        build = partial(observation_of, request, caller, limits, redactor)
        observation, redactions = await self._resources.threads.compute(
            build, caller.grant.workspace_id
        )
        return (await self.push(caller, observation)).plus_redactions(redactions)

    @property
    def waiting(self) -> int:
        return self.committer.mailbox.statistics().waiting

    def retire(self, *, wait_for_callers: bool = True) -> None:
        """Take no new callers, and stop. Messages that are in the mailbox are still served."""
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
                    self.committer.run,
                    Restart.TRANSIENT,
                    _RESTARTS,
                    drain=self.committer.mailbox.close,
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
            # Background tasks go on meanwhile. Cancelling an LLM call would mean paying twice.
            grace = self._settings.shutdown_seconds
            with anyio.move_on_after(grace), suppress(MemhostError):  # the rest stays in the store
                await self.pipeline.drain(grace)
            for task in reversed(tasks):
                await task.stop()

    def _committer_ended(self, *, crashed: bool) -> None:
        """Retire, so that the next caller gets a new actor even after repeated crashes."""
        self.committer.abandon(crashed=crashed)
        self.retire(wait_for_callers=False)

    async def _until_idle(self) -> None:
        idle_seconds = self._settings.idle_seconds
        while not self._retiring.is_set():
            left = self._last_used + idle_seconds - anyio.current_time()
            if left <= 0 and not self.callers and self.pipeline.idle:
                self.retire()
            with anyio.move_on_after(left if left > 0 else _IDLE_CHECK_SECONDS):
                await self._retiring.wait()
