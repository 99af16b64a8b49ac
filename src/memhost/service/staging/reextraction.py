"""Send turns that the rules extracted at the daily token cap to the LLM later.

They return to `pending` when nothing newer waits. The transaction that stages the LLM's candidates
withdraws what the rules made of the same turns, so no turn is counted twice.
"""

from collections.abc import Sequence

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.provenance import revert
from memhost.service.staging import leases
from memhost.store.transaction import Transaction, placeholders

_BATCH = 64
# Wait until the rules' entries have left staging, or they would be filed after the withdrawal.
_READY = """FROM deferred WHERE last_entry_id <
            coalesce((SELECT min(id) FROM staging WHERE invalid = 0), last_entry_id + 1)"""


def defer(tx: Transaction, seqs: Sequence[int]) -> None:
    last_entry_id = tx.value("SELECT last_entry_id FROM state")
    tx.insert("deferred (seq, last_entry_id)", [(seq, last_entry_id) for seq in seqs])


def cancel(tx: Transaction, seq: int) -> None:
    """Skip a turn from which an agent's statement was staged, as re-extraction would undo it."""
    tx.execute("DELETE FROM deferred WHERE seq = ?", seq)


def is_ready(tx: Transaction) -> bool:
    return bool(tx.value(f"SELECT 1 {_READY} LIMIT 1"))


def requeue(ctx: OperationContext) -> int:
    tx = ctx.tx
    seqs = tx.column(f"SELECT seq {_READY} ORDER BY seq LIMIT ?", _BATCH)
    tx.execute(f"DELETE FROM deferred WHERE seq IN ({placeholders(seqs)})", *seqs)
    tx.insert("pending (seq, received_at)", [(seq, tx.now) for seq in seqs])
    tx.execute("UPDATE state SET pending_count = pending_count + ?", len(seqs))
    return len(seqs)


def overruled(tx: Transaction, observation_ids: Sequence[str]) -> set[str]:
    """Return the turns with an undone or deleted result, which the LLM would bring back."""
    select = f"""SELECT observation_id FROM sources JOIN records ON records.id = record_id
                 WHERE observation_id IN ({placeholders(observation_ids)})
                 AND (withdrawn_by IS NOT NULL OR deleted = 1)"""
    return set(tx.column(select, *observation_ids)) if observation_ids else set()


def withdraw(ctx: OperationContext, observation_ids: Sequence[str]) -> None:
    made = revert.contribution_of_observations(ctx.tx, observation_ids)
    if made.sources:
        run_id = leases.new_run_id(ctx.tx)
        outcomes = revert.revert(ctx, made, "catch_up", run_id)
        counts = {"observations": len(observation_ids)} | revert.count_outcomes(outcomes)
        audit.record(ctx, "catch_up", run_id=run_id, counts=counts)
