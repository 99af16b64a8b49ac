"""Finds transcripts, and detects each one's format from its content."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Protocol

from memhost.interop.transcripts import aider, chat, claude_code, codex, cursor, gemini, specstory
from memhost.interop.transcripts.json_lines import Checkpoint, Lines, Numbered, parse
from memhost.interop.transcripts.steps import BrokenLineError, Position, Transcript

MAX_FILE_BYTES = 512 * 1024 * 1024

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_MARKDOWN_SUFFIXES = (".md", ".markdown")
_SUFFIXES = (".json", ".traj", *_LINE_SUFFIXES, *_MARKDOWN_SUFFIXES)
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules", "__MACOSX")

_INDENTED = re.compile(rb'\W{0,3}[\[{]\r?\n\s+["{]')
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KEY = re.compile(rb'"\w+"\s*:')
_TRANSCRIPT_KEY = re.compile(
    rb'"(?:role|messages?|history|payload|excerpts|worker_id|sessionId)"\s*:'
)


class Reader(Protocol):
    @property
    def transcript(self) -> Transcript: ...

    def feed(self, line: int, event: Any, /) -> None: ...


_READERS: list[tuple[Callable[[Any], bool], Callable[[], Reader]]] = [
    (claude_code.recognises, claude_code.ClaudeCodeReader),
    (codex.recognises, codex.CodexReader),
    (gemini.recognises, gemini.GeminiReader),
    (cursor.recognises, cursor.CursorReader),
    (chat.recognises, chat.ChatReader),
]
_RESUMABLE = ("claude-code", "codex")
"""The formats in which a longer file only adds steps, and whose readers note their state lines."""
_MARKDOWN_READERS: list[Callable[[str, str], list[Transcript]]] = [specstory.read, aider.read]
"""Each takes a file's text and name, and returns its sessions, or none for another format."""


@dataclass
class FileContents:
    """What a file held. A file of another kind has no transcripts, observations or problems."""

    path: Path
    modified: datetime
    transcripts: list[Transcript] = field(default_factory=list)
    observations: Numbered = field(default_factory=list)
    values: Numbered = field(default_factory=list)
    """The JSON values that the transcript was read from."""
    problems: list[BrokenLineError] = field(default_factory=list)
    unit: str = "line"
    started_at: datetime | None = None
    is_cut_short: bool = False
    """Whether the reading stopped at the first problem, instead of passing over it."""
    is_resumed: bool = False
    checkpoint: Checkpoint | None = None
    """From where to read the next time, if the format allows that."""


def walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Yield the files under a folder, in name order. Links to folders are not followed."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names))


def may_be_transcript(path: Path) -> bool:
    is_known = uncompressed_name(path).suffix.lower() in _SUFFIXES
    return is_known and not path.name.startswith("._") and path.is_file()


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".zst" else path


def working_folder(path: Path, transcript: Transcript) -> Path | None:
    """Return the folder that the agent worked in, if the transcript or its place tells it."""
    if transcript.roots:
        return Path(transcript.roots[0])
    folder = path.absolute().parent
    if transcript.format == "aider" and path.name.startswith(".aider"):
        return folder
    if folder.parent.name == ".specstory":
        return folder.parent.parent
    for above in folder.parents[:2] if transcript.format == "gemini-cli" else ():
        with suppress(OSError, UnicodeError):
            return Path((above / ".project_root").read_text("utf-8").strip())
    return None


def read_file(path: Path, named: bool = True, checkpoint: Checkpoint | None = None) -> FileContents:
    """Read a file, or what it has gained since `checkpoint`. Raises `OSError`."""
    suffix = uncompressed_name(path).suffix.lower()
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        contents = FileContents(path, datetime.fromtimestamp(status.st_mtime, UTC))
        if checkpoint and checkpoint.fits(file):
            _require_small(status.st_size - checkpoint.offset)
            if _resume(file, checkpoint, contents):
                return contents
        if checkpoint:
            file.seek(0)
        _require_small(status.st_size)
        is_compressed = uncompressed_name(path) != path
        data = _decompressed(file) if is_compressed else file.read(MAX_FILE_BYTES + 1)
    _require_small(len(data))
    if suffix in _MARKDOWN_SUFFIXES:
        _read_markdown(data, contents, named)
    # Skip another kind of file, such as a tsconfig.json with comments.
    elif named or not _KEY.search(data, 0, 1000) or _TRANSCRIPT_KEY.search(data):
        is_lines = suffix in _LINE_SUFFIXES and not _INDENTED.match(data)
        document = None if is_lines else _document(data, contents)
        if document is not None:
            _read_values(document, contents)
        else:
            lines = Lines(data)
            contents.problems += lines.problems
            _read_values(lines.values, contents)
            if not is_compressed:
                _set_checkpoint(contents, lines, io.BytesIO(data))
    for transcript in contents.transcripts:
        if transcript.format == "cursor" and path.parent.name == "subagents":  # the only sign
            transcript.attribute_prompts_to_parent()
    return contents


