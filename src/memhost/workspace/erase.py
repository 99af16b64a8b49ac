"""Runs `memory.erase`: erases in one transaction, searches every table, then purges the files."""

import re
from contextlib import closing

from memhost.service import audit
from memhost.service.admin import integrity
from memhost.service.context import OperationContext
from memhost.service.provenance.erasure import by_text, by_worker, verify
from memhost.service.provenance.erasure.removal import Erased
from memhost.store import search
from memhost.store.protocol import Store
from memhost.store.sqlite.database import migrations
from memhost.text.loose_match import LooseMatcher
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.provenance import EraseReport, EraseRequest
from memhost.workspace.resources import HostResources

_OUT_OF_REACH = (
    "backups, snapshots of the disk, and blocks that the file system has freed",
    "transcripts, what agents have already recalled, and what was sent to a model's provider",
    "other workspaces, and the same thing said in other words",
)
_MATCH_NOTHING = re.compile("(?!)")


def erase(resources: HostResources, caller: Caller, request: EraseRequest) -> EraseReport:
    store, workspace_id = resources.store, caller.grant.workspace_id
    names = {name: value for name in by_worker.NAMES if (value := getattr(request, name))}
    try:
        matcher = (
            None
            if request.text is None
            else LooseMatcher(request.text, whole_words=request.whole_words)
        )
    except ValueError as error:
        raise MemhostError(Code.INVALID_REQUEST, str(error)) from None
    if not store.has(workspace_id):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    with (
        closing(store.writer(workspace_id)) as writer,
        writer.writing(create=False) as tx,
        tx.dry_run(request.dry_run),
    ):
        ctx = resources.context(tx, caller)
        erased = by_text.erase(ctx, matcher) if matcher else by_worker.erase(ctx, names)
        if not request.dry_run:
            _finish(ctx, erased)
    remaining = [] if request.dry_run else _purge_and_verify(store, workspace_id, matcher, names)
    return EraseReport(
        dry_run=request.dry_run,
        counts=+erased.counts,
        records=list(erased.records.values()),
        kept=erased.kept,
        verified=not request.dry_run and not remaining,
        remaining=remaining,
        out_of_reach=[*_OUT_OF_REACH, *store.keeps_deleted_data_in],
    )


def _finish(ctx: OperationContext, erased: Erased) -> None:
    tx = ctx.tx
    if +erased.counts:
        # Revoke the lease and lock: a running engine has read the text, and would write it again.
        for table in ("lease", "claim"):
            tx.execute(f"DELETE FROM {table}")
        tx.execute(f"UPDATE state SET erasures = erasures + 1, {integrity.RECOUNT}")
    # Compact even if no row matched: the index keeps terms of turns that retention has removed.
    for index in (search.EVERYTHING, search.STATEMENTS):
        tx.full_text.compact(index)
    audit.record(ctx, by_worker.ACTION, counts=+erased.counts)


def _purge_and_verify(
    store: Store, workspace_id: str, matcher: LooseMatcher | None, names: dict[str, str]
) -> list[str]:
    pattern = matcher.in_a_file if matcher else by_worker.signature(names)
    with store.snapshot(workspace_id) as tx:
        residue = verify.of_text(tx, matcher) if matcher else verify.of_worker(tx, pattern.search)
    remaining = [
        f"rows of `{table}`: {count:,}. They may have been written since; erase again"
        for table, count in (+residue.rows).items()
    ]
    # The purge rebuilds the file from its rows. If those match, a byte scan tells nothing more.
    if remaining or residue.by_chance or any(map(pattern.search, migrations("workspace"))):
        pattern = _MATCH_NOTHING
    return remaining + store.purge(workspace_id, pattern)
