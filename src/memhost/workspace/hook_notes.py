"""Finds and removes the notes that hooks keep of a workspace, in files outside the store."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path


def name_for(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:16]


@dataclass(frozen=True)
class HookNotes:
    """The notes of one gateway or database, kept apart so that no transcript goes to another."""

    data_folder: Path
    url: str | None = field(repr=False)

    def folder(self, workspace_id: str) -> Path:
        address = (self.url or "").rpartition("@")[2].rstrip("/")
        return self.data_folder / "hooks" / f"{workspace_id}.{name_for(address)}"

    def holding(self, workspace_id: str, holds: Callable[[str], object]) -> list[Path]:
        """Return the notes whose text passes the test. Raises `OSError`."""
        found = []
        for note in self._all(workspace_id):
            with suppress(FileNotFoundError):
                text = note.read_text(errors="replace")
                with suppress(ValueError, RecursionError):  # a draft may be cut short
                    text = json.dumps(json.loads(text), ensure_ascii=False)
                if holds(text.replace("\\\\", "\\")):
                    found.append(note)
        return found

    def remove_all(self, workspace_id: str) -> None:
        """Raises `OSError`."""
        for note in self._all(workspace_id):
            note.unlink(missing_ok=True)
        with suppress(OSError):  # there is none, or a hook has just written again
            self.folder(workspace_id).rmdir()

    def _all(self, workspace_id: str) -> list[Path]:
        try:
            return sorted(self.folder(workspace_id).iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
