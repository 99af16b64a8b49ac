"""Merge another store's records into a workspace. Unlike an import, it rewrites no record.

The rules for direct writes apply, so a merge gives no more authority than a write.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import status_of
from memhost.service import audit
from memhost.service.authority import direct_writes
from memhost.service.authority.inbox import Contradicted
from memhost.service.context import OperationContext
from memhost.service.merging import evidence
from memhost.service.records import import_export, quota, revisions
from memhost.service.records.reader import RecordReader, StoredRecord, body_digest, owner_columns
from memhost.service.staging.grounding import is_restated
from memhost.store.transaction import placeholders
from memhost.types import operations as op
from memhost.types.base import Page, digest
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Permission
from memhost.types.merging import Merged, MergeRequest, RecordToMerge
from memhost.types.records import STATEMENT_KINDS, Kind

_MAY_LOCK = (Permission.MAINTAIN, Permission.ADMIN)
_STANDING = dict.fromkeys((*authority.PROPOSAL_KEYS, *authority.PROTECTION_KEYS))


class _Plan(NamedTuple):
    result: Merged
    item: RecordToMerge
    """What may be stored of it."""
    record: StoredRecord | None = None
    """The blank record to write, or the known one that may gain its evidence."""


def preview(
    contradicted: Contradicted, ctx: OperationContext, request: MergeRequest
) -> Page[Merged]:
    def one(item: RecordToMerge) -> Merged:
        try:
            return _plan(contradicted, ctx.for_saving(item.kind), item).result
        except MemhostError as error:
            return _result(ctx, item, outcome="refused", remarks=[error.message])

    return Page(items=[*map(one, request.records)])


def merge(contradicted: Contradicted, ctx: OperationContext, request: MergeRequest) -> Page[Merged]:
    def one(item: RecordToMerge) -> Merged:
        saving = ctx.for_saving(item.kind)
        try:
            with ctx.tx.savepoint():
                result, allowed, record = _plan(contradicted, saving, item)
                if record and result.outcome == "known":
                    _support(saving, record, allowed)
                elif record:
                    _create(saving, record, allowed)
                if result.outcome != "skipped":
                    label = _evidence_digest(allowed)
                    import_export.set_last_import(ctx.tx, label, *_key(saving, item))
                return result
        except MemhostError as error:
            return _result(ctx, item, outcome="refused", remarks=[error.message])

    return Page(items=[*map(one, request.records)])


def _create(ctx: OperationContext, blank: StoredRecord, item: RecordToMerge) -> None:
    may_import = op.IMPORT.is_granted(ctx.grant)
    before = _with_history(ctx, blank, item)
    import_export.store(ctx, before, item, op.MERGE.name, lenient=may_import)
    [record] = RecordReader(ctx.tx).by_ids([blank.id])
    if not may_import:
        revisions.check_replacement(ctx.tx, record)
    evidence.link(ctx, record, item.sources)


def _with_history(ctx: OperationContext, blank: StoredRecord, item: RecordToMerge) -> StoredRecord:
    """Store the earlier revisions that pass the lint, and return the record that follows them."""
    earlier = []
    for one in [] if blank.revision else item.earlier:
        with suppress(MemhostError):
            prepared = revisions.prepare(ctx, blank.kind, blank.slug, one.content)
            unlocked = _unlocked(ctx, prepared.note)
            content = prepared.content if unlocked is prepared.note else unlocked.render()
            earlier.append((content, import_export.clamped(ctx.tx, one.at).timestamp()))
    return revisions.store_earlier(ctx, blank, earlier, op.MERGE.name)


def _support(ctx: OperationContext, twin: StoredRecord, item: RecordToMerge) -> None:
    evidence.link(ctx, twin, item.sources)
    is_in_force = not twin.deleted and twin.status == "open"
    is_held = status_of(parse_note(item.content)) != "replaced"
    if is_in_force and is_held and item.kind in STATEMENT_KINDS:
        trusted = [source for source in item.sources if source.trusted]
        if evidence.add(ctx, twin, trusted):
            audit.record(ctx, op.MERGE.name, subject=twin.name)


def _key(ctx: OperationContext, item: RecordToMerge) -> tuple[str, ...]:
    """Name the bookmark, which keeps what the team has since removed from coming back."""
    person = (ctx.grant.runtime_id, ctx.grant.author or "")
    body = revisions.prepare(ctx, item.kind, item.slug, item.content).note.body
    return op.MERGE.name, *person, item.kind, item.slug, body


def _evidence_digest(item: RecordToMerge) -> str:
    return digest(*(source.model_dump_json() for source in item.sources)).hex()


def _result(ctx: OperationContext, item: RecordToMerge, **fields: Any) -> Merged:
    return Merged(kind=item.kind, slug=ctx.redactor.redact(item.slug).text, **fields)


def _plan(contradicted: Contradicted, ctx: OperationContext, given: RecordToMerge) -> _Plan:
    note = revisions.prepare(ctx, given.kind, given.slug, given.content).note
    item, remarks = evidence.as_allowed(ctx, given)
    blank = _blank_for(ctx, item.kind, item.slug)
    content = ctx.redactor.redact(item.content).text
    routed = parse_note(direct_writes.route(ctx, blank, content).content)
    twin = _twin(ctx, item, routed) or _learned_here(ctx, item, routed)
    merged_with = import_export.last_import(ctx.tx, *_key(ctx, given))
    if twin or merged_with is not None:
        is_repeat = merged_with == _evidence_digest(item)
        remarks = [] if is_repeat else _fate(twin, note) or remarks
        result = _result(ctx, given, outcome="known", stored_as=twin and twin.name, remarks=remarks)
        return _Plan(result, item, None if is_repeat else twin)
    if status_of(note) == "replaced" != status_of(routed):
        return _Plan(_result(ctx, given, outcome="skipped"), item)

    quota.require_room(ctx)
    changed = _unlocked(ctx, note)
    if changed is not note:
        remarks.append("it is not locked, which needs the 'maintain' permission")
    draft = replace(blank, content=routed.render(), deleted=False, **owner_columns(routed))
    is_claim = item.kind in STATEMENT_KINDS and status_of(note) == "open"
    if rivals := contradicted(ctx.records, draft) if is_claim else []:
        names = [f"{rival.kind}:{rival.slug}" for rival in rivals]
        changed = authority.as_proposal(note.with_values(_STANDING), "dispute", replaces=names)
        remarks.append(f"it contradicts {rivals[0].name}")
    content = direct_writes.route(
        ctx, blank, content if changed is note else changed.render()
    ).content
    final = parse_note(content)
    direct_writes.check(ctx, blank, final)
    outcome = "proposed" if authority.proposal_reason(final) else "created"
    result = _result(ctx, given, outcome=outcome, stored_as=blank.name, remarks=remarks)
    # An undo could put a proposal's earlier text in force, which nobody has approved.
    earlier = item.earlier if outcome == "created" and item.kind != "ticket" else []
    return _Plan(result, item.model_copy(update={"content": content, "earlier": earlier}), blank)


def _unlocked(ctx: OperationContext, note: Note) -> Note:
    may_not = authority.is_set(note, "locked") and ctx.grant.permissions.isdisjoint(_MAY_LOCK)
    return note.with_values({"locked": None}) if may_not else note


def _fate(twin: StoredRecord | None, note: Note) -> list[str]:
    """Say so if the team no longer holds what the caller does."""
    if twin and (twin.deleted or twin.status == "replaced") and status_of(note) != "replaced":
        return [f"the team has {'removed' if twin.deleted else 'replaced'} {twin.name}"]
    return []


def _is_comparable(other: StoredRecord, note: Note) -> bool:
    """Return whether a record can stand for the note. An untrusted one must not keep it out."""
    is_untrusted = other.status == "proposed" and (
        authority.proposal_reason(other.note) == "untrusted"
    )
    keeps_out = is_untrusted and authority.proposal_reason(note) != "untrusted"
    return other.owner == authority.owner_of(note) and not keeps_out


def _twin(ctx: OperationContext, item: RecordToMerge, note: Note) -> StoredRecord | None:
    """Return the record that says the same, or else the deleted one of this name that did."""

    def is_same(other: StoredRecord) -> bool:
        if other.digest != body_digest(note.body) or not _is_comparable(other, note):
            return False
        if item.kind in STATEMENT_KINDS and note.body.strip():
            return other.kind in STATEMENT_KINDS
        theirs, ours = (one.with_values(_STANDING) for one in (other.note, note))
        return other.kind == item.kind and (theirs.metadata, theirs.body) == (
            ours.metadata,
            ours.body,
        )

    named = ctx.records.find(item.kind, item.slug)
    return next(filter(is_same, [*ctx.records.with_body(note.body), *filter(None, [named])]), None)


def _learned_here(ctx: OperationContext, item: RecordToMerge, note: Note) -> StoredRecord | None:
    """Return what this workspace's own pipeline made of the same words, however it put them."""
    turns = evidence.turns_here(item.sources) if item.origin == "pipeline" else []
    select = f"""SELECT record_id, observation_id, source ->> 'quote' FROM sources
                 WHERE observation_id IN ({placeholders(turns)})
                 AND run_id IS NOT NULL ORDER BY id"""
    quotes = {source.observation_id: source.quote or "" for source in item.sources}
    for record_id, turn, quote in ctx.tx.rows(select, *turns) if turns else ():
        for other in ctx.records.where("id = ?", record_id):
            if "episode" in (item.kind, other.kind):
                is_same = item.kind == other.kind
            else:
                is_same = is_restated(note.body, quotes[turn], other.note.body, quote or "")
            if is_same and _is_comparable(other, note):
                return other
    return None


def _blank_for(ctx: OperationContext, kind: Kind, slug: str) -> StoredRecord:
    """Take the name, or else the next that no record has had. There is only one summary."""
    taken = RecordReader(ctx.tx).find(kind, slug)
    if not taken or (taken.is_blank_summary and not taken.deleted):
        return revisions.get_or_blank(ctx, kind, slug)
    return revisions.first_free(ctx, "knowledge" if kind == "summary" else kind, slug, start=2)
