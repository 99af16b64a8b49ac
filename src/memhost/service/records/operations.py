"""Serve the `memory.*` operations on single records."""

from dataclasses import replace
from typing import Any

from memhost.notes.authority import is_pinned_or_locked, owner_of
from memhost.notes.facets import type_of
from memhost.notes.front_matter import normalize, parse_note
from memhost.notes.lint import replacement_of, status_of, title_of
from memhost.redaction.fields import redacted_json, redaction_warnings
from memhost.redaction.rules.private import without_private
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.service.project import ticket_claims
from memhost.service.records import revision_text, revisions, summary
from memhost.service.records.reader import SELECT, StoredRecord, owner_columns
from memhost.store.transaction import Row, placeholders
from memhost.types import records
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError

_REVISION_FIELDS = [name for name in records.Revision.model_fields if name != "content"]


def read(ctx: OperationContext, request: records.ReadRequest) -> records.Record:
    if request.revision is None:
        record = ctx.records.get(request.kind, request.slug)
        return in_full(ctx, record)
    earlier = at_revision(ctx, get_even_if_deleted(ctx, request), request.revision)
    return records.Record(**_full_fields(ctx, earlier, current=False))


def in_full(ctx: OperationContext, record: StoredRecord) -> records.Record:
    return records.Record(**_full_fields(ctx, record))


def list_records(ctx: OperationContext, request: records.ListRequest) -> Page[records.RecordHead]:
    kinds = set(request.kinds or ())
    # `|| ''` avoids the index on `kind`, which would sort a whole kind for each page.
    of_kinds = f" AND kind || '' IN ({placeholders(kinds)})" if kinds else ""
    visible = ctx.viewer.records
    select = f"{SELECT} WHERE {visible.text} AND deleted = ?{of_kinds}"
    values = (*visible.values, request.deleted, *kinds)
    return page(ctx.tx, request, lambda row: head(StoredRecord(*row)), select, *values)


def history(ctx: OperationContext, request: records.HistoryRequest) -> Page[records.Revision]:
    def fields(row: Row) -> dict[str, Any]:
        return dict(zip(_REVISION_FIELDS, row, strict=True))

    select = f"SELECT {', '.join(_REVISION_FIELDS)} FROM revisions WHERE record_id = ?"
    record = get_even_if_deleted(ctx, request)
    found = page(ctx.tx, request, fields, select, record.id, key="revision")
    numbers = [one["revision"] for one in found.items] or [0]
    texts = revision_text.read(ctx.tx, record.id, numbers[0], numbers[-1])
    texts = {number: text for number, text in texts.items() if not _is_anothers(ctx, text)}
    items = [records.Revision(**one, content=texts.get(one["revision"], "")) for one in found.items]
    return Page(items=items, next_cursor=found.next_cursor)


def write(ctx: OperationContext, request: records.WriteRequest) -> records.WrittenRecord:
    _refuse_ticket(request.kind)
    record = revisions.get_or_blank(ctx, request.kind, request.slug)
    revisions.check_revision(record, request.expected_revision)
    return _save(ctx, record, request.content, "memory.write")


def edit(ctx: OperationContext, request: records.EditRequest) -> records.WrittenRecord:
    _refuse_ticket(request.kind)
    record = ctx.records.get(request.kind, request.slug)
    revisions.check_revision(record, request.expected_revision)
    content, counts = record.content, list[int]()
    if request.old is not None and request.new is not None:
        old = normalize(request.old)
        if (found := content.count(old)) != 1:
            advice = "quote more around it" if found else "read the record again"
            message = f"`old` must occur once in the record, but occurs {found} times; {advice}"
            raise MemhostError(Code.INVALID_REQUEST, message)
        # An unclosed private block must end with `new`, and not take the rest of the record.
        content = content.replace(old, without_private(request.new))
    if request.metadata:
        # Redact before YAML's quoting and folding can disguise a secret.
        values = redacted_json(request.metadata, ctx.redactor, counts)
        content = parse_note(content).with_values(values).render()
    origin: records.Origin | None = (
        "pipeline" if _is_as_learned_again(ctx, record, content) else None
    )
    edited = _save(ctx, record, content, "memory.edit", origin)
    edited.warnings[:0] = redaction_warnings(sum(counts))
    return edited


def _is_as_learned_again(ctx: OperationContext, record: StoredRecord, content: str) -> bool:
    """Return whether an edit takes back a pin or lock, which was all that anyone had changed."""
    if not is_pinned_or_locked(record.note):
        return False
    select = """SELECT max(revision) FROM revisions
                WHERE record_id = ? AND life = ? AND origin = 'pipeline'"""
    learned = ctx.tx.value(select, record.id, record.life)
    texts = revision_text.read(ctx.tx, record.id, learned, learned) if learned else {}
    return texts.get(learned) == content


