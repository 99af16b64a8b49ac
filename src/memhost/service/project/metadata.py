"""Read and update a workspace's metadata, which is the front matter of one document."""

from memhost.notes.front_matter import Note
from memhost.service.context import OperationContext
from memhost.service.project import storage
from memhost.service.records import revisions
from memhost.service.records.reader import StoredRecord
from memhost.types.base import Empty
from memhost.types.project import METADATA_SLUG, SetMetadata, WorkspaceMetadata

_BODY = "This workspace's metadata.\n"  # a record cannot be empty, and the metadata may be


def show(ctx: OperationContext, _: Empty) -> WorkspaceMetadata:
    return _reply(ctx, next(iter(storage.by_slugs(ctx.tx, "document", [METADATA_SLUG])), None), [])


def update(ctx: OperationContext, request: SetMetadata) -> WorkspaceMetadata:
    request, warnings = storage.redacted(ctx, request)
    before = revisions.get_or_blank(ctx, "document", METADATA_SLUG)
    revisions.check_revision(before, request.expected_revision)
    note = Note(before.note.front_matter, before.note.body or _BODY).with_values(request.metadata)
    record, more = storage.save(ctx, before, note.render(), "workspace.set_metadata")
    return _reply(ctx, record, warnings + more)


def _reply(
    ctx: OperationContext, record: StoredRecord | None, warnings: list[str]
) -> WorkspaceMetadata:
    return WorkspaceMetadata(
        workspace_id=ctx.grant.workspace_id,
        metadata=storage.as_json(record.note.front_matter) if record else {},
        revision=record.revision if record else 0,
        warnings=warnings,
    )
