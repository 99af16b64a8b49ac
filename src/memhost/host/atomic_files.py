"""Writes a file so that a reader sees all of the old content or all of the new."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# Windows refuses to replace a file while anything has it open, such as another hook.
_RETRY_PAUSES = [0.005] * 100 if sys.platform == "win32" else []


def replace_file(path: Path, text: str, *, mode: int | None = None, sync: bool = False) -> None:
    """Write UTF-8 to a draft, and rename it. A link at `path` is replaced, not followed.

    Without a `mode`, the file gets that of any new file. Raises `OSError`.
    """
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    # Another user who opened the draft before its `chmod` could go on reading it.
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(text.encode())
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        _rename(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


@contextmanager
def draft_beside(path: Path) -> Iterator[IO[bytes]]:
    """Yield a new file that only its owner can read, and delete it unless it has been renamed."""
    from tempfile import NamedTemporaryFile  # hooks import this module, and do not need it

    # It is closed first, because Windows cannot delete an open file.
    file = NamedTemporaryFile(dir=path.parent, prefix=".memhost-", delete=False)  # noqa: SIM115
    try:
        with file:
            yield file
    finally:
        Path(file.name).unlink(missing_ok=True)


def _rename(draft: Path, path: Path) -> None:
    for seconds in _RETRY_PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)
