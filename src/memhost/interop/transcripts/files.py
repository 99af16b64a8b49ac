"""Finds transcripts, and detects each one's format from its content."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from memhost.interop.transcripts import chat, claude_code, codex
from memhost.interop.transcripts.steps import BrokenLineError, Position, Transcript

MAX_FILE_BYTES = 512 * 1024 * 1024

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules", "__MACOSX")

_KEY = re.compile(rb'"\w+"\s*:')
_TRANSCRIPT_KEY = re.compile(rb'"(?:role|messages?|history|payload|excerpts|worker_id)"\s*:')

Numbered = list[tuple[int, Any]]


class Reader(Protocol):
    transcript: Transcript

    def feed(self, line: int, event: Any, /) -> None: ...


_READERS: list[tuple[Callable[[Any], bool], Callable[[], Reader]]] = [
    (claude_code.recognises, claude_code.ClaudeCodeReader),
    (codex.recognises, codex.CodexReader),
    (chat.recognises, chat.ChatReader),
]


@dataclass
class FileContents:
    """What a file held. A file of another kind has no transcript, observations or problems."""

    modified: datetime
    transcript: Transcript | None = None
    observations: Numbered = field(default_factory=list)
    problems: list[BrokenLineError] = field(default_factory=list)
    unit: str = "line"
    started_at: datetime | None = None


def walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Yield the JSON files under a folder, in name order. Links to folders are not followed."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith("._")):
            if path.suffix.lower() in (".json", ".traj", *_LINE_SUFFIXES) and path.is_file():
                yield path


def read_file(path: Path, named: bool = True) -> FileContents:
    """Read a file, and a transcript only up to its first broken line. Raises `OSError`."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        data = b"" if status.st_size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    if max(status.st_size, len(data)) > MAX_FILE_BYTES:
        raise OSError(0, f"larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    contents = FileContents(datetime.fromtimestamp(status.st_mtime, UTC))
    if not named and _KEY.search(data, 0, 1000) and not _TRANSCRIPT_KEY.search(data):
        return contents  # another kind of file, such as a tsconfig.json with comments
    values = None if path.suffix.lower() in _LINE_SUFFIXES else _document(data, contents)
    if values is None:
        values = list(_lines(data, contents.problems))
    if any(_is_observation(value) for _, value in values):
        contents.observations = values
    else:
        _read_transcript(values, contents)
    return contents


def _is_observation(value: Any) -> bool:
    typical_keys = {"idempotency_key", "excerpts", "worker_id", "observed_at"}
    return isinstance(value, dict) and len(typical_keys & value.keys()) > 1


def _parse(data: bytes, line: int) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cause = "it is not UTF-8 text" if b"\0" in data else f"not valid JSON: {error.msg}"
        raise BrokenLineError(line + error.lineno - 1, cause) from error
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise BrokenLineError(line, "it is not UTF-8 text") from error
    except (RecursionError, ValueError) as error:
        raise BrokenLineError(line, "the JSON is nested too deeply or has a huge number") from error


def _document(data: bytes, contents: FileContents) -> Numbered | None:
    """Return the messages of one JSON document, or None if the file is JSON Lines."""
    try:
        document = _parse(data, 1) if data.strip() else []
    except BrokenLineError as broken:
        if getattr(broken.__cause__, "msg", None) == "Extra data" and _first_line_is_object(data):
            return None
        contents.problems.append(broken)
        return []
    contents.unit = "message"
    if isinstance(document, dict) and chat.messages_in(document):
        try:
            contents.started_at = Position.of(1, document.get("started_at")).at
        except BrokenLineError as broken:
            contents.problems.append(BrokenLineError(1, f"`started_at`: {broken.cause}"))
    return list(enumerate(chat.messages_in(document) or [document], start=1))


def _first_line_is_object(data: bytes) -> bool:
    return data.lstrip().partition(b"\n")[0].rstrip().endswith(b"}")


def _lines(data: bytes, problems: list[BrokenLineError]) -> Iterable[tuple[int, Any]]:
    lines = data.splitlines(keepends=True)
    for number, line in enumerate(lines, start=1):
        text = line.removeprefix(b"\xef\xbb\xbf").strip()
        try:
            if text:
                yield number, _parse(text, number)
        except BrokenLineError as broken:
            still_being_written = text.startswith(b"{") and not line.endswith((b"\n", b"\r"))
            if not still_being_written:
                problems.append(broken)


def _read_transcript(values: Numbered, contents: FileContents) -> None:
    # Stop at the first broken line, or the bookmark would move past it for good.
    del contents.problems[1:]
    end = contents.problems[0].line if contents.problems else None
    factories = (
        factory for _, value in values for recognises, factory in _READERS if recognises(value)
    )
    if (factory := next(factories, None)) is None:
        return
    reader = factory()
    contents.transcript = reader.transcript
    contents.transcript.started_at = contents.started_at
    for line, value in values:
        if line >= (end or line + 1):
            return
        try:
            reader.feed(line, value)
        except BrokenLineError as broken:
            contents.problems = [broken]
            return
        except RecursionError:
            contents.problems = [BrokenLineError(line, "the JSON is nested too deeply")]
            return
