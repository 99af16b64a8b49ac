"""Decide what a caller's own write may do: take effect, become a proposal, or be refused.

`route` turns a write into a proposal where it must be one. `check` runs inside every save and
deletion, so an operation that does not call `route` is refused and cannot put text in force.
"""

from itertools import count
from typing import NamedTuple

from memhost.notes import authority
from memhost.notes.front_matter import MAX_CHARACTERS, Note, normalize, parse_note
from memhost.redaction.fields import redaction_warnings
from memhost.service.context import OperationContext
from memhost.service.records.reader import RecordReader, StoredRecord, body_digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission, another_author
from memhost.types.inbox import ProposalReason
from memhost.types.records import LEARNED_KINDS, Person

_BASE_CHARACTERS = 120
_MAX_FOR_A_RECORD = 100
CURATING = frozenset({Permission.MAINTAIN, Permission.ADMIN})


class Routed(NamedTuple):
    slug: str
    content: str
    warnings: list[str]


def held_as(ctx: OperationContext, before: StoredRecord) -> ProposalReason | None:
    """Return why the caller's change to this record can only be proposed, if so."""
    grant = ctx.grant
    if before.kind == "ticket":  # work to be done, which no context presents as a rule
        return None
    if not grant.trusted:
        return "untrusted"
    if before.kind not in (*LEARNED_KINDS, "summary") or CURATING & grant.permissions:
        return None
    if ctx.records.reviews_everything():
        return "review"
    # Callers that are not bound could always change what is pinned, and programs rely on that.
    is_pinned = grant.author and _has(before, "pinned") and not _has(before, "locked")
    return "dispute" if is_pinned and not _wrote_last(ctx, before) else None


def _has(record: StoredRecord, key: str) -> bool:
    # The search spares the parsing of nearly every record.
    return not record.deleted and key in record.content and authority.is_set(record.note, key)


def _wrote_last(ctx: OperationContext, record: StoredRecord) -> bool:
    """Return whether the current revision is the caller's. A person's Workers count as one."""
    grant = ctx.grant
    select = """SELECT 1 FROM revisions WHERE record_id = ? AND revision = ? AND run_id IS NULL
                AND runtime_id = ? AND coalesce(author, worker_id, '') = ?"""
    name = grant.author or grant.worker_id or ""
    return bool(ctx.tx.value(select, record.id, record.revision, grant.runtime_id, name))


def _is_own_proposal(ctx: OperationContext, record: StoredRecord) -> bool:
    if record.deleted or record.status != "proposed" or not _wrote_last(ctx, record):
        return False
    return ctx.grant.trusted != (authority.proposal_reason(record.note) == "untrusted")


def route(ctx: OperationContext, before: StoredRecord, content: str) -> Routed:
    """Return where a write goes, and its content with any owner and proposal filled in."""
    if before.kind not in LEARNED_KINDS:
        return Routed(before.slug, content, [])
    reason = held_as(ctx, before)
    if not reason and not _may_be_personal(content):
        return Routed(before.slug, content, [])
    # Redact first: rendering the YAML again could disguise a secret.
    redacted = ctx.redactor.redact(normalize(content))
    given = parse_note(redacted.text)
    note, slug = _with_owner(ctx, before, given), before.slug
    warnings = redaction_warnings(redacted.count)
    if reason:
        note = note.with_values(dict.fromkeys(authority.PROTECTION_KEYS))
        slug, note = _as_proposal(ctx, before, note, reason)
        warnings.append(f"{before.kind}/{slug} is a proposal, and waits in the inbox for approval")
    return Routed(slug, content, []) if note is given else Routed(slug, note.render(), warnings)


def _may_be_personal(content: str) -> bool:
    head = content[: 2 * MAX_CHARACTERS].lstrip("\ufeff \t\r\n")
    return head.startswith("---") and "personal" in head.partition("\n---")[0]


def _with_owner(ctx: OperationContext, before: StoredRecord, note: Note) -> Note:
    """Fill in whose a personal note is. One that has long had the key for other ends stays."""
    if not authority.is_set(note, "personal") or (_has(before, "personal") and not before.owner):
        return note
    grant, named = ctx.grant, authority.owner_of(note) or before.owner
    runtime_id = named.runtime_id if named and grant.trusted else grant.runtime_id
    author = authority.name_in(note, "author") or (named and named.author) or grant.author
    owner = Person(runtime_id, author or "")
    return note if owner == authority.owner_of(note) else authority.with_owner(note, owner)


