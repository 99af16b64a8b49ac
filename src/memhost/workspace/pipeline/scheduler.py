"""Decides when the stages run: in the background, on request, and before the actor stops."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio

from memhost.engines.changeset import ChangeSet
from memhost.engines.rules import tidier
from memhost.service.admin import integrity, retention
from memhost.service.context import OperationContext
from memhost.service.records import quota
from memhost.service.records.reader import RecordReader
from memhost.service.staging import backlog, budget, consolidation, reextraction, tidy
from memhost.service.staging import entries as staging
from memhost.store import search
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant
from memhost.types.pipeline_admin import Hint
from memhost.types.staging import ChangeCounts, RunReport, RunRequest
from memhost.workspace import erase, reindexing
from memhost.workspace.background import BackgroundTask, pause_after
from memhost.workspace.committer import Committer
from memhost.workspace.lease_queue import LeaseQueue
from memhost.workspace.pipeline.consolidation import ConsolidationStage
from memhost.workspace.pipeline.embedding import EmbeddingStage
from memhost.workspace.pipeline.extraction import ExtractionStage
from memhost.workspace.pipeline.llm_budget import BudgetedLlm
from memhost.workspace.pipeline.pacing import Pacer
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")

_LEASE_TIMEOUT = 60
_SHORT_LEASE_TIMEOUT = 1
_EMBEDDING_PAUSE = 0.2  # so that a busy workspace's texts come in batches
_MAX_HINTS = 200
_MAX_LLM_HINTS = 8


class PipelineScheduler:
    def __init__(
        self, resources: HostResources, grant: Grant, committer: Committer, queue: LeaseQueue
    ) -> None:
        self._resources = resources
        self._grant = grant
        self._committer = committer
        name = grant.workspace_id
        self._extraction = BackgroundTask(f"extraction in {name}", self._extract)
        self._consolidation = BackgroundTask(f"consolidation in {name}", self._consolidate)
        self._embedding = BackgroundTask(f"embedding in {name}", self._embed)
        self.tasks = [self._extraction, self._consolidation] if resources.runs_in_background else []
        self.tasks += [self._embedding] if resources.embeds_in_background else []
        self._embedding_stage = EmbeddingStage(resources, committer)
        llm = BudgetedLlm(resources, committer)
        self._pacer = pacer = Pacer(resources)
        self._extraction_stage = ExtractionStage(
            resources, committer, llm, pacer, self._consolidation.wake
        )
        self._consolidation_stage = ConsolidationStage(resources, committer, queue, llm, pacer)

    @property
    def idle(self) -> bool:
        return all(task.idle for task in self.tasks)

    def observations_arrived(self) -> None:
        self._pacer.note_push()
        self._extraction.wake()
        self._embedding.wake()

    async def entries_arrived(self) -> None:
        """Consolidate at once if that is free, so that the agent's next prompt has its entries."""
        self._consolidation.wake()
        if self._resources.runs_in_background and await self._read(budget.engine) == "rules":
            with suppress(MemhostError):  # they are staged, and the background run takes them
                await self._consolidate_all(self._system_caller(), _SHORT_LEASE_TIMEOUT, Counter())
            self.texts_changed()

    def texts_changed(self) -> None:
        self._embedding.wake()

    def look_for_work(self) -> None:
        """Wake every task, since another process may have left work."""
        for task in self.tasks:
            task.wake()

    def _system_caller(self) -> Caller:
        return Caller(self._grant, new_id("req"))

    async def _read(self, function: Callable[[OperationContext], Result]) -> Result:
        return await self._resources.read(self._system_caller(), function)

    async def _backlog(self) -> backlog.Backlog:
        waiting = await self._read(backlog.measure)
        self._pacer.note_backlog(waiting)
        return waiting

    # In the background

    async def _extract(self) -> float | None:
        waiting, caller = await self._backlog(), self._system_caller()
        if waiting.erasing and not self._resources.short_lived:
            await erase.resume(self._resources, caller)
        if waiting.needs_a_model:
            return None
        # Pause while consolidation is behind, so that staging stays bounded.
        if waiting.staged >= self._resources.config.limits.pending_observations:
            return None if waiting.over_quota else 1
        if waiting.pending:
            await self._extraction_stage.next_batch(caller, waiting.last_seq, math.inf)
            return 0
        return 0 if waiting.deferred and await self._start_reextraction(caller) else None

    async def _consolidate(self) -> float | None:
        waiting, caller = await self._backlog(), self._system_caller()
        # The workspace stays marked, so the sweep looks again, also after another host's prune.
        if waiting.needs_a_model or waiting.over_quota:
            return None
        if (due_in := waiting.due_in(self._resources.config.pipeline)) == 0:
            await self._consolidate_once(caller, _LEASE_TIMEOUT)
            self.texts_changed()
            if waiting.deferred:
                self._extraction.wake()
            return 0
        await self._log_skip(caller, consolidation.skip_reason(waiting), waiting.invalid)
        if due_in is None and await self._read(lambda ctx: tidy.is_due(ctx.tx)):
            await self._tidy(caller, _LEASE_TIMEOUT)
        return due_in

    async def _embed(self) -> float | None:
        await anyio.sleep(_EMBEDDING_PAUSE)
        while await self._embedding_stage.next_batch(self._system_caller()) >= 0:
            pass
        return None

    # On request

    async def run(self, caller: Caller, request: RunRequest) -> RunReport:
        """Process the current backlog. Work that arrives meanwhile cannot delay the return."""
        self._pacer.forget_pushes()
        while await self._read(lambda ctx: search.is_outdated(ctx.tx)):
            await self._committer.transact(caller, lambda ctx: integrity.reindex_some(ctx.tx))
            await anyio.sleep(reindexing.PAUSE_SECONDS)
        if request.retry_set_aside:
            await self._committer.transact(caller, staging.retry_set_aside)
        counts, wait_seconds = Counter[str](), request.wait_seconds
        waiting = await self._backlog()
        if waiting.pending or waiting.staged:
            await self._read(budget.mode)  # raises if this host lacks the required LLM
        if not waiting.needs_a_model:
            finish = partial(self._finish, caller, waiting.last_seq, wait_seconds, counts)
            await _retry_outages(finish, wait_seconds, counts)
            if not counts["consumed"]:
                waiting = await self._backlog()
                await self._log_skip(caller, consolidation.skip_reason(waiting), waiting.invalid)
        while await self._committer.transact(caller, retention.enforce):
            pass
        while 0 <= await self._embedding_stage.next_batch(caller) <= waiting.last_seq:
            pass
        return RunReport(**counts)

    async def _finish(
        self, caller: Caller, up_to: int, wait_seconds: float, counts: Counter[str]
    ) -> None:
        while True:
            await self._extract_all(caller, up_to, wait_seconds, counts)
            await self._consolidate_all(caller, wait_seconds, counts)
            if not await self._start_reextraction(caller):
                break
        counts.update(_changes(await self._tidy(caller, wait_seconds)))

    async def drain(self, grace_seconds: float) -> None:
        """Before a stop, do the work that would fall due within the grace period."""
        self._pacer.forget_pushes()
        if not self._resources.runs_in_background:
            return
        waiting = await self._backlog()
        if waiting.needs_a_model:
            return
        caller = self._system_caller()
        await self._extract_all(caller, waiting.last_seq, 0, Counter())
        due_in = (await self._backlog()).due_in(self._resources.config.pipeline)
        if due_in is not None and due_in <= grace_seconds:
            await self._consolidate_all(caller, 0, Counter())

    async def _extract_all(
        self, caller: Caller, up_to: int, wait_seconds: float, counts: Counter[str]
    ) -> None:
        stage = self._extraction_stage
        while (done := await stage.next_batch(caller, up_to, wait_seconds)) is not None:
            counts.update(done)

    async def _consolidate_all(
        self, caller: Caller, wait_seconds: float, counts: Counter[str]
    ) -> None:
        waiting = await self._backlog()
        up_to = waiting.last_entry_id
        while waiting.staged and waiting.first_entry_id <= up_to:
            if waiting.over_quota:
                effect = "turns are stored but consolidation waits"
                await self._read(partial(quota.require_room, effect=effect))
            counts.update(_changes(await self._consolidate_once(caller, wait_seconds)))
            waiting = await self._backlog()

    # The steps

    async def _consolidate_once(
        self, caller: Caller, wait_seconds: float, hints: Sequence[Hint] = ()
    ) -> ChangeCounts:
        try:
            return await self._consolidation_stage.run(caller, wait_seconds, hints)
        except MemhostError as error:
            if error.code != Code.CONSOLIDATION_LOCK_CONFLICT:
                raise
            if not self._consolidation_stage.running:
                await self._log_skip(caller, error.code, 0)
                raise
        await anyio.sleep(0.05)  # this actor's other run has the lease, which is no conflict
        return ChangeCounts()

    async def _log_skip(self, caller: Caller, reason: str, invalid: int) -> None:
        if await self._read(partial(consolidation.should_log_skip, reason=reason, invalid=invalid)):
            log = partial(consolidation.log_skip, reason=reason, invalid=invalid)
            await self._committer.transact(caller, log)

    async def _start_reextraction(self, caller: Caller) -> bool:
        def can_start(ctx: OperationContext) -> bool:
            # It withdraws the rules' records, so there must be room for those that replace them.
            is_ready = reextraction.is_ready(ctx.tx) and not quota.is_reached(ctx)
            return is_ready and budget.mode(ctx) == "model"

        ready = await self._read(can_start)
        return ready and await self._committer.transact(caller, reextraction.requeue) > 0

    async def _tidy(self, caller: Caller, wait_seconds: float) -> ChangeCounts:
        await self._committer.transact(caller, tidy.postpone)
        hints = await self._resources.read(caller, _actionable_hints, slow=True)
        return (
            await self._consolidate_once(caller, wait_seconds, hints) if hints else ChangeCounts()
        )


