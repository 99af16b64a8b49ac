"""Merge another store's records into a workspace. Unlike an import, it rewrites no record.

The rules for direct writes apply, so a merge gives no more authority than a write. Each text and
each quote that a person has merged is bookmarked, so that what the team removes stays removed.
"""

from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import status_of
from memhost.service import audit
from memhost.service.authority import direct_writes
from memhost.service.authority.inbox import Contradicted
from memhost.service.context import OperationContext
from memhost.service.merging import evidence, twins
from memhost.service.records import import_export, quota, revisions
from memhost.service.records.reader import RecordReader, StoredRecord, body_digest, owner_columns
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.diagnostics import MemhostError
from memhost.types.merging import Merged, MergeRequest, RecordToMerge
from memhost.types.records import STATEMENT_KINDS


def merge(
    contradicted: Contradicted,
    ctx: OperationContext,
    request: MergeRequest,
    *,
    dry_run: bool = False,
) -> Page[Merged]:
    """Merge each record in a savepoint, so that a refusal affects only that record."""

    def one(item: RecordToMerge) -> Merged:
        try:
            with nullcontext() if dry_run else ctx.tx.savepoint():
                return _Merge(contradicted, ctx.for_saving(item.kind), item, dry_run).run()
        except MemhostError as error:
            return _result(ctx, item, outcome="refused", remarks=[error.message])

    return Page(items=[*map(one, request.records)])


def _result(ctx: OperationContext, item: RecordToMerge, **fields: Any) -> Merged:
    return Merged(kind=item.kind, slug=ctx.redactor.redact(item.slug).text, **fields)


class _Merge:
    """One record's merge."""

    def __init__(
        self, contradicted: Contradicted, ctx: OperationContext, given: RecordToMerge, dry_run: bool
    ) -> None:
        self._contradicted, self._ctx, self._dry_run = contradicted, ctx, dry_run
        prepared = revisions.prepare(ctx, given.kind, given.slug, given.content)
        self._content, self._note = prepared.content, prepared.note
        self._item, self._remarks = evidence.as_allowed(ctx, given)
        self._blank = _blank_for(ctx, given)
        self._routed = parse_note(self._route(self._content))
        """The note with its owner, and as a proposal if the caller can only propose."""

    def run(self) -> Merged:
        twin = twins.find(self._ctx, self._item, self._routed)
        was_merged = self._is_bookmarked("text", self._note.body)
        result = self._known(twin, was_merged) if twin or was_merged else self._new()
        if not self._dry_run:
            quotes = [self._key("quote", evidence.occasion_of(one)) for one in self._item.sources]
            import_export.mark_imported(self._ctx.tx, [self._key("text", self._note.body), *quotes])
        return result

    def _route(self, content: str) -> str:
        return direct_writes.route(self._ctx, self._blank, content).content

    def _key(self, *parts: str) -> tuple[str, ...]:
        grant, item = self._ctx.grant, self._item
        return op.MERGE.name, grant.runtime_id, grant.author or "", item.kind, item.slug, *parts

    def _is_bookmarked(self, *parts: str) -> bool:
        return import_export.last_import(self._ctx.tx, *self._key(*parts)) is not None

    @property
    def _is_retired(self) -> bool:
        return self._item.archived or status_of(self._note) == "replaced"

    def _known(self, twin: StoredRecord | None, was_merged: bool) -> Merged:
        remarks = [] if was_merged else self._remarks
        if twin and not self._is_retired:
            remarks = [*remarks, *_differences(twin, self._routed)]
        if twin and not self._dry_run:
            evidence.link(self._ctx, twin, self._item.sources)
            self._support(twin)
        name = twin.name if twin else None
        return _result(self._ctx, self._item, outcome="known", stored_as=name, remarks=remarks)

    def _support(self, twin: StoredRecord) -> None:
        """Add the new evidence to a statement in force that has the same text."""
        is_in_force = not twin.deleted and twin.status == "open"
        is_same = twin.kind in STATEMENT_KINDS and twin.digest == body_digest(self._note.body)
        if self._is_retired or not (is_in_force and is_same):
            return
        new = [
            source
            for source in self._item.sources
            if source.trusted and not self._is_bookmarked("quote", evidence.occasion_of(source))
        ]
        if evidence.add(self._ctx, twin, new):
            audit.record(self._ctx, op.MERGE.name, subject=twin.name)

    def _new(self) -> Merged:
        ctx, blank = self._ctx, self._blank
        quota.require_room(ctx)
        note = self._as_dispute() or _unlocked(ctx, self._note)
        if authority.is_set(self._note, "locked") and not _may_lock(ctx):
            self._remarks.append("it is not locked, which needs the 'maintain' permission")
        content = self._route(self._content if note is self._note else note.render())
        final = parse_note(content)
        direct_writes.check(ctx, blank, final)
        outcome = "proposed" if authority.proposal_reason(final) else "created"
        if self._item.archived or (self._is_retired and outcome == "proposed"):
            outcome = "archived"
        if not self._dry_run:
            self._store(content, outcome)
        return _result(
            ctx, self._item, outcome=outcome, stored_as=blank.name, remarks=self._remarks
        )

    def _as_dispute(self) -> Note | None:
        is_claim = self._item.kind in STATEMENT_KINDS and status_of(self._note) == "open"
        if self._is_retired or not is_claim:
            return None
        owner = owner_columns(self._routed)
        draft = replace(self._blank, content=self._routed.render(), deleted=False, **owner)
        if not (rivals := self._contradicted(self._ctx.records, draft)):
            return None
        self._remarks.append(f"it contradicts {rivals[0].name}")
        names = [f"{rival.kind}:{rival.slug}" for rival in rivals]
        plain = self._note.with_values(twins.STANDING_KEYS)
        return authority.as_proposal(plain, "dispute", replaces=names)

    def _store(self, content: str, outcome: str) -> None:
        ctx, item = self._ctx, self._item.model_copy(update={"content": content})
        may_import = op.IMPORT.is_granted(ctx.grant)
        # An undo could put a proposal's earlier text in force, which nobody has approved.
        has_history = outcome == "created" and item.kind != "ticket" and not self._blank.revision
        before = self._with_history() if has_history else self._blank
        import_export.store(ctx, before, item, op.MERGE.name, lenient=may_import)
        [record] = RecordReader(ctx.tx).by_ids([before.id])
        evidence.link(ctx, record, item.sources)
        if outcome == "archived":
            revisions.remove(ctx, record, op.MERGE.name)
        elif not may_import:
            revisions.check_replacement(ctx.tx, record)

    def _with_history(self) -> StoredRecord:
        """Store the earlier revisions that pass the lint, and return the record that follows."""
        ctx, blank, earlier = self._ctx, self._blank, []
        for one in self._item.earlier:
            with suppress(MemhostError):
                prepared = revisions.prepare(ctx, blank.kind, blank.slug, one.content)
                unlocked = _unlocked(ctx, prepared.note)
                content = prepared.content if unlocked is prepared.note else unlocked.render()
                earlier.append((content, import_export.clamped(ctx.tx, one.at).timestamp()))
        return revisions.store_earlier(ctx, blank, earlier, op.MERGE.name)


