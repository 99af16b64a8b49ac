"""Finds the name of the person who runs a hook, a command or an MCP server."""

from pathlib import Path
from typing import TYPE_CHECKING

from memhost.interop.repositories import git_output
from memhost.types.base import clean

if TYPE_CHECKING:  # a hook that only recalls must not load these
    from memhost.client.workspace_client import WorkspaceClient
    from memhost.redaction.redactor import Redactor
    from memhost.types.status import Description

_NAME_CHARACTERS = 200


def author_at(folder: Path, given: str | None = None) -> str | None:
    """Return the `given` name, or else git's `user.name` in the folder. Blank means nobody."""
    if given is None:
        # The folder of a session may be gone, and the user's own settings still apply.
        given = git_output(folder if _is_folder(folder) else Path(), "config", "user.name") or ""
    return " ".join(clean(given).split())[:_NAME_CHARACTERS].strip() or None


async def name_to_act_as(
    client: "WorkspaceClient", redactor: "Redactor", author: str | None
) -> str | None:
    """Return the name to bind the client to, if any.

    A token's own author needs no binding, and wins. An older gateway knows no authors.
    """
    if not author:
        return None
    described = await client.describe()
    if described.author or not knows_people(described):
        return None
    return redactor.redact(author).text[:_NAME_CHARACTERS]


def knows_people(described: "Description") -> bool:
    """Return whether the reply is from a version that has authors and personal records."""
    return "trusted" in described.model_fields_set


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False
