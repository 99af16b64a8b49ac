"""The right to extract a workspace's pending observations, which one host has at a time.

It keeps hosts from paying for the same work twice, and keeps a turn's parts in order. Like the
lease, it expires by the store's clock, and a holder that has lost it can stage nothing.
"""

from memhost.service.context import OperationContext
from memhost.service.staging import budget
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError


def take(ctx: OperationContext, claim_id: str) -> budget.Mode:
    """Returns which engine is to do the work."""
    tx, mode = ctx.tx, budget.mode(ctx)
    if expires_at := tx.value("SELECT expires_at FROM claim WHERE expires_at > ?", tx.now):
        message = "another host is extracting this workspace's observations; retry shortly"
        raise MemhostError(Code.CONSOLIDATION_LOCK_CONFLICT, message, expires_at - tx.now)
    tx.execute("DELETE FROM claim")
    tx.insert("claim (claim_id, expires_at)", [(claim_id, _expiry(ctx))])
    return mode


def require(tx: Transaction, claim_id: str) -> None:
    if not tx.value("SELECT 1 FROM claim WHERE claim_id = ? AND expires_at > ?", claim_id, tx.now):
        message = "the claim on extraction has expired or was voided"
        raise MemhostError(Code.STALE_LEASE, message)


def renew(ctx: OperationContext, claim_id: str) -> None:
    require(ctx.tx, claim_id)
    ctx.tx.execute("UPDATE claim SET expires_at = ?", _expiry(ctx))


def release(ctx: OperationContext, claim_id: str) -> None:
    ctx.tx.execute("DELETE FROM claim WHERE claim_id = ?", claim_id)


def _expiry(ctx: OperationContext) -> float:
    return ctx.tx.now + ctx.config.pipeline.lease_seconds
