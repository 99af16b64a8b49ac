"""Finds the name of the person who runs a hook, a command or an MCP server."""

from pathlib import Path

from memhost.interop.repositories import git_output
from memhost.types.base import clean

_NAME_CHARACTERS = 200


def author_at(folder: Path, given: str | None = None) -> str | None:
    """Return the `given` name, or else git's `user.name` in the folder. Blank means nobody."""
    if given is None:
        # The folder of a session may be gone, and the user's own settings still apply.
        given = git_output(folder if _is_folder(folder) else Path(), "config", "user.name") or ""
    return " ".join(clean(given).split())[:_NAME_CHARACTERS].strip() or None


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False