def delete(ctx: OperationContext, request: records.RecordWrite) -> records.RecordHead:
    record = ctx.records.get(request.kind, request.slug)
    revisions.check_revision(record, request.expected_revision)
    if record.kind == "ticket":
        ticket_claims.check(ctx, record, None)
        ticket_claims.expire(ctx.tx, record)
    audit.record(ctx, "memory.delete", subject=record.name)
    return head(revisions.remove(ctx, record, "memory.delete"))


def restore(ctx: OperationContext, request: records.RestoreRequest) -> records.WrittenRecord:
    record = get_even_if_deleted(ctx, request)
    revisions.check_revision(replace(record, deleted=False), request.expected_revision)
    if request.revision is None and not record.deleted:
        message = "the record is not deleted; name the `revision` to go back to"
        raise MemhostError(Code.INVALID_REQUEST, message)
    if not record.deleted or request.revision not in (None, record.revision):
        _refuse_ticket(request.kind)  # a ticket can be restored only as it was when deleted
    earlier = at_revision(ctx, record, request.revision or record.revision)
    record = replace(record, life=earlier.life, support=ctx.records.support(earlier))
    return _save(ctx.for_saving(record.kind), record, earlier.content, "memory.restore")


def _refuse_ticket(kind: str) -> None:
    if kind == "ticket":
        message = "a ticket changes only by the ticket.* operations, which keep its state and claim"
        raise MemhostError(Code.INVALID_REQUEST, message)


def _save(
    ctx: OperationContext,
    before: StoredRecord,
    content: str,
    action: str,
    origin: records.Origin | None = None,
) -> records.WrittenRecord:
    record, warnings = revisions.save_or_propose(ctx, before, content, action, origin)
    return finish_write(ctx, record, action, warnings)


def finish_write(
    ctx: OperationContext, record: StoredRecord, action: str, warnings: list[str]
) -> records.WrittenRecord:
    """Check and audit a direct write that has been saved, and build its reply."""
    if action == "memory.promote":
        _refuse_ticket(record.kind)
    revisions.check_replacement(ctx.tx, record)
    audit.record(ctx, action, subject=record.name)
    warnings += revisions.duplicate_warnings(ctx, record)
    return records.WrittenRecord(**_full_fields(ctx, record), warnings=warnings)


def get_even_if_deleted(ctx: OperationContext, name: records.RecordName) -> StoredRecord:
    return ctx.records.find(name.kind, name.slug) or ctx.records.get(name.kind, name.slug)


def at_revision(ctx: OperationContext, record: StoredRecord, revision: int) -> StoredRecord:
    select = "SELECT life, at, deleted, pruned FROM revisions WHERE record_id = ? AND revision = ?"
    row = ctx.tx.row(select, record.id, revision)
    if row is None:
        raise MemhostError(Code.NOT_FOUND, f"the record has revisions 1 to {record.revision}")
    life, at, deleted, pruned = row
    if pruned:
        raise MemhostError(Code.NOT_FOUND, f"the text of revision {revision} was pruned for good")
    content = revision_text.read(ctx.tx, record.id, revision, revision)[revision]
    if _is_anothers(ctx, content):
        raise MemhostError(Code.NOT_FOUND, f"revision {revision} was another person's")
    note = parse_note(content)
    return replace(
        record,
        revision=revision,
        life=life,
        updated_at=at,
        deleted=deleted,
        content=content,
        title=title_of(note, record.slug),
        status=status_of(note),
        replaced_by=replacement_of(note),
        **owner_columns(note),
    )


def _is_anothers(ctx: OperationContext, content: str) -> bool:
    """Return whether a revision was somebody else's, as when a deleted slug is used again."""
    owner = owner_of(parse_note(content)) if ctx.viewer.author else None
    return bool(owner and ctx.viewer.is_another(owner))


def head(record: StoredRecord) -> records.RecordHead:
    return records.RecordHead(**_head_fields(record))


def _head_fields(record: StoredRecord) -> dict[str, Any]:
    fields = {name: getattr(record, name) for name in records.RecordHead.model_fields}
    return fields | {"claimed_at": record.claimed}


def _full_fields(
    ctx: OperationContext, record: StoredRecord, *, current: bool = True
) -> dict[str, Any]:
    reader, note = ctx.records, record.note
    digested = current and record.kind == "summary"
    return _head_fields(record) | {
        "type": type_of(record.kind, note),
        "tags": note.tags,
        "metadata": note.metadata,
        "content": summary.with_digest(record.content, reader) if digested else record.content,
        "sources": reader.sources(record),
        "facts": note.facts,
        "relations": note.relations,
    }
