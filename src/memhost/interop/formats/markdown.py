"""A folder of Markdown notes: Basic Memory's, Obsidian's, or one that `memhost export` wrote.

An exported file is a record's content as it is, and then a comment with all else that is known of
it. So no front matter is rewritten, and a file's name need not spell its slug.
"""

import json
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from memhost.interop.formats.reader import (
    ParsedFile,
    attempt,
    files_in,
    modified,
    moment,
    parse_json,
    slug_of,
    text_of,
    unreadable,
)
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


def exported(record: ExportedRecord) -> str:
    about = record.model_dump(mode="json", exclude={"content"}, exclude_defaults=True)
    line = partial(json.dumps, ensure_ascii=False)
    quotes = ",\n".join(f"  {line(source)}" for source in about.pop("sources", []))
    fields = [f"{line(name)}: {line(value)}" for name, value in about.items()]
    fields += [f'"sources": [\n{quotes}\n ]'] if quotes else []
    comment = ("{" + ",\n ".join(fields) + "}").replace("-->", "--\\u003e")
    return f"{record.content}{_OPENING}{comment}{_CLOSING}\n"


def as_exported(text: str) -> ExportedRecord | None:
    content, opening, comment = text.rstrip().rpartition(_OPENING)
    if not opening or not comment.endswith(_CLOSING):
        return None
    about = parse_json(comment.removesuffix(_CLOSING))
    if not isinstance(about, dict):
        raise unreadable("the comment at its end is not as `memhost export` wrote it")
    return ExportedRecord.model_validate(about | {"content": content}, extra="ignore")


def read(path: Path) -> Iterator[ParsedFile]:
    folder, names = (path, {}) if path.is_dir() else (path.parent, dict[tuple[str, str], Path]())
    for file in files_in(path, *SUFFIXES, deep=True) if path.is_dir() else [path]:
        yield attempt(file, "knowledge", partial(_read, folder, names))


def _read(folder: Path, names: dict[tuple[str, str], Path], taken: ParsedFile) -> None:
    text, relative = text_of(taken.path), taken.path.relative_to(folder)
    if record := as_exported(text):
        if other := names.get((record.kind, record.slug)):
            raise unreadable(f"the comment at its end names the same record as {other}'s")
        parse_note(record.content)
    else:
        note = parse_note(text)
        kind: Kind = "schema" if note.text("type") == "schema" else "knowledge"
        base = slug_of(note.text("permalink") or relative.with_suffix("").as_posix())
        slugs = (f"{base}-{number}" if number else base for number in count())
        slug = next(slug for slug in slugs if (kind, slug) not in names)
        if slug != base:
            taken.warnings.append(f"{names[kind, base]} has its slug, so it is {slug}")
        record = _from_a_note(taken, text, note, kind, slug)
    names[record.kind, record.slug], taken.kind = relative, record.kind
    taken.records.append(record)


def _from_a_note(taken: ParsedFile, text: str, note: Note, kind: Kind, slug: str) -> ExportedRecord:
    given = note.front_matter
    times = [moment(taken, key, given.get(key, given.get(other))) for key, other in _TIMES]
    if not note.text("title") and (title_of(note, slug) != taken.path.stem or not text.strip()):
        text = _with_a_title(text, note, clean(taken.path.stem))
    if reserved := given.keys() & _RESERVED:  # which memhost would drop
        note = parse_note(text)
        keys = {key: f"original_{key}" if key in reserved else key for key in note.front_matter}
        text = Note(
            {keys[key]: value for key, value in note.front_matter.items()}, note.body
        ).render()
    updated = times[1] or modified(taken.path)
    return ExportedRecord(
        kind=kind, slug=slug, content=text, created_at=times[0] or updated, updated_at=updated
    )


def _with_a_title(text: str, note: Note, title: str) -> str:
    """Put in as a line if that can be done, which keeps the block's comments and spelling."""
    wanted = Note({**note.front_matter, "title": title}, note.body)
    if note.front_matter:
        line = Note({"title": title}, "").render().removesuffix("---\n")
        lined = line + text.lstrip().partition("\n")[2]
        try:
            if parse_note(lined) == wanted:
                return lined
        except MemhostError:
            pass
    return wanted.render()
