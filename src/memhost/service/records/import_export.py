"""Import and export records, and preview an import."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from memhost.notes.front_matter import normalize, parse_note
from memhost.notes.lint import lint
from memhost.redaction.fields import redacted_json
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.service.records import quota, revisions, sources
from memhost.service.records.reader import SELECT, Evidence, StoredRecord
from memhost.service.staging import entries as staging
from memhost.store.transaction import Row, Transaction
from memhost.types.base import Page, PageRequest, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.import_export import (
    MAX_IMPORT_BATCH,
    MAX_SOURCES,
    ExportedEntry,
    ExportedRecord,
    Imported,
    ImportReport,
    ImportRequest,
    Outcome,
)
from memhost.types.records import Source

ACTION = "memory.import"
_EPOCH = datetime.fromtimestamp(0, UTC)
_DUPLICATES_NAMED = 3


def last_import(tx: Transaction, *name: str) -> str | None:
    """Return the digest last imported under a name. It survives edits, deletion and erasure."""
    label: str | None = tx.value("SELECT label FROM bookmarks WHERE key = ?", digest(ACTION, *name))
    return label


def set_last_import(tx: Transaction, label: str, *name: str) -> None:
    key = digest(ACTION, *name)
    tx.execute("DELETE FROM bookmarks WHERE key = ?", key)
    tx.insert("bookmarks (key, label)", [(key, label)])


def mark_imported(tx: Transaction, names: Iterable[Sequence[str]]) -> None:
    """Bookmark names that need no digest. They get a label, or retention would pack them."""
    rows = {(digest(ACTION, *name), "imported") for name in names}
    tx.insert("bookmarks (key, label)", rows, "ON CONFLICT DO NOTHING")


def _plan(ctx: OperationContext, item: ExportedRecord, overwrite: bool) -> tuple[Outcome, str]:
    """Return the outcome, and the content as it would be stored. Raise if it is refused."""
    revisions.check_size(ctx, item.content)
    tx, content = ctx.tx, ctx.redactor.redact(normalize(item.content)).text
    known = ctx.records.find(item.kind, item.slug)
    if known and not known.deleted and known.content == content:
        return "unchanged", content
    if not overwrite and last_import(tx, item.kind, item.slug) == digest(content).hex():
        return "unchanged", content
    quota.require_room(ctx)
    if not known or known.is_blank_summary:
        return "created", content
    last = "SELECT action FROM revisions WHERE record_id = ? AND revision = ?"
    if not overwrite and tx.value(last, known.id, known.revision) != ACTION:
        done = "deleted" if known.deleted else "written"
        message = f"{known.name} was {done} in this workspace; --replace overwrites that"
        raise MemhostError(Code.REVISION_CONFLICT, message)
    return "updated", content


def preview(ctx: OperationContext, request: ImportRequest) -> ImportReport:
    def one(item: ExportedRecord) -> Imported:
        try:
            outcome, content = _plan(ctx.for_saving(item.kind), item, request.replace)
            before = revisions.get_or_blank(ctx, item.kind, item.slug)
            remarks = [] if outcome == "unchanged" else lint(item.kind, item.slug, content).warnings
            remarks += _overwrite_warnings(before, content) if outcome == "updated" else []
        except MemhostError as error:
            outcome, remarks = "refused", [error.message]
        return _result(ctx, item, outcome, remarks)

    new = [entry for entry in request.entries if last_import(ctx.tx, entry.key) is None]
    return ImportReport(items=[*map(one, request.records)], staged=len(new))


def import_records(ctx: OperationContext, request: ImportRequest) -> ImportReport:
    """Import each record in a savepoint, so that a refusal affects only that record."""

    def one(item: ExportedRecord) -> Imported:
        try:
            with ctx.tx.savepoint():
                outcome, content = _plan(ctx.for_saving(item.kind), item, request.replace)
                remarks = []
                if outcome != "unchanged":
                    before = revisions.get_or_blank(ctx, item.kind, item.slug)
                    remarks = store(ctx.for_saving(item.kind), before, item, ACTION, lenient=True)
                if last_import(ctx.tx, item.kind, item.slug) != digest(content).hex():
                    set_last_import(ctx.tx, digest(content).hex(), item.kind, item.slug)
        except MemhostError as error:
            outcome, remarks = "refused", [error.message]
        return _result(ctx, item, outcome, remarks)

    items = [*map(one, request.records)]
    if staged := sum(_stage(ctx, entry) for entry in request.entries):
        audit.record(ctx, ACTION, counts={"entries": staged})
    return ImportReport(items=items, staged=staged)


def _result(
    ctx: OperationContext, item: ExportedRecord, outcome: Outcome, remarks: list[str]
) -> Imported:
    slug = ctx.redactor.redact(item.slug).text
    return Imported(kind=item.kind, slug=slug, outcome=outcome, remarks=remarks)


def clamped(tx: Transaction, *times: datetime | None) -> datetime:
    """Return the first time given, at most now: a future one would outrank corrections."""
    now = datetime.fromtimestamp(tx.now, UTC)
    return max(_EPOCH, min(next(filter(None, times), now), now))


def cite(ctx: OperationContext, record: StoredRecord, given: list[Source], at: datetime) -> int:
    """Add the sources that the record lacks, and return how many. `at` dates those without one."""
    known = {one.source for one in ctx.records.evidence(record, MAX_SOURCES)}
    said = [Source(**redacted_json(s.model_dump(mode="json"), ctx.redactor, [])) for s in given]
    new = [Evidence(s, clamped(ctx.tx, s.observed_at, at)) for s in said if s not in known]
    return sources.add(ctx.tx, record, new, None) if new else 0


def store(
    ctx: OperationContext, before: StoredRecord, item: ExportedRecord, action: str, *, lenient: bool
) -> list[str]:
    """Save a record with its own times and sources, and return the warnings."""
    tx = ctx.tx
    claimed = clamped(tx, item.claimed_at, item.updated_at, item.created_at)
    record, warnings = revisions.save(
        ctx, before, item.content, action, origin=item.origin, dated=True, lenient=lenient
    )
    if ctx.records.leads_back(record):
        raise MemhostError(Code.LINT_FAILED, "`replaced_by` leads back to the record itself")
    cite(ctx, record, item.sources, claimed)
    created = clamped(tx, item.created_at, item.updated_at).timestamp()
    tx.execute(
        """UPDATE records SET created_at = ?, updated_at = ?, claimed_at = ?, claimed_offset = ?
           WHERE id = ?""",
        created if before.deleted else min(created, before.created_at),
        clamped(tx, item.updated_at, item.created_at).timestamp(),
        claimed.timestamp(),
        (claimed.utcoffset() or timedelta()) // timedelta(seconds=1),
        record.id,
    )
    audit.record(ctx, action, subject=record.name)
    warnings += _overwrite_warnings(before, record.content)
    return warnings + revisions.duplicate_warnings(ctx, record)[:_DUPLICATES_NAMED]


def _overwrite_warnings(before: StoredRecord, content: str) -> list[str]:
    """Warn if no line survives: two folders' README.md files look like one rewritten file."""
    if before.deleted or before.is_blank_summary:
        return []
    old_lines = {line for line in before.note.body.splitlines() if line.strip()}
    if not old_lines or old_lines.intersection(parse_note(content).body.splitlines()):
        return []
    return [f"it takes the place of a wholly different text, now revision {before.revision}"]


