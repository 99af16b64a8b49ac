"""The pipeline's first stage. The engine runs beside the mailbox, and its result comes back in."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import anyio

from memhost.service.staging import extraction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.ids import new_id
from memhost.workspace.committer import Committer
from memhost.workspace.pipeline.extraction_run import ExtractionRun
from memhost.workspace.pipeline.heartbeat import heartbeat
from memhost.workspace.pipeline.llm_budget import BudgetedLlm
from memhost.workspace.resources import HostResources

_POLL_SECONDS = 0.1
_CLAIMS_LOST = 3


class ExtractionStage:
    def __init__(
        self,
        resources: HostResources,
        committer: Committer,
        llm: BudgetedLlm,
        on_staged: Callable[[], None],
    ) -> None:
        self._llm = llm
        self._on_staged = on_staged
        self._resources = resources
        self._committer = committer
        self._one_at_a_time = anyio.Lock()

    async def next_batch(
        self, caller: Caller, up_to: int, wait_seconds: float
    ) -> Counter[str] | None:
        """Counts of `extracted` and `set_aside`; None when nothing up to that seq is pending.

        Another host's claim is waited for, as long as that host makes progress.
        """
        oldest, deadline, lost = None, 0.0, 0
        while first := await self._resources.read(caller, partial(extraction.first, up_to=up_to)):
            if first != oldest:
                oldest, deadline = first, anyio.current_time() + wait_seconds
            try:
                async with self._one_at_a_time:
                    return await self._under_a_claim(caller, up_to)
            except MemhostError as error:
                if error.code == Code.STALE_LEASE and lost < _CLAIMS_LOST:
                    lost += 1
                elif (
                    error.code != Code.CONSOLIDATION_LOCK_CONFLICT
                    or anyio.current_time() >= deadline
                ):
                    raise
            await anyio.sleep(_POLL_SECONDS)
        return None

    async def _under_a_claim(self, caller: Caller, up_to: int) -> Counter[str]:
        lock_id, transact = new_id("claim"), partial(self._committer.transact, caller)
        renew = partial(transact, partial(extraction.renew_lock, lock_id=lock_id))
        try:
            mode = await transact(partial(extraction.take_lock, lock_id=lock_id))
            async with heartbeat(renew, self._resources.config.pipeline.lease_seconds):
                take = partial(extraction.next_batch, up_to=up_to, by_time=mode == "model")
                waiting = await self._resources.read(caller, take)
                work = ExtractionRun(
                    self._resources, self._committer, caller, lock_id, mode, self._on_staged
                )
                await (
                    work.by_model(waiting, self._llm)
                    if mode == "model"
                    else work.by_engine(waiting)
                )
                return work.counts
        finally:
            self._committer.offer(caller, partial(extraction.release_lock, lock_id=lock_id))
