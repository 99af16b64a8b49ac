"""A note beside a file that was seen to be damaged, which keeps every process from writing to it.

SQLite reports damage only to the statement that meets it, and would let all others go on.
"""

from contextlib import suppress
from pathlib import Path

SUFFIX = "-damaged"


class Quarantine:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._note = file.with_name(file.name + SUFFIX)

    def _stamp(self) -> bytes:
        status = self._file.stat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}\n".encode()

    def impose(self) -> None:
        with suppress(OSError):  # if the marker cannot be written, commits will fail too
            self._note.write_bytes(self._stamp())

    def lift(self) -> None:
        with suppress(OSError):
            self._note.unlink()

    def is_imposed(self) -> bool:
        return self._note.exists()

    def is_current(self) -> bool:
        """Return False if the file has changed since it was quarantined, as by replacement."""
        with suppress(FileNotFoundError):
            return self._note.read_bytes() == self._stamp()
        return False
