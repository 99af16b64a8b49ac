"""The pipeline's second stage. It takes the lease, lets an engine plan, and commits the plan."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from memhost.engines.llm import consolidator
from memhost.engines.llm.chat import ContextOverflowError, OutageError
from memhost.engines.protocols import Consolidator, RecordSnapshots
from memhost.engines.rules.consolidator import RuleConsolidator
from memhost.engines.rules.tidier import RuleTidier
from memhost.service.authority import plans
from memhost.service.context import OperationContext
from memhost.service.staging import budget, consolidation, leases, model_health, tidy
from memhost.service.staging import entries as staging
from memhost.store.messages import SNAPSHOT_ENTRIES
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.pipeline_admin import Hint
from memhost.types.staging import (
    AcquiredLease,
    ChangeCounts,
    CommitRequest,
    PipelineAcquireRequest,
    RenewRequest,
    StagingEntry,
)
from memhost.workspace.background import heartbeat
from memhost.workspace.committer import Committer
from memhost.workspace.lease_queue import LeaseQueue
from memhost.workspace.pipeline.llm_budget import BudgetedLlm
from memhost.workspace.pipeline.pacing import SMALL_COMMIT, PacedSnapshots, Pacer
from memhost.workspace.resources import HostResources, Snapshots, diagnose

_MAX_REPLANS = 3


@dataclass
class _Run:
    caller: Caller
    lease: AcquiredLease
    entries: Sequence[StagingEntry]
    hints: Sequence[Hint]
    """A run has entries or hints but not both, so that each kind can be undone alone."""
    by_rules: bool = False
    """Whether it is known, from reading the entries, that the built-in rules will file them."""
    uses_llm: bool = False
    start_logged: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def log_start(self, ctx: OperationContext) -> None:
        subject = "tidy" if self.hints else "model" if self.uses_llm else "rules"
        size = {"hints": len(self.hints)} if self.hints else {"entries": len(self.entries)}
        consolidation.log_start(ctx, self.lease, subject, size)

    def begin(self, ctx: OperationContext) -> None:
        """Audit the start ahead of the commit, which would otherwise do it."""
        self.log_start(ctx)
        self.start_logged = True


class ConsolidationStage:
    def __init__(
        self,
        resources: HostResources,
        committer: Committer,
        queue: LeaseQueue,
        llm: BudgetedLlm,
        pacer: Pacer,
    ) -> None:
        self.running = False
        self._resources = resources
        self._committer = committer
        self._queue = queue
        self._llm = llm
        self._pacer = pacer
        self._has_rules = type(resources.engines.consolidator) is RuleConsolidator
        self._ttl = resources.config.pipeline.lease_seconds

    async def run(
        self, caller: Caller, wait_seconds: float, hints: Sequence[Hint] = ()
    ) -> ChangeCounts:
        """Take the lease, and consolidate its entries or act on the hints."""
        request = PipelineAcquireRequest(ttl_seconds=self._ttl, wait_seconds=wait_seconds)
        lease = await self._queue.acquire(caller, request)
        run = _Run(caller, lease, [], hints)
        self.running = True
        try:
            renew = partial(leases.renew, request=RenewRequest(lease_id=lease.lease_id))
            async with heartbeat(lambda: self._committer.transact(caller, renew), self._ttl):
                if not hints:
                    await self._read_entries(run)
                if not run.entries and not hints:
                    self._queue.release_soon(caller, lease)
                    return ChangeCounts()
                await self._begin(run)
                return await self._plan_and_commit(run)
        except Exception as error:
            failure = diagnose(error, caller.correlation_id)
            # Refund only if nothing was billed. Otherwise a run that always times out, or hits a
            # rate limit halfway, would be paid for repeatedly and block the entries behind it.
            if isinstance(error, OutageError) and not (error.may_be_billed or run.counts["calls"]):
                self._refund_attempt(run)
            if isinstance(error, OutageError):
                self._note_failure(run, error.message)
            abandon = partial(consolidation.abandon, lease=lease, reason=failure.code)
            with suppress(MemhostError):
                await self._committer.transact(caller, abandon)
            raise failure from None
        except BaseException:
            self._refund_attempt(run)
            self._queue.release_soon(caller, lease)
            raise
        finally:
            self.running = False
            self._queue.notify_freed()

    async def _read_entries(self, run: _Run) -> None:
        """Read the lease's entries. Only the rules get fewer, since a smaller run costs no more."""
        prefers_few = self._pacer.gives_way

        def read(ctx: OperationContext) -> dict[int, StagingEntry | None]:
            held = leases.require(ctx.tx, run.lease.lease_id)
            run.by_rules = self._has_rules and budget.mode(ctx) != "model"
            limit = SMALL_COMMIT if run.by_rules and prefers_few else SNAPSHOT_ENTRIES
            rows = staging.oldest(ctx.tx, held.last_entry_id, limit)
            return {entry_id: staging.parse(entry_id, text) for entry_id, text in rows}

        async with self._pacer.planning(by_rules=self._has_rules):
            parsed = await self._pacer.read(run.caller, read)
        run.entries = [entry for entry in parsed.values() if entry]
        if invalid := [entry_id for entry_id, entry in parsed.items() if not entry]:
            flag = partial(staging.flag_invalid, entry_ids=invalid)
            await self._committer.transact(run.caller, flag)
            run.lease = run.lease.model_copy(update={"invalid": run.lease.invalid + len(invalid)})

    async def _begin(self, run: _Run) -> None:
        if run.by_rules:  # nothing is paid for, so plan without waiting behind extraction's commit
            self._committer.offer(run.caller, run.begin)
            return
        window = self._resources.model and self._resources.model.window

        def choose_engine(ctx: OperationContext) -> None:
            if budget.mode(ctx) == "model" and window:
                exhausted = staging.out_of_attempts(ctx, run.entries)
                run.uses_llm = not exhausted
                run.entries = exhausted or consolidator.entries_that_fit(run.entries, window)
            if run.uses_llm:
                staging.count_attempt(ctx, run.entries)
            if not (run.uses_llm and consolidation.in_outage(ctx.tx)):
                run.begin(ctx)

        await self._committer.transact(run.caller, choose_engine)

    def _refund_attempt(self, run: _Run) -> None:
        if run.uses_llm:
            refund = partial(staging.count_attempt, entries=run.entries, step=-1)
            self._committer.offer(run.caller, refund)

    def _note_failure(self, run: _Run, cause: str) -> None:
        self._committer.offer(run.caller, partial(model_health.note_consolidation, cause=cause))

    async def _plan_and_commit(self, run: _Run) -> ChangeCounts:
        while True:
            try:
                return await self._attempt(run)
            except consolidator.TooManyRetirementsError:
                return await self._give_up(run, "too_many_retirements")
            except ContextOverflowError:
                reason = "context_overflow"
            except MemhostError as error:
                if error.code == Code.REVISION_CONFLICT and run.counts["replans"] < _MAX_REPLANS:
                    run.counts["replans"] += 1
                    continue
                if error.code not in (Code.LINT_FAILED, Code.INVALID_SCHEMA):
                    raise
                reason = error.code
            if len(run.entries) <= 1 or (run.uses_llm and reason != "context_overflow"):
                return await self._give_up(run, reason)
            run.entries = run.entries[: len(run.entries) // 2]

    async def _give_up(self, run: _Run, reason: str) -> ChangeCounts:
        """Unblock the queue: the rules get what an LLM fails on, and flag what they fail on."""

        def give_up(ctx: OperationContext) -> None:
            if run.uses_llm:
                staging.count_attempt(ctx, run.entries, ctx.config.pipeline.attempts)
                tidy.mark_reviewed(ctx.tx, run.hints)
                model_health.note_consolidation(ctx, f"its run was given up with `{reason}`")
            else:
                staging.flag_invalid(ctx, [entry.entry_id for entry in run.entries])
            consolidation.abandon(ctx, run.lease, reason)

        await self._committer.transact(run.caller, give_up)
        return ChangeCounts()

    def _engine(self, run: _Run) -> Consolidator:
        resources, llm = self._resources, self._llm
        if not run.uses_llm:
            return RuleTidier(run.hints) if run.hints else resources.engines.consolidator
        ask, window = partial(llm.ask, run.caller), llm.model.window
        return consolidator.ModelConsolidator(
            ask, window, resources.config, resources.redactor, run.hints, run.counts
        )

    async def _attempt(self, run: _Run) -> ChangeCounts:
        engine = self._engine(run)
        memory: RecordSnapshots = Snapshots(self._resources, run.caller)
        by_rules = type(engine) is RuleConsolidator
        if by_rules:
            memory = PacedSnapshots(self._pacer, run.caller)
        async with self._pacer.planning(by_rules=by_rules):
            planned = list(await engine.consolidate(run.entries, memory))
            request = CommitRequest(lease_id=run.lease.lease_id, changes=planned)
            citations, changes = consolidation.citations_of(run.entries), []
            for part in self._pacer.parts(request.changes, lambda one: len(one.content or "")):
                prepare = partial(consolidation.prepare, changes=part, consumed=citations)
                changes += await self._pacer.read(run.caller, prepare)

        def commit(ctx: OperationContext) -> ChangeCounts:
            if not run.start_logged:
                run.log_start(ctx)
            if run.uses_llm:
                tidy.mark_reviewed(ctx.tx, run.hints)
            if isinstance(engine, consolidator.ModelConsolidator) and (verdict := engine.verdict):
                model_health.note_consolidation(ctx, verdict.failure, certain=verdict.certain)
            allowed = changes if by_rules else plans.screen(ctx, changes)
            return consolidation.apply(ctx, request.lease_id, citations, allowed, +run.counts)

        return await self._committer.transact(run.caller, commit)
