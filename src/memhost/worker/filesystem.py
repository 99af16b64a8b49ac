"""Access to one folder, which is granted separately from the workspace."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import anyio.to_thread

from memhost.types.diagnostics import Code, MemhostError

MAX_FILE_BYTES = 64 * 1024 * 1024

Result = TypeVar("Result")
RelativePath = str | os.PathLike[str]


class FilesystemAuthority:
    """Reads and writes files by paths relative to a root, which it never reveals.

    Methods raise `permission_denied` for a path that leaves the root, by `..` or a link, and for a
    write without `writable`. They raise `not_found` for a missing file, and `invalid_request` for
    other errors. Cancellation waits for a file operation that has started.
    """

    def __init__(self, root: str | os.PathLike[str], *, writable: bool = True) -> None:
        self._root = Path(os.path.realpath(root))
        self._spellings = (str(self._root), str(Path(root).absolute()))
        self._writable = writable
        if not self._root.is_dir():
            raise MemhostError(Code.NOT_FOUND, "a filesystem root must be an existing folder")

    def __repr__(self) -> str:
        return f"FilesystemAuthority(writable={self._writable})"

    @property
    def writable(self) -> bool:
        """Whether it may write and remove files."""
        return self._writable

    def narrow(self, path: RelativePath = ".", *, writable: bool = True) -> "FilesystemAuthority":
        """Return the authority over a folder inside this one, as for a child Worker."""
        return FilesystemAuthority(self._locate(path), writable=writable and self._writable)

    def covers(self, other: "FilesystemAuthority") -> bool:
        """Return whether `other` allows nothing that this does not."""
        return other._root.is_relative_to(self._root) and self._writable >= other._writable

    async def exists(self, path: RelativePath) -> bool:
        """Return whether a file or folder exists."""
        return await self._use(path, Path.exists)

    async def list(self, path: RelativePath = ".") -> list[str]:
        """Return the sorted names in a folder."""
        return await self._use(path, lambda folder: sorted(p.name for p in folder.iterdir()))

    async def read_bytes(self, path: RelativePath) -> bytes:
        """Read a regular file of at most 64 MiB."""
        return await self._use(path, _read)

    async def read_text(self, path: RelativePath) -> str:
        """Read a UTF-8 file, without its byte order mark."""
        return await self._use(path, lambda file: _read(file).decode("utf-8-sig"))

    async def write_bytes(self, path: RelativePath, data: bytes) -> None:
        """Create or replace a file, and any folders above it."""
        self._require_writable()
        await self._use(path, lambda file: _write(file, data))

    async def write_text(self, path: RelativePath, text: str) -> None:
        """Create or replace a UTF-8 file, and any folders above it."""
        await self.write_bytes(path, text.encode(errors="replace"))

    async def remove(self, path: RelativePath) -> None:
        """Remove a file, or a link itself and never what it points to."""
        self._require_writable()
        await self._use(Path(path).parent, lambda folder: (folder / Path(path).name).unlink())

    def _require_writable(self) -> None:
        if not self._writable:
            raise MemhostError(Code.PERMISSION_DENIED, "this filesystem authority is read-only")

    def _locate(self, path: RelativePath) -> Path:
        if not Path(path).anchor and "\0" not in os.fspath(path):
            target = Path(os.path.realpath(self._root / path))
            # After a loop of links, realpath leaves the rest unresolved: so resolve again.
            if target.is_relative_to(self._root) and os.path.realpath(target) == str(target):
                return target
        raise MemhostError(Code.PERMISSION_DENIED, "the path must stay inside the Worker's root")

    async def _use(self, path: RelativePath, action: Callable[[Path], Result]) -> Result:
        try:
            return await anyio.to_thread.run_sync(lambda: action(self._locate(path)))
        except UnicodeError:
            raise MemhostError(Code.INVALID_REQUEST, f"{path}: not UTF-8 text") from None
        except OSError as error:
            code = _CODES.get(type(error), Code.INVALID_REQUEST)
            raise MemhostError(code, f"{path}: {error.strerror}") from None


_CODES: dict[type[OSError], Code] = {
    FileNotFoundError: Code.NOT_FOUND,
    PermissionError: Code.PERMISSION_DENIED,
}


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_FILE_BYTES or not file.is_file():
        raise OSError(0, f"not a regular file of at most {MAX_FILE_BYTES} bytes")
    return file.read_bytes()


def _write(file: Path, data: bytes) -> None:
    if file.exists() and not file.is_file():
        raise OSError(0, "not a regular file")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
