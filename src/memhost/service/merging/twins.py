"""Find the record here that a merged one would repeat."""

from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.service.context import OperationContext
from memhost.service.merging import evidence
from memhost.service.records import revision_text
from memhost.service.records.reader import StoredRecord, body_digest
from memhost.service.staging.grounding import is_restated
from memhost.store.transaction import placeholders
from memhost.types.merging import RecordToMerge
from memhost.types.records import STATEMENT_KINDS

STANDING_KEYS = dict.fromkeys((*authority.PROPOSAL_KEYS, *authority.PROTECTION_KEYS))

_REVISIONS_COMPARED = 20


def find(ctx: OperationContext, item: RecordToMerge, note: Note) -> StoredRecord | None:
    """`note` is the item's content as it would be stored. The result may be deleted."""
    named = ctx.records.find(item.kind, item.slug)
    for other in [*ctx.records.with_body(note.body), *filter(None, [named])]:
        if _says_the_same(item, note, other) and _can_stand_for(other, note):
            return other
    if named and _said_it_before(ctx, named, note) and _can_stand_for(named, note):
        return named
    return _learned_here(ctx, item, note)


def _can_stand_for(other: StoredRecord, note: Note) -> bool:
    """An untrusted proposal must not keep a trusted copy out."""
    is_untrusted = authority.proposal_reason(other.note) == "untrusted"
    keeps_out = is_untrusted and authority.proposal_reason(note) != "untrusted"
    return other.owner == authority.owner_of(note) and not keeps_out


def _says_the_same(item: RecordToMerge, note: Note, other: StoredRecord) -> bool:
    if other.digest != body_digest(note.body):
        return False
    if item.kind in STATEMENT_KINDS and note.body.strip():
        return other.kind in STATEMENT_KINDS
    theirs, ours = (one.with_values(STANDING_KEYS) for one in (other.note, note))
    return (other.kind, theirs.metadata, theirs.body) == (item.kind, ours.metadata, ours.body)


def _said_it_before(ctx: OperationContext, named: StoredRecord, note: Note) -> bool:
    """Return whether the team has edited this very text into another."""
    wanted = body_digest(note.body)
    if named.digest == wanted or not note.body.strip():
        return False
    earlier = revision_text.read(ctx.tx, named.id, named.revision - _REVISIONS_COMPARED)
    return any(body_digest(parse_note(one).body) == wanted for one in earlier.values())


def _learned_here(ctx: OperationContext, item: RecordToMerge, note: Note) -> StoredRecord | None:
    """Return what this workspace's own pipeline made of the same words, however it put them."""
    turns = evidence.turns_here(item.sources)
    if item.origin != "pipeline" or not turns:
        return None
    select = f"""SELECT record_id, observation_id, source ->> 'quote' FROM sources
                 WHERE observation_id IN ({placeholders(turns)}) AND run_id IS NOT NULL
                 ORDER BY id"""
    quotes = {source.observation_id: source.quote or "" for source in item.sources}
    for record_id, turn, quote in ctx.tx.rows(select, *turns):
        for other in ctx.records.where("id = ?", record_id):
            if "episode" in (item.kind, other.kind):
                is_same = item.kind == other.kind
            else:
                is_same = is_restated(note.body, quotes[turn], other.note.body, quote or "")
            if is_same and _can_stand_for(other, note):
                return other
    return None
