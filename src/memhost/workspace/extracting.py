"""The pipeline's first stage. The engine runs beside the mailbox, and its result comes back in."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import anyio

from memhost.service.context import Caller
from memhost.service.staging import extraction, extraction_lock
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.ids import new_id
from memhost.workspace.backend import Backend
from memhost.workspace.committer import Committer
from memhost.workspace.meter import Meter
from memhost.workspace.renewal import renewing
from memhost.workspace.rounds import Round

_POLL_SECONDS = 0.1
_CLAIMS_LOST = 3


class Extracting:
    def __init__(
        self, backend: Backend, committer: Committer, meter: Meter, on_staged: Callable[[], None]
    ) -> None:
        self._meter = meter
        self._on_staged = on_staged
        self._backend = backend
        self._committer = committer
        self._one_at_a_time = anyio.Lock()

    async def next_batch(
        self, caller: Caller, up_to: int, wait_seconds: float
    ) -> Counter[str] | None:
        """Counts of `extracted` and `set_aside`; None when nothing up to that seq is pending.

        Another host's claim is waited for, as long as that host makes progress.
        """
        oldest, deadline, lost = None, 0.0, 0
        while first := await self._backend.read(caller, partial(extraction.first, up_to=up_to)):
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
        claim_id, transact = new_id("claim"), partial(self._committer.transact, caller)
        renew = partial(transact, partial(extraction_lock.renew, claim_id=claim_id))
        try:
            mode = await transact(partial(extraction_lock.take, claim_id=claim_id))
            async with renewing(renew, self._backend.config.pipeline.lease_seconds):
                take = partial(extraction.next_batch, up_to=up_to, by_time=mode == "model")
                waiting = await self._backend.read(caller, take)
                work = Round(
                    self._backend, self._committer, caller, claim_id, mode, self._on_staged
                )
                await (
                    work.by_model(waiting, self._meter)
                    if mode == "model"
                    else work.by_engine(waiting)
                )
                return work.counts
        finally:
            self._committer.offer(caller, partial(extraction_lock.release, claim_id=claim_id))