def _actionable_hints(ctx: OperationContext) -> list[Hint]:
    """Return the hints that the rules can act on, and a few that the LLM has not yet seen."""
    if quota.is_reached(ctx):
        return []
    seen, changeset = dict(tidy.to_act_on(ctx)), ChangeSet().at(RecordReader(ctx.tx))
    left = set(tidier.tidy(changeset, list(seen)))
    hints = [hint for hint in seen if hint not in left][:_MAX_HINTS] if changeset.changes() else []
    if budget.mode(ctx) == "model":
        hints += [hint for hint in seen if hint in left and not seen[hint]][:_MAX_LLM_HINTS]
    return hints


def _changes(done: ChangeCounts) -> dict[str, int]:
    return done.model_dump(include=set(ChangeCounts.model_fields))


async def _retry_outages(
    work: Callable[[], Awaitable[None]], wait_seconds: float, counts: Counter[str]
) -> None:
    """Retry `work` until the LLM has been unavailable for `wait_seconds` without progress."""
    progress, deadline, failures = -1, 0.0, 0
    while True:
        try:
            return await work()
        except MemhostError as error:
            if counts.total() != progress:
                progress, deadline, failures = (
                    counts.total(),
                    anyio.current_time() + wait_seconds,
                    0,
                )
            pause = pause_after(error, failures)
            if error.code != Code.MODEL_UNAVAILABLE or anyio.current_time() + pause > deadline:
                raise
            await anyio.sleep(pause)
            failures += 1
