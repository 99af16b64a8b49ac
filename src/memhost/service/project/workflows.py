"""Read and write workflows: the team's procedures, each with a line on when to follow it."""

from memhost.notes.front_matter import Note
from memhost.service.context import OperationContext
from memhost.service.project import storage
from memhost.service.records import revisions
from memhost.service.records.reader import StoredRecord
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.project import Named, Workflow, WorkflowHead, WriteWorkflow

_DEFAULTS = {"description": "", "model_invokation": False, "user_invocable": True, "requires": []}


def list_workflows(ctx: OperationContext, request: PageRequest) -> Page[WorkflowHead]:
    return storage.list_page(ctx.tx, "workflow", [], request, _head)


def show(ctx: OperationContext, request: Named) -> Workflow:
    return _reply(ctx.records.get("workflow", request.id), [])


def write(ctx: OperationContext, request: WriteWorkflow) -> Workflow:
    request, warnings = storage.redacted(ctx, request)
    before = revisions.get_or_blank(ctx, "workflow", request.id)
    revisions.check_revision(before, request.expected_revision)
    if before.deleted and not (request.description and request.text):
        raise MemhostError(Code.INVALID_REQUEST, "a new workflow needs `description` and `text`")
    values = _DEFAULTS | before.note.front_matter | storage.given(request, *_DEFAULTS)
    body = before.note.body if request.text is None else request.text
    record, more = storage.save(ctx, before, Note(values, body).render(), "workflow.write")
    return _reply(record, warnings + more)


def _head(workflow: StoredRecord) -> WorkflowHead:
    def flag(key: str) -> bool:
        return (workflow.note.text(key) or str(_DEFAULTS[key])).lower() == "true"

    return WorkflowHead(
        **storage.head(workflow),
        description=workflow.note.text("description") or "",
        model_invokation=flag("model_invokation"),
        user_invocable=flag("user_invocable"),
        requires=storage.ids_in(workflow.note, "requires"),
    )


def _reply(workflow: StoredRecord, warnings: list[str]) -> Workflow:
    return Workflow(**dict(_head(workflow)), text=workflow.note.body, warnings=warnings)
