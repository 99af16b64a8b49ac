"""Reads a `.yoi` tree. A file that breaks its rules is still imported if memhost can hold it."""

import re
import tomllib
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from memhost.interop.formats import reader
from memhost.notes.front_matter import Note, as_text, parse_note
from memhost.notes.tickets import TicketNote, parse_thread
from memhost.redaction.rules.private import without_private
from memhost.text.truncate import keep_ends, one_line
from memhost.types.base import Text, digest
from memhost.types.diagnostics import MemhostError, explain
from memhost.types.import_export import MAX_SOURCES, ExportedEntry, ExportedRecord
from memhost.types.observations import Segment
from memhost.types.records import SUMMARY_SLUG, Kind, Source
from memhost.types.staging import Candidate, StagingEntry

SLUG = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,62}[a-z0-9])?")
TIMES = ("created_at", "updated_at")
_STATUSES = ("open", "resolved", "replaced")
_SEGMENTS = TypeAdapter(list[Segment])
RELATIONS = "artifacts/relations.json"
_NonBlank = Annotated[Text, Field(pattern=r"\S")]
_Kind = Literal["decision", "request", "episode", "knowledge"]


class Layout(NamedTuple):
    folder: str
    required: tuple[str, ...]
    max_characters: int | None = None
    sources: str | None = None
    """The front-matter key that holds the sources."""


_INVOKED = ("description", "model_invokation", "user_invocable")
LAYOUTS: dict[Kind, Layout] = {
    "summary": Layout("memory", ("updated_at",), 20_000),
    "decision": Layout("memory/decisions", (*TIMES, "sources", "status"), 8000, "sources"),
    "request": Layout("memory/requests", (*TIMES, "sources"), 8000, "sources"),
    "knowledge": Layout(
        "knowledge", (*TIMES, "kind", *_INVOKED, "last_sources"), 8000, "last_sources"
    ),
    "workflow": Layout("workflow", (*_INVOKED, "requires")),
    "objective": Layout("objectives", ("title", "state", *TIMES, "linked_tickets")),
    "ticket": Layout("tickets", ("title", "state", *TIMES)),
}


def read(root: Path) -> Iterator[reader.ParsedFile]:
    if (file := root / "workspace.toml").exists():
        yield reader.try_read(file, "document", _metadata)
    if (file := root / "memory" / "summary.md").exists():
        yield reader.try_read(file, "summary", partial(_record, "summary", SUMMARY_SLUG))
    kind: Kind
    for kind in ("decision", "request", "knowledge", "workflow"):
        for file in reader.files_in(root / LAYOUTS[kind].folder, ".md"):
            yield reader.try_read(file, kind, partial(_record, kind, file.stem))
    for kind in ("objective", "ticket"):
        for folder in sorted((root / LAYOUTS[kind].folder).glob("[!.]*/")):
            yield reader.try_read(folder / "item.md", kind, partial(_record, kind, folder.name))
            for file in reader.files_in(folder / "artifacts", ".md", deep=True):
                name = file.relative_to(root).with_suffix("").as_posix()
                yield reader.try_read(file, "document", partial(_artifact, name))
    for file in reader.files_in(root / "memory" / "_staging", ".json"):
        yield reader.try_read(file, "staging", _read_staging)


def _record(kind: Kind, name: str, parsed: reader.ParsedFile) -> None:
    layout = LAYOUTS[kind]
    note = parse_note(reader.public_text(parsed, reader.text_of(parsed.path)))
    given = note.front_matter
    parsed.errors += _errors(kind, name, note)
    created, updated = (reader.parse_time(parsed, key, given.get(key)) for key in TIMES)
    malformed = (key for key, at in zip(TIMES, (created, updated), strict=True) if not at)
    parsed.errors += [f"`{key}` is malformed" for key in malformed if given.get(key)]
    try:
        segments = _SEGMENTS.validate_python(given.get(layout.sources or "") or [], extra="ignore")
    except ValidationError as error:
        raise reader.unreadable(f"`{layout.sources}` is malformed: {explain(error)}") from None
    note = note.with_values(dict.fromkeys([*TIMES, layout.sources or "sources"]))
    if successor := note.text("replaced_by"):
        note = note.with_values({"replaced_by": reader.slug_of(successor)})
    updated = updated or created or reader.modified(parsed.path)
    content = _ticket_content(parsed.path.parent, note) if kind == "ticket" else note.render()
    parsed.records.append(
        ExportedRecord(
            kind=kind,
            slug=reader.slug_of(name),
            content=content,
            created_at=created or updated,
            updated_at=updated,
            sources=[Source(segments=(segment,)) for segment in segments[-MAX_SOURCES:]],
        )
    )


def _errors(kind: Kind, name: str, note: Note) -> Iterator[str]:
    layout = LAYOUTS[kind]
    if kind not in ("ticket", "objective") and not SLUG.fullmatch(name):
        yield "a slug is 1 to 64 of a-z, 0-9 and inner '-'"
    if not note.front_matter:
        yield "the front matter is missing"
    elif missing := [key for key in layout.required if note.front_matter.get(key) is None]:
        yield f"required fields are missing: {', '.join(missing)}"
    if kind == "decision" and (note.text("status") or "open") not in _STATUSES:
        yield "`status` is one of open, resolved and replaced"
    if layout.max_characters and len(note.body) > layout.max_characters:
        yield f"the body has {len(note.body):,} characters, and may have {layout.max_characters:,}"


