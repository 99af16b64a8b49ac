"""`host.backups`: workspaces and tokens, to and from files on this machine."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from memhost.host.atomic_files import draft_beside
from memhost.host.configuration import StrPath
from memhost.host.routing import expanded
from memhost.host.transport import Backend
from memhost.service.admin import backups
from memhost.store import backup_file
from memhost.store.disk import sync_file, sync_folder
from memhost.types import operations as op
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.import_export import BackupLabel
from memhost.workspace.resources import HostResources

_STORE_FILE = re.compile(r".*/(control|workspaces/[^/]+)\.db(-\w+)?", re.IGNORECASE | re.DOTALL)


class Backups:
    """Saves and restores backups. For a remote workspace, the token needs `admin`.

    A file that cannot be used raises `invalid_request`. A save or restore that fails or is
    cancelled happens whole or not at all.
    """

    def __init__(
        self, resources: HostResources, connect: Callable[[str], tuple[Backend, Caller]]
    ) -> None:
        self._resources = resources
        self._connect = connect

    async def save(self, workspace_id: str, path: StrPath) -> BackupLabel:
        """Write one consistent snapshot while writes go on. Can raise `not_found`."""
        backend, caller = self._connect(workspace_id)
        with _new_file(expanded(path)) as file:
            await backend.back_up(caller, file)
            file.seek(0)
            return backup_file.label_of(file)

    async def save_tokens(self, path: StrPath) -> BackupLabel:
        """Write the hashes and terms of the tokens in this host's own store."""

        def save() -> BackupLabel:
            with (
                _new_file(expanded(path)) as file,
                self._resources.store.control(write=False) as tx,
            ):
                return backups.save_tokens(tx, file)

        return await self._resources.run(save, "backup")

    def describe(self, path: StrPath) -> BackupLabel:
        """Return what a backup holds, without restoring it."""
        with _file_errors(path), expanded(path).open("rb") as file:
            return backup_file.label_of(file)

    async def restore(
        self, path: StrPath, workspace_id: str | None = None, *, replace: bool = False
    ) -> BackupLabel:
        """Restore a backup, by default under its own name, and void the workspace's leases.

        Raises `workspace_exists` if the workspace has data and `replace` is not set.
        """
        label = self.describe(path)
        with _file_errors(path), expanded(path).open("rb") as file:
            if label.workspace_id is None:
                await self._resources.run(lambda: self._restore_tokens(file, label), "restore")
                return label
            backend, caller = self._connect(workspace_id or label.workspace_id)
            return await backend.restore(
                caller, file, op.RESTORE_BACKUP.parse({"replace": replace})
            )

    def _restore_tokens(self, file: IO[bytes], label: BackupLabel) -> None:
        with (
            backup_file.unpacked(file, "control") as backup,
            self._resources.store.control(write=True) as tx,
        ):
            backups.restore_tokens(tx, backup, label)


@contextmanager
def _file_errors(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{path}: {error.strerror}") from None


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that only its owner can read, and sync it before renaming it into place."""
    with _file_errors(path):
        if path.exists() and not path.is_file():
            raise MemhostError(Code.INVALID_REQUEST, f"{path} is not a regular file")
        # Check by name: opening a live database file would drop this process's locks on it.
        if any(_STORE_FILE.fullmatch(one.as_posix()) for one in (path.absolute(), path.resolve())):
            message = f"{path} is the name of a store's own file; choose another"
            raise MemhostError(Code.INVALID_REQUEST, message)
        with draft_beside(path) as file:
            yield file
            sync_file(file)
            file.close()
            Path(file.name).replace(path)
            sync_folder(path.parent)
