"""The pipeline's first stage. It takes the extraction lock and runs the engine under it."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import anyio

from memhost.service.staging import extraction
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.grants import Caller
from memhost.workspace.background import heartbeat
from memhost.workspace.committer import Committer
from memhost.workspace.pipeline.extraction_run import ExtractionRun
from memhost.workspace.pipeline.llm_budget import BudgetedLlm
from memhost.workspace.pipeline.pacing import Pacer
from memhost.workspace.resources import HostResources

_POLL_SECONDS = 0.1
_MAX_LOCKS_LOST = 3


class ExtractionStage:
    def __init__(
        self,
        resources: HostResources,
        committer: Committer,
        llm: BudgetedLlm,
        pacer: Pacer,
        on_staged: Callable[[], None],
    ) -> None:
        self._llm = llm
        self._pacer = pacer
        self._on_staged = on_staged
        self._resources = resources
        self._committer = committer
        self._mutex = anyio.Lock()

    async def next_batch(
        self, caller: Caller, up_to: int, wait_seconds: float
    ) -> Counter[str] | None:
        """Extract, and count `extracted` and `set_aside`. Return None if `up_to` is reached.

        If another host holds the lock, wait for as long as that host makes progress.
        """
        oldest, deadline, lost = None, 0.0, 0
        while first := await self._resources.read(caller, partial(extraction.first, up_to=up_to)):
            if first != oldest:
                oldest, deadline = first, anyio.current_time() + wait_seconds
            try:
                async with self._mutex:
                    return await self._run_under_lock(caller, up_to)
            except MemhostError as error:
                is_locked = error.code == Code.CONSOLIDATION_LOCK_CONFLICT
                if error.code == Code.STALE_LEASE and lost < _MAX_LOCKS_LOST:
                    lost += 1
                elif not is_locked or anyio.current_time() >= deadline:
                    raise
                elif self._resources.stopping.is_set():
                    raise host_closed() from None
            await anyio.sleep(_POLL_SECONDS)
        return None

    async def _run_under_lock(self, caller: Caller, up_to: int) -> Counter[str]:
        resources, committer, lock_id = self._resources, self._committer, new_id("claim")
        ttl = resources.config.pipeline.lease_seconds
        renew = partial(extraction.renew_lock, lock_id=lock_id)
        try:
            mode = await committer.transact(caller, lambda ctx: extraction.take_lock(ctx, lock_id))
            async with heartbeat(lambda: committer.transact(caller, renew), ttl):
                run = ExtractionRun(
                    resources, committer, self._pacer, caller, lock_id, mode, self._on_staged
                )
                async with self._pacer.planning(by_rules=mode != "model"):
                    waiting = await run.load(up_to)
                if mode == "model":
                    await run.with_llm(waiting, self._llm)
                else:
                    await run.with_engine(waiting)
                return run.counts
        finally:
            committer.offer(caller, partial(extraction.release_lock, lock_id=lock_id))