def _may_lock(ctx: OperationContext) -> bool:
    return not ctx.grant.permissions.isdisjoint(direct_writes.CURATING)


def _unlocked(ctx: OperationContext, note: Note) -> Note:
    is_refused = authority.is_set(note, "locked") and not _may_lock(ctx)
    return note.with_values({"locked": None}) if is_refused else note


def _differences(twin: StoredRecord, note: Note) -> list[str]:
    """Say where the team does not hold what the caller does."""
    if twin.deleted:
        return [f"the team has removed {twin.name}"]
    if twin.status != status_of(note) and twin.status != "open":
        return [f"the team's {twin.name} is {twin.status}"]
    if twin.digest != body_digest(note.body) and twin.kind != "episode":
        return [f"the team words it otherwise, in {twin.name}"]
    lacking = [k for k in authority.PROTECTION_KEYS if not authority.is_set(twin.note, k)]
    return [f"the team's {twin.name} is not {k}" for k in lacking if authority.is_set(note, k)]


def _blank_for(ctx: OperationContext, item: RecordToMerge) -> StoredRecord:
    """Take the name, or else the next that no record has had.

    There is only one summary, and it cannot be proposed. So another becomes a note.
    """
    taken = RecordReader(ctx.tx).find(item.kind, item.slug)
    if not taken or (taken.is_blank_summary and not taken.deleted):
        blank = revisions.get_or_blank(ctx, item.kind, item.slug)
        if item.kind != "summary" or not direct_writes.held_as(ctx, blank):
            return blank
    kind = "knowledge" if item.kind == "summary" else item.kind
    return revisions.first_free(ctx, kind, item.slug, start=2)
