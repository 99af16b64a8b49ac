"""Runs `memory.erase`: plans on a snapshot, erases in steps, searches again, and purges the files.

Every task reads its rows afresh, and removes last whatever leads to other rows. So an interrupted
erase is resumed by planning it again.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import anyio

from memhost.service.provenance.erasure import by_text, by_worker, copies, progress, verify
from memhost.service.provenance.erasure.removal import Erased, Task
from memhost.service.provenance.erasure.target import Target
from memhost.store import backup_file
from memhost.store.sqlite.database import empty_database, migrations
from memhost.store.transaction import Transaction
from memhost.text.loose_match import MATCH_NOTHING
from memhost.types.base import Value, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller, Grant, Permission
from memhost.types.provenance import EraseReport, EraseRequest
from memhost.workspace import reindexing
from memhost.workspace.erase_steps import EraseSteps
from memhost.workspace.resources import HostResources

logger = logging.getLogger(__name__)

Plan = Callable[[Transaction, Erased], list[Task]]

_OUT_OF_REACH = (
    "backups, exports, snapshots of the disk, and blocks that the file system has freed",
    "transcripts, what agents have already recalled, and what was sent to a model's provider",
    "the notes of hooks that use a gateway or another data folder: paths, and the last context",
    "the same thing said in other words or in other workspaces",
)
_UNSEEN_COPIES = "any copies that were promoted to workspaces that this caller cannot see"
_IN_TOKENS = "their name in the tokens that are bound to it, which `memhost token revoke` ends"
_PASSES = 2
_WORDS_LISTED = 100


class _Job(Value):
    """What another host needs to resume an erase."""

    request: EraseRequest
    grant: Grant
    copies_in: list[str]


async def erase(
    resources: HostResources, caller: Caller, request: EraseRequest, holds: Callable[[str], bool]
) -> EraseReport:
    """`holds` says whether the configuration keeps a workspace in this store."""
    target, store = Target.of(request), resources.store
    caller = replace(caller, grant=target.without_names(caller.grant))
    grant, steps = caller.grant, EraseSteps(resources, caller)
    if not await resources.run(partial(store.has, grant.workspace_id), caller.correlation_id):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    others = [
        other
        for other in await resources.run(store.workspaces, caller.correlation_id)
        if other != grant.workspace_id and holds(other)
        if grant.may_read(other) or _may_erase_in(grant, other)
    ]
    if request.dry_run:
        return await _Erase(steps, request, target).rehearse(others)
    await resources.save_read_stats()  # an erase drops the counts that are not saved
    await _begin(steps)
    async with steps.holding():
        return await _Erase(steps, request, target).run(others)


async def resume(resources: HostResources, caller: Caller) -> None:
    """Finish the workspace's interrupted erase, if it has one."""
    steps = EraseSteps(resources, caller)
    if not await steps.read(progress.is_interrupted):
        return
    if not (unfinished := await steps.write(progress.take_over)):
        return
    steps.job, steps.counts = unfinished
    async with steps.holding():
        if steps.job:
            job = _Job.model_validate_json(steps.job)
            # A backup may have been restored under another name.
            grant = job.grant.model_copy(update={"workspace_id": caller.grant.workspace_id})
            steps.caller = replace(caller, grant=grant)
            report = await _Erase(steps, job.request, Target.of(job.request)).run(job.copies_in)
            remaining = report.remaining
        else:
            remaining = await steps.finish(audited=not +steps.counts)
    if remaining:
        logger.warning("a resumed erase in %s left %s", caller.grant.workspace_id, remaining)


async def _begin(steps: EraseSteps) -> None:
    """Wait for the workspace's other erase, for longer than that of a dead host takes to expire."""
    deadline = anyio.current_time() + 2 * progress.TTL_SECONDS
    while await steps.read(progress.is_unfinished) or not await steps.write(progress.begin):
        if anyio.current_time() > deadline:
            message = "another erase is running in this workspace; erase again when it has finished"
            raise MemhostError(Code.STORE_UNAVAILABLE, message)
        await resume(steps.resources, steps.caller)
        await anyio.sleep(reindexing.PAUSE_SECONDS)


def _may_erase_in(grant: Grant, workspace_id: str) -> bool:
    """A token's permissions apply wherever it reaches. A Worker or narrowed client only reads."""
    if grant.any_runtime:  # a client of the host's owner
        return "*" in grant.reach and grant.permissions == frozenset(Permission)
    return not grant.worker_id and covers(grant.reach, workspace_id)


