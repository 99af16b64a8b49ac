"""Backs up, restores and deletes a whole workspace.

These may take minutes, so they run in a thread beside the actor, as a second process would.
"""

from contextlib import closing
from functools import partial
from typing import IO

from memhost.service.admin import backups
from memhost.service.idempotency import record_deletion, run_once, was_deleted
from memhost.service.staging import backlog
from memhost.store import backup_file
from memhost.store.protocol import DamagedWorkspaceError
from memhost.store.transaction import Transaction
from memhost.types.base import Empty, Write
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.import_export import BackupLabel, RestoreBackup
from memhost.workspace.resources import HostResources


def back_up(resources: HostResources, caller: Caller, file: IO[bytes]) -> BackupLabel:
    with resources.store.snapshot(caller.grant.workspace_id) as tx:
        return backups.save(resources.context(tx, caller), file)


def restore(
    resources: HostResources, caller: Caller, file: IO[bytes], request: RestoreBackup
) -> BackupLabel:
    """Restore in one transaction, so that readers see the old workspace or all of the new one."""
    store, workspace_id = resources.store, caller.grant.workspace_id
    label = backup_file.label_of(file)
    with backup_file.unpacked(file, "workspace", resources.config.limits.backup_bytes) as backup:
        backups.prepare(backup, label, workspace_id)

        def attempt(*, after_damage: bool) -> BackupLabel:
            with closing(store.writer(workspace_id)) as writer, writer.writing() as tx:
                if after_damage:
                    backups.skip_lost_fencing_tokens(backup, tx.now)
                ctx = resources.context(tx, caller)
                put = partial(backups.restore, ctx, backup, label, replace=request.replace)
                restored = run_once(ctx, request, label.model_dump_json(), BackupLabel, put)
                backlog.mark_if_needed(tx, writer.mark_backlog)
                return restored

        try:
            return attempt(after_damage=False)
        except DamagedWorkspaceError:
            if not request.replace:
                message = "the workspace exists but cannot be read, and a restore would replace it"
                raise MemhostError(Code.WORKSPACE_EXISTS, message) from None
        store.delete(workspace_id, record=lambda _: None)
        return attempt(after_damage=True)


def delete(resources: HostResources, caller: Caller, request: Write) -> Empty:
    store = resources.store
    with store.control(write=False) as tx:
        if was_deleted(resources.context(tx, caller), request.idempotency_key):
            return Empty()

    def record(tx: Transaction) -> None:
        record_deletion(resources.context(tx, caller), request.idempotency_key)

    try:  # first, so that a failure leaves a workspace to delete again
        resources.hook_notes.remove_all(caller.grant.workspace_id)
    except OSError as error:
        message = f"the hooks' notes in the data folder cannot be removed: {error.strerror}"
        raise MemhostError(Code.STORE_UNAVAILABLE, message) from None
    if not store.delete(caller.grant.workspace_id, record):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    return Empty()
