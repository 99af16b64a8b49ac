"""The pipeline's first stage. The engine runs beside the mailbox, and its result comes back in."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import anyio

from memhost.model.diagnostics import MemhostError
from memhost.service import extraction
from memhost.service.call import Caller
from memhost.service.extraction import Pending
from memhost.workspace.backend import Backend, Snapshots, diagnose
from memhost.workspace.committer import Committer


class Extracting:
    def __init__(self, backend: Backend, committer: Committer) -> None:
        self._backend = backend
        self._committer = committer
        self._one_at_a_time = anyio.Lock()

    async def next_batch(self, caller: Caller, up_to: int) -> Counter[str] | None:
        """Counts of `extracted` and `set_aside`; None when nothing up to that seq is pending."""
        async with self._one_at_a_time:
            batch = await self._backend.read(caller, partial(extraction.next_batch, up_to=up_to))
            return await self._extract(caller, batch) if batch else None

    async def _extract(self, caller: Caller, batch: Sequence[Pending]) -> Counter[str]:
        observations = [pending.observation for pending in batch]
        try:
            proposals = await self._backend.engines.extractor.extract(
                batch, Snapshots(self._backend, caller)
            )
        except Exception as error:
            if isinstance(error, MemhostError) and error.retryable:
                raise
            if middle := len(batch) // 2:
                first = await self._extract(caller, batch[:middle])
                return first + await self._extract(caller, batch[middle:])
            diagnose(error, caller.correlation_id)
            set_aside = partial(extraction.set_aside, observation=observations[0])
            return Counter(set_aside=await self._committer.transact(caller, set_aside))
        stage = partial(extraction.stage, batch=observations, proposals=proposals)
        return Counter(extracted=await self._committer.transact(caller, stage))
