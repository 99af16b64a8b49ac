"""The pipeline's second stage: take the lease, let the engine plan, commit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.staging import (
    AcquiredLease,
    AcquireRequest,
    ChangeCounts,
    CommitRequest,
    RenewRequest,
    StagingEntry,
)
from memhost.service import consolidation, leases
from memhost.service.call import Caller
from memhost.workspace.backend import Backend, Snapshots, diagnose
from memhost.workspace.committer import Committer
from memhost.workspace.lease_queue import LeaseQueue
from memhost.workspace.renewal import renewing

_REPLANS = 3


class Consolidating:
    def __init__(self, backend: Backend, committer: Committer, queue: LeaseQueue) -> None:
        self.running = False
        self._backend = backend
        self._committer = committer
        self._queue = queue
        self._lease_seconds = backend.config.pipeline.lease_seconds

    async def once(self, caller: Caller, wait_seconds: float) -> ChangeCounts:
        """One run, over the entries of one lease."""
        request = AcquireRequest(ttl_seconds=self._lease_seconds, wait_seconds=wait_seconds)
        lease = await self._queue.acquire(caller, request)
        if not lease.entries:
            self._queue.give_back(caller, [lease], request)
            return ChangeCounts()
        self.running = True
        try:
            await self._committer.transact(caller, partial(consolidation.announce, lease=lease))
            renew = partial(leases.renew, request=RenewRequest(lease_id=lease.lease_id))
            async with renewing(
                partial(self._committer.transact, caller, renew), self._lease_seconds
            ):
                return await self._plan_and_commit(caller, lease)
        except Exception as error:
            failure = diagnose(error, caller.correlation_id)
            abandon = partial(consolidation.abandon, lease=lease, reason=failure.code)
            with suppress(MemhostError):
                await self._committer.transact(caller, abandon)
            raise failure from None
        except BaseException:
            self._queue.give_back(caller, [lease], request)
            raise
        finally:
            self.running = False
            self._queue.notify_freed()

    async def _plan_and_commit(self, caller: Caller, lease: AcquiredLease) -> ChangeCounts:
        entries, replans = lease.entries, 0
        while True:
            try:
                return await self._attempt(caller, lease, entries)
            except MemhostError as error:
                if error.code == Code.REVISION_CONFLICT and replans < _REPLANS:
                    replans += 1
                elif error.code != Code.LINT_FAILED:
                    raise
                elif len(entries) > 1:
                    entries = entries[: len(entries) // 2]
                else:
                    flag = partial(consolidation.flag_invalid, lease=lease, entry=entries[0])
                    await self._committer.transact(caller, flag)
                    return ChangeCounts()

    async def _attempt(
        self, caller: Caller, lease: AcquiredLease, entries: Sequence[StagingEntry]
    ) -> ChangeCounts:
        memory = Snapshots(self._backend, caller)
        changes = await self._backend.engines.consolidator.consolidate(entries, memory)
        consumed = [entry.entry_id for entry in entries]
        request = CommitRequest(lease_id=lease.lease_id, consumed=consumed, changes=list(changes))
        return await self._committer.transact(
            caller, partial(consolidation.commit, request=request)
        )
