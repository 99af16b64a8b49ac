"""Serve the inbox: list what waits for a person, and approve or reject it."""

from collections.abc import Callable

from memhost.notes import authority
from memhost.notes.body import as_prose
from memhost.notes.front_matter import Note
from memhost.notes.lint import with_successor
from memhost.service import audit
from memhost.service.authority import stale
from memhost.service.context import OperationContext
from memhost.service.paging import page_by_position
from memhost.service.records import operations, revisions, sources
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.inbox import InboxItem
from memhost.types.records import LEARNED_KINDS, Record, RecordWrite, Source

Contradicted = Callable[[RecordReader, StoredRecord], list[StoredRecord]]
"""Finds the records in force that say the opposite of one. Some may be newer than its proposal."""

APPROVE, REJECT = "inbox.approve", "inbox.reject"

_WAITS = "deleted = 0 AND status = 'proposed'"
_IS_DISPUTE = "id IN (SELECT record_id FROM facets WHERE name = 'proposal' AND value = 'dispute')"
_KEPT_KEYS = (*authority.PROTECTION_KEYS, *authority.OWNER_KEYS)


def count_proposals(ctx: OperationContext) -> int:
    visible = ctx.viewer.records
    select = f"SELECT count(*) FROM records WHERE {_WAITS} AND {visible.text}"
    return int(ctx.tx.value(select, *visible.values))


def list_items(
    contradicted: Contradicted, ctx: OperationContext, request: PageRequest
) -> Page[InboxItem]:
    """List disputes and stale records first, so that a talkative source cannot bury them."""
    end, visible = int(request.cursor or 0) + request.limit, ctx.viewer.records

    def proposals(condition: str) -> list[int]:
        select = f"""SELECT id FROM records WHERE {_WAITS} AND {condition} AND {visible.text}
                     ORDER BY kind = 'episode', id LIMIT ?"""
        return ctx.tx.column(select, *visible.values, end + 1)

    def item(one: int | InboxItem) -> InboxItem:
        if isinstance(one, int):
            one = _item(contradicted, ctx, *ctx.records.by_ids([one]))
        return _with_quotes(ctx, one)

    waiting: list[int | InboxItem] = [*proposals(_IS_DISPUTE), *stale.items(ctx)]
    waiting += proposals(f"NOT {_IS_DISPUTE}")
    return page_by_position(waiting, request, item)


def _with_quotes(ctx: OperationContext, item: InboxItem) -> InboxItem:
    def latest(kind: str, slug: str) -> Source | None:
        record = ctx.records.find(kind, slug)
        return (
            next((one.source for one in ctx.records.evidence(record, 1)), None) if record else None
        )

    other = latest(*item.other.split(":", 1)) if item.other else None
    return item.model_copy(update={"source": latest(item.kind, item.slug), "other_source": other})


def _item(contradicted: Contradicted, ctx: OperationContext, proposal: StoredRecord) -> InboxItem:
    revised, replaced = _revised_by(ctx, proposal), _replaced_by(contradicted, ctx, proposal)
    other = revised or next(iter(replaced), None)
    runtime_id, author = _proposer(ctx, proposal)
    return InboxItem(
        kind=proposal.kind,
        slug=proposal.slug,
        reason=authority.proposal_reason(proposal.note) or "review",
        other=f"{other.kind}:{other.slug}" if other else None,
        revision=proposal.revision,
        title=proposal.title,
        text=as_prose(proposal.note.body).strip(),
        other_text=as_prose(other.note.body).strip() if other else None,
        detail=_other_effects(proposal, revised, replaced),
        author=author,
        runtime_id=runtime_id,
        at=proposal.claimed,
    )


def _proposer(ctx: OperationContext, proposal: StoredRecord) -> tuple[str | None, str | None]:
    if proposal.origin == "pipeline" and (said := ctx.records.evidence(proposal, 1)):
        source = said[0].source
        agent = source.submitted_by
        who = agent if agent and not agent.trusted else source
        return who.runtime_id, who.author
    select = "SELECT runtime_id, author FROM revisions WHERE record_id = ? AND revision = ?"
    [(runtime_id, author)] = ctx.tx.rows(select, proposal.id, proposal.revision)
    return runtime_id, author


