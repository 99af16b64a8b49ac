"""Applies an erase in short transactions, beside the actor, and pauses so that pushes get in."""

import re
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import anyio

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.provenance.erasure import by_worker, progress
from memhost.service.provenance.erasure.removal import Task
from memhost.service.staging import backlog
from memhost.store import search
from memhost.store.transaction import TextIndex, Transaction
from memhost.text.loose_match import MATCH_NOTHING
from memhost.types.base import new_id
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.workspace import reindexing
from memhost.workspace.background import heartbeat
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")

STEP_SECONDS = 0.15
"""A step takes no further task after this long."""


@dataclass
class EraseSteps:
    """One erase's hold on one workspace. See `erasure/progress.py`."""

    resources: HostResources
    caller: Caller
    counts: Counter[str] = field(default_factory=Counter)
    job: str | None = None
    """Saved with each step, so that the text is stored only if there is some to erase."""
    erase_id: str = field(default_factory=lambda: new_id("erase"))

    async def read(self, function: Callable[[Transaction], Result]) -> Result:
        def on_snapshot() -> Result:
            with self.resources.store.snapshot(self.caller.grant.workspace_id) as tx:
                return function(tx)

        return await self.resources.run(on_snapshot, self.caller.correlation_id)

    async def write(self, function: Callable[[Transaction, str], Result]) -> Result:
        """Commit `function`, which is given the erase's id."""

        def commit() -> Result:
            writer = self.resources.store.writer(self.caller.grant.workspace_id)
            with closing(writer), writer.writing(create=False) as tx:
                result = function(tx, self.erase_id)
                backlog.mark_if_needed(tx, writer.mark_backlog)
                return result

        return await self.resources.run(commit, self.caller.correlation_id)

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Keep the row that `progress.begin` or `take_over` gave, and remove it at the end."""
        try:
            async with heartbeat(partial(self.write, progress.renew), progress.TTL_SECONDS):
                yield
            await self.write(progress.end)
        except BaseException as error:
            # A job that can never succeed must not block later erases, or keep its text.
            hopeless = isinstance(error, MemhostError) and not error.retryable
            with anyio.CancelScope(shield=True), suppress(MemhostError):  # or else it expires
                await self.write(partial(progress.interrupt, drop_job=hopeless))
            raise

    async def apply(self, tasks: Iterable[Task]) -> None:
        left = deque(tasks)
        while left:
            await self.write(partial(self._step, left))
            if left and not self.resources.store.queues_writers:
                await anyio.sleep(reindexing.PAUSE_SECONDS)

    def _step(self, left: deque[Task], tx: Transaction, erase_id: str) -> None:
        progress.begin_step(tx, erase_id)
        ctx, deadline = self.resources.context(tx, self.caller), time.monotonic() + STEP_SECONDS
        while left:
            if not left[0](ctx):
                left.popleft()
            if time.monotonic() >= deadline:
                break
        progress.save(tx, progress.Unfinished(self.job, self.counts))

    async def finish(
        self, pattern: re.Pattern[str] = MATCH_NOTHING, *, audited: bool = False
    ) -> list[str]:
        """Audit, drop the job and purge the files. Return where `pattern` is still found."""
        self.job = None
        # Compact even if no row matched: the index keeps terms of turns that retention has removed.
        indexes = (search.EVERYTHING, search.STATEMENTS)
        await self.apply(
            partial(_compact, one, start) for one in indexes for start in (True, False)
        )
        if pattern.search(await self.write(partial(self._release, audited))):
            pattern = MATCH_NOTHING
        workspace_id = self.caller.grant.workspace_id
        self.resources.wake_event_poller(workspace_id)
        purge = partial(self.resources.store.purge, workspace_id, pattern)
        return await self.resources.run(purge, self.caller.correlation_id)

    def _release(self, audited: bool, tx: Transaction, erase_id: str) -> str:
        """Return what it wrote, in which the erased text may occur by chance."""
        progress.renew(tx, erase_id)
        if not audited:
            ctx = self.resources.context(tx, self.caller)
            audit.record(ctx, by_worker.ACTION, counts=+self.counts)
        progress.save(tx, progress.Unfinished(None, Counter()))
        progress.release_pipeline(tx, erase_id)
        return f"{erase_id} {tx.row('SELECT * FROM audit ORDER BY id DESC LIMIT 1')}"


def _compact(index: TextIndex, start: bool, ctx: OperationContext) -> bool:
    if start:
        ctx.tx.full_text.start_compacting(index)
    return not start and ctx.tx.full_text.compact_some(index)
