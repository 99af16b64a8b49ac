"""Merge another store's records into a workspace. Unlike an import, it rewrites no record.

A caller that may not import gets no more than it could by writing the records and reporting the
turns itself: the rules for direct writes apply, and evidence is stored only under its own name.
"""

from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import status_of
from memhost.notes.slugs import MAX_LENGTH
from memhost.service import audit
from memhost.service.authority import direct_writes
from memhost.service.authority.inbox import Contradicted
from memhost.service.context import OperationContext
from memhost.service.records import import_export, quota, revisions
from memhost.service.records.reader import (
    SOURCES_SHOWN,
    RecordReader,
    StoredRecord,
    body_digest,
    owner_columns,
)
from memhost.types import operations as op
from memhost.types.base import Page, clean, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission
from memhost.types.import_export import ExportedRecord, Merged, MergeRequest
from memhost.types.records import STATEMENT_KINDS, Kind, Source

_SOURCE_CHARACTERS = 16_000
_MAY_LOCK = (Permission.MAINTAIN, Permission.ADMIN)
_STANDING = dict.fromkeys((*authority.PROPOSAL_KEYS, *authority.PROTECTION_KEYS))


class _Plan(NamedTuple):
    result: Merged
    item: ExportedRecord
    """What may be stored of it."""
    record: StoredRecord | None = None
    """The blank record to write, or the known one that gains its evidence."""


def preview(
    contradicted: Contradicted, ctx: OperationContext, request: MergeRequest
) -> Page[Merged]:
    def one(item: ExportedRecord) -> Merged:
        try:
            return _plan(contradicted, ctx.for_saving(item.kind), item).result
        except MemhostError as error:
            return _result(ctx, item, outcome="refused", remarks=[error.message])

    return Page(items=[*map(one, request.records)])


def merge(contradicted: Contradicted, ctx: OperationContext, request: MergeRequest) -> Page[Merged]:
    def one(item: ExportedRecord) -> Merged:
        saving = ctx.for_saving(item.kind)
        try:
            with ctx.tx.savepoint():
                plan = _plan(contradicted, saving, item)
                _store(saving, plan)
                import_export.set_last_import(ctx.tx, _evidence_digest(plan.item), *_key(ctx, item))
                return plan.result
        except MemhostError as error:
            return _result(ctx, item, outcome="refused", remarks=[error.message])

    return Page(items=[*map(one, request.records)])


def _store(ctx: OperationContext, plan: _Plan) -> None:
    if plan.record and plan.result.outcome != "known":
        lenient = op.IMPORT.is_granted(ctx.grant)
        import_export.store(ctx, plan.record, plan.item, op.MERGE.name, lenient=lenient)
    elif plan.record:
        trusted = [source for source in plan.item.sources if source.trusted]
        if import_export.cite(ctx, plan.record, trusted, plan.record.claimed):
            audit.record(ctx, op.MERGE.name, subject=plan.record.name)


def _key(ctx: OperationContext, item: ExportedRecord) -> tuple[str, ...]:
    """Name the bookmark, which keeps what the team has since removed from coming back."""
    person = (ctx.grant.runtime_id, ctx.grant.author or "")
    return op.MERGE.name, *person, item.kind, item.slug, ctx.redactor.redact(item.content).text


def _evidence_digest(item: ExportedRecord) -> str:
    return digest(*(source.model_dump_json() for source in item.sources)).hex()


def _result(ctx: OperationContext, item: ExportedRecord, **fields: Any) -> Merged:
    return Merged(kind=item.kind, slug=ctx.redactor.redact(item.slug).text, **fields)


def _plan(contradicted: Contradicted, ctx: OperationContext, given: ExportedRecord) -> _Plan:
    note = revisions.prepare(ctx, given.kind, given.slug, given.content).note
    item, remarks = _as_allowed(ctx, given)
    merged_with = import_export.last_import(ctx.tx, *_key(ctx, given))
    if merged_with == _evidence_digest(item):
        return _Plan(_result(ctx, given, outcome="known"), item)
    blank = _blank_for(ctx, item.kind, item.slug)
    content = ctx.redactor.redact(item.content).text
    routed = parse_note(direct_writes.route(ctx, blank, content).content)
    twin = _twin(ctx, item, routed)
    if twin or merged_with is not None:
        is_in_force = twin and not twin.deleted and twin.status == "open"
        if twin and (twin.deleted or twin.status == "replaced"):
            remarks = [f"the team has {'removed' if twin.deleted else 'replaced'} {twin.name}"]
        cited = twin if is_in_force and item.kind in STATEMENT_KINDS else None
        return _Plan(_result(ctx, given, outcome="known", remarks=remarks), item, cited)

    quota.require_room(ctx)
    changed = note
    if authority.is_set(note, "locked") and ctx.grant.permissions.isdisjoint(_MAY_LOCK):
        changed = note.with_values({"locked": None})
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
    renamed = blank.name if (blank.kind, blank.slug) != (item.kind, item.slug) else None
    result = _result(ctx, given, outcome=outcome, stored_as=renamed, remarks=remarks)
    return _Plan(result, item.model_copy(update={"content": content}), blank)