def _stage(ctx: OperationContext, given: ExportedEntry) -> bool:
    if last_import(ctx.tx, given.key) is not None:
        return False
    mark_imported(ctx.tx, [[given.key]])
    if entry := staging.parse(0, given.entry):
        fields = redacted_json(entry.model_dump(mode="json"), ctx.redactor, [])
        candidate = fields["candidate"]
        for name, limit in (("title", 200), ("text", 8000), ("quote", 2000)):
            candidate[name] = candidate[name][:limit]  # redaction can lengthen it
        fields["claimed_at"] = min(entry.claimed_at.timestamp(), ctx.tx.now)
        staging.add(ctx.tx, [entry.model_validate(fields)])
    else:
        staging.add_invalid(ctx, ctx.redactor.redact(given.entry).text)
    return True


def export(ctx: OperationContext, request: PageRequest) -> Page[ExportedRecord]:
    def exported(row: Row) -> ExportedRecord:
        record = StoredRecord(*row)
        return ExportedRecord(
            kind=record.kind,
            slug=record.slug,
            content=record.content,
            created_at=datetime.fromtimestamp(record.created_at, UTC),
            updated_at=datetime.fromtimestamp(record.updated_at, UTC),
            claimed_at=record.claimed,
            origin=record.origin,
            sources=[one.source for one in ctx.records.evidence(record, MAX_SOURCES)],
        )

    bounded = request.model_copy(update={"limit": min(request.limit, MAX_IMPORT_BATCH)})
    visible = ctx.viewer.records
    select = f"{SELECT} WHERE deleted = 0 AND {visible.text}"
    return page(ctx.tx, bounded, exported, select, *visible.values)
