"""A `.yoi` tree. A file that breaks its rules is still taken if memhost can hold it."""

import re
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from memhost.interop.formats import yoi_staging, yoi_tickets
from memhost.interop.formats.reader import (
    ParsedFile,
    attempt,
    files_in,
    modified,
    moment,
    slug_of,
    text_of,
    unreadable,
)
from memhost.notes.front_matter import Note, parse_note
from memhost.types.diagnostics import explain
from memhost.types.import_export import MOST_SOURCES, ExportedRecord
from memhost.types.observations import Segment
from memhost.types.records import SUMMARY_SLUG, Kind, Source

SLUG = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,62}[a-z0-9])?")
TIMES = ("created_at", "updated_at")
_STATUSES = ("open", "resolved", "replaced")
_SEGMENTS = TypeAdapter(list[Segment])


class Shape(NamedTuple):
    folder: str
    required: tuple[str, ...]
    most_characters: int | None = None
    sources: str | None = None
    """The key that holds them."""


_INVOKED = ("description", "model_invokation", "user_invocable")
SHAPES: dict[Kind, Shape] = {
    "summary": Shape("memory", ("updated_at",), 20_000),
    "decision": Shape("memory/decisions", (*TIMES, "sources", "status"), 8000, "sources"),
    "request": Shape("memory/requests", (*TIMES, "sources"), 8000, "sources"),
    "knowledge": Shape(
        "knowledge", (*TIMES, "kind", *_INVOKED, "last_sources"), 8000, "last_sources"
    ),
    "workflow": Shape("workflow", (*_INVOKED, "requires")),
    "objective": Shape("objectives", ("title", "state", *TIMES, "linked_tickets")),
    "ticket": Shape("tickets", ("title", "state", *TIMES)),
}


def read(root: Path) -> Iterator[ParsedFile]:
    if (file := root / "workspace.toml").exists():
        yield attempt(file, "document", _metadata)
    if (file := root / "memory" / "summary.md").exists():
        yield attempt(file, "summary", partial(_record, "summary", SUMMARY_SLUG))
    kind: Kind
    for kind in ("decision", "request", "knowledge", "workflow"):
        for file in files_in(root / SHAPES[kind].folder, ".md"):
            yield attempt(file, kind, partial(_record, kind, file.stem))
    for kind in ("objective", "ticket"):
        for folder in sorted((root / SHAPES[kind].folder).glob("[!.]*/")):
            yield attempt(folder / "item.md", kind, partial(_record, kind, folder.name))
            for file in files_in(folder / "artifacts", ".md", deep=True):
                name = file.relative_to(root).with_suffix("").as_posix()
                yield attempt(file, "document", partial(_artifact, name))
    for file in files_in(root / "memory" / "_staging", ".json"):
        yield attempt(file, "staging", yoi_staging.read)


def _record(kind: Kind, name: str, taken: ParsedFile) -> None:
    shape, note = SHAPES[kind], parse_note(text_of(taken.path))
    given = note.front_matter
    taken.errors += _errors(kind, name, note)
    created, updated = (moment(taken, key, given.get(key)) for key in TIMES)
    unread = (key for key, at in zip(TIMES, (created, updated), strict=True) if not at)
    taken.errors += [f"`{key}` is malformed" for key in unread if given.get(key)]
    try:
        segments = _SEGMENTS.validate_python(given.get(shape.sources or "") or [], extra="ignore")
    except ValidationError as error:
        raise unreadable(f"`{shape.sources}` is malformed: {explain(error)}") from None
    note = note.with_values(dict.fromkeys([*TIMES, shape.sources or "sources"]))
    if successor := note.text("replaced_by"):
        note = note.with_values({"replaced_by": slug_of(successor)})
    updated = updated or created or modified(taken.path)
    taken.records.append(
        ExportedRecord(
            kind=kind,
            slug=slug_of(name),
            content=yoi_tickets.content_of(taken.path.parent, note)
            if kind == "ticket"
            else note.render(),
            created_at=created or updated,
            updated_at=updated,
            sources=[Source(segments=(segment,)) for segment in segments[-MOST_SOURCES:]],
        )
    )


def _errors(kind: Kind, name: str, note: Note) -> Iterator[str]:
    shape = SHAPES[kind]
    if kind not in ("ticket", "objective") and not SLUG.fullmatch(name):
        yield "a slug is 1 to 64 of a-z, 0-9 and inner '-'"
    if not note.front_matter:
        yield "the front matter is missing"
    elif missing := [key for key in shape.required if note.front_matter.get(key) is None]:
        yield f"required fields are missing: {', '.join(missing)}"
    if kind == "decision" and (note.text("status") or "open") not in _STATUSES:
        yield "`status` is one of open, resolved and replaced"
    if shape.most_characters and len(note.body) > shape.most_characters:
        yield f"the body has {len(note.body):,} characters, and may have {shape.most_characters:,}"


def _artifact(name: str, taken: ParsedFile) -> None:
    text, at = text_of(taken.path), modified(taken.path)
    if text.strip():
        parse_note(text)
        taken.records.append(
            ExportedRecord(
                kind="document", slug=slug_of(name), content=text, created_at=at, updated_at=at
            )
        )


def _metadata(taken: ParsedFile) -> None:
    try:
        values = tomllib.loads(text_of(taken.path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise unreadable(f"not valid TOML: {error}") from None
    at = moment(taken, "created_at", values.pop("created_at", None)) or modified(taken.path)
    if content := Note(Note(values, "").metadata, "").render():
        taken.records.append(
            ExportedRecord(
                kind="document", slug="workspace", content=content, created_at=at, updated_at=at
            )
        )