def _as_allowed(ctx: OperationContext, item: ExportedRecord) -> tuple[ExportedRecord, list[str]]:
    """Return the record with the dates and evidence that the caller may state."""
    grant, remarks = ctx.grant, []
    if op.IMPORT.is_granted(grant):
        # An erase finds a person's quotes by their Runtime and author.
        runtime = {"runtime_id": grant.runtime_id}
        said = [one if one.runtime_id else one.model_copy(update=runtime) for one in item.sources]
    elif item.kind == "ticket":
        message = "a ticket's history names others, so it needs 'admin' and no bound author"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    elif Permission.OBSERVE not in grant.permissions:
        bare = ExportedRecord(kind=item.kind, slug=item.slug, content=item.content)
        return bare, ["its dates and evidence need the 'observe' permission"]
    else:
        own = [source for source in item.sources if _may_state(ctx, source)]
        if len(own) < len(item.sources):
            if item.kind == "episode":
                raise MemhostError(Code.UNAUTHORIZED_BINDING, "it tells of another person's turn")
            remarks.append("evidence that is not in your name was left out")
        said = [_signed(ctx, source) for source in own[-SOURCES_SHOWN:]]
    changes = {
        "sources": [_without_turn(ctx, source) for source in said],
        # An engine may replace what it learned, if whoever said it changes their mind.
        "origin": item.origin if said else "direct",
    }
    return item.model_copy(update=changes), remarks


def _may_state(ctx: OperationContext, source: Source) -> bool:
    grant = ctx.grant
    return (
        source.runtime_id in (None, grant.runtime_id)
        and (not grant.author or source.author in (None, grant.author))
        and (not source.worker_id or grant.speaks_for_worker(source.worker_id))
        and len(source.model_dump_json()) <= _SOURCE_CHARACTERS
    )


def _signed(ctx: OperationContext, source: Source) -> Source:
    grant, agent = ctx.grant, source.submitted_by
    changes = {
        "runtime_id": grant.runtime_id,
        "worker_id": source.worker_id or grant.worker_id,
        "author": grant.author or source.author,
        "trusted": grant.trusted and source.trusted,
        "submitted_by": ctx.submitter.model_copy(update={"session_id": None}) if agent else None,
        "workspace_id": None,
    }
    return source.model_copy(update=changes)


def _without_turn(ctx: OperationContext, source: Source) -> Source:
    """Give the turn an id that none here can have, since the turn itself is in another store."""
    if source.observation_id is None:
        return source
    turn = digest(ctx.grant.runtime_id, ctx.grant.author or "", clean(source.observation_id))
    return source.model_copy(update={"observation_id": f"pushed-{turn.hex()}"})


def _twin(ctx: OperationContext, item: ExportedRecord, note: Note) -> StoredRecord | None:
    """Return the record that says the same, or else the deleted one of this name that did."""

    def is_same(other: StoredRecord) -> bool:
        if other.digest != body_digest(note.body) or other.owner != authority.owner_of(note):
            return False
        if other.status == "proposed" and authority.proposal_reason(other.note) == "untrusted":
            return not ctx.grant.trusted  # it must not keep a trusted copy out
        if item.kind in STATEMENT_KINDS and note.body.strip():
            return other.kind in STATEMENT_KINDS
        theirs, ours = (one.with_values(_STANDING) for one in (other.note, note))
        return other.kind == item.kind and (theirs.metadata, theirs.body) == (
            ours.metadata,
            ours.body,
        )

    named = ctx.records.find(item.kind, item.slug)
    return next(filter(is_same, [*ctx.records.with_body(note.body), *filter(None, [named])]), None)


def _blank_for(ctx: OperationContext, kind: Kind, slug: str) -> StoredRecord:
    """Take the name, or else the next that no record has had. There is only one summary."""
    everyones = RecordReader(ctx.tx)
    taken = everyones.find(kind, slug)
    if not taken or (taken.is_blank_summary and not taken.deleted):
        return revisions.get_or_blank(ctx, kind, slug)
    kind = "knowledge" if kind == "summary" else kind
    slugs = (f"{slug[: MAX_LENGTH - 8].rstrip('/.-')}-{number}" for number in count(2))
    return revisions.get_or_blank(ctx, kind, next(s for s in slugs if not everyones.find(kind, s)))
