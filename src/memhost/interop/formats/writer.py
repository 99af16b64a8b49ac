"""Writes an export, and never writes outside its folder."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from memhost.host.atomic_files import draft_beside
from memhost.interop.formats import markdown
from memhost.interop.formats.reader import files_in, text_of
from memhost.service.search.filters import RECORD_KINDS
from memhost.types.base import Value, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.import_export import ExportedRecord

_NAME_BYTES = 120
# Hidden, skipped on import, taken for a file, or not allowed on Windows.
_UNSAFE_NAME = re.compile(r"\..*|.*\.(?:md)?|node_modules|(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?")


class Exported(Value):
    records: int
    written: int
    """Files that were new or had changed."""
    removed: int = 0
    warnings: list[str] = []  # noqa: RUF012


def file_name(slug: str) -> PurePosixPath:
    """Return a file name that is unique to the slug, and valid on any system."""

    def safe(segment: str) -> str:
        if len(segment.encode()) <= _NAME_BYTES and not _UNSAFE_NAME.fullmatch(segment):
            return segment
        start = segment.replace(".", "-").encode()[:_NAME_BYTES].decode(errors="ignore")
        return f"{start}~{digest(segment).hex()[:8]}"

    return PurePosixPath("/".join(map(safe, slug.split("/"))) + ".md")


def write_file(path: Path, text: str) -> None:
    """Write a file atomically. A link of that name is replaced, not followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_beside(path) as file:
        file.write(text.encode())
        file.close()
        Path(file.name).replace(path)


def write_all(folder: Path, files: Mapping[PurePosixPath, str]) -> int:
    """Write the files that are new or have changed, and return their number."""
    root = folder.resolve()
    for parent in {(folder / name).parent for name in files}:
        if not parent.resolve().is_relative_to(root):
            message = f"{parent} leads out of {folder}; nothing was written"
            raise MemhostError(Code.INVALID_REQUEST, message)
    written = 0
    for name, text in files.items():
        if not (path := folder / name).is_file() or path.read_bytes() != text.encode():
            write_file(path, text)
            written += 1
    return written


def _is_export(path: Path) -> bool:
    with suppress(MemhostError, ValidationError):
        return markdown.parse_export(text_of(path)) is not None
    return False


def export_markdown(folder: Path, records: Iterable[ExportedRecord]) -> Exported:
    """Export the records. It replaces or removes only files that an earlier export wrote."""
    files = {r.kind / file_name(r.slug): markdown.render_export(r) for r in records}
    existing = [
        path
        for kind in RECORD_KINDS
        if not (folder / kind).is_symlink()
        for path in files_in(folder / kind, ".md", deep=True)
    ]
    ours = set(filter(_is_export, existing))
    foreign = [name for name in files if (folder / name).exists() and folder / name not in ours]
    for name in foreign:
        del files[name]
    written = write_all(folder, files)
    current = {(folder / name).resolve() for name in files}
    stale = [path for path in ours if path.resolve() not in current]
    for path in stale:
        path.unlink()
    return Exported(
        records=len(files),
        written=written,
        removed=len(stale),
        warnings=[
            f"{folder / name} was not written by an export, and was left" for name in foreign
        ],
    )
