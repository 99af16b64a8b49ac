"""`memory.import`, its preview, and `memory.export`."""

from datetime import UTC, datetime, timedelta

from memhost.notes.front_matter import normalize, parse_note
from memhost.notes.lint import lint
from memhost.redaction.fields import redacted_json
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.service.records import revisions, sources
from memhost.service.records.reader import SELECT, Evidence, RecordReader, StoredRecord
from memhost.service.staging import entries as staging
from memhost.store.transaction import Row, Transaction
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.ids import digest
from memhost.types.import_export import (
    MOST_AT_ONCE,
    MOST_SOURCES,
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
_TWINS_NAMED = 3


def _mark(tx: Transaction, *name: str) -> str | None:
    """What was last imported under a name. It outlasts a change, a deletion and an erase."""
    label: str | None = tx.value("SELECT label FROM bookmarks WHERE key = ?", digest(ACTION, *name))
    return label


def _set_mark(tx: Transaction, label: str, *name: str) -> None:
    tx.execute("DELETE FROM bookmarks WHERE key = ?", key := digest(ACTION, *name))
    tx.insert("bookmarks (key, label)", [(key, label)])


def _judge(ctx: OperationContext, item: ExportedRecord, overwrite: bool) -> tuple[Outcome, str]:
    """And the content as it would be stored. Raises if it is refused."""
    if len(item.content) > (most := ctx.config.limits.record_characters):
        raise MemhostError(Code.LINT_FAILED, f"a record has at most {most} characters")
    tx, content = ctx.tx, ctx.redactor.redact(normalize(item.content)).text
    known = RecordReader(tx).find(item.kind, item.slug)
    if known and not known.deleted and known.content == content:
        return "unchanged", content
    if not overwrite and _mark(tx, item.kind, item.slug) == digest(content).hex():
        return "unchanged", content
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
            outcome, content = _judge(ctx.for_saving(item.kind), item, request.replace)
            before = revisions.get_or_blank(ctx, item.kind, item.slug)
            remarks = [] if outcome == "unchanged" else lint(item.kind, item.slug, content).warnings
            remarks += _displaced(before, content) if outcome == "updated" else []
        except MemhostError as error:
            outcome, remarks = "refused", [error.message]
        return _told(ctx, item, outcome, remarks)

    new = [entry for entry in request.entries if _mark(ctx.tx, entry.key) is None]
    return ImportReport(items=[*map(one, request.records)], staged=len(new))


def import_records(ctx: OperationContext, request: ImportRequest) -> ImportReport:
    """One that is refused is refused alone."""

    def one(item: ExportedRecord) -> Imported:
        try:
            with ctx.tx.savepoint():
                outcome, content = _judge(ctx.for_saving(item.kind), item, request.replace)
                remarks = [] if outcome == "unchanged" else _store(ctx.for_saving(item.kind), item)
                if _mark(ctx.tx, item.kind, item.slug) != digest(content).hex():
                    _set_mark(ctx.tx, digest(content).hex(), item.kind, item.slug)
        except MemhostError as error:
            outcome, remarks = "refused", [error.message]
        return _told(ctx, item, outcome, remarks)

    items = [*map(one, request.records)]
    if staged := sum(_stage(ctx, entry) for entry in request.entries):
        audit.record(ctx, ACTION, counts={"entries": staged})
    return ImportReport(items=items, staged=staged)


def _told(
    ctx: OperationContext, item: ExportedRecord, outcome: Outcome, remarks: list[str]
) -> Imported:
    slug = ctx.redactor.redact(item.slug).text
    return Imported(kind=item.kind, slug=slug, outcome=outcome, remarks=remarks)


def _store(ctx: OperationContext, item: ExportedRecord) -> list[str]:
    tx, now = ctx.tx, datetime.fromtimestamp(ctx.tx.now, UTC)

    def believable(*times: datetime | None) -> datetime:
        """A time to come would outrank every later correction."""
        return max(_EPOCH, min(next(filter(None, times), now), now))

    claimed = believable(item.claimed_at, item.updated_at, item.created_at)
    before = revisions.get_or_blank(ctx, item.kind, item.slug)
    record, warnings = revisions.save(
        ctx, before, item.content, ACTION, origin=item.origin, dated=True, lenient=True
    )
    if RecordReader(tx).leads_back(record):
        raise MemhostError(Code.LINT_FAILED, "`replaced_by` leads back to the record itself")
    known = [] if before.deleted else RecordReader(tx).evidence(record, MOST_SOURCES)
    said = [
        Source(**redacted_json(s.model_dump(mode="json"), ctx.redactor, [])) for s in item.sources
    ]
    new = [s for s in said if s not in (one.source for one in known)] if known else said
    if new:
        sources.add(
            tx, record, [Evidence(s, believable(s.observed_at, claimed)) for s in new], None
        )
    created = believable(item.created_at, item.updated_at).timestamp()
    tx.execute(
        """UPDATE records SET created_at = ?, updated_at = ?, claimed_at = ?, claimed_offset = ?
           WHERE id = ?""",
        created if before.deleted else min(created, before.created_at),
        believable(item.updated_at, item.created_at).timestamp(),
        claimed.timestamp(),
        (claimed.utcoffset() or timedelta()) // timedelta(seconds=1),
        record.id,
    )
    audit.record(ctx, ACTION, subject=record.name)
    warnings += _displaced(before, record.content)
    twins = RecordReader(tx).with_body(record.note.body) if record.note.body.strip() else []
    return warnings + [f"it repeats {t.name}" for t in twins if t.id != record.id][:_TWINS_NAMED]


def _displaced(before: StoredRecord, content: str) -> list[str]:
    """Two folders may each have a README.md, and nothing tells that from one file rewritten."""
    if before.deleted or before.is_blank_summary:
        return []
    old, new = (
        {*filter(str.strip, note.body.splitlines())} for note in (before.note, parse_note(content))
    )
    if not old or old & new:
        return []
    return [f"it takes the place of a wholly different text, now revision {before.revision}"]


def _stage(ctx: OperationContext, given: ExportedEntry) -> bool:
    if _mark(ctx.tx, given.key) is not None:
        return False
    _set_mark(ctx.tx, "", given.key)
    if entry := staging.parse(0, given.entry):
        fields = redacted_json(entry.model_dump(mode="json"), ctx.redactor, [])
        for name, most in (("title", 200), ("text", 8000), ("quote", 2000)):
            fields["candidate"][name] = fields["candidate"][name][:most]  # a mark may be longer
        fields["claimed_at"] = min(entry.claimed_at.timestamp(), ctx.tx.now)
        staging.add(ctx.tx, [entry.model_validate(fields)])
    else:
        staging.add_invalid(ctx, ctx.redactor.redact(given.entry).text)
    return True


def export(ctx: OperationContext, request: PageRequest) -> Page[ExportedRecord]:
    def portable(row: Row) -> ExportedRecord:
        record = StoredRecord(*row)
        return ExportedRecord(
            kind=record.kind,
            slug=record.slug,
            content=record.content,
            created_at=datetime.fromtimestamp(record.created_at, UTC),
            updated_at=datetime.fromtimestamp(record.updated_at, UTC),
            claimed_at=record.claimed,
            origin=record.origin,
            sources=[one.source for one in ctx.records.evidence(record, MOST_SOURCES)],
        )

    bounded = request.model_copy(update={"limit": min(request.limit, MOST_AT_ONCE)})
    return page(ctx.tx, bounded, portable, f"{SELECT} WHERE deleted = 0")
