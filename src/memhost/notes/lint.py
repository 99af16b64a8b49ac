"""Check the rules that every record must meet, however it is written."""

from dataclasses import dataclass
from typing import cast

from memhost.notes.authority import as_proposal, owner_of, proposal_reason
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.slugs import slug_problem
from memhost.text.truncate import one_line
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import LEARNED_KINDS, PROJECT_KINDS, SUMMARY_SLUG, Kind, Status

_RESERVED_KEYS = ("revision", "sources", "support", "created_at", "updated_at", "claimed_at")
# People's own notes use `status` as they please.
_FREE_STATUS_KINDS = ("knowledge", "schema", *PROJECT_KINDS)
KINDS_WITH_A_STATE = {"ticket": "planning", "objective": "active"}
"""These have a `state` in place of a `status`. Each has this one first."""
_WRITTEN_STATUSES = ("open", "resolved", "replaced")
_BODY_CHARACTERS: dict[Kind, int] = {
    "summary": 20_000,
    "decision": 8000,
    "request": 8000,
    "pattern": 8000,
    "episode": 20_000,
    "skill": 20_000,
}


@dataclass(frozen=True)
class Linted:
    content: str
    note: Note
    warnings: list[str]


def title_of(note: Note, slug: str) -> str:
    return one_line(note.text("title") or slug.rpartition("/")[2], 300)


def status_of(note: Note) -> Status:
    if proposal_reason(note):
        return "proposed"
    status = _written_status(note)
    return cast(Status, status) if status in _WRITTEN_STATUSES else "open"


def state_of(kind: str, note: Note) -> str:
    """Return the state that a reader is shown, which may be any word of the note's own."""
    if kind in KINDS_WITH_A_STATE:
        return (note.text("state") or KINDS_WITH_A_STATE[kind]).lower()
    return "proposed" if proposal_reason(note) else _written_status(note)


def _written_status(note: Note) -> str:
    return (note.text("status") or "open").lower()


def replacement_of(note: Note) -> str | None:
    """Return the record that replaced this one: a slug of the same kind, or `kind:slug`."""
    return note.text("replaced_by") if status_of(note) == "replaced" else None


def with_successor(note: Note, kind: str, successor: tuple[str, str] | None) -> Note:
    """Mark a note of this kind as replaced by the record of that kind and slug, or as open."""
    if not successor:
        return note.with_values({"status": None, "replaced_by": None})
    name = successor[1] if successor[0] == kind else ":".join(successor)
    return note.with_values({"status": "replaced", "replaced_by": name})


def lint(kind: Kind, slug: str, content: str) -> Linted:
    """Raise `lint_failed` with every error, or return the content to store."""
    note = parse_note(content)
    if kind not in _FREE_STATUS_KINDS and _written_status(note) == "proposed":
        note = note if proposal_reason(note) else as_proposal(note, "review")
        note = note.with_values({"status": None})
        content = note.render()
    if errors := [problem for problem in _problems(kind, slug, note) if problem]:
        raise MemhostError(Code.LINT_FAILED, "; ".join(errors))
    if reserved := [key for key in _RESERVED_KEYS if key in note.front_matter]:
        note = note.with_values(dict.fromkeys(reserved))
        warning = f"dropped from the front matter, as memhost keeps them: {', '.join(reserved)}"
        return Linted(note.render(), note, [warning])
    return Linted(content, note, [])


def _problems(kind: Kind, slug: str, note: Note) -> list[str | None]:
    problems = [slug_problem(slug)]
    if kind == "summary" and slug != SUMMARY_SLUG:
        problems.append(f"a workspace has one summary, with the slug '{SUMMARY_SLUG}'")
    if not note.body.strip() and not note.front_matter:
        problems.append("the content is empty")
    if len(note.body) > _BODY_CHARACTERS.get(kind, len(note.body)):
        problems.append(
            f"a {kind} has at most {_BODY_CHARACTERS[kind]} characters; store it as knowledge"
        )
    if kind not in LEARNED_KINDS and (proposal_reason(note) or owner_of(note)):
        problems.append(f"a {kind} can be neither a proposal nor personal")
    if kind not in _FREE_STATUS_KINDS:
        if _written_status(note) not in _WRITTEN_STATUSES:
            problems.append("`status` is one of open, resolved, replaced and proposed")
        if (_written_status(note) == "replaced") != bool(note.text("replaced_by")):
            problems.append("`status: replaced` and `replaced_by` go together")
    return problems
