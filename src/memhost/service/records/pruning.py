"""Free space by dropping the text of old revisions, a bounded step at a time.

A pruned revision keeps its row, so the history still says who changed what and when. A record's
revisions are pruned oldest first, because an earlier one may take its text from a later one.
"""

from collections import Counter
from dataclasses import dataclass, field

from memhost.notes.front_matter import Note, parse_note
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.records import operations, quota
from memhost.store.search import Sql, all_of
from memhost.types.records import Kind, PrunedRecord, PruneReport, PruneRequest, RecordName

_DAY = 86_400
_STEP_ROWS = 256
_STEP_BYTES = 8 * 1024**2
_RECORDS_LISTED = 100


@dataclass
class Pruning:
    """The progress of one `memory.prune`."""

    request: PruneRequest
    done: bool = False
    _after: tuple[int, int] = (0, 0)
    _revisions: Counter[tuple[Kind, str]] = field(default_factory=Counter)
    _bytes: Counter[tuple[Kind, str]] = field(default_factory=Counter)

    def step(self, ctx: OperationContext) -> None:
        """Prune the next few revisions. A dry run only counts them."""
        where = self._prunable(ctx)
        rows = ctx.tx.rows(
            f"""SELECT record_id, revisions.revision, kind, slug, octet_length(revisions.content)
                FROM revisions CROSS JOIN records WHERE id = record_id AND {where.text}
                ORDER BY record_id, revisions.revision LIMIT {_STEP_ROWS}""",
            *where.values,
        )
        self.done = not rows
        up_to, revisions, freed = dict[int, int](), 0, 0
        for record_id, revision, kind, slug, size in rows:
            if freed >= _STEP_BYTES:
                break
            self._after, up_to[record_id] = (record_id, revision), revision
            self._revisions[kind, slug] += 1
            self._bytes[kind, slug] += size
            revisions, freed = revisions + 1, freed + size
        if rows and not self.request.dry_run:
            for record_id, revision in up_to.items():
                _prune(ctx, record_id, revision)
            audit.record(ctx, "memory.prune", counts={"revisions": revisions, "bytes": freed})

    def _prunable(self, ctx: OperationContext) -> Sql:
        request, before = self.request, ctx.tx.now - self.request.older_than_days * _DAY
        # A revision's age counts from the next one, since until then it was the current text.
        replaced = """revisions.revision <= records.revision - ? AND EXISTS (
                          SELECT 1 FROM revisions AS later WHERE later.record_id = records.id
                          AND later.revision = revisions.revision + 1 AND later.at <= ?)"""
        old = Sql(f"({replaced})", [request.keep, before])
        if request.deleted:
            either = f"({old.text} OR records.deleted = 1 AND updated_at <= ?)"
            old = Sql(either, [*old.values, before])
        conditions = [Sql("pruned = 0 AND (record_id, revisions.revision) > (?, ?)", self._after)]
        if request.kind and request.slug:
            name = RecordName(kind=request.kind, slug=request.slug)
            conditions.append(Sql("id = ?", [operations.get_even_if_deleted(ctx, name).id]))
        elif request.kind:
            conditions.append(Sql("kind || '' = ?", [request.kind]))
        return all_of([*conditions, old])

    def report(self, ctx: OperationContext) -> PruneReport:
        freed, dry_run = self._bytes.total(), self.request.dry_run
        largest = [
            PrunedRecord(kind=kind, slug=slug, revisions=self._revisions[kind, slug], bytes=size)
            for (kind, slug), size in self._bytes.most_common(_RECORDS_LISTED)
        ]
        return PruneReport(
            dry_run=dry_run,
            records=len(self._revisions),
            revisions=self._revisions.total(),
            freed_bytes=freed,
            largest=largest,
            record_bytes=quota.used(ctx.tx) - (freed if dry_run else 0),
            quota_bytes=ctx.config.limits.record_bytes,
        )


def _prune(ctx: OperationContext, record_id: int, up_to: int) -> None:
    tx, which = ctx.tx, "record_id = ? AND revision <= ? AND pruned = 0"
    promoted = (
        f"SELECT revision, content FROM revisions WHERE {which} AND action = 'memory.promote'"
    )
    promotions = tx.rows(promoted, record_id, up_to)
    count = f"UPDATE state SET record_bytes = record_bytes - ({quota.RECOUNT} WHERE {which})"
    tx.execute(count, record_id, up_to)
    drop = f"UPDATE revisions SET content = '', shared = 0, pruned = 1 WHERE {which}"
    tx.execute(drop, record_id, up_to)
    for revision, content in promotions:  # an erase finds a copy by where it came from
        origin = Note({"promoted_from": parse_note(content).text("promoted_from")}, "").render()
        keep = "UPDATE revisions SET content = ? WHERE record_id = ? AND revision = ?"
        tx.execute(keep, origin, record_id, revision)
        quota.count(tx, added=[origin])
    # Only a deleted record loses its newest revision.
    drop = "UPDATE records SET content = '', title = '', digest = ? WHERE id = ? AND revision = ?"
    tx.execute(drop, b"", record_id, up_to)
