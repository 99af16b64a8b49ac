"""Read and write the front matter that says whose a record is, and whether it is in force.

It is in the content so that history, undo and export carry it. A proposal has a key of its own,
because people's notes already use `status: proposed` for other things.
"""

from collections.abc import Sequence
from typing import cast, get_args

from memhost.notes.front_matter import Note
from memhost.types.inbox import ProposalReason
from memhost.types.records import Person

PROPOSAL_KEYS = ("proposal", "would_replace", "would_revise")
OWNER_KEYS = ("personal", "author", "runtime")
PROTECTION_KEYS = ("pinned", "locked")


def is_set(note: Note, key: str) -> bool:
    return (note.text(key) or "").lower() == "true"


def is_pinned_or_locked(note: Note) -> bool:
    return any(is_set(note, key) for key in PROTECTION_KEYS)


def owner_of(note: Note) -> Person | None:
    """Return whose personal record it is, or None if it is the team's."""
    runtime_id = name_in(note, "runtime") if is_set(note, "personal") else None
    return Person(runtime_id, name_in(note, "author") or "") if runtime_id else None


def name_in(note: Note, key: str) -> str | None:
    """Return a name exactly as it is, even if it is `None` or has spaces around it."""
    value = note.front_matter.get(key)
    return value if isinstance(value, str) else note.text(key)


def with_owner(note: Note, owner: Person) -> Note:
    values = {"personal": True, "author": owner.author or None, "runtime": owner.runtime_id}
    return note.with_values(values)


def proposal_reason(note: Note) -> ProposalReason | None:
    reason = note.text("proposal")
    return cast(ProposalReason, reason) if reason in get_args(ProposalReason) else None


def as_proposal(
    note: Note, reason: ProposalReason, *, replaces: Sequence[str] = (), revises: str | None = None
) -> Note:
    """Mark the note as a proposal. The names are `kind:slug`."""
    values = (reason, list(dict.fromkeys(replaces)) or None, revises)
    return note.with_values(dict(zip(PROPOSAL_KEYS, values, strict=True)))


def as_approved(note: Note) -> Note:
    return note.with_values(dict.fromkeys(PROPOSAL_KEYS))


def would_replace(note: Note) -> list[str]:
    names = note.metadata.get("would_replace")
    return [n for n in (names if isinstance(names, list) else [names]) if isinstance(n, str)]


def would_revise(note: Note) -> str | None:
    return note.text("would_revise")