def _artifact(name: str, parsed: reader.ParsedFile) -> None:
    text, at = reader.text_of(parsed.path), reader.modified(parsed.path)
    if text.strip():
        parse_note(text)
        parsed.records.append(_document(reader.slug_of(name), text, at))


def _metadata(parsed: reader.ParsedFile) -> None:
    try:
        values = tomllib.loads(reader.public_text(parsed, reader.text_of(parsed.path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise reader.unreadable(f"not valid TOML: {error}") from None
    at = reader.parse_time(parsed, "created_at", values.pop("created_at", None)) or reader.modified(
        parsed.path
    )
    if content := Note(Note(values, "").metadata, "").render():
        parsed.records.append(_document("workspace", content, at))


def _document(slug: str, content: str, at: datetime) -> ExportedRecord:
    return ExportedRecord(kind="document", slug=slug, content=content, created_at=at, updated_at=at)


def _ticket_content(folder: Path, item: Note) -> str:
    def text(name: str) -> str | None:
        try:
            if reader.links_outside(folder / name, folder):
                raise reader.unreadable(
                    "it is a link that leads out of the folder; copy the file in"
                )
            return reader.text_of(folder / name) if (folder / name).exists() else None
        except MemhostError as error:
            raise reader.unreadable(f"{name}: {error.message}") from None

    events = parse_thread(text("thread.md") or "")
    relations = _relations(folder / RELATIONS) if (text(RELATIONS) or "").strip() else ()
    return TicketNote(
        item.front_matter, item.body, events, text("resolution.md"), relations
    ).render()


def _relations(path: Path) -> tuple[dict[str, str], ...]:
    try:
        document = reader.json_of(path)
        listed = document["relations"] if isinstance(document, dict) else document
        return tuple(
            {"kind": one["kind"], "target": one["target"]}
            | {key: as_text(value) for key, value in one.items() if key != "ticket_id"}
            for one in listed
        )
    except MemhostError as error:
        raise reader.unreadable(f"{RELATIONS}: {error.message}") from None
    except (TypeError, LookupError, RecursionError):
        raise reader.unreadable(
            f"{RELATIONS}: each of its `relations` needs `kind` and `target`"
        ) from None


class _Decision(BaseModel):
    options: list[Text] = []
    chosen: _NonBlank
    rationale: Text = ""


class _Discussion(BaseModel):
    topic: _NonBlank
    points: list[Text] = []


class _Attempt(BaseModel):
    action: _NonBlank
    result: Text = ""
    succeeded: bool | None = None


class _Request(BaseModel):
    intent: _NonBlank
    summary: Text = ""


class _StagingFile(BaseModel):
    source: Segment
    decisions: list[_Decision] = []
    discussions: list[_Discussion] = []
    attempts: list[_Attempt] = []
    requests: list[_Request] = []

    def statements(self) -> list[tuple[_Kind, str, str]]:
        """Return the kind, the quote from the file, and the text of each statement."""
        found: list[tuple[_Kind, str, str]] = []
        for d in self.decisions:
            others = ", ".join(option for option in d.options if option != d.chosen)
            text = f"Chose {d.chosen}" + f" over {others}" * bool(others)
            found.append(("decision", d.chosen, f"{text}: {d.rationale}".removesuffix(": ")))
        for t in self.discussions:
            found.append(("knowledge", t.topic, "\n- ".join([t.topic, *t.points])))
        for a in self.attempts:
            ending = {True: " (succeeded)", False: " (failed)", None: ""}[a.succeeded]
            found.append(
                ("episode", a.action, f"{a.action}: {a.result}".removesuffix(": ") + ending)
            )
        found += [("request", r.intent, r.summary.strip() or r.intent) for r in self.requests]
        return found


def _read_staging(parsed: reader.ParsedFile) -> None:
    """Read a staging file. An outdated or truncated one is staged unchanged, as invalid."""
    text = reader.text_of(parsed.path)
    key = digest(parsed.path.name, text).hex()
    try:
        staged = _StagingFile.model_validate_json(text, extra="ignore")
    except ValidationError as error:
        parsed.warnings.append(f"an invalid staging entry: {explain(error)}")
        parsed.entries.append(ExportedEntry(key=key, entry=text))
        parsed.kind = "invalid staging"
        return
    for number, (kind, quote, statement) in enumerate(staged.statements()):
        quote, statement = without_private(quote)[:2000], without_private(statement)
        entry = StagingEntry(
            entry_id=0,
            candidate=Candidate(
                kind=kind, title=one_line(quote, 100), text=keep_ends(statement, 7500), quote=quote
            ),
            source=Source(
                segments=(staged.source,),
                role="user" if kind == "request" else "assistant",
                quote=quote,
            ),
            claimed_at=reader.modified(parsed.path),
        )
        parsed.entries.append(ExportedEntry(key=f"{key}/{number}", entry=entry.model_dump_json()))
