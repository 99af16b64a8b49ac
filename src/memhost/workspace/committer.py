"""Group commit: take all waiting messages, apply them in one transaction, then answer."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, cast

import anyio
import anyio.lowlevel

from memhost.actors.mailbox import Envelope, Mailbox, MailboxClosedError, MailboxFullError
from memhost.service import audit
from memhost.service.admin import retention
from memhost.service.context import OperationContext
from memhost.service.ingest.writer import Push, as_append, ingest, receipts_of
from memhost.service.staging import backlog, budget
from memhost.store.messages import Acquire, Release
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.grants import Caller
from memhost.types.observations import Receipt
from memhost.workspace.resources import HostResources, diagnose

Result = TypeVar("Result")

MAX_MESSAGES = 1024
_SMALLEST_HALF = 24  # for fewer, a second fsync costs more than the overlap gains
_MAILBOX_TIMEOUT = 1.0
_APPEND_PAUSE_SECONDS = 1.0
_SPLIT_AT = 32


@dataclass(frozen=True, slots=True)
class Job(Generic[Result]):
    """A function to call in the next transaction."""

    caller: Caller
    function: Callable[[OperationContext], Result]
    action: str | None = None
    """The name under which its rejection is audited."""
    creates: bool = False
    """Whether it may create the workspace. The pipeline must not bring a deleted one back."""
    frees_lease: bool = False
    """Whether the next waiter's attempt should follow it in the same transaction."""


Message = Push | Acquire | Release | Job[Any]
Batch = list[Envelope[Message, Any]]
_NOT_DONE = object()


class _EmptyWorkspaceError(Exception):
    """Rolls back a transaction that would create a workspace only to audit rejections."""


