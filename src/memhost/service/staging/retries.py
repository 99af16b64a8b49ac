"""Count extraction attempts, which are stored with each pending observation.

A batch is tried whole, then in halves, and for the last attempt one by one. So an observation is in
at most `attempts` requests, and only one that has failed alone is set aside.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.staging import extraction
from memhost.service.staging.extraction import PendingObservation
from memhost.store.transaction import Transaction, placeholders
from memhost.types.diagnostics import Code

TRUNCATED = "reply_truncated"
_CRASHED = "the host stopped while it was working on it"


def in_batches(
    lane: Sequence[PendingObservation],
    attempts: int,
    size_of: Callable[[PendingObservation], int] = lambda _: 0,
    room: float = math.inf,
) -> Iterator[list[PendingObservation]]:
    batch: list[PendingObservation] = []
    used = 0
    for pending in lane:
        size, limit = size_of(pending), 1 if pending.attempts >= attempts - 1 else pending.share
        if batch and (
            (batch[0].attempts, batch[0].share) != (pending.attempts, pending.share)
            or len(batch) >= (limit or math.inf)
            or used + size > room
        ):
            yield batch
            batch, used = [], 0
        batch.append(pending)
        used += size
    if batch:
        yield batch


def begin(ctx: OperationContext, lock_id: str, batch: Sequence[PendingObservation]) -> None:
    _set(ctx.tx, lock_id, batch, batch[0].attempts + 1, _half(batch), _CRASHED)


def fail(
    ctx: OperationContext,
    lock_id: str,
    batch: Sequence[PendingObservation],
    error: str,
    truncated: bool = False,
) -> None:
    _set(ctx.tx, lock_id, batch, batch[0].attempts + 1, _half(batch), error)
    _audit(ctx, batch, TRUNCATED if truncated else Code.INVALID_EXTRACTED_PAYLOAD)


def split(
    ctx: OperationContext, lock_id: str, batch: Sequence[PendingObservation], reason: str
) -> None:
    """Halve a batch that was too large, without counting an attempt."""
    _set(ctx.tx, lock_id, batch, batch[0].attempts, _half(batch), batch[0].complaint)
    _audit(ctx, batch, reason)


def refund(ctx: OperationContext, lock_id: str, batch: Sequence[PendingObservation]) -> None:
    """Undo `begin`, because an outage or a shutdown does not count as an attempt."""
    _set(ctx.tx, lock_id, batch, batch[0].attempts, batch[0].share, batch[0].complaint)


def _half(batch: Sequence[PendingObservation]) -> int:
    return math.ceil(len(batch) / 2)


def _set(
    tx: Transaction, lock_id: str, batch: Sequence[PendingObservation], *values: object
) -> None:
    extraction.require_lock(tx, lock_id)
    seqs = [pending.seq for pending in batch]
    update = "UPDATE pending SET attempts = ?, share = ?, complaint = ?"
    tx.execute(f"{update} WHERE seq IN ({placeholders(seqs)})", *values, *seqs)


def _audit(ctx: OperationContext, batch: Sequence[PendingObservation], reason: str) -> None:
    audit.record(ctx, "extraction", "retried", reason=reason, counts={"observations": len(batch)})
