"""When the two stages run: by themselves as work falls due, on request, and before a stop."""

import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable

import anyio

from memhost.actors.supervisor import RestartPolicy
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.grants import Grant
from memhost.model.ids import new_id
from memhost.model.staging import ChangeCounts, RunReport, RunRequest
from memhost.service import backlog, extraction, retention
from memhost.service.call import Caller
from memhost.workspace.backend import Backend
from memhost.workspace.committer import Committer
from memhost.workspace.consolidating import Consolidating
from memhost.workspace.extracting import Extracting
from memhost.workspace.lease_queue import LeaseQueue

logger = logging.getLogger(__name__)

_BACK_OFF = RestartPolicy(first_delay=0.5, max_delay=60)
_LEASE_PATIENCE = 60


class Chore:
    """Repeats a step, which says in how many seconds to come back; None means when woken."""

    def __init__(self, name: str, step: Callable[[], Awaitable[float | None]]) -> None:
        self.name = name
        self.resting = False
        self._step = step
        self._woken = anyio.Event()

    def wake(self) -> None:
        self.resting = False
        self._woken.set()

    async def run(self) -> None:
        failures = 0
        while True:
            self._woken, self.resting = anyio.Event(), False
            try:
                delay = await self._step()
            except MemhostError as error:
                logger.warning("%s failed, and will be tried again: %s", self.name, error)
                await anyio.sleep(_BACK_OFF.delay(failures))
                failures += 1
                continue
            failures, self.resting = 0, delay is None and not self._woken.is_set()
            with anyio.move_on_after(delay):
                await self._woken.wait()


class Pipeline:
    def __init__(
        self, backend: Backend, grant: Grant, committer: Committer, queue: LeaseQueue
    ) -> None:
        self._backend = backend
        self._grant = grant
        self._committer = committer
        self._extracting = Extracting(backend, committer)
        self._consolidating = Consolidating(backend, committer, queue)
        self._extraction = Chore(f"extraction in {grant.workspace_id}", self._extract)
        self._consolidation = Chore(f"consolidation in {grant.workspace_id}", self._consolidate)
        paused = backend.config.pipeline.paused
        self.chores = [] if paused else [self._extraction, self._consolidation]

    @property
    def resting(self) -> bool:
        return all(chore.resting for chore in self.chores)

    def observations_arrived(self) -> None:
        self._extraction.wake()

    def look_for_work(self) -> None:
        """Another process may have left some."""
        for chore in self.chores:
            chore.wake()

    def _itself(self) -> Caller:
        return Caller(self._grant, new_id("req"))

    async def _backlog(self) -> backlog.Backlog:
        return await self._backend.read(self._itself(), backlog.measure)

    async def _extract(self) -> float | None:
        waiting = await self._backlog()
        if not waiting.pending:
            return None
        # With consolidation held up, staging must not grow without bound.
        if waiting.staged >= self._backend.config.limits.pending_observations:
            return 1
        await self._extracting.next_batch(self._itself(), waiting.last_seq, math.inf)
        self._consolidation.wake()
        return 0

    async def _consolidate(self) -> float | None:
        due_in = (await self._backlog()).due_in(self._backend.config.pipeline)
        if due_in == 0:
            await self._consolidating.once(self._itself(), _LEASE_PATIENCE)
        return due_in

    async def run(self, caller: Caller, request: RunRequest) -> RunReport:
        """Finish what is waiting now. What arrives meanwhile cannot keep it from returning."""
        if request.retry_set_aside:
            await self._committer.transact(caller, extraction.retry_set_aside)
        counts = await self._extract_all(caller, request.wait_seconds)
        counts += await self._consolidate_all(caller, request.wait_seconds)
        while await self._committer.transact(caller, retention.enforce):
            pass
        return RunReport(**counts)

    async def settle(self, grace_seconds: float) -> None:
        """Before a stop, do now what would have fallen due within the grace."""
        if not self.chores:
            return
        caller = self._itself()
        await self._extract_all(caller, wait_seconds=0)
        due_in = (await self._backlog()).due_in(self._backend.config.pipeline)
        if due_in is not None and due_in <= grace_seconds:
            await self._consolidate_all(caller, wait_seconds=0)

    async def _extract_all(self, caller: Caller, wait_seconds: float) -> Counter[str]:
        counts, up_to = Counter[str](), (await self._backlog()).last_seq
        while (done := await self._extracting.next_batch(caller, up_to, wait_seconds)) is not None:
            counts += done
            self._consolidation.wake()
        return counts

    async def _consolidate_all(self, caller: Caller, wait_seconds: float) -> Counter[str]:
        counts, waiting = Counter[str](), await self._backlog()
        up_to = waiting.last_entry_id
        while waiting.staged and waiting.first_entry_id <= up_to:
            try:
                done = await self._consolidating.once(caller, wait_seconds)
                counts.update(done.model_dump(include=set(ChangeCounts.model_fields)))
            except MemhostError as error:
                # Our own run in the background is no one to be in conflict with.
                if (
                    error.code != Code.CONSOLIDATION_LOCK_CONFLICT
                    or not self._consolidating.running
                ):
                    raise
                await anyio.sleep(0.01)
            waiting = await self._backlog()
        return counts
