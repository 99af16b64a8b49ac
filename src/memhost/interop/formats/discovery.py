"""Finds the local projects that have a memory root. It writes nothing to a workspace."""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from pydantic import AwareDatetime

from memhost.interop.formats.detect import Format, MemoryRoot, roots_of
from memhost.interop.formats.reader import ParsedFile
from memhost.interop.formats.writer import write_file
from memhost.notes.slugs import slugify
from memhost.types.base import Value, digest
from memhost.types.status import Layer

DEFAULT_FOLDERS = ("~/git", "~/projects", "~/src")
_SKIPPED = ("node_modules", "__pycache__", "site-packages")
_LAYER_OF: dict[str, Layer] = {
    "episode": "episodic",
    "skill": "procedural",
    "workflow": "procedural",
}


class FileCounts(Value):
    valid: int = 0
    invalid: int = 0


class Project(Value):
    path: Path
    formats: list[Format]
    workspace_id: str
    layers: dict[Layer, FileCounts]
    staging: FileCounts


class Index(Value):
    discovered_at: AwareDatetime
    searched: list[Path]
    projects: list[Project]


def _folders(starts: Sequence[Path], depth: int) -> Iterator[tuple[Path, list[MemoryRoot]]]:
    """Search breadth-first, so that a folder with several links is seen at its least depth."""
    waiting, seen = deque((start, 0) for start in starts), set[tuple[int, int]]()
    while waiting:
        folder, level = waiting.popleft()
        with suppress(OSError):  # the folder has gone, or may not be read
            status = folder.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if roots := roots_of(folder):
                yield folder.resolve(), roots
            names = sorted(os.listdir(folder)) if level < depth else []  # noqa: PTH208
            inside = (folder / name for name in names if name[0] != "." and name not in _SKIPPED)
            waiting += ((path, level + 1) for path in inside if os.path.isdir(path))  # noqa: PTH112


def _workspace_id(project: Path, used_ids: set[str]) -> str:
    name = slugify([project.name.encode("ascii", "ignore").decode()], 50)
    if name and name not in used_ids:
        return name
    return f"{name or 'project'}-{digest(ascii(project)).hex()[:6]}"


def _project(path: Path, roots: list[MemoryRoot], workspace_id: str) -> Project:
    counts = Counter[tuple[str, bool]]()
    for file in (file for root in roots for file in root.read()):
        staged = "staging" in file.kind
        group = "staging" if staged else _LAYER_OF.get(file.kind, "semantic")
        if not file.errors:
            counts[group, True] += _is_valid(file) if staged else len(file.records)
        counts[group, False] += not _is_valid(file)

    def counts_of(group: str) -> FileCounts:
        return FileCounts(valid=counts[group, True], invalid=counts[group, False])

    return Project(
        path=path,
        formats=[root.format for root in roots],
        workspace_id=workspace_id,
        layers={layer: counts_of(layer) for layer in get_args(Layer)},
        staging=counts_of("staging"),
    )


def _is_valid(file: ParsedFile) -> bool:
    return not file.problem and not file.errors and file.kind != "invalid staging"


def discover(starts: Sequence[Path], depth: int, index_file: Path) -> Index:
    """Find projects and add them to the saved index, in which each keeps its workspace id."""
    earlier: dict[Path, Project] = {}
    with suppress(FileNotFoundError, ValueError):
        earlier = {p.path: p for p in Index.model_validate_json(index_file.read_bytes()).projects}
    used_ids, found = {project.workspace_id for project in earlier.values()}, dict[Path, Project]()
    for path, roots in _folders(starts, depth):
        if str(path) == str(path).encode(errors="replace").decode():  # JSON cannot hold other names
            name = earlier[path].workspace_id if path in earlier else _workspace_id(path, used_ids)
            used_ids.add(name)
            found[path] = _project(path, roots, name)
    index = Index(
        discovered_at=datetime.now(UTC).replace(microsecond=0),
        searched=[start.resolve() for start in starts],
        projects=list(found.values()),
    )
    merged = {path: p for path, p in earlier.items() if os.path.isdir(path)} | found  # noqa: PTH112
    saved = index.model_copy(update={"projects": list(merged.values())})
    index_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(index_file, saved.model_dump_json(indent=2) + "\n")
    return index
