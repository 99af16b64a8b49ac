"""Extracts up to 256 observations, a batch at a time, under one extraction lock."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import anyio

from memhost.engines.llm import chat
from memhost.engines.llm.client import PROBE_TOKENS, CapReachedError, answers_harmless_prompt
from memhost.engines.llm.extractor import ModelExtractor, TruncatedError
from memhost.engines.rules.extractor import (
    RuleExtractor,
    by_task,
    episodes,
    remark_rows,
    removals_in,
)
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.learning import refusals, remarks
from memhost.service.staging import extraction, model_health, retries
from memhost.service.staging.budget import Mode
from memhost.service.staging.extraction import Extracted, PendingObservation
from memhost.service.staging.grounding import Proposal
from memhost.store.slices import map_in_slices
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import StoredObservation, seq_in
from memhost.workspace.committer import Committer
from memhost.workspace.pipeline.llm_budget import BudgetedLlm
from memhost.workspace.pipeline.pacing import SMALL_COMMIT, PacedSnapshots, Pacer
from memhost.workspace.reflections import confirmed_in
from memhost.workspace.resources import HostResources, Snapshots, diagnose

Item = TypeVar("Item")
Result = TypeVar("Result")
Batch = Sequence[PendingObservation]

_RULE_ATTEMPTS = 3
_PROBE = chat.Prompt("Reply with one word.", [chat.Message("user", "Ready?")], PROBE_TOKENS)


def _characters(pending: PendingObservation) -> int:
    return pending.observation.characters()


class ExtractionRun:
    """A task stops at its first failed batch. The next run retries that batch in smaller parts."""

    def __init__(
        self,
        resources: HostResources,
        committer: Committer,
        pacer: Pacer,
        caller: Caller,
        lock_id: str,
        mode: Mode,
        on_staged: Callable[[], None],
    ) -> None:
        self.counts = Counter[str]()
        self._resources, self._committer, self._caller = resources, committer, caller
        self._lock_id, self._mode, self._on_staged = lock_id, mode, on_staged
        self._pacer = pacer
        self._episodes: list[Proposal] = []

    async def _read(self, function: Callable[..., Any], **arguments: Any) -> Any:
        return await self._pacer.read(self._caller, partial(function, **arguments))

    async def _map(
        self, function: Callable[[OperationContext, Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        return await map_in_slices(partial(self._pacer.read, self._caller), function, items)

    async def _compute(self, work: Callable[[], Result]) -> Result:
        return await self._resources.threads.compute(work, self._caller.grant.workspace_id)

    async def load(self, up_to: int) -> list[PendingObservation]:
        """Return the run's observations. Pushes do not change which, as a task's parts interact."""
        take = partial(extraction.next_batch, up_to=up_to, by_time=self._mode == "model")
        state = await self._resources.read(self._caller, take)
        turns: list[StoredObservation] = []
        for some in self._pacer.parts(state, lambda _: 0):
            turns += await self._read(lambda ctx, seqs: observations.load(ctx.tx, seqs), seqs=some)
        in_context = partial(extraction.with_context, state=state, turns=turns)
        return await self._pacer.read(self._caller, in_context)

    async def _commit(self, function: Callable[..., Any], **arguments: Any) -> Any:
        bound = partial(function, lock_id=self._lock_id, **arguments)
        return await self._committer.transact(self._caller, bound)

    async def _fail(self, batch: Batch, error: str, *, truncated: bool = False) -> None:
        await self._commit(retries.fail, batch=batch, error=error, truncated=truncated)

    def _note_call(self, failure: str | None) -> None:
        self._committer.offer(self._caller, partial(model_health.note_extraction, cause=failure))

    async def _fail_rejected(self, batch: Batch, cause: str) -> None:
        """Fail a batch although harmless text works. Only a last attempt counts against the LLM."""
        await self._fail(batch, cause)
        if batch[0].attempts + 1 >= self._resources.config.pipeline.attempts:
            note = partial(model_health.note_rejected_turn, cause=cause)
            self._committer.offer(self._caller, note)

    def _refund_attempt(self, batch: Batch) -> None:
        undo = partial(retries.refund, lock_id=self._lock_id, batch=batch)
        self._committer.offer(self._caller, undo)

    async def _drop_exhausted(self, waiting: Batch, limit: int) -> list[PendingObservation]:
        for pending in waiting:
            if pending.attempts >= limit:
                count = await self._commit(extraction.set_aside, pending=pending)
                self.counts["set_aside"] += count
        return [pending for pending in waiting if pending.attempts < limit]

    async def _stage(self, batch: Batch, found: Extracted, *, divisible: bool = False) -> None:
        """Commit a batch's results. Those that were paid for go whole, so that none is lost."""
        while batch:
            size, rest = len(batch), Extracted()
            if divisible and self._pacer.gives_way:
                size = SMALL_COMMIT
                found, rest = extraction.divide(found, batch, size)
            part = batch[:size]
            prepared = await self._read(extraction.prepare, batch=part, found=found)
            prepared.proposed = await self._map(prepared.ground, found.proposals)
            self.counts["extracted"] += await self._commit(
                extraction.stage, batch=part, prepared=prepared, mode=self._mode
            )
            self._on_staged()
            batch, found = batch[size:], rest

    async def _complete(self, batch: Batch, found: Extracted) -> None:
        """Add the findings that do not depend on the engine."""
        least_priority = 0.0

        def complete(ctx: OperationContext, pending: PendingObservation) -> None:
            nonlocal least_priority
            if pending is batch[0]:
                found.confirmed = confirmed_in(ctx, batch)
                least_priority = remarks.min_priority(ctx.tx)
            if self._mode != "model" and pending.observation.trusted:
                found.remarks += remark_rows([pending], least_priority)
            found.removed += removals_in(pending.observation)
            found.refused |= refusals.refused_in(pending.observation, pending.previous)

        for part in self._pacer.parts(batch, _characters):
            await self._map(complete, part)

    async def _by_the_rules(self, batch: Batch) -> list[Proposal]:
        """Extract whole tasks at a time, and return the proposals in the order of their turns."""
        engine, proposals = self._resources.engines.extractor, list[Proposal]()
        memory = PacedSnapshots(self._pacer, self._caller)
        for tasks in self._pacer.parts(by_task(batch), lambda task: sum(map(_characters, task))):
            proposals += await engine.extract([one for task in tasks for one in task], memory)
        return sorted(proposals, key=lambda proposal: seq_in(proposal.observation_id))

    async def with_engine(self, waiting: Batch) -> None:
        engine, memory = self._resources.engines.extractor, Snapshots(self._resources, self._caller)
        # Rule extraction is free, so do not count an attempt before running it.
        free = type(engine) is RuleExtractor
        limit = _RULE_ATTEMPTS if free else self._resources.config.pipeline.attempts
        for batch in retries.in_batches(await self._drop_exhausted(waiting, limit), limit):
            if not free:
                await self._commit(retries.begin, batch=batch)
            async with self._pacer.planning(by_rules=free):
                try:
                    proposals = await (
                        self._by_the_rules(batch) if free else engine.extract(batch, memory)
                    )
                except BaseException as error:
                    if not isinstance(error, Exception) or (
                        isinstance(error, MemhostError) and error.retryable
                    ):
                        self._refund_attempt(batch)
                        raise
                    diagnose(error, self._caller.correlation_id)
                    await self._fail(batch, f"the engine raised {type(error).__name__}")
                    return
                found = Extracted(list(proposals))
                await self._complete(batch, found)
            await self._stage(batch, found, divisible=free)

    async def with_llm(self, waiting: Batch, llm: BudgetedLlm) -> None:
        """Start the batches in time order. Run retries alone, so that a crash has one cause."""
        config, model = self._resources.config, llm.model
        waiting = await self._drop_exhausted(waiting, config.pipeline.attempts)
        compute, concurrency = self._compute, model.settings.concurrent_calls
        # The LLM is not shown tool calls, so the rules extract the episodes.
        self._episodes = await episodes(waiting, Snapshots(self._resources, self._caller))
        if to_retry := [pending for pending in waiting if pending.attempts]:
            waiting, concurrency = to_retry, 1
            await anyio.sleep(config.pipeline.retry_seconds * 2 ** min(to_retry[0].attempts - 1, 8))
        extractor = ModelExtractor(model.settings, model.window, self._resources.redactor)
        plan = retries.in_batches(
            waiting, config.pipeline.attempts, extractor.size_of, extractor.room
        )
        batches, failures = iter(await compute(lambda: list(plan))), list[MemhostError]()

        async def work() -> None:
            try:
                for batch in batches:
                    if not await self._try_batch(batch, extractor, llm):
                        break
            except CapReachedError:
                pass
            except MemhostError as error:
                failures.append(error)

        async with anyio.create_task_group() as tasks:
            for _ in range(concurrency):
                tasks.start_soon(work)
        if failures:
            raise failures[0]

    async def _try_batch(self, batch: Batch, extractor: ModelExtractor, llm: BudgetedLlm) -> bool:
        compute, window = self._compute, llm.model.window
        memory = Snapshots(self._resources, self._caller)
        found, begin = Extracted(), partial(retries.begin, lock_id=self._lock_id, batch=batch)
        try:
            if prompt := await memory.look(partial(extractor.prompt, batch)):
                completion = await llm.ask(self._caller, prompt, begin)
                found = await compute(partial(extractor.read, batch, completion))
                self._note_call(None)
        except chat.RejectedError as error:  # its probe passed, or this would be an outage
            await self._fail_rejected(batch, str(error))
            return False
        except (chat.BadReplyError, chat.ContextOverflowError) as error:
            overflow = isinstance(error, chat.ContextOverflowError)
            too_large = overflow or isinstance(error, TruncatedError)
            self._note_call(chat.CUT_OFF if isinstance(error, TruncatedError) else str(error))
            if (too_large and len(batch) > 1) or (overflow and llm.model.window != window):
                reason = "context_overflow" if overflow else retries.TRUNCATED
                await self._commit(retries.split, batch=batch, reason=reason)
            elif overflow:
                await self._fail(batch, "it is too long for the model")
            else:
                await self._fail(batch, str(error), truncated=too_large)
            return False
        except chat.OutageError as outage:
            if await self._blames_batch(batch, prompt, outage, llm):
                return False
            self._note_call(outage.message)
            raise
        except anyio.get_cancelled_exc_class():
            self._refund_attempt(batch)
            raise
        ids = {pending.observation.observation_id for pending in batch}
        found.proposals += [one for one in self._episodes if one.observation_id in ids]
        await self._complete(batch, found)
        await self._stage(batch, found)
        return True

    async def _blames_batch(
        self, batch: Batch, prompt: chat.Prompt | None, outage: chat.OutageError, llm: BudgetedLlm
    ) -> bool:
        """Record an apparent outage. Return whether probes show that the batch caused it."""
        if outage.may_be_billed and len(batch) > 1:  # it may be too large to finish in time
            await self._commit(retries.split, batch=batch, reason=outage.code)
            return False
        if outage.may_be_billed and await self._only_this_fails(batch, llm):
            await self._fail_rejected(batch, outage.message)
            return True
        self._refund_attempt(batch)
        ask = partial(llm.ask, self._caller)
        if not (prompt and outage.may_be_the_prompt and await answers_harmless_prompt(ask, prompt)):
            return False
        if len(batch) > 1:
            await self._commit(retries.split, batch=batch, reason=outage.code)
        else:
            cause = "the model's server fails on it, and answers other prompts"
            await self._fail_rejected(batch, cause)
        return True

    async def _only_this_fails(self, batch: Batch, llm: BudgetedLlm) -> bool:
        """Probe the LLM: a turn that always times out mimics an outage and blocks its session."""
        self._refund_attempt(batch)  # in case the host stops meanwhile
        try:
            await llm.ask(self._caller, _PROBE)
        except (chat.OutageError, CapReachedError):
            return False
        except (chat.BadReplyError, chat.ContextOverflowError):
            pass
        return True
