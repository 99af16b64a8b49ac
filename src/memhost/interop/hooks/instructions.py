"""Finds what an agent has read in its project's instruction files, so that no context repeats it.

A file that is missed only costs a repeat, while one that is wrongly counted hides a rule. So this
follows each agent's defaults, and counts nothing that needs a setting or an approval.
"""

import os
import re
from pathlib import Path

from memhost.interop.hooks.events import Event
from memhost.text.stated import keys_in, prose_of

CODEX_BYTES = 32 * 1024
"""Codex drops whatever its instruction files hold past this."""

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CLAUDE_BYTES = 256 * 1024
_AGENTS_WITHOUT_FILES = ("Explore", "Plan")
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_IMPORT = re.compile(r"`[^`\n]*`|(?<!\S)@(\S+)")
_IMPORT_DEPTH = 4
_MAX_KEYS = 4000


def loaded_keys(event: Event) -> list[str]:
    """Return the keys of the sentences in the files that the event's agent loads at its start."""
    if event.folder is None or event.agent_type in _AGENTS_WITHOUT_FILES:
        return []
    if event.agent == "claude-code":
        texts = _claude_code(Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.folder).absolute())
    elif event.agent == "gemini":
        texts = [_decoded(_read(event.folder / "GEMINI.md", _CLAUDE_BYTES))]
    else:
        texts = _codex(event.folder)
    return [key for text in texts for key in keys_in(text)][:_MAX_KEYS]


def _claude_code(project: Path) -> list[str]:
    folders = [project, *project.parents]
    paths = [one / name for one in folders for name in _CLAUDE_FILES if _read(one / name, 1)]
    if not paths and not any(map(os.environ.get, _CLOUDS)):
        paths = [folder / "AGENTS.md" for folder in folders]
    texts: dict[Path, str] = {}
    for _ in range(1 + _IMPORT_DEPTH):
        new = {path: _decoded(_read(path, _CLAUDE_BYTES)) for path in paths if path not in texts}
        texts |= new
        imported = [
            Path(os.path.normpath(path.parent / name))
            for path, text in new.items()
            for name in _IMPORT.findall(prose_of(text))
        ]
        paths = [path for path in imported if path.is_relative_to(project)]
    return list(texts.values())


def _codex(folder: Path) -> list[str]:
    upwards = [folder, *folder.parents]
    depth = next((n for n, one in enumerate(upwards) if os.path.lexists(one / ".git")), 0)
    texts, room = [], CODEX_BYTES
    for one in upwards[depth::-1]:
        data = _read(one / "AGENTS.override.md", room) or _read(one / "AGENTS.md", room)
        room -= len(data)
        texts.append(_decoded(data))
    return texts


def _read(path: Path, limit: int) -> bytes:
    try:
        if not path.is_file():  # opening a pipe would block
            return b""
        with path.open("rb") as file:
            return file.read(limit)
    except (OSError, ValueError):
        return b""


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")
