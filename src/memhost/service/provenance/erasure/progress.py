"""Keep the row of a workspace's unfinished erase, from which any host can resume it.

There is at most one, and it expires unless its holder renews it. Its holder also has the lease and
the extraction lock, since an engine would copy text from rows that are not erased yet.
"""

import json
from collections import Counter
from typing import NamedTuple

from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError

TABLE = "erasing"
TTL_SECONDS = 10

_LOCKS = {"lease": "lease_id", "claim": "claim_id"}


class Unfinished(NamedTuple):
    job: str | None
    """The request, which holds the text. None before the first change, and after the last."""
    counts: Counter[str]
    """What was erased and is not in the audit log yet."""


def is_unfinished(tx: Transaction) -> bool:
    return bool(tx.value("SELECT 1 FROM erasing"))


def is_interrupted(tx: Transaction) -> bool:
    return bool(tx.value("SELECT 1 FROM erasing WHERE expires_at <= ?", tx.now))


def begin(tx: Transaction, erase_id: str) -> bool:
    """Return False if another erase is unfinished."""
    if is_unfinished(tx):
        return False
    tx.insert("erasing (erase_id, expires_at)", [(erase_id, 0)])
    begin_step(tx, erase_id)
    return True


def take_over(tx: Transaction, erase_id: str) -> Unfinished | None:
    update = "UPDATE erasing SET erase_id = ? WHERE expires_at <= ? RETURNING job, counts"
    if not (row := tx.row(update, erase_id, tx.now)):
        return None
    begin_step(tx, erase_id)
    return Unfinished(row[0], Counter(json.loads(row[1] or "{}")))


def renew(tx: Transaction, erase_id: str) -> None:
    expires_at = tx.now + TTL_SECONDS
    update = "UPDATE erasing SET expires_at = ? WHERE erase_id = ? RETURNING 1"
    if not tx.value(update, expires_at, erase_id):
        cause = "another host took this erase over, or the workspace was deleted or restored"
        raise MemhostError(Code.STORE_UNAVAILABLE, f"{cause}; erase again")
    for table, column in _LOCKS.items():
        tx.execute(f"UPDATE {table} SET expires_at = ? WHERE {column} = ?", expires_at, erase_id)


def begin_step(tx: Transaction, erase_id: str) -> None:
    """Void what others have read so far: their lease, lock, reflections and unsaved counts."""
    renew(tx, erase_id)
    token = tx.value("UPDATE state SET erasures = erasures + 1 RETURNING fencing_token")
    for table in _LOCKS:
        tx.execute(f"DELETE FROM {table}")
    expires_at = tx.now + TTL_SECONDS
    columns = "lease_id, request_id, fencing_token, ttl_seconds, expires_at, last_entry_id"
    tx.insert(f"lease ({columns})", [(erase_id, erase_id, token, TTL_SECONDS, expires_at, 0)])
    tx.insert("claim (claim_id, expires_at)", [(erase_id, expires_at)])


def save(tx: Transaction, done: Unfinished) -> None:
    tx.execute("UPDATE erasing SET job = ?, counts = ?", done.job, json.dumps(done.counts))


def release_pipeline(tx: Transaction, erase_id: str) -> None:
    for table, column in _LOCKS.items():
        tx.execute(f"DELETE FROM {table} WHERE {column} = ?", erase_id)


def interrupt(tx: Transaction, erase_id: str, *, drop_job: bool) -> None:
    """Let any host resume at once. Without the job, it only audits and purges what was erased."""
    release_pipeline(tx, erase_id)
    job = "NULL" if drop_job else "job"
    tx.execute(f"UPDATE erasing SET expires_at = 0, job = {job} WHERE erase_id = ?", erase_id)


def end(tx: Transaction, erase_id: str) -> None:
    tx.execute("DELETE FROM erasing WHERE erase_id = ?", erase_id)
