"""Back up and restore a workspace, or the store's tokens."""

import json
from typing import IO

from memhost.service import audit
from memhost.service.admin import integrity, tokens
from memhost.service.context import OperationContext
from memhost.store import backup_file
from memhost.store.protocol import DamagedWorkspaceError
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.import_export import BackupLabel

_MONOTONIC = ("last_seq", "last_entry_id", "fencing_token")
"""Counters that a restore never lowers, because clients may still hold their values."""


def save(ctx: OperationContext, file: IO[bytes]) -> BackupLabel:
    tx, workspace_id = ctx.tx, ctx.grant.workspace_id
    if not _exists(tx):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    return backup_file.write(file, tx, "workspace", workspace_id=workspace_id, counts=_counts(tx))


def prepare(backup: Transaction, label: BackupLabel, workspace_id: str) -> None:
    """Check and rename a backup before the restore, as PostgreSQL ends idle transactions."""
    if backup.value("SELECT count(*) FROM state") != 1:
        raise MemhostError(Code.INVALID_REQUEST, "the backup is damaged; nothing was changed")
    _require_counts(label, _counts(backup))
    if label.workspace_id != workspace_id:
        _rename_workspace(backup, label.workspace_id, workspace_id)


def _require_counts(label: BackupLabel, found: dict[str, int]) -> None:
    for what, count in found.items():
        if (said := label.counts.get(what, count)) != count:
            message = f"the backup's label counts {said} {what}, but it holds {count}"
            raise MemhostError(Code.INVALID_REQUEST, f"{message}; nothing was changed")


def skip_lost_fencing_tokens(backup: Transaction, now: float) -> None:
    """Jump past a damaged file's unknown fencing token. Under one is issued a millisecond."""
    backup.execute("UPDATE state SET fencing_token = max(fencing_token, ?)", int(now * 1000))


def restore(
    ctx: OperationContext, backup: Transaction, label: BackupLabel, *, replace: bool
) -> BackupLabel:
    tx, workspace_id = ctx.tx, ctx.grant.workspace_id
    if not replace and _exists(tx):
        message = "the workspace exists, and a restore would replace all of it"
        raise MemhostError(Code.WORKSPACE_EXISTS, message)
    if tx.integrity_errors():  # new rows would not repair the file
        raise DamagedWorkspaceError("the workspace's file is damaged; run `memhost doctor`")
    [reached] = tx.rows(f"SELECT {', '.join(_MONOTONIC)} FROM state")
    raised = ", ".join(f"{name} = max({name}, ?)" for name in _MONOTONIC)
    backup.execute(f"UPDATE state SET {raised}", *reached)
    last_audit_id = max(audit.last_id(tx), audit.last_id(backup))
    # Of the tables that no backup holds, the waiters and the backlog's mark are still true.
    for table in ("lease", "claim", "hosts"):
        tx.execute(f"DELETE FROM {table}")
    for table, columns in backup_file.layout("workspace").items():
        tx.execute(f"DELETE FROM {table}")
        backup_file.copy(backup, tx, table, columns)
    integrity.rebuild(tx)
    counts = _counts(tx)
    audit.record(ctx, "workspace.restore", counts=counts)
    tx.execute("UPDATE audit SET id = ? WHERE id = ?", last_audit_id + 1, audit.last_id(tx))
    return label.model_copy(update={"workspace_id": workspace_id, "counts": counts})


def _exists(tx: Transaction) -> bool:
    return audit.last_id(tx) > 0


def _counts(tx: Transaction) -> dict[str, int]:
    return {
        "observations": tx.value("SELECT count(*) FROM observations"),
        "records": tx.value("SELECT count(*) FROM records WHERE deleted = 0"),
    }


def _rename_workspace(backup: Transaction, old: str | None, new: str) -> None:
    """Replace the id in stored JSON. Only the field matches, as quotes in text are escaped."""
    before, after = (f'"workspace_id":{json.dumps(name)}' for name in (old, new))
    backup.execute("UPDATE observations SET content = replace(content, ?, ?)", before, after)


def save_tokens(tx: Transaction, file: IO[bytes]) -> BackupLabel:
    return backup_file.write(file, tx, "control", counts=token_counts(tx))


def token_counts(tx: Transaction) -> dict[str, int]:
    return {"tokens": tx.value("SELECT count(*) FROM tokens")}


def restore_tokens(tx: Transaction, backup: Transaction, label: BackupLabel) -> None:
    """Merge the backup's tokens with the store's. A token revoked in either stays revoked."""
    _require_counts(label, token_counts(backup))
    for table, columns in backup_file.layout("control").items():
        backup_file.copy(backup, tx, table, columns)
    for row in backup.rows("SELECT revoked_at, token_id FROM tokens WHERE revoked_at IS NOT NULL"):
        tx.execute(
            "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE token_id = ?", *row
        )
    # Likewise, an invitation that was accepted in either stays accepted.
    for token in tokens.list_all(tx, None):
        select = "SELECT hash, terms, token_id FROM tokens WHERE token_id = ?"
        for row in backup.rows(select, token.token_id) if token.invited_until else ():
            tx.execute("UPDATE tokens SET hash = ?, terms = ? WHERE token_id = ?", *row)
