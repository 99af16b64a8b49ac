"""Finding the projects on this machine that have a store. None of this reaches a workspace."""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime

from memhost.interop.formats.detect import Format, Store, stores_of
from memhost.interop.formats.reader import ParsedFile
from memhost.interop.formats.writer import write_file
from memhost.notes.slugs import slugify
from memhost.types.base import Value
from memhost.types.ids import digest
from memhost.types.stats import Layer

USUAL_FOLDERS = ("~/git", "~/projects", "~/src")
_SKIPPED = ("node_modules", "__pycache__", "site-packages")
_LAYER_OF: dict[str, Layer] = {
    "episode": "episodic",
    "skill": "procedural",
    "workflow": "procedural",
}


class Tally(Value):
    valid: int = 0
    invalid: int = 0


class Project(Value):
    path: Path
    formats: list[Format]
    workspace_id: str
    layers: dict[Layer, Tally]
    staging: Tally


class Index(Value):
    discovered_at: AwareDatetime
    searched: list[Path]
    projects: list[Project]


def _folders(starts: Sequence[Path], depth: int) -> Iterator[tuple[Path, list[Store]]]:
    """Level by level, so that a folder that links lead to is met first where it is shallowest."""
    waiting, seen = deque((start, 0) for start in starts), set[tuple[int, int]]()
    while waiting:
        folder, level = waiting.popleft()
        with suppress(OSError):  # one that has gone, or may not be read
            status = folder.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if stores := stores_of(folder):
                yield folder.resolve(), stores
            names = sorted(os.listdir(folder)) if level < depth else []  # noqa: PTH208
            inside = (folder / name for name in names if name[0] != "." and name not in _SKIPPED)
            waiting += ((path, level + 1) for path in inside if os.path.isdir(path))  # noqa: PTH112


def _workspace_id(project: Path, taken: set[str]) -> str:
    name = slugify([project.name.encode("ascii", "ignore").decode()], 50)
    return (
        name
        if name and name not in taken
        else f"{name or 'project'}-{digest(ascii(project)).hex()[:6]}"
    )


def _project(path: Path, stores: list[Store], workspace_id: str) -> Project:
    counts = Counter[tuple[str, bool]]()
    for file in (file for store in stores for file in store.read()):
        staged = "staging" in file.kind
        place = "staging" if staged else _LAYER_OF.get(file.kind, "semantic")
        counts[place, True] += (_is_valid(file) if staged else len(file.records)) * (
            not file.errors
        )
        counts[place, False] += not _is_valid(file)

    def tally(place: str) -> Tally:
        return Tally(valid=counts[place, True], invalid=counts[place, False])

    layers: tuple[Layer, ...] = ("episodic", "semantic", "procedural")
    return Project(
        path=path,
        formats=[store.format for store in stores],
        workspace_id=workspace_id,
        layers={layer: tally(layer) for layer in layers},
        staging=tally("staging"),
    )


def _is_valid(file: ParsedFile) -> bool:
    return not file.problem and not file.errors and file.kind != "invalid staging"


def discover(starts: Sequence[Path], depth: int, index_file: Path) -> Index:
    """It adds to the saved index, in which a project keeps its workspace's id."""
    earlier: dict[Path, Project] = {}
    with suppress(FileNotFoundError, ValueError):
        earlier = {p.path: p for p in Index.model_validate_json(index_file.read_bytes()).projects}
    taken, found = {project.workspace_id for project in earlier.values()}, dict[Path, Project]()
    for path, stores in _folders(starts, depth):
        if str(path) == str(path).encode(errors="replace").decode():  # JSON cannot hold other names
            name = earlier[path].workspace_id if path in earlier else _workspace_id(path, taken)
            taken.add(name)
            found[path] = _project(path, stores, name)
    index = Index(
        discovered_at=datetime.now(UTC).replace(microsecond=0),
        searched=[start.resolve() for start in starts],
        projects=list(found.values()),
    )
    every = {path: p for path, p in earlier.items() if os.path.isdir(path)} | found  # noqa: PTH112
    saved = index.model_copy(update={"projects": list(every.values())})
    index_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(index_file, saved.model_dump_json(indent=2) + "\n")
    return index
