"""Read and write objectives: the team's goals, each with its linked tickets."""

from memhost.notes.front_matter import Note
from memhost.notes.lint import KINDS_WITH_A_STATE
from memhost.service.context import OperationContext
from memhost.service.project import queries, storage
from memhost.service.records import revisions
from memhost.service.records.reader import StoredRecord
from memhost.store.transaction import Transaction
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.project import ListObjectives, Named, Objective, ObjectiveHead, WriteObjective

_LINKS, _FIRST_STATE = "linked_tickets", KINDS_WITH_A_STATE["objective"]


def list_objectives(ctx: OperationContext, request: ListObjectives) -> Page[ObjectiveHead]:
    conditions = [storage.having("state", request.state)] if request.state else []
    return storage.list_page(ctx.tx, "objective", conditions, request, _head)


def show(ctx: OperationContext, request: Named) -> Objective:
    return _reply(ctx.tx, ctx.records.get("objective", request.id), [])


def write(ctx: OperationContext, request: WriteObjective) -> Objective:
    request, warnings = storage.redacted(ctx, request)
    before = revisions.get_or_blank(ctx, "objective", request.id)
    revisions.check_revision(before, request.expected_revision)
    if before.deleted and not request.title:
        raise MemhostError(Code.INVALID_REQUEST, "a new objective needs a `title`")
    if len(storage.by_slugs(ctx.tx, "ticket", request.link)) < len(request.link):
        raise MemhostError(Code.NOT_FOUND, "`link` names a ticket that does not exist")
    note = Note({"title": "", "state": _FIRST_STATE}, "") if before.deleted else before.note
    linked = dict.fromkeys([*storage.ids_in(note, _LINKS), *request.link])
    links = {_LINKS: [slug for slug in linked if slug not in request.unlink]}
    values = note.front_matter | storage.given(request, "title", "state") | links
    body = note.body if request.description is None else request.description
    record, more = storage.save(ctx, before, Note(values, body).render(), "objective.write")
    return _reply(ctx.tx, record, warnings + more)


def _head(objective: StoredRecord) -> ObjectiveHead:
    return ObjectiveHead(
        **storage.head(objective),
        state=objective.note.text("state") or _FIRST_STATE,
        linked_tickets=storage.ids_in(objective.note, _LINKS),
    )


def _reply(tx: Transaction, objective: StoredRecord, warnings: list[str]) -> Objective:
    head = _head(objective)
    tickets = [queries.head(tx, one) for one in storage.by_slugs(tx, "ticket", head.linked_tickets)]
    return Objective(
        **dict(head), description=objective.note.body, tickets=tickets, warnings=warnings
    )
