"""Serve what crosses workspaces: listing, reading from another, parents and promotion."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.provenance.erasure import progress
from memhost.service.recall import stats
from memhost.service.records import operations, revisions, sources
from memhost.service.records.reader import Evidence, StoredRecord
from memhost.service.search.scope import ReadScope
from memhost.store.transaction import Transaction
from memhost.types.base import Empty, PageRequest, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import ObservationName, StoredObservation
from memhost.types.records import PromoteRequest, ReadRequest, Record, WrittenRecord
from memhost.types.status import (
    Ancestors,
    ContentTotals,
    ListedWorkspace,
    Parent,
    ParentRequest,
    Workspaces,
)

MAX_ANCESTORS = 8


def list_workspaces(scope: ReadScope, request: PageRequest) -> Workspaces:
    start, names = int(request.cursor or 0), scope.expand(["*"])
    items = [_listed(scope, name) for name in names[start : start + request.limit]]
    layers = Counter(stats.totals_of({}).layers)
    for item in items:
        layers.update(item.layers)
    return Workspaces(
        items=items,
        next_cursor=str(start + request.limit) if names[start + request.limit :] else None,
        totals=ContentTotals(layers=layers, total=layers.total()),
    )


def _listed(scope: ReadScope, workspace_id: str) -> ListedWorkspace:
    """Describe one workspace. A damaged one is reported, so that it cannot hide the others."""
    try:
        with scope.open(workspace_id) as ctx:
            parent, kinds = ctx.tx.value("SELECT parent FROM state"), stats.kinds_in(ctx.tx)
    except MemhostError as error:
        if error.code != Code.STORE_UNREADABLE:
            raise
        nothing = dict(stats.totals_of({}))
        return ListedWorkspace(**nothing, workspace_id=workspace_id, problem=error.message)
    return ListedWorkspace(**dict(stats.totals_of(kinds)), workspace_id=workspace_id, parent=parent)


def read(scope: ReadScope, request: ReadRequest) -> Record:
    with scope.open(workspace_id := request.from_workspace or scope.own) as ctx:
        record = operations.read(ctx, request)
    if request.revision is None:
        scope.reads.append((workspace_id, record.kind, record.slug))
    return record


def read_observation(scope: ReadScope, request: ObservationName) -> StoredObservation:
    with scope.open(request.from_workspace or scope.own) as ctx:
        return observations.get(ctx, request.observation_id)


def ancestors(scope: ReadScope, _: Empty) -> Ancestors:
    lineage = [scope.own]
    while len(lineage) <= MAX_ANCESTORS:
        with scope.open(lineage[-1]) as ctx:
            parent = ctx.tx.value("SELECT parent FROM state")
        if not parent or parent in lineage or not scope.allows(parent):
            break
        lineage.append(parent)
    return Ancestors(workspace_ids=lineage[1:])


def check_ancestry(scope: ReadScope, parent: str) -> None:
    """Refuse a cycle or too long a chain. It reads every ancestor, even those the caller cannot."""
    if not covers(scope.caller.grant.reach, parent) or not scope.holds(parent):
        message = f"this caller has no access to a workspace {parent} in this store"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    ancestor: str | None = parent
    for _ in range(MAX_ANCESTORS):
        if not ancestor:
            return
        if ancestor == scope.own:
            message = f"{parent} is or inherits from {scope.own}, so that would be a cycle"
            raise MemhostError(Code.INVALID_REQUEST, message)
        with scope.store.snapshot(ancestor) as tx:
            ancestor = tx.value("SELECT parent FROM state")
    if ancestor:
        message = f"a workspace may have {MAX_ANCESTORS} ancestors, and that would be more"
        raise MemhostError(Code.INVALID_REQUEST, message)


def set_parent(ctx: OperationContext, request: ParentRequest) -> Parent:
    ctx.tx.execute("UPDATE state SET parent = ?", request.parent)
    audit.record(ctx, "workspace.set_parent", subject=request.parent)
    return Parent(parent=request.parent)


@dataclass(frozen=True)
class Original:
    record: StoredRecord
    evidence: list[Evidence]
    erasures: int


def original_of(scope: ReadScope, request: PromoteRequest) -> Original:
    if request.from_workspace == scope.own:
        raise MemhostError(Code.INVALID_REQUEST, "the record is in that workspace already")
    with scope.open(request.from_workspace) as ctx:
        record = ctx.records.get(request.kind, request.slug)
        if record.status == "replaced":
            message = "the record was replaced; promote the one that took its place"
            raise MemhostError(Code.INVALID_REQUEST, message)
        if record.status == "proposed":
            raise MemhostError(Code.INVALID_REQUEST, "the record is a proposal; approve it first")
        erasures = ctx.tx.value("SELECT erasures FROM state")
        return Original(record, ctx.records.evidence(record), erasures)


def require_not_erased(tx: Transaction, original: Original) -> None:
    """Check the original's workspace, since an erase there may already have looked for copies."""
    if progress.is_unfinished(tx) or tx.value("SELECT erasures FROM state") != original.erasures:
        message = "an erase has begun in the original's workspace; retry when it has finished"
        raise MemhostError(Code.STORE_UNAVAILABLE, message)


def _comparable(record: StoredRecord) -> tuple[bytes, dict[str, Any]]:
    """Return the body's digest and the front matter, which holds the status and any schema."""
    return record.digest, record.note.metadata | {"promoted_from": None}


def promote(original: Original, ctx: OperationContext, request: PromoteRequest) -> WrittenRecord:
    """Copy a record with its date and its quotes, each marked with its original workspace."""
    theirs, own = original.record, revisions.get_or_blank(ctx, request.kind, request.slug)
    exists = not own.deleted and not own.is_blank_summary
    if exists and _comparable(own) != _comparable(theirs) and not request.replace:
        message = "this workspace has another record of that name; `replace` overwrites it"
        raise MemhostError(Code.REVISION_CONFLICT, message)
    origin = f"{request.from_workspace}, revision {theirs.revision}"
    content = theirs.note.with_values({"promoted_from": origin}).render()
    if own.deleted or own.digest != theirs.digest:
        # The overwritten record's quotes are not evidence for the copy.
        own = replace(own, life=own.revision, support=0)
        own = replace(own, claimed_at=theirs.claimed_at, claimed_offset=theirs.claimed_offset)
    copy, warnings = revisions.save_or_propose(ctx, own, content, "memory.promote", dated=True)
    there = {"workspace_id": request.from_workspace}
    evidence = [
        Evidence(source if source.workspace_id else source.model_copy(update=there), at)
        for source, at in original.evidence
    ]
    known = ctx.records.sources(copy)
    sources.add(ctx.tx, copy, [one for one in evidence if one.source not in known], None)
    copy = ctx.records.get(copy.kind, copy.slug)
    return operations.finish_write(ctx, copy, "memory.promote", warnings)
