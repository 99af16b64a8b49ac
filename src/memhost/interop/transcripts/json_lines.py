"""Parses JSON Lines, from the start or from where an earlier read stopped."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from memhost.interop.transcripts.steps import BrokenLineError

Numbered = list[tuple[int, Any]]

_TAIL_BYTES = 4096
_MAX_RECOVERY_ATTEMPTS = 200


@dataclass
class Checkpoint:
    """Where a read of a growing transcript stopped. It holds offsets and digests, but no text."""

    offset: int
    line: int
    """The number of the line that `offset` is in."""
    tail: str
    """A digest of the bytes before `offset`, which tells a file that was rewritten."""
    replay: list[tuple[int, int]] = field(default_factory=list)
    """The number and offset of each earlier line that the reader must see again."""
    turn: int = 0
    occurrences: dict[str, int] = field(default_factory=dict)
    last_key: str | None = None
    """A bookmark by which to tell that the workspace still has what was read."""

    def fits(self, file: IO[bytes]) -> bool:
        return _tail_digest(file, self.offset) == self.tail


def _tail_digest(file: IO[bytes], offset: int) -> str:
    file.seek(start := max(0, offset - _TAIL_BYTES))
    return hashlib.sha256(file.read(offset - start)).hexdigest()[:24]


class Lines:
    """The values of a file's lines. An unfinished last line is left for the next read."""

    def __init__(self, data: bytes, offset: int = 0, line: int = 1) -> None:
        self.values: Numbered = []
        self.problems: list[BrokenLineError] = []
        self._offsets: dict[int, int] = {}
        self._offset, self._line = offset, line
        for raw in data.splitlines(keepends=True):
            is_whole = raw.endswith((b"\n", b"\r"))
            try:
                self._add(self._line, self._offset, raw)
            except BrokenLineError as broken:
                if not is_whole and raw.lstrip().startswith(b"{"):
                    break
                self.problems.append(broken)
            self._offset += len(raw)
            self._line += is_whole

    def _add(self, line: int, offset: int, raw: bytes) -> None:
        if not (text := raw.removeprefix(b"\xef\xbb\xbf").strip()):
            return
        self._offsets[line] = offset
        try:
            self.values.append((line, parse(text, line)))
        except BrokenLineError:
            if raw.endswith(b"\n"):
                self.values += ((line, value) for value in _written_after_a_crash(text))
            raise

    @classmethod
    def after(cls, checkpoint: Checkpoint, file: IO[bytes], limit: int) -> tuple[Numbered, "Lines"]:
        """Return the values to replay, and the lines that are new."""
        file.seek(checkpoint.offset)
        new, earlier = cls(file.read(limit), checkpoint.offset, checkpoint.line), cls(b"")
        for line, offset in checkpoint.replay:
            file.seek(offset)
            with suppress(BrokenLineError):  # it was reported when it was new
                earlier._add(line, offset, file.readline(limit))
        new._offsets |= earlier._offsets
        return earlier.values, new

    def checkpoint(self, file: IO[bytes], replay: list[int]) -> Checkpoint:
        offsets = [(line, self._offsets[line]) for line in replay if line in self._offsets]
        return Checkpoint(self._offset, self._line, _tail_digest(file, self._offset), offsets)


def parse(data: bytes, line: int) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}"
        raise BrokenLineError(line + error.lineno - 1, _nul_in(data) or cause) from error
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise BrokenLineError(line, _nul_in(data) or "it is not UTF-8 text") from error
    except (RecursionError, ValueError) as error:
        raise BrokenLineError(line, "the JSON is nested too deeply or has a huge number") from error


def _nul_in(data: bytes) -> str | None:
    if b"\0" * 4 in data:
        return "it holds a run of NUL bytes, as a crash leaves"
    return "it is not UTF-8 text" if b"\0" in data else None


def _written_after_a_crash(data: bytes) -> Iterator[Any]:
    """Yield the object that ends a torn line. An agent that restarts appends without a newline."""
    text, at, decoder = data.rpartition(b"\0")[2].decode(errors="replace"), -1, json.JSONDecoder()
    is_whole_line = b"\0" not in data
    for _ in range(_MAX_RECOVERY_ATTEMPTS):
        if (at := text.find('{"', max(at + 1, is_whole_line))) < 0:
            return
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, at)
            if end == len(text):
                yield value
                return
            at = end - 1
