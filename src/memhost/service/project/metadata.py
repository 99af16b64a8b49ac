"""A workspace's metadata, which is the front matter of one document."""

from memhost.notes.front_matter import Note
from memhost.service.call import Call
from memhost.service.project import filing
from memhost.service.records import revisions
from memhost.service.records.reader import Shelved
from memhost.types.base import Empty
from memhost.types.project import METADATA_SLUG, SetMetadata, WorkspaceMetadata

_BODY = "This workspace's metadata.\n"  # a record cannot be empty, and the metadata may be


def show(call: Call, _: Empty) -> WorkspaceMetadata:
    return _reply(call, next(iter(filing.named(call.tx, "document", [METADATA_SLUG])), None), [])


def update(call: Call, request: SetMetadata) -> WorkspaceMetadata:
    request, warnings = filing.redacted(call, request)
    before = revisions.get_or_blank(call, "document", METADATA_SLUG)
    revisions.check_revision(before, request.expected_revision)
    note = Note(before.note.front_matter, before.note.body or _BODY).with_values(request.metadata)
    record, more = filing.save(call, before, note.render(), "workspace.set_metadata")
    return _reply(call, record, warnings + more)


def _reply(call: Call, record: Shelved | None, warnings: list[str]) -> WorkspaceMetadata:
    return WorkspaceMetadata(
        workspace_id=call.grant.workspace_id,
        metadata=filing.as_json(record.note.front_matter) if record else {},
        revision=record.revision if record else 0,
        warnings=warnings,
    )
