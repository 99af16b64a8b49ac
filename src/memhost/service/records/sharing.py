"""Between workspaces: listing them, a workspace's parent, and promoting a record."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.recall import stats
from memhost.service.records import operations, revisions, sources
from memhost.service.records.reader import Evidence, StoredRecord
from memhost.service.search.scope import ReadScope
from memhost.types.base import PageRequest, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import ObservationName, StoredObservation
from memhost.types.records import ReadRequest, Record, WrittenRecord
from memhost.types.sharing import ListedWorkspace, Parent, ParentRequest, PromoteRequest, Workspaces
from memhost.types.stats import ContentTotals

MOST_ANCESTORS = 8


def list_workspaces(reach: ReadScope, request: PageRequest) -> Workspaces:
    start, names = int(request.cursor or 0), reach.expand(["*"])
    items = [_listed(reach, name) for name in names[start : start + request.limit]]
    layers = Counter(stats.holdings({}).layers)
    for item in items:
        layers.update(item.layers)
    return Workspaces(
        items=items,
        next_cursor=str(start + request.limit) if names[start + request.limit :] else None,
        totals=ContentTotals(layers=layers, total=layers.total()),
    )


def _listed(reach: ReadScope, workspace_id: str) -> ListedWorkspace:
    """One that is damaged must not hide the others."""
    try:
        with reach.open(workspace_id) as ctx:
            parent, kinds = ctx.tx.value("SELECT parent FROM state"), stats.kinds_in(ctx.tx)
    except MemhostError as error:
        if error.code != Code.STORE_UNREADABLE:
            raise
        nothing = dict(stats.holdings({}))
        return ListedWorkspace(**nothing, workspace_id=workspace_id, problem=error.message)
    return ListedWorkspace(**dict(stats.holdings(kinds)), workspace_id=workspace_id, parent=parent)


def read(reach: ReadScope, request: ReadRequest) -> Record:
    with reach.open(workspace_id := request.from_workspace or reach.own) as ctx:
        record = operations.read(ctx, request)
    if request.revision is None:
        reach.reads.append((workspace_id, record.kind, record.slug))
    return record


def read_observation(reach: ReadScope, request: ObservationName) -> StoredObservation:
    with reach.open(request.from_workspace or reach.own) as ctx:
        return observations.get(ctx.tx, request.observation_id)


def check_ancestry(reach: ReadScope, parent: str) -> None:
    """Past the caller's own reach too, since a cycle may lead through any workspace."""
    if not covers(reach.caller.grant.reach, parent) or not reach.holds(parent):
        message = f"this caller has no access to a workspace {parent} in this store"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    ancestor: str | None = parent
    for _ in range(MOST_ANCESTORS):
        if not ancestor:
            return
        if ancestor == reach.own:
            message = f"{parent} is or inherits from {reach.own}, so that would be a cycle"
            raise MemhostError(Code.INVALID_REQUEST, message)
        with reach.store.snapshot(ancestor) as tx:
            ancestor = tx.value("SELECT parent FROM state")
    if ancestor:
        message = f"a workspace may have {MOST_ANCESTORS} ancestors, and that would be more"
        raise MemhostError(Code.INVALID_REQUEST, message)


def set_parent(ctx: OperationContext, request: ParentRequest) -> Parent:
    ctx.tx.execute("UPDATE state SET parent = ?", request.parent)
    audit.record(ctx, "workspace.set_parent", subject=request.parent)
    return Parent(parent=request.parent)


@dataclass(frozen=True)
class Original:
    record: StoredRecord
    evidence: list[Evidence]


def original_of(reach: ReadScope, request: PromoteRequest) -> Original:
    if request.from_workspace == reach.own:
        raise MemhostError(Code.INVALID_REQUEST, "the record is in that workspace already")
    with reach.open(request.from_workspace) as ctx:
        record = ctx.records.get(request.kind, request.slug)
        if record.status == "replaced":
            message = "the record was replaced; promote the one that took its place"
            raise MemhostError(Code.INVALID_REQUEST, message)
        return Original(record, ctx.records.evidence(record))


def _gist(record: StoredRecord) -> tuple[bytes, dict[str, Any]]:
    """Front matter counts: it holds the status, and all of a schema."""
    return record.digest, record.note.metadata | {"promoted_from": None}


def promote(original: Original, ctx: OperationContext, request: PromoteRequest) -> WrittenRecord:
    """The copy keeps its date and its quotes, and each quote says where it was said."""
    theirs, own = original.record, revisions.get_or_blank(ctx, request.kind, request.slug)
    differs = not own.deleted and not own.is_blank_summary and _gist(own) != _gist(theirs)
    if differs and not request.replace:
        message = "this workspace has another record of that name; `replace` overwrites it"
        raise MemhostError(Code.REVISION_CONFLICT, message)
    origin = f"{request.from_workspace}, revision {theirs.revision}"
    content = theirs.note.with_values({"promoted_from": origin}).render()
    if own.deleted or own.digest != theirs.digest:
        # The quotes of what it replaces are no evidence for it.
        own = replace(own, life=own.revision, support=0)
        own = replace(own, claimed_at=theirs.claimed_at, claimed_offset=theirs.claimed_offset)
    copy, warnings = revisions.save(ctx, own, content, "memory.promote", dated=True)
    there = {"workspace_id": request.from_workspace}
    evidence = [
        Evidence(source if source.workspace_id else source.model_copy(update=there), at)
        for source, at in original.evidence
    ]
    known = ctx.records.sources(copy)
    sources.add(ctx.tx, copy, [one for one in evidence if one.source not in known], None)
    return operations.written(
        ctx, ctx.records.get(copy.kind, copy.slug), "memory.promote", warnings
    )
