"""Save and delete records. Every change, whoever makes it, goes through this module.

Saving has three steps. `prepare` needs no transaction, `revise` checks the result against what is
stored, and `store` writes any number of records with a fixed number of statements.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from memhost.notes.authority import owner_of, proposal_reason
from memhost.notes.facets import facets_of
from memhost.notes.front_matter import Note, normalize
from memhost.notes.lint import lint, replacement_of, status_of, title_of
from memhost.notes.slugs import MAX_LENGTH, target_key
from memhost.notes.tickets import Parts
from memhost.notes.validation import Schemas
from memhost.redaction.fields import redaction_warnings
from memhost.redaction.redactor import Redactor
from memhost.service.authority import direct_writes
from memhost.service.context import OperationContext
from memhost.service.records import quota, revision_text
from memhost.service.records.reader import (
    COLUMNS,
    RecordReader,
    StoredRecord,
    body_digest,
    owner_columns,
    row_of,
)
from memhost.service.records.summary import without_digest
from memhost.service.schemas import enforcement
from memhost.store import search
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.terms import indexable
from memhost.types.base import digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import STATEMENT_KINDS, Kind, Origin, Status

_INDEX_STEP = 8192
"""A growing ticket is indexed whole each time that it passes a multiple of this length."""


@dataclass(frozen=True, slots=True)
class Prepared:
    """A record's content, redacted and linted, with all that is derived from it."""

    content: str
    note: Note
    title: str
    status: Status
    replaced_by: str | None
    digest: bytes
    index_row: search.RecordText
    warnings: list[str]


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
    if not record and ctx.grant.author and RecordReader(ctx.tx).find(kind, slug):
        raise MemhostError(Code.REVISION_CONFLICT, "that slug is in use; choose another")
    if record and not record.deleted:
        return record
    check_slug(has_secret=bool(ctx.redactor.redact(slug).count))
    return blank(ctx.tx, kind, slug, record or last_id(ctx.tx) + 1)


def first_free(ctx: OperationContext, kind: Kind, slug: str, start: int = 1) -> StoredRecord:
    """Return a blank record under the slug, or with the first number that no record has had.

    A deleted record keeps its name, so that it can be brought back.
    """
    base, everyones = slug[: MAX_LENGTH - 8].rstrip("/.-"), RecordReader(ctx.tx)
    slugs = (f"{base}-{number}" if number > 1 else slug for number in count(start))
    return get_or_blank(ctx, kind, next(one for one in slugs if not everyones.find(kind, one)))


def check_slug(*, has_secret: bool) -> None:
    if has_secret:
        raise MemhostError(Code.LINT_FAILED, "the slug holds a secret or a host path")


def last_id(tx: Transaction) -> int:
    return int(tx.value("SELECT coalesce(max(id), 0) FROM records"))


def blank(tx: Transaction, kind: Kind, slug: str, old: StoredRecord | int) -> StoredRecord:
    """Return a blank record that follows the deleted one of this name, or has this new id."""
    if isinstance(old, int):
        return StoredRecord(old, kind, slug, created_at=tx.now)
    return StoredRecord(old.id, kind, slug, old.revision, life=old.revision, created_at=tx.now)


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
    past_quota: bool = False,
) -> tuple[StoredRecord, list[str]]:
    """Redact, lint, store and index a new revision. Return it with its warnings.

    Directly written new text is dated now, unless `dated`. If `lenient`, content that a schema
    would refuse is stored with a warning. The quota applies unless `past_quota`, or to a run.
    """
    if not run_id and not past_quota:
        quota.require_room(ctx)
    new = prepare(ctx, before.kind, before.slug, content)
    if not run_id:
        direct_writes.check(ctx, before, new.note)
        if direct_writes.overwrites_untrusted(before, new.note):  # its quotes are not evidence
            before = replace(before, life=before.revision, support=0)
    schemas = enforcement.schemas_in(ctx.records)
    origin = origin or ("pipeline" if run_id else "direct")
    after, warnings = revise(ctx.tx, before, new, schemas, origin, lenient=lenient)
    if not run_id and not dated and after.digest != before.digest:
        after = replace(after, claimed_at=ctx.tx.now, claimed_offset=0)
    vars(after)["note"] = new.note  # fills the cached property, so the reply parses nothing again
    revision_text.shorten(ctx.tx, before, after.content)
    store(ctx, [(after, new)], action, run_id)
    if after.kind == "schema":
        warnings += enforcement.consequences(ctx.tx, before, after)
    return after, warnings


