"""Measure a workspace's backlog, and keep the mark by which a restarted host finds it."""

from collections.abc import Callable
from dataclasses import dataclass

from memhost.service.context import OperationContext
from memhost.service.staging import entries as staging
from memhost.store.transaction import Transaction
from memhost.types.settings import PipelineSettings

_HAS_WORK = """(pending_count > 0 OR EXISTS (SELECT 1 FROM staging WHERE invalid = 0)
                OR EXISTS (SELECT 1 FROM deferred) OR EXISTS (SELECT 1 FROM erasing))"""


@dataclass(frozen=True)
class Backlog:
    pending: int
    last_seq: int
    staged: int
    staged_bytes: int
    staged_age: float
    first_entry_id: int
    last_entry_id: int
    invalid: int
    deferred: bool
    """Whether any turns await re-extraction by the LLM."""
    erasing: bool
    over_quota: bool
    """Whether records have reached their quota, so that consolidation must wait."""
    needs_a_model: bool
    """Whether the workspace uses an LLM and this host has none."""

    def due_in(self, settings: PipelineSettings) -> float | None:
        """Return the seconds until staging should be consolidated, or None if it is empty."""
        if not self.staged:
            return None
        if self.staged >= settings.min_entries or self.staged_bytes >= settings.min_bytes:
            return 0
        return max(0, settings.max_age_seconds - self.staged_age)


def measure(ctx: OperationContext) -> Backlog:
    [(*row, engine)] = ctx.tx.rows(
        """SELECT (SELECT pending_count FROM state), (SELECT last_seq FROM state),
                  count(*), coalesce(sum(size), 0), coalesce(? - min(staged_at), 0),
                  coalesce(min(id), 0), coalesce(max(id), 0),
                  (SELECT count(*) FROM staging WHERE invalid = 1), EXISTS (SELECT 1 FROM deferred),
                  EXISTS (SELECT 1 FROM erasing), (SELECT record_bytes >= ? FROM state),
                  (SELECT engine FROM state)
           FROM staging WHERE invalid = 0""",
        ctx.tx.now,
        ctx.config.limits.record_bytes,
    )
    row.append(engine == "model" and not ctx.config.model)
    return Backlog(*row)


def drop_worker(tx: Transaction, names: dict[str, str]) -> int:
    """Drop the backlog of one Worker or session. Return how many items were dropped."""
    dropped, reported = 0, " AND ".join(f"content ->> '{name}' = ?" for name in names)
    for table in ("pending", "set_aside", "deferred"):
        theirs = f"EXISTS (SELECT 1 FROM observations WHERE seq = {table}.seq AND {reported})"
        dropped += len(tx.rows(f"DELETE FROM {table} WHERE {theirs} RETURNING 1", *names.values()))
    theirs = " AND ".join(f"{name} = ?" for name in names)
    dropped += len(tx.rows(f"DELETE FROM unconfirmed WHERE {theirs} RETURNING 1", *names.values()))
    tx.execute("UPDATE state SET pending_count = (SELECT count(*) FROM pending)")
    entries = (staging.parse(*row) for row in tx.stream("SELECT id, entry FROM staging"))
    to_delete = [
        entry.entry_id
        for entry in filter(None, entries)
        for authors in [(entry.source, entry.source.submitted_by or ())]
        if any(names.items() <= dict(who).items() for who in authors)
    ]
    return dropped + staging.remove(tx, to_delete)


# On SQLite the mark is in another file, so the two cannot commit together. Each step is made under
# the workspace's write lock, in an order that can leave an extra mark but never lose one.


def mark_if_needed(tx: Transaction, mark: Callable[[], None]) -> None:
    if tx.value(f"SELECT backlog_marked = 0 AND {_HAS_WORK} FROM state"):
        mark()
        tx.execute("UPDATE state SET backlog_marked = 1")


def begin_unmark(tx: Transaction) -> None:
    """Record that an empty backlog needs no mark. Commit this before `finish_unmark`."""
    tx.execute(f"UPDATE state SET backlog_marked = 0 WHERE backlog_marked = 1 AND NOT {_HAS_WORK}")


def finish_unmark(tx: Transaction, unmark: Callable[[], None]) -> None:
    if not tx.value("SELECT backlog_marked FROM state"):
        unmark()
