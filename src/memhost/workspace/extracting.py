"""The pipeline's first stage. The engine runs beside the mailbox, and its result comes back in."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import anyio

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.ids import new_id
from memhost.service import claims, extraction
from memhost.service.call import Caller
from memhost.service.extraction import Pending
from memhost.workspace.backend import Backend, Snapshots, diagnose
from memhost.workspace.committer import Committer, Job
from memhost.workspace.renewal import renewing

_POLL_SECONDS = 0.1
_CLAIMS_LOST = 3


class Extracting:
    def __init__(self, backend: Backend, committer: Committer) -> None:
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
        renew = partial(transact, partial(claims.renew, claim_id=claim_id))
        try:
            await transact(partial(claims.take, claim_id=claim_id))
            async with renewing(renew, self._backend.config.pipeline.lease_seconds):
                batch = await self._backend.read(
                    caller, partial(extraction.next_batch, up_to=up_to)
                )
                return await self._extract(caller, claim_id, batch) if batch else Counter()
        finally:
            # It does not wait, as in `LeaseQueue.give_back`, and shares the next claim's commit.
            self._committer.mailbox.offer(Job(caller, partial(claims.release, claim_id=claim_id)))

    async def _extract(
        self, caller: Caller, claim_id: str, batch: Sequence[Pending]
    ) -> Counter[str]:
        observations = [pending.observation for pending in batch]
        try:
            proposals = await self._backend.engines.extractor.extract(
                batch, Snapshots(self._backend, caller)
            )
        except Exception as error:
            if isinstance(error, MemhostError) and error.retryable:
                raise
            if middle := len(batch) // 2:
                first = await self._extract(caller, claim_id, batch[:middle])
                return first + await self._extract(caller, claim_id, batch[middle:])
            diagnose(error, caller.correlation_id)
            set_aside = partial(
                extraction.set_aside, claim_id=claim_id, observation=observations[0]
            )
            return Counter(set_aside=await self._committer.transact(caller, set_aside))
        stage = partial(
            extraction.stage, claim_id=claim_id, batch=observations, proposals=proposals
        )
        return Counter(extracted=await self._committer.transact(caller, stage))
