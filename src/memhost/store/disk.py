"""Make a file outlast a power cut."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO


def sync_file(file: IO[bytes]) -> None:
    file.flush()
    if sys.platform == "darwin":  # whose fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # network file systems refuse
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)
            return
    os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Keep the names in a folder. Windows and some file systems cannot be asked to."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
