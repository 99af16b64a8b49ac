"""Writing a workspace or the tokens to a backup, and putting one in their place."""

import json
from typing import IO

from memhost.service import audit
from memhost.service.admin import repair
from memhost.service.context import OperationContext
from memhost.store import backup_file
from memhost.store.protocol import DamagedWorkspaceError
from memhost.store.transaction import Transaction
from memhost.types.backups import BackupLabel
from memhost.types.diagnostics import Code, MemhostError

_ONLY_RISE = ("last_seq", "last_entry_id", "fencing_token")
"""Whoever still holds one of these numbers must not meet it again with another meaning."""


def save(ctx: OperationContext, file: IO[bytes]) -> BackupLabel:
    tx = ctx.tx
    if not _exists(tx):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    counts = _counts(tx)
    return backup_file.write(
        file, tx, "workspace", workspace_id=ctx.grant.workspace_id, counts=counts
    )


def prepare(backup: Transaction, label: BackupLabel, workspace_id: str) -> None:
    """All that needs no store. PostgreSQL would end a transaction that idled meanwhile."""
    if backup.value("SELECT count(*) FROM state") != 1:
        raise MemhostError(Code.INVALID_REQUEST, "the backup is damaged; nothing was changed")
    _require_counts(label, _counts(backup))
    if label.workspace_id != workspace_id:
        _rename(backup, label.workspace_id, workspace_id)


def _require_counts(label: BackupLabel, found: dict[str, int]) -> None:
    for what, count in found.items():
        if (said := label.counts.get(what, count)) != count:
            message = f"the backup's label counts {said} {what}, but it holds {count}"
            raise MemhostError(Code.INVALID_REQUEST, f"{message}; nothing was changed")


def outrun_lost_tokens(backup: Transaction, now: float) -> None:
    """A damaged file cannot say how far its fencing tokens got, but not one each millisecond."""
    backup.execute("UPDATE state SET fencing_token = max(fencing_token, ?)", int(now * 1000))


def restore(
    ctx: OperationContext, backup: Transaction, label: BackupLabel, *, replace: bool
) -> BackupLabel:
    tx, workspace_id = ctx.tx, ctx.grant.workspace_id
    if not replace and _exists(tx):
        message = "the workspace exists, and a restore would replace all of it"
        raise MemhostError(Code.WORKSPACE_EXISTS, message)
    if tx.integrity_errors():  # new rows would not mend it
        raise DamagedWorkspaceError("the workspace's file is damaged; run `memhost doctor`")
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
    audit.record(ctx, "workspace.restore", counts=counts)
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
    return backup_file.write(file, tx, "control", counts=token_counts(tx))


def token_counts(tx: Transaction) -> dict[str, int]:
    return {"tokens": tx.value("SELECT count(*) FROM tokens")}


def restore_tokens(tx: Transaction, backup: Transaction, label: BackupLabel) -> None:
    """They join those that are there. One that was revoked in either place stays revoked."""
    _require_counts(label, token_counts(backup))
    for table, columns in backup_file.layout("control").items():
        backup_file.copy(backup, tx, table, columns)
    for row in backup.rows("SELECT revoked_at, hash FROM tokens WHERE revoked_at IS NOT NULL"):
        tx.execute("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE hash = ?", *row)