def save_or_propose(
    ctx: OperationContext,
    before: StoredRecord,
    content: str,
    action: str,
    origin: Origin | None = None,
    *,
    dated: bool = False,
) -> tuple[StoredRecord, list[str]]:
    """Save a caller's own write. If it needs approval, return the proposal that it became."""
    check_size(ctx, content)
    routed = direct_writes.route(ctx, before, content)
    if routed.slug != before.slug:
        before, dated = get_or_blank(ctx, before.kind, routed.slug), False
        origin = None
    record, warnings = save(ctx, before, routed.content, action, origin=origin, dated=dated)
    return record, routed.warnings + warnings


def append(
    ctx: OperationContext, before: StoredRecord, parts: Parts, added: str, action: str
) -> tuple[StoredRecord, list[str]]:
    """Store a revision that adds redacted text to the body, and may change the front matter.

    `parts` is the content without that text. The title, tags and status must be unchanged.
    """
    tx, content = ctx.tx, parts.front_matter + parts.body + added + parts.resolution
    check_size(ctx, content)
    after = replace(
        before,
        revision=before.revision + 1,
        updated_at=tx.now,
        claimed_at=tx.now,
        claimed_offset=0,
        origin="direct",
        digest=digest(before.digest.hex(), added),
        content=content,
    )
    note, schemas = after.note, enforcement.schemas_in(ctx.records)
    warnings = enforcement.check(schemas, after.kind, note, lenient=True)
    revision_text.shorten(tx, before, content)
    _write_revisions(ctx, [after], action, None)

    step = (len(parts.body) + len(added)) // _INDEX_STEP * _INDEX_STEP
    if 0 < step <= len(parts.body):
        line = note.body.rfind("\n", 0, step) + 1
        search.index_ending(tx, after.id, indexable(note.body[line:]))
    else:
        search.replace_text(tx, after.id, _index_title(after, note), indexable(note.body))
    if note.front_matter != before.note.front_matter:
        search.replace_facets(tx, after.id, facets_of(after.kind, after.slug, note))
    search.add_links(tx, after.id, _links(Note({}, added)))
    return after, warnings


def prepare(ctx: OperationContext, kind: Kind, slug: str, content: str) -> Prepared:
    """Redact, lint and parse content. This runs no SQL."""
    check_size(ctx, content)
    ready = ctx.prepared.get((kind, slug, content))
    return ready or prepare_text(ctx.redactor, kind, slug, content)


def prepare_text(redactor: Redactor, kind: Kind, slug: str, content: str) -> Prepared:
    content = normalize(content)
    if kind == "summary":
        content = without_digest(content)
    redacted = redactor.redact(content)
    linted = lint(kind, slug, redacted.text)
    note, title = linted.note, title_of(linted.note, slug)
    return Prepared(
        content=linted.content,
        note=note,
        title=title,
        status=status_of(note),
        replaced_by=replacement_of(note),
        digest=body_digest(note.body),
        index_row=index_row(StoredRecord(0, kind, slug, title=title), note),
        warnings=redaction_warnings(redacted.count) + linted.warnings,
    )


def revise(
    tx: Transaction,
    before: StoredRecord,
    new: Prepared,
    schemas: Schemas,
    origin: Origin,
    *,
    lenient: bool = False,
) -> tuple[StoredRecord, list[str]]:
    """Check content against its schema. Return the next revision, unstored, and its warnings."""
    after = replace(
        before,
        revision=before.revision + 1,
        updated_at=tx.now,
        deleted=False,
        title=new.title,
        status=new.status,
        replaced_by=new.replaced_by,
        origin=origin,
        digest=new.digest,
        content=new.content,
        **owner_columns(new.note),
    )
    warnings = list(new.warnings)
    if before.kind in ("knowledge", "schema") and not lenient:
        new.note.check_times()
    if not after.is_blank_summary:
        # A record that is older than its schema can still be retired.
        retired = after.status == "replaced" != before.status and after.digest == before.digest
        lenient = lenient or (retired and after.kind != "schema")
        warnings += enforcement.check(schemas, after.kind, new.note, lenient=lenient)
    return after, warnings


