"""Hide an undone Worker's turns from contexts and the backlog, until the undo is undone."""

from memhost.service.ingest import observations
from memhost.service.staging import backlog
from memhost.service.staging import entries as staging
from memhost.store.transaction import Transaction, batches, placeholders

_THEIRS = "content ->> 'runtime_id' = ? AND content ->> 'worker_id' = ?"


def not_muted(seq: str) -> str:
    """Return an SQL condition that the turn whose seq is in column `seq` is not muted."""
    return f"""NOT EXISTS (SELECT 1 FROM muted CROSS JOIN observations AS its
               WHERE its.seq = {seq} AND its.seq <= last_seq
               AND content ->> 'runtime_id' = muted.runtime_id
               AND content ->> 'worker_id' = muted.worker_id)"""


def mute(tx: Transaction, runtime_id: str, worker_id: str, run_id: str) -> bool:
    """Mute the Worker's turns so far. Return whether any was not muted already."""
    select = f"""SELECT max(seq) FROM (SELECT seq, content FROM observations
                                       UNION ALL SELECT seq, source FROM remarks
                                       UNION ALL SELECT seq, source FROM removals) AS said
                 WHERE seq > ? AND {_THEIRS}"""
    last_seq = tx.value(select, _muted_up_to(tx, runtime_id, worker_id), runtime_id, worker_id)
    if last_seq:
        row = (run_id, runtime_id, worker_id, last_seq)
        tx.insert("muted (run_id, runtime_id, worker_id, last_seq)", [row])
    return bool(last_seq)


def drop_backlog(tx: Transaction, runtime_id: str, worker_id: str) -> int:
    """Drop the Worker's backlog. Its staged turns become unextracted, so `unmute` finds them."""
    staged = {
        int(source.observation_id.split("_")[1])
        for source in staging.sources(tx)
        if source.observation_id
        and (source.runtime_id, source.worker_id) == (runtime_id, worker_id)
    }
    for some in batches(staged):
        tx.execute(f"DELETE FROM extracted WHERE seq IN ({placeholders(some)})", *some)
    return backlog.drop_worker(tx, {"runtime_id": runtime_id, "worker_id": worker_id})


def unmute(tx: Transaction, run_id: str) -> int | None:
    """Lift a run's mute. Return how many turns are pending again, or None if it had no mute."""
    delete = "DELETE FROM muted WHERE run_id = ? RETURNING runtime_id, worker_id, last_seq"
    if not (row := tx.row(delete, run_id)):
        return None
    runtime_id, worker_id, last_seq = row
    elsewhere = " ".join(
        f"AND NOT EXISTS (SELECT 1 FROM {table} WHERE seq = observations.seq)"
        for table in ("extracted", "pending", "set_aside")
    )
    unextracted = tx.column(
        f"""SELECT seq FROM observations
            WHERE seq > ? AND seq <= ? AND searchable = 1 {elsewhere} AND {_THEIRS}""",
        *(_muted_up_to(tx, runtime_id, worker_id), last_seq, runtime_id, worker_id),
    )
    due = [
        (observations.seq_of(turn), tx.now)
        for some in batches(unextracted)
        for turn in observations.load(tx, some)
        if turn.privacy.extract
    ]
    tx.insert("pending (seq, received_at)", due)
    tx.execute("UPDATE state SET pending_count = pending_count + ?", len(due))
    return len(due)


def _muted_up_to(tx: Transaction, runtime_id: str, worker_id: str) -> int:
    select = "SELECT max(last_seq) FROM muted WHERE runtime_id = ? AND worker_id = ?"
    return int(tx.value(select, runtime_id, worker_id) or 0)
