"""Finds the transcripts that coding agents have kept of their work in one repository."""

import json
import os
import re
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.interop.transcripts.files import beginning_of

_BEGINNING_BYTES = 256 * 1024
_FOLDER = re.compile(rb'"cwd":\s*("(?:[^"\\]|\\.)*")')


def past_sessions(repository: Path) -> list[Path]:
    """Return those of Claude Code, Codex and Gemini CLI. Others' are read only for their folder."""

    @cache
    def is_ours(text: str | None) -> bool:
        if not text or "\0" in text or not Path(text).is_absolute():
            return False
        folder = Path(os.path.realpath(text))
        checkout = checkout_of(folder)
        return (
            main_folder_of(checkout) == repository
            if checkout
            else folder.is_relative_to(repository)
        )

    claude, codex = _home("CLAUDE_CONFIG_DIR", ".claude"), _home("CODEX_HOME", ".codex")
    logs = [*claude.glob("projects/**/*.jsonl"), *codex.glob("*sessions/**/rollout-*.jsonl*")]
    found = [path for path in logs if path.is_file() and is_ours(_folder_in(path))]
    older_name = sha256(os.fsencode(repository)).hexdigest()
    for project in (_home("GEMINI_CLI_HOME", "") / ".gemini" / "tmp").glob("*"):
        if project.name == older_name or is_ours(_project_root(project)):
            found += project.glob("chats/**/*.json*")
    return sorted(found)


def _home(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(f"~/{name}"))  # noqa: PTH111


def _folder_in(transcript: Path) -> str | None:
    with suppress(OSError, ValueError):
        if found := _FOLDER.search(beginning_of(transcript, _BEGINNING_BYTES)):
            return str(json.loads(found[1]))
    return None


def _project_root(project: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (project / ".project_root").read_text("utf-8").strip()
    return None