def beginning_of(path: Path, size: int) -> bytes:
    """Return a file's first bytes, decompressed. Raises `OSError`."""
    with path.open("rb") as file:
        return (_decompressed(file) if uncompressed_name(path) != path else file.read(size))[:size]


def _require_small(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise OSError(0, f"larger than {MAX_FILE_BYTES // 2**20} MiB; split it")


def _decompressed(file: IO[bytes]) -> bytes:
    # Imported here, since a hook never needs it.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.open(file) as plain:
            return plain.read(MAX_FILE_BYTES + 1)
    except (zstd.ZstdError, EOFError):
        raise OSError(0, "not a whole Zstandard file") from None


def _read_markdown(data: bytes, contents: FileContents, named: bool) -> None:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    if named and "\0" in text:
        contents.problems.append(BrokenLineError(1, "it is not UTF-8 text"))
    try:
        for read in _MARKDOWN_READERS:
            contents.transcripts += read(text, contents.path.name)
    except BrokenLineError as broken:
        contents.problems.append(broken)


def _document(data: bytes, contents: FileContents) -> Numbered | None:
    """Return the messages of one JSON document, or None if the file is JSON Lines."""
    try:
        document = parse(data, 1) if data.strip() else []
    except BrokenLineError as broken:
        if getattr(broken.__cause__, "msg", None) == "Extra data" and _first_line_is_object(data):
            return None
        contents.problems.append(broken)
        return []
    contents.unit = "message"
    if isinstance(document, dict) and gemini.recognises(document):
        return list(enumerate([document | {"messages": []}, *(chat.messages_in(document) or [])]))
    if isinstance(document, dict) and chat.messages_in(document):
        try:
            contents.started_at = Position.of(1, document.get("started_at")).at
        except BrokenLineError as broken:
            contents.problems.append(BrokenLineError(1, f"`started_at`: {broken.cause}"))
    return list(enumerate(chat.messages_in(document) or [document], start=1))


def _first_line_is_object(data: bytes) -> bool:
    return data.lstrip().partition(b"\n")[0].rstrip().endswith(b"}")


def _read_values(values: Numbered, contents: FileContents) -> None:
    contents.values = values
    if any(_is_observation(value) for _, value in values):
        contents.observations = values
    elif reader := _reader_for(values):
        _feed(reader, values, contents)
        [transcript] = contents.transcripts
        transcript.started_at = contents.started_at
        if contents.problems and not transcript.session_id:
            # Its bookmark covers all that comes before it, so it must not pass a broken line.
            del contents.problems[1:]
            end, contents.is_cut_short = contents.problems[0].line, True
            transcript.steps = [step for step in transcript.steps if step.position.line < end]
    else:
        del contents.problems[1:]


def _is_observation(value: Any) -> bool:
    typical_keys = {"idempotency_key", "excerpts", "worker_id", "observed_at"}
    return isinstance(value, dict) and len(typical_keys & value.keys()) > 1


def _reader_for(values: Numbered) -> Reader | None:
    found = (new for _, value in values for recognises, new in _READERS if recognises(value))
    return new_reader() if (new_reader := next(found, None)) else None


def _feed(reader: Reader, values: Numbered, contents: FileContents) -> None:
    for line, value in values:
        try:
            reader.feed(line, value)
        except BrokenLineError as broken:
            contents.problems.append(broken)
        except RecursionError:
            contents.problems.append(BrokenLineError(line, "the JSON is nested too deeply"))
    contents.problems.sort(key=lambda problem: problem.line)
    try:
        contents.transcripts = [transcript := reader.transcript]
    except RecursionError:
        raise OSError(0, "the JSON is nested too deeply") from None
    if transcript.format in _RESUMABLE and (found := _UUID.search(contents.path.name)):
        transcript.session_id = transcript.session_id or found[0]  # its header may be torn


def _resume(file: IO[bytes], checkpoint: Checkpoint, contents: FileContents) -> bool:
    """Read on from a checkpoint. Return False if its lines no longer tell the format."""
    earlier, lines = Lines.after(checkpoint, file, MAX_FILE_BYTES)
    if (reader := _reader_for(earlier)) is None:
        return False
    _feed(reader, earlier, contents)
    reader.transcript.resume(checkpoint.turn, checkpoint.occurrences)
    contents.is_resumed, contents.problems = True, lines.problems
    _feed(reader, lines.values, contents)
    _set_checkpoint(contents, lines, file, checkpoint.last_key)
    return True


def _set_checkpoint(
    contents: FileContents, lines: Lines, file: IO[bytes], last_key: str | None = None
) -> None:
    for transcript in contents.transcripts:
        if transcript.format in _RESUMABLE and transcript.session_id:
            contents.checkpoint = checkpoint = lines.checkpoint(file, transcript.lines_to_replay())
            checkpoint.turn, checkpoint.occurrences = transcript.turn, dict(transcript.occurrences)
            last = transcript.steps[-1:]
            checkpoint.last_key = transcript.keys(last[0])[0] if last else last_key
