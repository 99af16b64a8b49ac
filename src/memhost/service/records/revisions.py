"""Save and delete records. Every change, whoever makes it, goes through this module."""

from dataclasses import replace

from memhost.notes.facets import facets_of
from memhost.notes.front_matter import Note, normalize
from memhost.notes.lint import lint, replacement_of, status_of, title_of
from memhost.notes.slugs import target_key
from memhost.redaction.fields import redaction_warnings
from memhost.service.context import OperationContext
from memhost.service.records.reader import COLUMNS, RecordReader, StoredRecord, body_digest, row_of
from memhost.service.records.summary import without_digest
from memhost.service.schemas import enforcement
from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import STATEMENT_KINDS, Kind, Origin


def check_revision(record: StoredRecord | None, expected: int | None) -> None:
    current = record.revision if record and not record.deleted else 0
    if expected is not None and expected != current:
        state = f"is at revision {current}" if current else "does not exist"
        message = f"the record {state}, but revision {expected} was expected; read it again"
        raise MemhostError(Code.REVISION_CONFLICT, message)


def check_size(ctx: OperationContext, content: str) -> None:
    limit = ctx.config.limits.record_characters
    if len(content) > limit:
        raise MemhostError(Code.LINT_FAILED, f"a record has at most {limit} characters")


def duplicate_warnings(ctx: OperationContext, record: StoredRecord) -> list[str]:
    same = ctx.records.with_body(record.note.body) if record.note.body.strip() else []
    return [f"it repeats {other.name}" for other in same if other.id != record.id]


def get_or_blank(ctx: OperationContext, kind: Kind, slug: str) -> StoredRecord:
    """Return the live record of this name, or a blank one to write under the name."""
    record = ctx.records.find(kind, slug)
    if record and not record.deleted:
        return record
    if ctx.redactor.redact(slug).count:
        raise MemhostError(Code.LINT_FAILED, "the slug holds a secret or a host path")
    if record:
        revision = record.revision
        return StoredRecord(record.id, kind, slug, revision, life=revision, created_at=ctx.tx.now)
    record_id = ctx.tx.value("SELECT coalesce(max(id), 0) + 1 FROM records")
    return StoredRecord(record_id, kind, slug, created_at=ctx.tx.now)


def save(
    ctx: OperationContext,
    before: StoredRecord,
    content: str,
    action: str,
    run_id: str | None = None,
    origin: Origin | None = None,
    *,
    dated: bool = False,
    lenient: bool = False,
) -> tuple[StoredRecord, list[str]]:
    """Redact, lint, store and index a new revision. Return it with its warnings.

    Directly written new text is dated now, unless `dated`. If `lenient`, content that a schema
    would refuse is stored with a warning.
    """
    check_size(ctx, content)
    content = normalize(content)
    if before.kind == "summary":
        content = without_digest(content)
    redacted = ctx.redactor.redact(content)
    linted = lint(before.kind, before.slug, redacted.text)
    after = replace(
        before,
        deleted=False,
        title=title_of(linted.note, before.slug),
        status=status_of(linted.note),
        replaced_by=replacement_of(linted.note),
        origin=origin or ("pipeline" if run_id else "direct"),
        digest=body_digest(linted.note.body),
        content=linted.content,
    )
    warnings = redaction_warnings(redacted.count) + linted.warnings
    if before.kind in ("knowledge", "schema") and not lenient:
        linted.note.check_times()
    if not after.is_blank_summary:
        # A record that is older than its schema can still be retired.
        retired = after.status == "replaced" != before.status and after.digest == before.digest
        lenient = lenient or (retired and after.kind != "schema")
        warnings += enforcement.check(ctx.records, after.kind, linted.note, lenient=lenient)
    if not run_id and not dated and after.digest != before.digest:
        after = replace(after, claimed_at=ctx.tx.now, claimed_offset=0)
    after = _add_revision(ctx, after, action, run_id)
    search.index_records(ctx.tx, [index_row(after, linted.note)])
    if after.kind == "schema":
        warnings += enforcement.consequences(ctx.tx, before, after)
    return after, warnings


def index_row(record: StoredRecord, note: Note) -> search.RecordText:
    title = " ".join([record.title, record.slug, *note.tags, *note.aliases])
    is_claim = record.kind in STATEMENT_KINDS
    facets = facets_of(record.kind, record.slug, note)
    links = [(one.type, one.target, target_key(one.target)) for one in note.relations]
    return search.RecordText(record.id, title, note.body, is_claim, facets, links)


def remove(
    ctx: OperationContext, record: StoredRecord, action: str, run_id: str | None = None
) -> StoredRecord:
    """Delete a record by adding a revision, so that the deletion can be undone."""
    return _add_revision(ctx, replace(record, deleted=True), action, run_id)


def _add_revision(
    ctx: OperationContext, record: StoredRecord, action: str, run_id: str | None
) -> StoredRecord:
    tx, grant = ctx.tx, ctx.grant
    if record.revision:
        search.unindex_record(tx, record.id)
    record = replace(record, revision=record.revision + 1, updated_at=tx.now)
    if record.revision == 1:
        tx.insert(f"records ({', '.join(COLUMNS)})", [row_of(record)])
    else:
        updates = ", ".join(f"{column} = ?" for column in COLUMNS[3:])
        tx.execute(f"UPDATE records SET {updates} WHERE id = ?", *row_of(record)[3:], record.id)
    what = (record.id, record.revision, record.life, action, record.deleted, record.content)
    tx.insert(
        """revisions (record_id, revision, life, action, deleted, content,
                      origin, at, runtime_id, worker_id, run_id)""",
        [(*what, record.origin, tx.now, grant.runtime_id, grant.worker_id, run_id)],
    )
    return record


def check_replacement(tx: Transaction, record: StoredRecord) -> None:
    """Raise `lint_failed` unless `replaced_by` names a record and its chain ends."""
    reader = RecordReader(tx)
    if record.replaced_by and reader.replacement(record) is None:
        message = "`replaced_by` names no record; give a slug of the same kind, or `kind:slug`"
        raise MemhostError(Code.LINT_FAILED, message)
    if reader.leads_back(record):
        raise MemhostError(Code.LINT_FAILED, "`replaced_by` leads back to the record itself")