class Committer:
    def __init__(
        self,
        resources: HostResources,
        system: Caller,
        on_push: Callable[[], None],
        next_grant: Callable[[], Envelope[Message, Any] | None],
    ) -> None:
        self.mailbox = Mailbox[Message, Any](resources.config.host.mailbox_capacity)
        self._resources = resources
        self.system = system  # the caller of the workspace's own work, such as retention
        self._on_push = on_push
        self._next_grant = next_grant
        self._writer = resources.store.writer(system.grant.workspace_id)
        self._pipelining = resources.store.has_round_trips
        self._append_after = 0.0
        self._closed_error = host_closed

    async def submit(self, job: Job[Result]) -> Result:
        """Return the job's result once it is committed. Cancelling does not withdraw the job."""
        return cast(Result, await self.ask(job))

    async def transact(
        self, caller: Caller, function: Callable[[OperationContext], Result]
    ) -> Result:
        """Submit a job that is not audited and does not create the workspace."""
        return await self.submit(Job(caller, function))

    def offer(self, caller: Caller, function: Callable[[OperationContext], object]) -> None:
        """Queue clean-up that may be lost. This does not wait, so it works when cancelled."""
        self.mailbox.offer(Job(caller, function))

    async def ask(self, message: Message) -> Any:
        """Return the message's outcome once it is committed."""
        try:
            envelope = await self.mailbox.tell(message, wait_seconds=_MAILBOX_TIMEOUT)
        except MailboxFullError:
            text = "the workspace's mailbox is full; retry shortly"
            raise MemhostError(Code.BACKLOG_FULL, text, retry_after_seconds=1) from None
        except MailboxClosedError:
            raise self._closed_error() from None
        return await envelope.outcome()

    def abandon(self, *, crashed: bool) -> None:
        if crashed:
            self._closed_error = _crashed
        self.mailbox.abandon(self._closed_error)

    async def run(self) -> None:
        """Serve until the mailbox is closed and drained."""
        threads = self._resources.threads
        try:
            if self._pipelining:
                await self._run_overlapping()
            else:
                await self._run_alternating()
            await threads.write(self._clear_backlog_mark)
        finally:
            await threads.write(self._writer.close)

    async def _run_alternating(self) -> None:
        """Serve many senders in two halves, so that one is admitted while the other is stored."""
        mailbox, threads, answered = self.mailbox, self._resources.threads, 0
        was_starved = False
        while True:
            await anyio.lowlevel.checkpoint_if_cancelled()
            batch: Batch = []
            # If a half is ready, start on it before the senders that were just answered can run.
            if was_starved or mailbox.statistics().waiting < _SMALLEST_HALF:
                batch, answered = await mailbox.receive_batch(1), 0
                if not batch:
                    return
            size = answered + len(batch) + mailbox.statistics().waiting
            if size >= 2 * _SMALLEST_HALF and not was_starved:
                size = (size + 1) // 2
            batch += mailbox.take_waiting(min(size, MAX_MESSAGES) - len(batch))
            answered, pauses = len(batch), threads.pauses
            await self._serve_all(batch)
            was_starved = threads.pauses > pauses  # a loop that is this busy leaves no overlap

    async def _run_overlapping(self) -> None:
        """Prepare one batch of pushes while the server stores another. Its lock orders them."""
        slots = anyio.Semaphore(2, fast_acquire=True)

        async def serve(batch: Batch) -> None:
            await self._serve_all(batch)
            slots.release()

        async with anyio.create_task_group() as tasks:
            while True:
                await slots.acquire()
                if not (batch := await self.mailbox.receive_batch(MAX_MESSAGES)):
                    return
                if not all(isinstance(envelope.message, Push) for envelope in batch):
                    await serve(batch)
                    continue
                if slots.value and len(batch) >= _SPLIT_AT:
                    slots.acquire_nowait()
                    tasks.start_soon(serve, batch[: len(batch) // 2])
                    batch = batch[len(batch) // 2 :]
                tasks.start_soon(serve, batch)

    async def _serve_all(self, batch: Batch) -> None:
        frees_lease = any(_frees_lease(envelope.message) for envelope in batch)
        if frees_lease and (grant := self._next_grant()):
            batch.append(grant)
        if self._pipelining and not all(isinstance(envelope.message, Job) for envelope in batch):
            batch = await self._serve(batch, self._pipeline)
        if batch:
            await self._serve(batch, self._commit)

    async def _serve(self, batch: Batch, commit: Callable[[list[Message]], list[Any]]) -> Batch:
        """Run one transaction, and answer. Return the envelopes that it left undone."""
        messages, counters = [envelope.message for envelope in batch], self._resources.counters
        try:
            outcomes = await self._resources.threads.write(partial(commit, messages))
        except BaseException as error:
            for envelope in batch:
                known = isinstance(error, MemhostError) and MemhostError.of(error.diagnostic)
                envelope.fail(known or _crashed())
            if not isinstance(error, MemhostError):
                counters.crashes += 1
                raise
            await self._resources.threads.write(self._writer.close)
            return []
        done, left = [], []
        for envelope, outcome in zip(batch, outcomes, strict=True):
            if outcome is _NOT_DONE:
                left.append(envelope)
                continue
            done.append(envelope.message)
            if isinstance(outcome, MemhostError):
                envelope.fail(outcome)
            else:
                envelope.answer(outcome)
        if done:
            size = sum(len(m.observations) if isinstance(m, Push) else 1 for m in done)
            counters.batch_sizes[size] += 1
        if any(isinstance(message, Push) for message in done):
            self._on_push()
        if any(isinstance(message, Job) for message in done):  # only jobs write events
            self._resources.wake_event_poller(self.system.grant.workspace_id)
        return left

    # The methods below run in a store thread.

    def _pipeline(self, messages: list[Message]) -> list[Any]:
        """Apply in one round trip the pushes, and the lease's messages unless a job may precede."""
        pushes = [message for message in messages if isinstance(message, Push)]
        append = None
        if pushes and time.monotonic() >= self._append_after:
            # Few workspaces have erased turns, so hash for those only after a refusal.
            was_refused = self._append_after > 0
            append = as_append(pushes, self._resources.config, fingerprinted=was_refused)
        steps = [message for message in messages if isinstance(message, Acquire | Release)]
        if any(isinstance(message, Job) for message in messages):
            steps = []
        if not append and not steps:
            return [_NOT_DONE] * len(messages)
        answers = self._writer.pipeline([append, *steps] if append else steps)
        receipts: list[list[Receipt]] = []
        if append and answers:
            if first_seq := answers.pop(0):
                receipts = receipts_of(pushes, append, first_seq)
            else:  # the cause may last, and each attempt sends all the turns in vain
                self._append_after = time.monotonic() + _APPEND_PAUSE_SECONDS
        of_pushes, of_steps = iter(receipts), iter(answers)
        return [next(of_pushes if isinstance(m, Push) else of_steps, _NOT_DONE) for m in messages]

    def _commit(self, messages: list[Message]) -> list[Any]:
        """Apply the batch, pushes first. Any order is valid, as every sender is still waiting."""
        creating = [i for i, one in enumerate(messages) if _creates(one)]
        try:
            with self._writer.writing(create=bool(creating)) as tx:
                outcomes = self._apply(tx, messages)
                all_rejected = all(_rejected(messages[i], outcomes[i]) for i in creating)
                if creating and all_rejected and _is_empty(tx):
                    raise _EmptyWorkspaceError
                backlog.mark_if_needed(tx, self._writer.mark_backlog)
        except _EmptyWorkspaceError:
            self._writer.close()
        return outcomes

    def _apply(self, tx: Transaction, messages: list[Message]) -> list[Any]:
        ctx = self._resources.context(tx, self.system)
        retention.enforce_if_due(ctx)
        budget.adopt(ctx)
        receipts = iter(self._ingest(tx, [m for m in messages if isinstance(m, Push)]))
        outcomes: list[Any] = []
        for message in messages:
            match message:
                case Push():
                    outcomes.append(next(receipts))
                case Acquire():
                    outcomes.append(tx.acquire_lease(message))
                case Release():
                    outcomes.append(tx.release_lease(message))
                case Job():
                    outcomes.append(self._perform(tx, message))
        return outcomes

    def _ingest(self, tx: Transaction, pushes: list[Push]) -> list[Any]:
        if not pushes:
            return []
        try:
            with tx.savepoint():
                return ingest(tx, pushes, self._resources.config, self._resources.redactor)
        except tx.failures:
            raise
        except Exception as error:
            if len(pushes) == 1:
                return [diagnose(error, pushes[0].caller.correlation_id)]
            return [outcome for push in pushes for outcome in self._ingest(tx, [push])]

    def _perform(self, tx: Transaction, job: Job[Any]) -> Any:
        ctx = self._resources.context(tx, job.caller)
        try:
            with tx.savepoint():
                return job.function(ctx)
        except tx.failures:
            raise
        except Exception as error:
            failure = diagnose(error, job.caller.correlation_id)
            if job.action:
                audit.record_rejection(ctx, job.action, failure)
            return failure

    def _clear_backlog_mark(self) -> None:
        with suppress(MemhostError):  # a leftover mark only costs one check at the next start
            with self._writer.writing(create=False) as tx:
                backlog.begin_unmark(tx)
            with self._writer.writing(create=False) as tx:
                backlog.finish_unmark(tx, self._writer.unmark_backlog)


def _frees_lease(message: Message) -> bool:
    return isinstance(message, Release) or (isinstance(message, Job) and message.frees_lease)


def _creates(message: Message) -> bool:
    return isinstance(message, Push) or (not isinstance(message, Release) and message.creates)


def _rejected(message: Message, outcome: Any) -> bool:
    if isinstance(outcome, MemhostError):
        return True
    if not isinstance(message, Push) or message.bookmark:
        return False
    return all(receipt.status == "rejected" for receipt in outcome)


def _is_empty(tx: Transaction) -> bool:
    return bool(
        tx.value(
            """SELECT last_seq = 0 AND fencing_token = 0 AND NOT EXISTS (SELECT 1 FROM records)
               AND NOT EXISTS (SELECT 1 FROM bookmarks)
               AND NOT EXISTS (SELECT 1 FROM audit WHERE status <> 'rejected') FROM state"""
        )
    )


def _crashed() -> MemhostError:
    message = "the workspace's actor crashed and is restarting; retry under the same key"
    return MemhostError(Code.ACTOR_CRASHED, message)
