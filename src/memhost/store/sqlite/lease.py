"""Grant and release the lease on SQLite. PostgreSQL's functions of the same names do the same."""

from memhost.store.messages import SNAPSHOT_ENTRIES, Acquire, Attempt, Release
from memhost.store.transaction import Transaction
from memhost.types.grants import Caller

_HOLDER = """SELECT request_id, expires_at - ?1, lease_id, fencing_token, expires_at, last_entry_id
             FROM lease WHERE expires_at > ?1"""
_IS_ANOTHERS_TURN = """
    SELECT 1 FROM lease_waiters WHERE expires_at > ?1 AND request_id <> ?2 AND since < ?3
    AND since < coalesce(
        (SELECT since FROM lease_waiters WHERE request_id = ?2 AND expires_at > ?1), ?3)"""
# A place is extended only when half of it has run out, so that most polls write nothing.
_KEEP_PLACE = """
    INSERT INTO lease_waiters (request_id, since, expires_at) VALUES (?1, ?2, ?2 + ?3)
    ON CONFLICT (request_id) DO UPDATE
    SET expires_at = ?2 + ?3, since = iif(expires_at > ?2, since, ?2)
    WHERE expires_at < ?2 + ?3 / 2"""
_STAGED = f"""
    SELECT count(*), coalesce(max(id), 0), (SELECT count(*) FROM staging WHERE invalid = 1)
    FROM (SELECT id FROM staging WHERE invalid = 0 ORDER BY id LIMIT {SNAPSHOT_ENTRIES})"""
_GRANT = """
    DELETE FROM lease;
    DELETE FROM lease_waiters WHERE request_id = ? OR expires_at <= ?;
    UPDATE state SET fencing_token = fencing_token + 1;
    INSERT INTO lease (lease_id, request_id, ttl_seconds, expires_at, last_entry_id, fencing_token)
    VALUES (?, ?, ?, ?, ?, (SELECT fencing_token FROM state)) RETURNING fencing_token"""
_AUDIT = """
    INSERT INTO audit (at, action, status, runtime_id, worker_id, correlation_id, run_id, counts)
    VALUES (?, ?, 'completed', ?, ?, ?, ?, ?)"""


def acquire_lease(tx: Transaction, message: Acquire) -> Attempt:
    now, request_id = tx.now, message.request_id
    holder = tx.row(_HOLDER, now)
    if holder:
        is_refused = holder[0] != request_id
    else:
        is_refused = bool(tx.rows(_IS_ANOTHERS_TURN, now, request_id, now - message.waited_seconds))
    if is_refused:
        if message.place_seconds:
            tx.execute(_KEEP_PLACE, request_id, now, float(message.place_seconds))
        return Attempt(*holder[:2]) if holder else Attempt()

    [(staged, last_entry_id, invalid)] = tx.rows(_STAGED)
    if not holder:
        ttl = message.ttl_seconds
        lease = (message.lease_id, request_id, ttl, now + ttl, last_entry_id)
        [(token,)] = tx.rows(_GRANT, request_id, now, *lease)
        counts = f'{{"entries": {staged}, "invalid": {invalid}}}'
        _audit(tx, "staging.acquire", message.caller, token, counts)
        holder = (request_id, ttl, message.lease_id, token, now + ttl, last_entry_id)
    entries = []
    if staged and message.with_entries:
        select = "SELECT id, entry FROM staging WHERE invalid = 0 AND id <= ? ORDER BY id LIMIT ?"
        entries = tx.rows(select, holder[5], SNAPSHOT_ENTRIES)
    return Attempt._make((*holder[:5], invalid, entries))


def release_lease(tx: Transaction, message: Release) -> bool:
    delete = "DELETE FROM lease WHERE lease_id = ? AND expires_at > ? RETURNING fencing_token"
    ended = tx.rows(delete, message.lease_id, tx.now)
    for (token,) in ended:
        _audit(tx, "staging.release", message.caller, token, None)
    return bool(ended)


def _audit(tx: Transaction, action: str, caller: Caller, token: int, counts: str | None) -> None:
    who = (caller.grant.runtime_id, caller.grant.worker_id, caller.correlation_id)
    tx.execute(_AUDIT, tx.now, action, *who, f"run_{token}", counts)
