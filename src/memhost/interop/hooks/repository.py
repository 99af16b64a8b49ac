"""Derives a workspace id from a repository's name."""

import os
import re
import subprocess
import unicodedata
from hashlib import sha256
from pathlib import Path


def workspace_for(folder: Path) -> str:
    """Return one id for all worktrees and subfolders. Outside a repository, name the folder."""
    name = unicodedata.normalize("NFKD", _repository(folder).name.removesuffix(".git")).lower()
    letters = "".join(letter for letter in name if not unicodedata.combining(letter))
    plain = re.sub(r"[^a-z0-9_-]+", "-", letters).strip("-_")
    if letters.isascii() and 0 < len(plain) <= 64:
        return plain
    # Add a digest, so that names that lost letters or were cut short still differ.
    return f"{plain[:55] or 'repository'}-{sha256(os.fsencode(name)).hexdigest()[:8]}"


def _repository(folder: Path) -> Path:
    command = ["git", "rev-parse", "--git-common-dir"]
    try:
        answer = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return next((f for f in (folder, *folder.parents) if (f / ".git").exists()), folder)
    shared = (folder / os.fsdecode(answer.stdout.rstrip(b"\r\n"))).resolve()
    return shared.parent if shared.name in (".git", ".bare") else shared
