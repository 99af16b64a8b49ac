"""Decide what a caller's own write may do: take effect, become a proposal, or be refused.

`route` turns a write into a proposal where it must be one. `check` runs inside every save and
deletion, so an operation that does not call `route` is refused and cannot put text in force.
"""

import re
from itertools import count
from typing import NamedTuple

from memhost.notes import authority
from memhost.notes.front_matter import MAX_CHARACTERS, Note, normalize, parse_note
from memhost.redaction.fields import redaction_warnings
from memhost.service.context import OperationContext
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission, another_author
from memhost.types.inbox import ProposalReason
from memhost.types.records import LEARNED_KINDS, Person

_BASE_CHARACTERS = 120
_PERSONAL_KEY = re.compile(r"^personal *:", re.MULTILINE)
_CURATING = frozenset({Permission.MAINTAIN, Permission.ADMIN})


class Routed(NamedTuple):
    slug: str
    content: str
    warnings: list[str]


def _held_as(ctx: OperationContext, kind: str) -> ProposalReason | None:
    """Return why the caller cannot put a record of this kind in force, if it cannot."""
    if kind == "ticket":  # work to be done, which no context presents as a rule
        return None
    if not ctx.grant.trusted:
        return "untrusted"
    is_recalled = kind in (*LEARNED_KINDS, "summary")
    is_reviewed = is_recalled and not _CURATING & ctx.grant.permissions
    return "review" if is_reviewed and ctx.records.reviews_everything() else None


def route(ctx: OperationContext, before: StoredRecord, content: str) -> Routed:
    """Return where a write goes, and its content with any owner and proposal filled in."""
    if before.kind not in LEARNED_KINDS:
        return Routed(before.slug, content, [])
    reason = _held_as(ctx, before.kind)
    if not reason and not _PERSONAL_KEY.search(content, 0, MAX_CHARACTERS):
        return Routed(before.slug, content, [])
    # Redact first: rendering the YAML again could disguise a secret.
    redacted = ctx.redactor.redact(normalize(content))
    given = parse_note(redacted.text)
    note, slug = _with_owner(ctx, given), before.slug
    warnings = redaction_warnings(redacted.count)
    if reason:
        note = note.with_values(dict.fromkeys(authority.PROTECTION_KEYS))
        slug, note = _as_proposal(ctx, before, note, reason)
        warnings.append(f"{before.kind}/{slug} is a proposal, and waits in the inbox for approval")
    return Routed(slug, content, []) if note is given else Routed(slug, note.render(), warnings)


def _with_owner(ctx: OperationContext, note: Note) -> Note:
    if not authority.is_set(note, "personal") or (authority.owner_of(note) and ctx.grant.trusted):
        return note
    author = note.text("author") or ctx.grant.author or ""
    return authority.with_owner(note, Person(ctx.grant.runtime_id, author))


def _as_proposal(
    ctx: OperationContext, before: StoredRecord, note: Note, reason: ProposalReason
) -> tuple[str, Note]:
    replaces = authority.would_replace(note)
    if not before.revision:
        return before.slug, authority.as_proposal(note, reason, replaces=replaces)
    if _is_own_proposal(ctx, before):
        revises = authority.would_revise(before.note)
        return before.slug, authority.as_proposal(note, reason, replaces=replaces, revises=revises)
    if before.owner:
        note = authority.with_owner(note, before.owner)
    is_in_force = not before.deleted and before.status != "proposed"
    revises = f"{before.kind}:{before.slug}" if is_in_force else None
    slug = proposal_slug(ctx, before, reuse_own=True)
    return slug, authority.as_proposal(note, reason, revises=revises)


def proposal_slug(ctx: OperationContext, record: StoredRecord, *, reuse_own: bool = False) -> str:
    """Return a free slug for a proposal about the record."""
    base, reader = f"{record.slug[:_BASE_CHARACTERS].rstrip('/.-')}-proposed", RecordReader(ctx.tx)
    for number in count(1):
        slug = f"{base}-{number}" if number > 1 else base
        taken = reader.find(record.kind, slug)
        if not taken or taken.deleted or (reuse_own and _is_own_proposal(ctx, taken)):
            break
    return slug


def _is_own_proposal(ctx: OperationContext, record: StoredRecord) -> bool:
    if record.deleted or record.status != "proposed":
        return False
    grant = ctx.grant
    select = """SELECT run_id, runtime_id, worker_id, author FROM revisions
                WHERE record_id = ? AND revision = ?"""
    written_by = tuple(ctx.tx.row(select, record.id, record.revision) or ())
    is_by_caller = written_by == (None, grant.runtime_id, grant.worker_id, grant.author)
    return is_by_caller and authority.proposal_reason(record.note) == _held_as(ctx, record.kind)


def check(ctx: OperationContext, before: StoredRecord, after: Note | None) -> None:
    """Raise unless the caller may change the record to `after`, or with None delete it."""
    kind, permissions = before.kind, ctx.grant.permissions
    if reason := _held_as(ctx, kind):
        proposes = after is None or authority.proposal_reason(after) == reason
        if not (proposes and (before.deleted or _is_own_proposal(ctx, before))):
            who = "an untrusted caller" if reason == "untrusted" else "a caller under review"
            does = "delete only its own proposals" if after is None else f"not change a {kind}"
            raise MemhostError(Code.PERMISSION_DENIED, f"{who} may {does}")
    if kind != "ticket" and Permission.MAINTAIN not in permissions:
        if _is_locked(before):
            message = f"{before.name} is locked, so changing it needs the 'maintain' permission"
            raise MemhostError(Code.PERMISSION_DENIED, message)
        if after and authority.is_set(after, "locked") and Permission.ADMIN not in permissions:
            raise MemhostError(Code.PERMISSION_DENIED, "locking needs the 'maintain' permission")
    owner = after and authority.owner_of(after)
    if owner and ctx.viewer.is_another(owner):
        raise another_author()


def _is_locked(record: StoredRecord) -> bool:
    # The search spares the parsing of nearly every record.
    return (
        not record.deleted
        and "locked" in record.content
        and authority.is_set(record.note, "locked")
    )
