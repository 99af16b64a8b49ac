"""Reads and writes Markdown notes: Basic Memory's, Obsidian's, and those of `memhost export`.

An exported file holds a record's unchanged content, and then a comment with its other fields. So no
front matter is rewritten, and a file's name need not match its slug.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from memhost.interop.formats import reader
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import title_of
from memhost.types.base import clean
from memhost.types.diagnostics import MemhostError
from memhost.types.import_export import ExportedRecord
from memhost.types.records import Kind

SUFFIXES = (".md", ".markdown")
_OPENING, _CLOSING = "\n<!-- memhost\n", "\n-->"
_RESERVED = ("revision", "sources", "support", "created_at", "updated_at", "claimed_at")
_TIMES = (("created", "created_at"), ("modified", "updated_at"))


def render_export(record: ExportedRecord) -> str:
    about = record.model_dump(mode="json", exclude={"content"}, exclude_defaults=True)
    line = partial(json.dumps, ensure_ascii=False)
    quotes = ",\n".join(f"  {line(source)}" for source in about.pop("sources", []))
    fields = [f"{line(name)}: {line(value)}" for name, value in about.items()]
    fields += [f'"sources": [\n{quotes}\n ]'] if quotes else []
    comment = ("{" + ",\n ".join(fields) + "}").replace("-->", "--\\u003e")
    return f"{record.content}{_OPENING}{comment}{_CLOSING}\n"


def parse_export(text: str) -> ExportedRecord | None:
    content, opening, comment = text.rstrip().rpartition(_OPENING)
    if not opening or not comment.endswith(_CLOSING):
        return None
    about = reader.parse_json(comment.removesuffix(_CLOSING))
    if not isinstance(about, dict):
        raise reader.unreadable("the comment at its end is not as `memhost export` wrote it")
    return ExportedRecord.model_validate(about | {"content": content}, extra="ignore")


def read(path: Path) -> Iterator[reader.ParsedFile]:
    folder, names = (path, {}) if path.is_dir() else (path.parent, dict[tuple[str, str], Path]())
    for file in reader.files_in(path, *SUFFIXES, deep=True) if path.is_dir() else [path]:
        yield reader.try_read(file, "knowledge", partial(_read, folder, names))


def _read(folder: Path, names: dict[tuple[str, str], Path], parsed: reader.ParsedFile) -> None:
    text, relative = reader.text_of(parsed.path), parsed.path.relative_to(folder)
    if record := parse_export(text):
        if other := names.get((record.kind, record.slug)):
            raise reader.unreadable(f"the comment at its end names the same record as {other}'s")
        parse_note(record.content)
    else:
        text = reader.public_text(parsed, text)
        note = parse_note(text)
        kind: Kind = "schema" if note.text("type") == "schema" else "knowledge"
        base = reader.slug_of(note.text("permalink") or relative.with_suffix("").as_posix())
        slugs = (f"{base}-{number}" if number else base for number in count())
        slug = next(slug for slug in slugs if (kind, slug) not in names)
        if slug != base:
            parsed.warnings.append(f"{names[kind, base]} has its slug, so it is {slug}")
        record = _record_from_note(parsed, text, note, kind, slug)
    names[record.kind, record.slug], parsed.kind = relative, record.kind
    parsed.records.append(record)


def _record_from_note(
    parsed: reader.ParsedFile, text: str, note: Note, kind: Kind, slug: str
) -> ExportedRecord:
    given = note.front_matter
    times = [
        reader.parse_time(parsed, key, given.get(key, given.get(other))) for key, other in _TIMES
    ]
    if not note.text("title") and (title_of(note, slug) != parsed.path.stem or not text.strip()):
        text = _with_title(text, note, clean(parsed.path.stem))
    if reserved := given.keys() & _RESERVED:  # renamed, or memhost would drop them
        note = parse_note(text)
        keys = {key: f"original_{key}" if key in reserved else key for key in note.front_matter}
        text = Note(
            {keys[key]: value for key, value in note.front_matter.items()}, note.body
        ).render()
    updated = times[1] or reader.modified(parsed.path)
    return ExportedRecord(
        kind=kind, slug=slug, content=text, created_at=times[0] or updated, updated_at=updated
    )


def _with_title(text: str, note: Note, title: str) -> str:
    """Add a title. Insert it as a line if possible, which keeps the front matter's formatting."""
    wanted = Note({**note.front_matter, "title": title}, note.body)
    if note.front_matter:
        line = Note({"title": title}, "").render().removesuffix("---\n")
        inserted = line + text.lstrip().partition("\n")[2]
        with suppress(MemhostError):
            if parse_note(inserted) == wanted:
                return inserted
    return wanted.render()
