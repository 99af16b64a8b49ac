"""Records which memory a repository was set up for, so that every command run there uses it.

A binding is kept in the user's data folder, so nothing that comes with a clone can make one.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from memhost.host.atomic_files import replace_file
from memhost.host.configuration import data_folder
from memhost.interop.repositories import checkout_of, main_folder_of
from memhost.types.diagnostics import Code, MemhostError
from memhost.workspace.hook_notes import name_for

PLACES = ("data", "database_url", "url")


@dataclass(frozen=True)
class Binding:
    folder: str
    """The repository's main folder, which its worktrees share."""
    workspace: str
    url: str | None = None
    data: str | None = None
    config: str | None = None
    agents: list[str] = field(default_factory=list)
    moved_from: dict[str, str] | None = None
    """The `workspace` and any `data` that it used on this machine, before it moved to a gateway."""

    def save(self) -> None:
        """Raises `OSError`."""
        file = _file_for(Path(self.folder))
        for folder in (file.parent.parent, file.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        replace_file(file, json.dumps(asdict(self), indent=1))

    def remove(self) -> None:
        _file_for(Path(self.folder)).unlink(missing_ok=True)

    def defaults_for(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return values for the options that neither a command nor the environment gives."""
        chosen = {"config": None if os.environ.get("MEMHOST_CONFIG") else self.config}
        is_named = any(map(os.environ.get, ("MEMHOST_URL", "MEMHOST_DATABASE_URL")))
        if not is_named and not any(map(options.get, PLACES)):
            chosen |= {"url": self.url, "data": self.data}
        return {name: value for name, value in chosen.items() if options.get(name, "") is None}


def _file_for(folder: Path) -> Path:
    return data_folder(None) / "bindings" / f"{name_for(str(folder))}.json"


def binding_at(folder: Path = Path()) -> Binding | None:
    """Return the binding of the repository that a folder is in.

    Raises `invalid_configuration` if it is damaged. A guess could pick the wrong workspace.
    """
    try:
        folder = folder.resolve()
    except (OSError, ValueError):  # as when the working folder was deleted
        return None
    checkout = checkout_of(folder)
    for candidate in [main_folder_of(checkout)] if checkout else [folder, *folder.parents]:
        file = _file_for(candidate)
        try:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                binding = Binding(**json.loads(file.read_bytes()))
                if not isinstance(binding.workspace, str):
                    raise TypeError
                # Only `setup` binds the folders below one that is no repository.
                if checkout or binding.agents or candidate == folder:
                    return binding
        except (OSError, ValueError, TypeError):
            message = f"{file} cannot be read; delete it, and run `memhost setup` again"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    return None


def with_defaults(
    options: dict[str, Any], folder: Path, *, names_workspace: bool
) -> dict[str, Any]:
    """Return a command's options, filled in from the folder's binding if it has one."""
    if not (binding := binding_at(folder)):
        return options
    workspace = {} if names_workspace else {"workspace": binding.workspace}
    return options | workspace | binding.defaults_for(options)
