"""Tracks the transcripts that hooks have seen, so that a later hook finishes an earlier one's.

Each note is a small file outside the store, because the store may be what is failing. A note
only says where to look: the workspace's bookmarks say what is new, so a stale note is harmless.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from memhost.host.atomic_files import replace_file
from memhost.interop.hooks.events import Event
from memhost.interop.hooks.target import Target
from memhost.workspace.hook_notes import HookNotes, name_for

State = Literal["open", "owed"] | int
"""`open` during a turn, `owed` once an ingest has begun, or the number of bytes ingested."""

_ABANDONED_SECONDS = 600
_READ_KEPT_SECONDS = 86_400
_UNREAD_KEPT_SECONDS = 30 * 86_400


class PendingTranscripts:
    def __init__(self, target: Target) -> None:
        url = target.url or (None if target.has_store else os.environ.get("MEMHOST_URL"))
        self._data = target.store.folder
        notes = HookNotes(self._data, url or target.store.database_url)
        self._folder = notes.folder(target.workspace)

    def note(self, transcript: Path, state: State) -> None:
        self._write(f"{name_for(str(transcript))}.json", json.dumps([str(transcript), state]))

    def was_read(self, transcript: Path) -> bool:
        """Return whether a hook has ingested it since its last turn began."""
        return any(path == transcript and isinstance(s, int) for path, s, _ in self._notes())

    def checkpoint(self, transcript: Path) -> bytes:
        """Return the JSON that says where the last ingest stopped. Raises `OSError`."""
        return (self._folder / f"{name_for(str(transcript))}.read").read_bytes()

    def save_checkpoint(self, transcript: Path, fields: Mapping[str, object]) -> None:
        self._write(f"{name_for(str(transcript))}.read", json.dumps(fields))

    def sub_agents_of(self, transcript: Path) -> list[Path]:
        """Return the files of a Claude Code session's sub-agents that no hook has seen."""
        found = transcript.with_suffix("").glob("subagents/**/agent-*.jsonl")
        return [one for one in found if not (self._folder / f"{name_for(str(one))}.read").exists()]

    def given(self, session_id: str) -> list[str]:
        """Return the keys of the context items that a session has had. Keys hold no text."""
        try:
            return (self._folder / f"{name_for(session_id)}.given").read_text("ascii").split()
        except (OSError, ValueError):  # at worst they are given again
            return []

    def note_given(self, session_id: str, keys: Sequence[str]) -> None:
        self._write(f"{name_for(session_id)}.given", "\n".join(keys))

    def forget_given(self, session_id: str) -> None:
        """Forget what this session was given, and the notes of sessions that ended long ago."""
        for note in [*self._folder.glob("*.given"), *self._folder.glob("*.read")]:
            with suppress(FileNotFoundError):
                is_old = time.time() - note.stat().st_mtime > _UNREAD_KEPT_SECONDS
                if is_old or note.stem == name_for(session_id):
                    note.unlink()

    def note_run(self, event: Event, error: str | None) -> None:
        """Keep the time for `memhost doctor`, and the error until there is another."""
        name, now = f"{event.agent}.{event.name}.ran", time.time()
        run = self._json(name) | {"agent": event.agent, "event": event.agents_name, "at": now}
        self._write(
            name, json.dumps(run | ({"last_error": error, "last_error_at": now} if error else {}))
        )

    def runs(self) -> list[dict[str, Any]]:
        return [
            *filter(None, (self._json(note.name) for note in sorted(self._folder.glob("*.ran"))))
        ]

    def last_context(self, person: str | None) -> tuple[str, float] | None:
        """Return the last start context that a gateway gave, and when, unless that is long ago."""
        match self._json(_context_note(person)):
            case {"text": str(text), "at": float(at)} if time.time() - at < _UNREAD_KEPT_SECONDS:
                return text, at
        return None

    def note_context(self, person: str | None, text: str) -> None:
        if text:
            self._write(_context_note(person), json.dumps({"text": text, "at": time.time()}))
        else:
            (self._folder / _context_note(person)).unlink(missing_ok=True)

    def _json(self, name: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self._folder / name).read_bytes()))
        return {}

    def _write(self, name: str, text: str) -> None:
        try:
            for folder in (self._data, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(self._folder / name, text)
        except OSError as error:
            raise OSError(error.errno, f"cannot write to {self._data}: {error.strerror}") from None

    def overdue(self) -> list[Path]:
        """Return the transcripts whose ingest failed, or whose last turn never ended."""
        return [
            transcript
            for transcript, state, status in self._notes()
            if state == "owed"
            or (state == "open" and time.time() - status.st_mtime > _ABANDONED_SECONDS)
        ]

    def grown(self) -> list[Path]:
        """Return the transcripts that an agent added to after their hook had read them."""
        return [
            transcript
            for transcript, state, status in self._notes()
            if isinstance(state, int) and state != status.st_size
        ]

    def _notes(self) -> Iterator[tuple[Path, State, os.stat_result]]:
        """Yield the notes, and delete the expired ones."""
        for note in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, TypeError):
                age = time.time() - note.stat().st_mtime
                path, state = json.loads(note.read_bytes())
                status = Path(path).stat() if Path(path).is_file() else None
                settled = status is None or state == status.st_size
                if age > (_READ_KEPT_SECONDS if settled else _UNREAD_KEPT_SECONDS):
                    note.unlink()
                elif status:
                    yield Path(path), state, status


def _context_note(person: str | None) -> str:
    return f"{name_for(person or '')}.context"
