"""Grant, renew and release the lease, which is the lock on staging.

    free ──acquire──► held ──renew──► held
    held ──release, commit, or the clock passing `expires_at`──► free

Expiry needs no timer: a lease past its time is simply not honoured. Each grant takes the next
fencing token and replaces the one row of `lease`, so a holder that was paused past its expiry finds
its id gone, and can commit nothing. Each store has its own methods for a grant and a release.
"""

from dataclasses import dataclass
from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.service.idempotency import forget_reply, perform
from memhost.service.staging import entries as staging
from memhost.store.messages import SNAPSHOT_ENTRIES, Acquire, Attempt, Release
from memhost.store.transaction import Transaction
from memhost.types import operations as op
from memhost.types.base import Empty
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.staging import (
    AcquiredLease,
    AcquireRequest,
    Lease,
    LeaseRequest,
    RenewRequest,
    StagingEntry,
)


def run_id(fencing_token: int) -> str:
    return f"run_{fencing_token}"


def new_run_id(tx: Transaction) -> str:
    """Return a run id for a change that is a single transaction, and so needs no lease."""
    update = "UPDATE state SET fencing_token = fencing_token + 1 RETURNING fencing_token"
    return run_id(tx.value(update))


class LeaseRow(NamedTuple):
    lease_id: str
    fencing_token: int
    ttl_seconds: float
    expires_at: float
    last_entry_id: int

    @property
    def run_id(self) -> str:
        return run_id(self.fencing_token)

    def to_lease(self) -> Lease:
        return Lease.model_validate({name: getattr(self, name) for name in Lease.model_fields})


def current(tx: Transaction) -> LeaseRow | None:
    row = tx.row(f"SELECT {', '.join(LeaseRow._fields)} FROM lease WHERE expires_at > ?", tx.now)
    return LeaseRow(*row) if row else None


def stale_lease() -> MemhostError:
    return MemhostError(Code.STALE_LEASE, "the lease has expired or ended; acquire a new one")


def require(tx: Transaction, lease_id: str) -> LeaseRow:
    held = current(tx)
    if held is None or held.lease_id != lease_id:
        raise stale_lease()
    return held


def granted(attempt: Attempt) -> AcquiredLease:
    """Return a successful attempt's lease, without any entries that do not parse."""
    parsed = (staging.parse(entry_id, text) for entry_id, text in attempt.entries)
    return AcquiredLease.model_validate(
        {
            "lease_id": attempt.lease_id,
            "fencing_token": attempt.fencing_token,
            "expires_at": attempt.expires_at,
            "entries": [entry for entry in parsed if entry],
            "invalid": attempt.invalid,
        }
    )


def without_invalid(ctx: OperationContext, lease: AcquiredLease) -> AcquiredLease:
    """Flag the snapshot's entries that do not parse, and take another if none is left."""
    tx = ctx.tx
    entries = entries_up_to(ctx, require(tx, lease.lease_id).last_entry_id)
    if not entries and (entries := entries_up_to(ctx, 2**62)):
        tx.execute("UPDATE lease SET last_entry_id = ?", entries[-1].entry_id)
    invalid = tx.value("SELECT count(*) FROM staging WHERE invalid = 1")
    return lease.model_copy(update={"entries": entries, "invalid": invalid})


def acquire_once(
    ctx: OperationContext, request: AcquireRequest, message: Acquire
) -> AcquiredLease | Attempt:
    """Try for a request with an idempotency key. Store a grant's reply, or return the refusal."""

    def acquire(ctx: OperationContext, _: AcquireRequest) -> AcquiredLease:
        attempt = ctx.tx.acquire_lease(message)
        if attempt.request_id != message.request_id:
            raise _RefusedError(attempt)
        lease = granted(attempt)
        return lease if len(lease.entries) == len(attempt.entries) else without_invalid(ctx, lease)

    try:
        return perform(ctx, op.ACQUIRE, acquire, request)
    except _RefusedError as refused:
        return refused.attempt


@dataclass
class _RefusedError(Exception):
    attempt: Attempt


def withdraw(
    ctx: OperationContext, request: AcquireRequest, request_id: str, lease_id: str
) -> None:
    """Undo the attempts of a caller who has left: its place, and any grant."""
    ctx.tx.execute("DELETE FROM lease_waiters WHERE request_id = ?", request_id)
    if ctx.tx.release_lease(Release(ctx.caller, lease_id)):
        forget_reply(ctx, request)


def renew(ctx: OperationContext, request: RenewRequest) -> Lease:
    held = require(ctx.tx, request.lease_id)
    held = held._replace(expires_at=ctx.tx.now + (request.ttl_seconds or held.ttl_seconds))
    ctx.tx.execute("UPDATE lease SET expires_at = ?", held.expires_at)
    return held.to_lease()


def release(ctx: OperationContext, request: LeaseRequest) -> Empty:
    if not ctx.tx.release_lease(Release(ctx.caller, request.lease_id)):
        raise stale_lease()
    return Empty()


def end(tx: Transaction) -> None:
    tx.execute("DELETE FROM lease")


def entries_up_to(ctx: OperationContext, last_entry_id: int) -> list[StagingEntry]:
    """Return the oldest valid entries. Any that does not parse is flagged and skipped."""
    select = "SELECT id, entry FROM staging WHERE invalid = 0 AND id <= ? ORDER BY id LIMIT ?"
    while True:
        rows = ctx.tx.rows(select, last_entry_id, SNAPSHOT_ENTRIES)
        parsed = {entry_id: staging.parse(entry_id, text) for entry_id, text in rows}
        staging.flag_invalid(ctx, [entry_id for entry_id, entry in parsed.items() if not entry])
        if (entries := [entry for entry in parsed.values() if entry]) or not rows:
            return entries
