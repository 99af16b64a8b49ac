"""The handler table: for every operation, its function, where it runs and what it affects.

`dispatch.py` explains the kinds of row. Operations of several steps are defined above the table.
"""

from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

from memhost.engines.rules.consolidator import contradicted_by
from memhost.engines.rules.extractor import removals_in
from memhost.service import audit
from memhost.service.admin import integrity, status
from memhost.service.authority import inbox
from memhost.service.context import OperationContext
from memhost.service.ingest import bookmarks, interactions, observations
from memhost.service.learning import remarks
from memhost.service.merging import records as merging
from memhost.service.merging import turn_export, turns
from memhost.service.project import metadata, objectives, queries, tickets, workflows
from memhost.service.provenance import undo, why
from memhost.service.recall import context, names, stats, suggestions, timeline
from memhost.service.records import import_export, pruning, rendering, sharing
from memhost.service.records import operations as records
from memhost.service.schemas import graph, reports
from memhost.service.search import hits
from memhost.service.staging import budget, consolidation, entries, leases, tidy
from memhost.service.workers import directory, messages
from memhost.types import operations as op
from memhost.types.base import Empty, Page, Write
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.merging import MergedTurn, MergeTurnsRequest
from memhost.types.provenance import EraseReport, EraseRequest
from memhost.types.records import PromoteRequest, PruneReport, PruneRequest, WrittenRecord
from memhost.types.reflection import SubmitReflectionRequest, SubmittedReflection
from memhost.types.status import Events, EventsRequest, Parent, ParentRequest, Stats, StatsRequest
from memhost.workspace import additions, admin, deliveries, erase, reflections
from memhost.workspace.actor import WorkspaceActor
from memhost.workspace.deliveries import delivering
from memhost.workspace.dispatch import (
    AsSearch,
    InActor,
    InReadScope,
    InSteps,
    InThread,
    InTransaction,
    OnSnapshot,
)
from memhost.workspace.registry import ActorRegistry, Handler, Handlers


async def _wait_for_events(
    registry: ActorRegistry, caller: Caller, request: EventsRequest
) -> Events:
    return await registry.events.serve(caller, request)


async def _stats(registry: ActorRegistry, caller: Caller, request: StatsRequest) -> Stats:
    """Add the counts that this host has not saved yet to the stored ones."""
    resources = registry.resources
    unsaved = resources.read_stats.unsaved(caller.grant.workspace_id)
    return await resources.read(caller, lambda ctx: stats.stats(ctx, request, unsaved), slow=True)


async def _submit_reflection(
    registry: ActorRegistry, caller: Caller, request: SubmitReflectionRequest
) -> SubmittedReflection:
    """Check the candidates on a snapshot, then stage those that pass."""
    try:
        stage = await reflections.prepare_submit(registry.resources, caller, request)
    except MemhostError as error:
        # An erase may have voided the id since an earlier attempt, whose reply is stored.
        is_void = error.code == Code.NOT_FOUND
        if not (is_void and request.idempotency_key and await registry.exists(caller)):
            raise
        stage = _raising(error)
    write = InTransaction(op.SUBMIT_REFLECTION, stage, stages=True)
    return await write.serve(registry, caller, request)


async def _promote(
    registry: ActorRegistry, caller: Caller, request: PromoteRequest
) -> WrittenRecord:
    """Read the record in the other workspace, then write the copy."""
    try:
        original = await registry.reads.read(
            caller, lambda scope: sharing.original_of(scope, request)
        )
    except MemhostError as error:
        # The original may have gone since an earlier attempt, whose reply is stored.
        is_gone = error.code in (Code.NOT_FOUND, Code.INVALID_REQUEST)
        if not (is_gone and request.idempotency_key and await registry.exists(caller)):
            raise
        return await InTransaction(op.PROMOTE, _raising(error)).serve(registry, caller, request)

    def promote(ctx: OperationContext, _: PromoteRequest) -> WrittenRecord:
        with registry.resources.store.snapshot(request.from_workspace) as tx:
            sharing.require_not_erased(tx, original)
        return sharing.promote(original, ctx, request)

    return await InTransaction(op.PROMOTE, promote).serve(registry, caller, request)


def _raising(error: MemhostError) -> Callable[[OperationContext, Any], NoReturn]:
    def fail(_ctx: OperationContext, _request: Any) -> NoReturn:
        raise error

    return fail


async def _set_parent(registry: ActorRegistry, caller: Caller, request: ParentRequest) -> Parent:
    """Check for a cycle before and after: another caller may close it from the other end."""
    write, parent = InTransaction(op.SET_PARENT, sharing.set_parent), request.parent
    if not parent:
        return await write.serve(registry, caller, request)

    async def check() -> None:
        await registry.reads.read(caller, lambda scope: sharing.check_ancestry(scope, parent))

    await check()
    reply = await write.serve(registry, caller, request)
    try:
        await check()
    except MemhostError as error:
        if error.code == Code.INVALID_REQUEST:
            await write.serve(registry, caller, ParentRequest(parent=None))
        raise
    return reply