def index_row(record: StoredRecord, note: Note) -> search.RecordText:
    title = _index_title(record, note)
    # Proposals and personal records could crowd out the rule that a statement contradicts.
    is_claim = record.kind in STATEMENT_KINDS and not (proposal_reason(note) or owner_of(note))
    facets = facets_of(record.kind, record.slug, note)
    return search.RecordText(record.id, title, indexable(note.body), is_claim, facets, _links(note))


def _index_title(record: StoredRecord, note: Note) -> str:
    return indexable(" ".join([record.title, record.slug, *note.tags, *note.aliases]))


def _links(note: Note) -> list[search.Link]:
    return [(one.type, one.target, target_key(one.target)) for one in note.relations]


def remove(
    ctx: OperationContext, record: StoredRecord, action: str, run_id: str | None = None
) -> StoredRecord:
    """Delete a record by adding a revision, so that the deletion can be undone."""
    if not run_id:
        direct_writes.check(ctx, record, None)
    revision_text.shorten(ctx.tx, record, record.content)
    record = as_deleted(ctx.tx, record)
    store(ctx, [(record, None)], action, run_id)
    return record


def as_deleted(tx: Transaction, record: StoredRecord) -> StoredRecord:
    return replace(record, deleted=True, revision=record.revision + 1, updated_at=tx.now)


def store(
    ctx: OperationContext,
    revised: Sequence[tuple[StoredRecord, Prepared | None]],
    action: str,
    run_id: str | None,
) -> None:
    """Store and index a new revision of each of these different records. None is a deletion."""
    tx, records = ctx.tx, [record for record, _ in revised]
    search.unindex_records(tx, [record.id for record in records if record.revision > 1])
    _write_revisions(ctx, records, action, run_id)
    search.index_records(tx, [new.index_row._replace(record_id=r.id) for r, new in revised if new])


def _write_revisions(
    ctx: OperationContext, records: Sequence[StoredRecord], action: str, run_id: str | None
) -> None:
    tx = ctx.tx
    _write_rows(tx, records, [record.id for record in records if record.revision > 1])
    how = (action, tx.now, ctx.grant.runtime_id, ctx.grant.worker_id, run_id, ctx.grant.author)
    tx.insert(
        """revisions (record_id, revision, life, deleted, content, origin,
                      action, at, runtime_id, worker_id, run_id, author)""",
        [(r.id, r.revision, r.life, r.deleted, r.content, r.origin, *how) for r in records],
    )
    quota.count(tx, added=[record.content for record in records])


def store_earlier(
    ctx: OperationContext, blank: StoredRecord, earlier: Sequence[tuple[str, float]], action: str
) -> StoredRecord:
    """Give a new record a history of prepared contents and their times. Return it, still blank."""
    tx, grant = ctx.tx, ctx.grant
    who = (action, grant.runtime_id, grant.worker_id, grant.author)
    tx.insert(
        """revisions (record_id, revision, life, deleted, content, at,
                      action, runtime_id, worker_id, author)""",
        [(blank.id, n, blank.life, 0, *one, *who) for n, one in enumerate(earlier, start=1)],
    )
    quota.count(tx, added=[content for content, _ in earlier])
    return replace(blank, revision=blank.revision + len(earlier))


def store_support(tx: Transaction, records: Sequence[StoredRecord]) -> None:
    """Store records that have only gained sources, which makes no revision."""
    _write_rows(tx, records, [record.id for record in records])


def _write_rows(tx: Transaction, records: Sequence[StoredRecord], old_ids: Sequence[int]) -> None:
    # The two stores share no syntax for an upsert on this key, so delete and insert.
    for some in batches(old_ids):
        tx.execute(f"DELETE FROM records WHERE id IN ({placeholders(some)})", *some)
    tx.insert(f"records ({', '.join(COLUMNS)})", map(row_of, records))


def check_replacement(
    tx: Transaction, record: StoredRecord, acyclic: set[int] | None = None
) -> None:
    """Raise `lint_failed` unless `replaced_by` names a record and its chain ends."""
    reader = RecordReader(tx)
    if record.replaced_by and reader.replacement(record) is None:
        message = "`replaced_by` names no record; give a slug of the same kind, or `kind:slug`"
        raise MemhostError(Code.LINT_FAILED, message)
    if reader.leads_back(record, acyclic):
        raise MemhostError(Code.LINT_FAILED, "`replaced_by` leads back to the record itself")
