"""Writing a workspace or the tokens to a backup, and putting one in their place."""

import json
from typing import IO

from memhost.model.backups import BackupLabel
from memhost.model.diagnostics import Code, MemhostError
from memhost.service import audit, repair
from memhost.service.call import Call
from memhost.store import backup_file
from memhost.store.transaction import Transaction

_ONLY_RISE = ("last_seq", "last_entry_id", "fencing_token")
"""Whoever still holds one of these numbers must not meet it again with another meaning."""


def save(call: Call, file: IO[bytes]) -> BackupLabel:
    tx = call.tx
    if not _exists(tx):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    counts = _counts(tx)
    return backup_file.write(
        file, tx, "workspace", workspace_id=call.grant.workspace_id, counts=counts
    )


def restore(call: Call, backup: Transaction, label: BackupLabel, *, replace: bool) -> BackupLabel:
    tx, workspace_id = call.tx, call.grant.workspace_id
    if not replace and _exists(tx):
        message = "the workspace exists, and a restore would replace all of it"
        raise MemhostError(Code.WORKSPACE_EXISTS, message)
    if backup.value("SELECT count(*) FROM state") != 1:
        raise MemhostError(Code.INVALID_REQUEST, "the backup is damaged; nothing was changed")
    if label.workspace_id != workspace_id:
        _rename(backup, label.workspace_id, workspace_id)
    [reached] = tx.rows(f"SELECT {', '.join(_ONLY_RISE)} FROM state")
    backup.execute(
        f"UPDATE state SET {', '.join(f'{name} = max({name}, ?)' for name in _ONLY_RISE)}", *reached
    )
    last_heard = max(audit.last_id(tx), audit.last_id(backup))
    for table in ("lease", "claim"):
        tx.execute(f"DELETE FROM {table}")
    for table, columns in backup_file.layout("workspace").items():
        tx.execute(f"DELETE FROM {table}")
        backup_file.copy(backup, tx, table, columns)
    repair.rebuild(tx)
    counts = _counts(tx)
    audit.record(call, "workspace.restore", counts=counts)
    tx.execute("UPDATE audit SET id = ? WHERE id = ?", last_heard + 1, audit.last_id(tx))
    return label.model_copy(update={"workspace_id": workspace_id, "counts": counts})


def _exists(tx: Transaction) -> bool:
    return audit.last_id(tx) > 0


def _counts(tx: Transaction) -> dict[str, int]:
    return {
        "observations": tx.value("SELECT count(*) FROM observations"),
        "records": tx.value("SELECT count(*) FROM records WHERE deleted = 0"),
    }


def _rename(backup: Transaction, old: str | None, new: str) -> None:
    """Inside a JSON string the quotes would be escaped, so only the field itself can match."""
    before, after = (f'"workspace_id":{json.dumps(name)}' for name in (old, new))
    backup.execute("UPDATE observations SET content = replace(content, ?, ?)", before, after)


def save_tokens(tx: Transaction, file: IO[bytes]) -> BackupLabel:
    counts = {"tokens": tx.value("SELECT count(*) FROM tokens")}
    return backup_file.write(file, tx, "control", counts=counts)


def restore_tokens(tx: Transaction, backup: Transaction) -> None:
    """They join those that are there. One that was revoked in either place stays revoked."""
    for table, columns in backup_file.layout("control").items():
        backup_file.copy(backup, tx, table, columns)
    for row in backup.rows("SELECT revoked_at, hash FROM tokens WHERE revoked_at IS NOT NULL"):
        tx.execute("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE hash = ?", *row)