async def _merge_turns(
    registry: ActorRegistry, caller: Caller, request: MergeTurnsRequest
) -> Page[MergedTurn]:
    """Admit the turns in a thread, then store them."""
    resources = registry.resources
    limits, redactor = resources.config.limits, resources.redactor
    admit = partial(turns.admit_all, caller.grant, request, limits, redactor)
    arrivals = await resources.in_thread(admit, caller, slow=True)

    def merge(ctx: OperationContext, _: MergeTurnsRequest) -> Page[MergedTurn]:
        return turns.merge(ctx, arrivals, removals_in)

    write = InTransaction(op.MERGE_TURNS, merge, adds_work=True, texts=lambda _: ())
    return await write.serve(registry, caller, request)


async def _prune(registry: ActorRegistry, caller: Caller, request: PruneRequest) -> PruneReport:
    """Take one transaction for each step, so that other writes get their turns."""
    if not await registry.exists(caller):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    resources, progress = registry.resources, pruning.Pruning(request)
    if request.dry_run:
        while not progress.done:
            await resources.read(caller, progress.step)
    else:
        with registry.actor(caller.grant.workspace_id) as actor:
            while not progress.done:
                await actor.committer.transact(caller, progress.step)
            actor.pipeline.look_for_work()
    return await resources.read(caller, progress.report)


async def _erase(registry: ActorRegistry, caller: Caller, request: EraseRequest) -> EraseReport:
    return await erase.erase(registry.resources, caller, request, registry.holds)


async def _delete_workspace(registry: ActorRegistry, caller: Caller, request: Write) -> Empty:
    reply = await InThread(op.DELETE_WORKSPACE, admin.delete).serve(registry, caller, request)
    await registry.close_deleted(caller)
    return reply


def table(rows: Iterable[Handler]) -> Handlers:
    """Index the rows by operation. Raise `LookupError` unless each operation has exactly one."""
    handlers: Handlers = {}
    for row in rows:
        if handlers.setdefault(row.operation, row) is not row:
            raise LookupError(f"{row.operation.name} has two rows in workspace/handlers.py")
    if missing := [name for name, one in op.OPERATIONS.items() if one not in handlers]:
        raise LookupError(f"add a row to workspace/handlers.py for: {', '.join(missing)}")
    return handlers


