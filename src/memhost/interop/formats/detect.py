"""Detects which formats a path holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from memhost.interop.formats import loki, markdown, yoi
from memhost.interop.formats.reader import ParsedFile, links_outside
from memhost.types.diagnostics import Code, MemhostError

Format = Literal["yoi", "loki", "notes"]

_YOI = (".yoi", ".insomnia")
_NOTES = (".obsidian", ".basic-memory")


class MemoryRoot(NamedTuple):
    format: Format
    path: Path

    def read(self) -> Iterator[ParsedFile]:
        read = {"yoi": yoi.read, "loki": loki.read, "notes": markdown.read}[self.format]
        project = self.path.joinpath(*[".."] * {"notes": 0, "yoi": 1, "loki": 2}[self.format])
        for file in read(self.path):
            if links_outside(file.path, project):
                problem = "it is a link that leads out of the folder; copy the file in"
                yield ParsedFile(file.path, file.kind, problem=problem)
            else:
                yield file


def roots_of(project: Path) -> list[MemoryRoot]:
    """Return the project's memory roots. A worktree whose `.yoi` has no `memory` has none."""
    found = [MemoryRoot("yoi", project / n) for n in _YOI if (project / n / "memory").is_dir()][:1]
    if (project / ".loki" / "memory").is_dir():
        found.append(MemoryRoot("loki", project / ".loki" / "memory"))
    if not found and any((project / name).is_dir() for name in _NOTES):
        found.append(MemoryRoot("notes", project))
    return found


def to_import(path: Path, as_notes: bool = False) -> list[MemoryRoot]:
    if not path.exists():
        raise MemhostError(Code.NOT_FOUND, f"{path}: no such file or folder")
    if path.is_file() and path.suffix.lower() not in markdown.SUFFIXES:
        message = f"{path} is no Markdown note; `memhost ingest` reads transcripts"
        raise MemhostError(Code.INVALID_REQUEST, message)
    if as_notes or path.is_file():
        return [MemoryRoot("notes", path)]
    whole = path.resolve()
    for folder in (whole, whole.parent) if whole.name == "memory" else (whole,):
        if folder.name in _YOI:
            return [MemoryRoot("yoi", folder)]
        if folder.name == ".loki":
            return [MemoryRoot("loki", folder / "memory")]
    without_memory = [MemoryRoot("yoi", path / name) for name in _YOI if (path / name).is_dir()]
    return roots_of(path) or without_memory[:1] or [MemoryRoot("notes", path)]


def to_lint(path: Path, as_notes: bool = False) -> list[MemoryRoot]:
    """Return the nearest `.yoi` memory root at or above the path, or else the path's own roots."""
    own = to_import(path, as_notes)
    if as_notes or own[0].format == "loki":
        return own
    for folder in (path.resolve(), *path.resolve().parents):
        if found := roots_of(folder):
            return found if found[0].format == "yoi" else own
    if own[0].format == "yoi":
        message = f"no memory root: neither {path} nor a folder above it has .yoi/memory"
        raise MemhostError(Code.NOT_FOUND, message)
    return own