@dataclass
class _Erase:
    steps: EraseSteps
    request: EraseRequest
    target: Target
    copies: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)
    out_of_reach: list[str] = field(default_factory=list)

    def _plan(self, tx: Transaction, erased: Erased) -> list[Task]:
        if self.target.matcher:
            return by_text.plan(tx, self.target.matcher, erased)
        return by_worker.plan(tx, self.target, erased)

    async def rehearse(self, others: Sequence[str]) -> EraseReport:
        erased = await _rehearse(self.steps, self._plan)
        await self._from_copies(await self._find_copies(others), erased)
        await self._from_hook_notes(erased.counts)
        return self._report(erased)

    async def run(self, others: Sequence[str]) -> EraseReport:
        steps, erased = self.steps, Erased(self.steps.counts)
        found = await self._find_copies(others)
        job = _Job(request=self.request, grant=steps.caller.grant, copies_in=list(found))
        if found:  # first, while the originals still show what is to go
            original = await _rehearse(steps, self._plan)
            steps.job = job.model_dump_json()
            await steps.apply([lambda _: None])
            await self._from_copies(found, original)
        await self._from_hook_notes(erased.counts)
        for _ in range(_PASSES):  # a second takes what was written during the first
            if tasks := await steps.read(partial(self._plan, erased=erased)):
                steps.job = job.model_dump_json()
            await steps.apply(tasks)
            residue = await steps.read(partial(verify.search_for, self.target))
            if not +residue.rows:
                break
        self.remaining += [
            f"rows of `{table}`: {count:,}. They may have been written since; erase again"
            for table, count in (+residue.rows).items()
        ]
        pattern = self.target.pattern
        # The purge leaves nothing but the rows. If those match, a byte scan tells nothing more.
        if +residue.rows or residue.by_chance or any(map(pattern.search, migrations("workspace"))):
            pattern = MATCH_NOTHING
        self.remaining += await steps.finish(pattern)
        return self._report(erased)

    def _steps_in(self, workspace_id: str) -> EraseSteps:
        caller = self.steps.caller
        grant = caller.grant.model_copy(update={"workspace_id": workspace_id})
        return EraseSteps(self.steps.resources, replace(caller, grant=grant))

    async def _find_copies(self, others: Sequence[str]) -> dict[str, set[int]]:
        """Return the ids of this workspace's copies, and of their copies, by workspace."""
        promotions, own = dict[str, list[copies.Promotion]](), self.steps.caller.grant.workspace_id
        for other in others:
            try:
                promotions[other] = await self._steps_in(other).read(copies.promotions)
            except MemhostError as error:
                self.out_of_reach.append(f"any promoted copies in {other}, since {error.message}")
        return copies.descendants(own, promotions)

    async def _from_copies(self, found: dict[str, set[int]], original: Erased) -> None:
        # Copies of copies go first, since renaming a copy loses the way to them.
        for other, record_ids in reversed(found.items()):
            there = self._steps_in(other)
            plan = partial(copies.plan, record_ids, self.target, original)
            may_erase = _may_erase_in(self.steps.caller.grant, other)
            try:
                erased = await _rehearse(there, plan)
                if erased.records and may_erase and not self.request.dry_run:
                    erased = await self._erase_copies(there, plan)
            except MemhostError as error:
                self.remaining.append(f"promoted copies in {other}, since {error.message}")
                continue
            if may_erase:
                self.copies += [f"{other}: {name}" for name in erased.records.values()]
                self.kept += [f"{other}: {name}" for name in erased.kept]
            elif erased.records:
                copied = f"promoted copies in {other}: {len(erased.records):,}"
                self.out_of_reach.append(f"{copied}. This caller may only read there")

    async def _erase_copies(self, there: EraseSteps, plan: Plan) -> Erased:
        erased = Erased(there.counts)
        await _begin(there)
        async with there.holding():
            await there.apply(await there.read(lambda tx: plan(tx, erased)))
            places = await there.finish()
            if await there.read(lambda tx: plan(tx, Erased())):
                places.append("promoted copies that were written since; erase again")
        self.remaining += [f"{there.caller.grant.workspace_id}: {place}" for place in places]
        return erased

    async def _from_hook_notes(self, counts: Counter[str]) -> None:
        resources, caller = self.steps.resources, self.steps.caller

        def remove() -> None:
            notes, workspace_id = resources.hook_notes, caller.grant.workspace_id
            try:
                for note in notes.holding(workspace_id, self.target.shows_in):
                    if not self.request.dry_run:
                        note.unlink(missing_ok=True)
                    counts["hook_notes"] += 1
            except OSError as error:
                self.remaining.append(f"the hooks' notes in the data folder: {error.strerror}")

        await resources.run(remove, caller.correlation_id)

    def _report(self, erased: Erased) -> EraseReport:
        dry_run, store = self.request.dry_run, self.steps.resources.store
        self.remaining += [
            f"{name} and any copies of it, since its history was pruned; check them, and erase the "
            "Worker's words by their text"
            for name in dict.fromkeys(erased.unsure)
        ]
        # Whether there are any is not looked up, so that the report tells nothing about them.
        unseen = [] if "*" in self.steps.caller.grant.reach else [_UNSEEN_COPIES]
        return EraseReport(
            dry_run=dry_run,
            counts=+erased.counts,
            records=[name for _, name in sorted(erased.records.items())],
            kept=erased.kept + self.kept,
            verified=not dry_run and not self.remaining,
            remaining=self.remaining,
            out_of_reach=[
                *self.out_of_reach,
                *unseen,
                *([_IN_TOKENS] if self.request.person else []),
                *_OUT_OF_REACH,
                *store.keeps_deleted_data_in,
            ],
            matched=[word for word, _ in Counter(erased.matched).most_common(_WORDS_LISTED)],
            copies=self.copies,
        )


async def _rehearse(steps: EraseSteps, plan: Plan) -> Erased:
    """Apply a plan to a throwaway copy of the workspace, which takes no lock."""

    def rehearse() -> Erased:
        resources, erased = steps.resources, Erased(matched=Counter())
        with empty_database("workspace", 0) as scratch:
            with resources.store.snapshot(steps.caller.grant.workspace_id) as tx:
                tasks, scratch.now = plan(tx, erased), tx.now
                scratch.execute("DELETE FROM state")
                for table, columns in backup_file.layout("workspace").items():
                    if tasks and table != "vectors":
                        backup_file.copy(tx, scratch, table, columns)
            for task in tasks:
                task(resources.context(scratch, steps.caller))
        return erased

    return await steps.resources.run(rehearse, steps.caller.correlation_id)
