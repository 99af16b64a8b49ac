"""Binds a repository without `memhost setup`, for a plugin whose commands are the same for all."""

from pathlib import Path

from memhost.interop.hooks.target import Target
from memhost.interop.repositories import WorkspaceNames, checkout_of, main_folder_of, repository_at
from memhost.interop.setup.bindings import Binding, binding_at
from memhost.interop.setup.wiring import is_wired


def bind(folder: Path, target: Target) -> None:
    """Give the repository a workspace that is no other's, unless it has one. Raises `OSError`."""
    if binding_at(folder):
        return
    checkout = checkout_of(folder.resolve())
    main = main_folder_of(checkout) if checkout else folder.resolve()
    names = WorkspaceNames(target.store.folder)
    workspace = names.assign(repository_at(main), unasked=True)
    names.save()
    Binding(str(main), workspace).save()


def runs_own_hooks(folder: Path, agent: str) -> bool:
    return is_wired(folder, agent) or is_wired(checkout_of(folder) or folder, agent)