def _as_proposal(
    ctx: OperationContext, before: StoredRecord, note: Note, reason: ProposalReason
) -> tuple[str, Note]:
    slug, revises = before.slug, authority.would_revise(note)
    if before.revision and _is_own_proposal(ctx, before):
        revises = authority.would_revise(before.note)
    elif before.revision:
        is_in_force = not before.deleted and before.status != "proposed"
        revises = f"{before.kind}:{before.slug}" if is_in_force else None
        note = authority.with_owner(note, before.owner) if before.owner else note
        slug = proposal_slug(ctx, before, repeating=note)
    replaces = authority.would_replace(note)
    return slug, authority.as_proposal(note, reason, replaces=replaces, revises=revises)


def proposal_slug(
    ctx: OperationContext, record: StoredRecord, repeating: Note | None = None
) -> str:
    """Return a free slug for a proposal about the record, or the caller's own with that text."""
    base, reader = f"{record.slug[:_BASE_CHARACTERS].rstrip('/.-')}-proposed", RecordReader(ctx.tx)
    for number in count(1):
        slug = f"{base}-{number}" if number > 1 else base
        taken = reader.find(record.kind, slug)
        if not taken or taken.deleted:
            break
        if repeating and taken.note.body == repeating.body and _is_own_proposal(ctx, taken):
            break
        if repeating and number == _MAX_FOR_A_RECORD:
            message = f"{number} proposals wait for {record.name}; settle them in the inbox first"
            raise MemhostError(Code.INVALID_REQUEST, message)
    return slug


def check(ctx: OperationContext, before: StoredRecord, after: Note | None) -> None:
    """Raise unless the caller may change the record to `after`, or with None delete it."""
    if refusal := _refusal(ctx, before, after):
        raise MemhostError(Code.PERMISSION_DENIED, refusal)
    owner = after and authority.owner_of(after)
    if owner and ctx.viewer.is_another(owner):
        raise another_author()


def _refusal(ctx: OperationContext, before: StoredRecord, after: Note | None) -> str | None:
    proposes = after and authority.proposal_reason(after)
    if before.kind == "ticket":
        return None if after or ctx.grant.trusted else "an untrusted caller may not delete a ticket"
    if reason := held_as(ctx, before):
        if (not after or proposes == reason) and (before.deleted or _is_own_proposal(ctx, before)):
            return None
        does = f"not change a {before.kind}" if after else "delete only its own proposals"
        return {
            "untrusted": f"an untrusted caller may {does}",
            "review": f"a caller under review may {does}",
            "dispute": f"another person has pinned {before.name}, so that needs 'maintain'",
        }[reason]
    return (
        None
        if Permission.MAINTAIN in ctx.grant.permissions
        else _needs_maintain(ctx, before, after)
    )


def _needs_maintain(ctx: OperationContext, before: StoredRecord, after: Note | None) -> str | None:
    permissions, proposes = ctx.grant.permissions, after and authority.proposal_reason(after)
    if _has(before, "locked"):
        return f"{before.name} is locked, so changing it needs the 'maintain' permission"
    if Permission.ADMIN in permissions:  # an import keeps what the records were
        return None
    if after and authority.is_set(after, "locked"):
        return "locking needs the 'maintain' permission"
    if before.deleted:
        return None
    if before.status == "proposed" and not overwrites_untrusted(before, after):
        stays_own = _is_own_proposal(ctx, before) and (proposes or not after)
        return None if stays_own else "deciding on a proposal needs the 'maintain' permission"
    takes_it = (
        after and authority.owner_of(after) and not before.owner and before.status != "proposed"
    )
    if takes_it and (before.support or not _wrote_last(ctx, before)):
        return "making the team's record personal needs the 'maintain' permission"
    return None


def overwrites_untrusted(before: StoredRecord, after: Note | None) -> bool:
    """Return whether other text takes an untrusted proposal's slug, which it cannot reserve."""
    is_untrusted = (
        before.status == "proposed" and authority.proposal_reason(before.note) == "untrusted"
    )
    is_other = (
        after and not authority.proposal_reason(after) and body_digest(after.body) != before.digest
    )
    return bool(is_untrusted and is_other)
