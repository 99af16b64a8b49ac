"""Writes records in the `.yoi` layout. Kinds that it lacks become knowledge."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from memhost.interop.formats.writer import Exported, file_name, write_all
from memhost.interop.formats.yoi import LAYOUTS, RELATIONS, SLUG, TIMES
from memhost.notes.authority import owner_of
from memhost.notes.front_matter import Note, as_text, parse_note
from memhost.notes.lint import replacement_of, status_of, title_of
from memhost.notes.tickets import TicketNote, parse_ticket, render_thread
from memhost.types.base import digest
from memhost.types.import_export import ExportedRecord
from memhost.types.records import Kind

_ARTIFACT = re.compile(r"(tickets|objectives)/([a-z0-9-]+)/(artifacts/.+)")


def _name(record: ExportedRecord) -> str:
    """Return the record's `.yoi` name. A slug that is invalid there gets a unique digest."""
    slug = record.slug if record.kind in LAYOUTS else f"{record.kind}/{record.slug}"
    if not SLUG.fullmatch(slug):
        start = re.sub(r"[^a-z0-9]+", "-", slug)[-55:].strip("-")
        slug = f"{start}-{digest(record.kind, slug).hex()[:8]}".lstrip("-")
    return slug.upper() if record.kind in ("ticket", "objective") else slug


def _time(at: datetime | None) -> datetime:
    return (at or datetime.now(UTC)).astimezone(UTC).replace(microsecond=0)


def _rfc_3339(at: datetime | None) -> str:
    return _time(at).isoformat().replace("+00:00", "Z")


def _front_matter(
    record: ExportedRecord, note: Note, decisions: Mapping[str, str]
) -> dict[str, Any]:
    layout, title = LAYOUTS.get(record.kind, LAYOUTS["knowledge"]), title_of(note, record.slug)
    defaults = {
        "title": title,
        "description": title,
        "kind": note.text("type") or ("note" if record.kind == "knowledge" else record.kind),
        "state": "planning" if record.kind == "ticket" else "active",
        "model_invokation": False,
        "user_invocable": True,
    }
    given = {key: value for key, value in note.front_matter.items() if value is not None}
    values = dict(note.front_matter)
    values |= {key: given.get(key, defaults.get(key, [])) for key in layout.required}
    values |= {key: _rfc_3339(getattr(record, key)) for key in TIMES if key in layout.required}
    if layout.sources:
        segments = (segment for source in record.sources for segment in source.segments)
        values[layout.sources] = [segment.model_dump(mode="json") for segment in segments]
    if record.kind == "decision":
        values["status"] = status_of(note)
    if (successor := replacement_of(note)) and successor in decisions and record.kind == "decision":
        values["replaced_by"] = decisions[successor]
    elif successor:  # in .yoi, only a decision can be replaced, and only by another decision
        del values["replaced_by"]
        values |= {"status": "resolved", "superseded_by": successor}
    return values


def _files(record: ExportedRecord, decisions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    kind: Kind = record.kind if record.kind in LAYOUTS else "knowledge"
    note, place = parse_note(record.content), f"{LAYOUTS[kind].folder}/{_name(record)}"
    if record.kind == "document" and (artifact := _ARTIFACT.fullmatch(record.slug)):
        yield f"{artifact[1]}/{artifact[2].upper()}/{file_name(artifact[3])}", record.content
        return
    if kind == "ticket":
        ticket = parse_ticket(record.content)
        note = Note(ticket.front_matter, ticket.description)
        for name, text in _ticket_files(_name(record), ticket).items():
            yield f"{place}/{name}", text
    text = Note(_front_matter(record, note, decisions), note.body).render()
    yield f"{place}/item.md" if kind in ("ticket", "objective") else f"{place}.md", text


def _ticket_files(ticket_id: str, ticket: TicketNote) -> dict[str, str]:
    files = {"thread.md": render_thread(ticket.events)}
    if ticket.resolution is not None:
        files["resolution.md"] = ticket.resolution
    if relations := [{"ticket_id": ticket_id} | as_text(one) for one in ticket.relations]:
        document = {"version": 1, "relations": relations}
        files[RELATIONS] = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
    return files


def _workspace_toml(
    workspace_id: str, record: ExportedRecord | None, first: datetime | None
) -> str:
    given = parse_note(record.content).metadata if record else {}
    values = {"workspace_id": workspace_id, "display_name": workspace_id}
    values |= {key: value for key, value in given.items() if isinstance(value, str)}
    values["created_at"] = _rfc_3339(record.created_at if record else first)

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")

    def key(name: str) -> str:
        return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else quoted(name)

    return "".join(f"{key(name)} = {quoted(value)}\n" for name, value in values.items())


def _needs_authority(record: ExportedRecord) -> bool:
    """Return whether a reader of this format would wrongly take it for the team's, and in force."""
    note = parse_note(record.content)
    return status_of(note) == "proposed" or bool(owner_of(note))


def export(folder: Path, records: Sequence[ExportedRecord], workspace_id: str) -> Exported:
    created_at, given = records[0].created_at, records
    records = [one for one in given if not _needs_authority(one)]
    decisions = {record.slug: _name(record) for record in records if record.kind == "decision"}
    metadata = next((r for r in records if (r.kind, r.slug) == ("document", "workspace")), None)
    files = {"workspace.toml": _workspace_toml(workspace_id, metadata, created_at)}
    files["memory/.gitkeep"], warnings = "", []  # the folder makes it a memory root
    if left_out := len(given) - len(records):
        warnings.append(
            f"proposals and personal records were left out, as .yoi has neither: {left_out:,}"
        )
    for record in records:
        if record is not metadata:
            files.update(_files(record, decisions))
        limit = LAYOUTS.get(record.kind, LAYOUTS["knowledge"]).max_characters
        if limit and len(parse_note(record.content).body) > limit:
            name = f"{record.kind}/{record.slug}"
            warnings.append(f"{name} was written whole, but .yoi allows {limit:,} characters")
    written = write_all(folder, {PurePosixPath(".yoi", name): text for name, text in files.items()})
    return Exported(records=len(records), written=written, warnings=warnings)