def _other_effects(
    proposal: StoredRecord, revised: StoredRecord | None, replaced: list[StoredRecord]
) -> str:
    """Say what an approval would do that the two texts do not show."""
    note = proposal.note
    before, after = revised.note.metadata if revised else {}, note.metadata
    ignored = ("title", *authority.PROPOSAL_KEYS, *_KEPT_KEYS)
    keys = [key for key in before | after if key not in ignored]
    changed = [
        f"{key}: {note.text(key) or '(removed)'}"
        for key in keys
        if before.get(key) != after.get(key)
    ]
    sentences = [f"It also sets {'; '.join(changed)}."] if changed else []
    if not revised:  # a revision keeps the record's own protection
        sentences += [f"It is {k}." for k in authority.PROTECTION_KEYS if authority.is_set(note, k)]
    if proposal.owner:
        sentences.append(f"It is personal, for {proposal.author or proposal.owner_runtime}.")
    if revised and revised.claimed_at > proposal.created_at:
        sentences.append(f"It would overwrite later changes to {revised.name}.")
    if more := replaced if revised else replaced[1:]:
        sentences.append(f"It also replaces {', '.join(old.name for old in more)}.")
    return " ".join(sentences)


def _in_force(ctx: OperationContext, name: str | None) -> StoredRecord | None:
    """Return the record that a proposal names, or the one that has replaced it since."""
    kind, _, slug = (name or "").partition(":")
    named = ctx.records.find(kind, slug) if kind in LEARNED_KINDS else None
    current = named and ctx.records.current(named)
    return current if current and current.status != "proposed" else None


def _revised_by(ctx: OperationContext, proposal: StoredRecord) -> StoredRecord | None:
    return _in_force(ctx, authority.would_revise(proposal.note))


def _replaced_by(
    contradicted: Contradicted, ctx: OperationContext, proposal: StoredRecord
) -> list[StoredRecord]:
    found = [_in_force(ctx, name) for name in authority.would_replace(proposal.note)]
    found += contradicted(ctx.records, proposal)
    revised = _revised_by(ctx, proposal)
    return list({record.id: record for record in found if record and record != revised}.values())


def approve(contradicted: Contradicted, ctx: OperationContext, request: RecordWrite) -> Record:
    record = _waiting(ctx, request)
    if record.status == "proposed":
        record = _put_in_force(contradicted, ctx, record)
    audit.record(ctx, APPROVE, subject=record.name)
    return operations.in_full(ctx, record)


def reject(ctx: OperationContext, request: RecordWrite) -> Record:
    record = revisions.remove(ctx, _waiting(ctx, request), REJECT)
    audit.record(ctx, REJECT, subject=record.name)
    return operations.in_full(ctx, record)


def _waiting(ctx: OperationContext, request: RecordWrite) -> StoredRecord:
    """Return the proposal, or take the stale record out of the inbox and return that."""
    record = ctx.records.get(request.kind, request.slug)
    revisions.check_revision(record, request.expected_revision)
    if record.status != "proposed" and not stale.dismiss(ctx, record):
        raise MemhostError(Code.NOT_FOUND, f"{record.name} is not in the inbox")
    return record


def _put_in_force(
    contradicted: Contradicted, ctx: OperationContext, proposal: StoredRecord
) -> StoredRecord:
    note, revised = authority.as_approved(proposal.note), _revised_by(ctx, proposal)
    replaced = _replaced_by(contradicted, ctx, proposal)
    # Approval changes what a rule says, and not how well it is protected or whose it is.
    for old in replaced:
        note = note.with_values(
            {k: True for k in authority.PROTECTION_KEYS if authority.is_set(old.note, k)}
        )
    if revised:
        kept = {key: revised.note.front_matter.get(key) for key in _KEPT_KEYS}
        record, _ = revisions.save(ctx, revised, note.with_values(kept).render(), APPROVE)
        sources.add(ctx.tx, record, ctx.records.evidence(proposal), None)
        revisions.remove(ctx, proposal, APPROVE)
    else:
        record = _with_note(ctx, proposal, note)
    revisions.check_replacement(ctx.tx, record)
    for old in replaced:
        _with_note(ctx, old, with_successor(old.note, old.kind, (record.kind, record.slug)))
    return ctx.records.get(record.kind, record.slug)


def _with_note(ctx: OperationContext, record: StoredRecord, note: Note) -> StoredRecord:
    """Change only the front matter, which leaves the record the work of whoever said it."""
    return revisions.save(
        ctx, record, note.render(), APPROVE, origin=record.origin, lenient=True, past_quota=True
    )[0]
