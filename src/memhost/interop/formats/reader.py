"""What the formats' readers share: reading a file, and recording what was wrong with it."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from memhost.notes.front_matter import normalize
from memhost.notes.slugs import MAX_LENGTH, slug_problem, slugify
from memhost.redaction.rules.private import without_private
from memhost.types.base import Moment, clean
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.import_export import ExportedEntry, ExportedRecord

MAX_BYTES = 4 * 1024**2
_MOMENT = TypeAdapter[datetime](Moment)
# Such as 2026, 20260301 or 202603010930, which as Unix times would fall in the 1970s or far ahead.
_DIGITS_OF_A_DATE = re.compile(r"\d{1,8}|(?:19|20)\d{10}(?:\d\d)?")


@dataclass
class ParsedFile:
    """What one file held. `problem` says why all or part of it cannot be imported."""

    path: Path
    kind: str
    """The kind of record that it holds, or would hold."""
    records: list[ExportedRecord] = field(default_factory=list)
    entries: list[ExportedEntry] = field(default_factory=list)
    problem: str | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Violations of its format's own rules. They do not prevent the import."""


def try_read(path: Path, kind: str, read: Callable[[ParsedFile], None]) -> ParsedFile:
    parsed = ParsedFile(path, kind)
    try:
        read(parsed)
    except MemhostError as error:
        parsed.problem = error.message
    except ValidationError as error:
        parsed.problem = explain(error)
    except OSError as error:
        beside = Path(error.filename or path)
        parsed.problem = f"{beside.name}: " * (beside != path) + str(error.strerror)
    return parsed


def unreadable(cause: str) -> MemhostError:
    return MemhostError(Code.INVALID_REQUEST, cause)


def text_of(path: Path) -> str:
    if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe would never end
        raise unreadable("it is not a regular file")
    if path.stat().st_size > MAX_BYTES:
        raise unreadable(f"it is larger than {MAX_BYTES // 2**20} MiB")
    try:
        text = normalize(path.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise unreadable("it is not UTF-8 text; save it as UTF-8") from None
    return text if "\n" in text else text.replace("\r", "\n")


def public_text(parsed: ParsedFile, text: str) -> str:
    """Remove private blocks from a note. Parsing it first could drop a tag in a YAML comment."""
    if (public := without_private(text)) != text:
        parsed.warnings.append("private text was left out")
    return public


def links_outside(file: Path, folder: Path) -> bool:
    """Whether a link leaves the folder. In a cloned project it could expose any private file."""
    return file.is_symlink() and not Path(os.path.realpath(file)).is_relative_to(folder.resolve())


def json_of(path: Path) -> Any:
    return parse_json(text_of(path))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise unreadable(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise unreadable("the JSON is nested too deeply or has a huge number") from None


def modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def parse_time(parsed: ParsedFile, name: str, value: object) -> datetime | None:
    """Parse a time. A malformed one gives a warning and None, so that the text is not lost."""
    try:
        if isinstance(value, int | str) and _DIGITS_OF_A_DATE.fullmatch(digits := str(value)):
            value = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
        return None if value in (None, "") else _MOMENT.validate_python(value)
    except ValueError:
        parsed.warnings.append(f"`{name}` is not a date such as 2026-03-01, and was not used")
        return None


def slug_of(name: str) -> str:
    """Make a slug of a name. A valid slug is only lower-cased."""
    name = without_private(clean(name))
    if not slug_problem(name.lower()):
        return name.lower()
    segments = (slugify([segment], 80) for segment in name.split("/"))
    return "/".join(filter(None, segments))[-MAX_LENGTH + 8 :].strip("/") or "note"


def files_in(folder: Path, *suffixes: str, deep: bool = False) -> Iterator[Path]:
    """Yield the visible files in name order, then unreadable folders, so that they are reported."""
    closed: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        kept = (name for name in folders if deep and name[0] != "." and name != "node_modules")
        folders[:] = sorted(kept)
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (path for path in paths if path.suffix.lower() in suffixes)
    yield from (Path(error.filename) for error in closed if isinstance(error, PermissionError))