HANDLERS = table(
    [
        # Observations
        InActor(op.PUSH, WorkspaceActor.push),
        InActor(op.PUSH_BATCH, WorkspaceActor.push_batch),
        InActor(op.INTERACTION, WorkspaceActor.record_interaction),
        OnSnapshot(op.BOOKMARK, bookmarks.last_saved),
        OnSnapshot(op.BOOKMARKS, bookmarks.all_saved),
        OnSnapshot(op.OBSERVATIONS, observations.list_observations),
        InReadScope(op.OBSERVATION, sharing.read_observation),
        InSteps(op.MERGE_TURNS, _merge_turns),
        OnSnapshot(op.EXPORT_TURNS, turn_export.export),
        # Records
        InReadScope(op.READ, sharing.read),
        OnSnapshot(op.RENDER, rendering.render),
        OnSnapshot(op.LIST, records.list_records),
        OnSnapshot(op.HISTORY, records.history),
        InTransaction(op.WRITE, records.write, records=lambda request: [request]),
        InTransaction(op.ADD, additions.add),
        InTransaction(op.EDIT, records.edit),
        InTransaction(op.DELETE, records.delete),
        InTransaction(op.RESTORE, records.restore),
        InSteps(op.PRUNE, _prune),
        InTransaction(op.EPISODE, interactions.record_episode, texts=interactions.episode_texts),
        InTransaction(
            op.IMPORT,
            import_export.import_records,
            adds_work=True,
            records=attrgetter("records"),
        ),
        OnSnapshot(op.PREVIEW, import_export.preview),
        InTransaction(
            op.MERGE, partial(merging.merge, contradicted_by), records=attrgetter("records")
        ),
        OnSnapshot(op.PREVIEW_MERGE, partial(merging.merge, contradicted_by, dry_run=True)),
        OnSnapshot(op.EXPORT, import_export.export),
        # Recall
        AsSearch(op.QUERY, hits.query),
        AsSearch(op.CONTEXT, context.context),
        AsSearch(op.SUGGESTIONS, suggestions.suggestions),
        AsSearch(op.INDEX, timeline.index),
        InReadScope(op.TIMELINE, timeline.timeline),
        OnSnapshot(op.NAMES, names.names),
        OnSnapshot(op.REMARKS, remarks.list_remarks),
        InSteps(op.STATS, _stats),
        # Reflection
        OnSnapshot(op.NEXT_REFLECTION, reflections.next_reflection),
        InSteps(op.SUBMIT_REFLECTION, _submit_reflection),
        InTransaction(op.REMEMBER, reflections.remember, stages=True),
        # Staging and the pipeline
        InActor(op.ACQUIRE, WorkspaceActor.acquire_lease),
        InTransaction(op.RENEW, leases.renew),
        InActor(op.RELEASE, WorkspaceActor.release_lease),
        InTransaction(
            op.COMMIT, consolidation.commit, frees_lease=True, records=attrgetter("changes")
        ),
        InActor(op.RUN_PIPELINE, WorkspaceActor.run_pipeline),
        InTransaction(op.CONFIGURE, budget.configure, adds_work=True),
        OnSnapshot(op.STAGING, entries.list_entries),
        InTransaction(op.DROP, entries.drop, creates=False),
        OnSnapshot(op.SET_ASIDE, entries.list_set_aside),
        OnSnapshot(op.HINTS, tidy.list_hints),
        # The inbox
        OnSnapshot(op.INBOX, partial(inbox.list_items, contradicted_by)),
        InTransaction(op.APPROVE, partial(inbox.approve, contradicted_by), creates=False),
        InTransaction(op.REJECT, inbox.reject, creates=False),
        # Provenance
        OnSnapshot(op.WHY, why.why),
        InTransaction(op.UNDO, undo.undo, creates=False, adds_work=True),
        InSteps(op.ERASE, _erase),
        # Workspaces
        OnSnapshot(op.DESCRIBE, status.describe),
        OnSnapshot(op.STATUS, status.status),
        OnSnapshot(op.AUDIT, audit.list_entries),
        InSteps(op.EVENTS, _wait_for_events),
        OnSnapshot(op.WORKERS, audit.list_workers),
        InReadScope(op.WORKSPACES, sharing.list_workspaces),
        InReadScope(op.ANCESTORS, sharing.ancestors),
        InSteps(op.SET_PARENT, _set_parent),
        InSteps(op.PROMOTE, _promote),
        OnSnapshot(op.CHECK, integrity.check),
        InTransaction(op.REPAIR, integrity.repair, creates=False, adds_work=True),
        InSteps(op.DELETE_WORKSPACE, _delete_workspace),
        # Workers and their messages
        OnSnapshot(op.PS, directory.ps),
        InSteps(op.STOP_WORKER, delivering(op.STOP_WORKER, partial(messages.order, "stop"))),
        InSteps(
            op.RESTART_WORKER, delivering(op.RESTART_WORKER, partial(messages.order, "restart"))
        ),
        InSteps(op.SEND, delivering(op.SEND, messages.send)),
        InSteps(op.REPORT, deliveries.report),
        InSteps(op.POLL, deliveries.poll),
        # Schemas and relations
        OnSnapshot(op.VALIDATE, reports.validate),
        OnSnapshot(op.INFER, reports.infer),
        OnSnapshot(op.DIFF, reports.diff),
        OnSnapshot(op.NOTE_TYPES, reports.note_types),
        OnSnapshot(op.LINKS, graph.links),
        # Tickets and other project records
        OnSnapshot(op.METADATA, metadata.show),
        InTransaction(op.SET_METADATA, metadata.update),
        OnSnapshot(op.TICKETS, queries.list_tickets),
        OnSnapshot(op.TICKET, queries.show),
        OnSnapshot(op.MENTIONS, queries.observations_of),
        InTransaction(op.CREATE_TICKET, tickets.create),
        InTransaction(op.EDIT_TICKET, tickets.edit),
        InTransaction(op.COMMENT, tickets.comment),
        InTransaction(op.MOVE_TICKET, tickets.move),
        InTransaction(op.RELATE, tickets.relate),
        InTransaction(op.CLAIM_TICKET, tickets.claim),
        InTransaction(op.CLAIM_NEXT, tickets.claim_next),
        InTransaction(op.RENEW_CLAIM, tickets.renew),
        InTransaction(op.RELEASE_CLAIM, tickets.release),
        InTransaction(op.REVOKE_CLAIM, tickets.revoke),
        OnSnapshot(op.OBJECTIVES, objectives.list_objectives),
        OnSnapshot(op.OBJECTIVE, objectives.show),
        InTransaction(op.WRITE_OBJECTIVE, objectives.write),
        OnSnapshot(op.WORKFLOWS, workflows.list_workflows),
        OnSnapshot(op.WORKFLOW, workflows.show),
        InTransaction(op.WRITE_WORKFLOW, workflows.write),
    ]
)
