"""Grant, renew and release the lease, which is the lock on staging.

    free ──acquire──► held ──renew──► held
    held ──release, commit, or the clock passing `expires_at`──► free

Expiry needs no timer: a lease past its time is simply not honoured. Each grant takes the next
fencing token and replaces the one row of `lease`, so a holder that was paused past its expiry finds
its id gone, and can commit nothing.
"""

from typing import NamedTuple

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.staging import entries as staging
from memhost.store.transaction import Transaction
from memhost.types.base import Empty, new_id
from memhost.types.diagnostics import Code, MemhostError, lease_conflict
from memhost.types.staging import (
    AcquiredLease,
    AcquireRequest,
    Lease,
    LeaseRequest,
    PipelineAcquireRequest,
    RenewRequest,
    StagingEntry,
)

SNAPSHOT_ENTRIES = 256


def run_id(fencing_token: int) -> str:
    return f"run_{fencing_token}"


def _next_token(tx: Transaction) -> int:
    update = "UPDATE state SET fencing_token = fencing_token + 1 RETURNING fencing_token"
    return int(tx.value(update))


def new_run_id(tx: Transaction) -> str:
    """Return a run id for a change that is a single transaction, and so needs no lease."""
    return run_id(_next_token(tx))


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


def require(tx: Transaction, lease_id: str) -> LeaseRow:
    held = current(tx)
    if held is None or held.lease_id != lease_id:
        raise MemhostError(Code.STALE_LEASE, "the lease has expired or ended; acquire a new one")
    return held


def acquire(ctx: OperationContext, request: AcquireRequest) -> AcquiredLease:
    tx = ctx.tx
    if other := current(tx):
        raise lease_conflict(other.expires_at - tx.now)
    if isinstance(request, PipelineAcquireRequest):
        select = "SELECT id FROM staging WHERE invalid = 0 ORDER BY id LIMIT ?"
        entries, entry_ids = [], tx.column(select, SNAPSHOT_ENTRIES)
    else:
        entries = entries_up_to(ctx, 2**62)
        entry_ids = [entry.entry_id for entry in entries]
    held = LeaseRow(
        lease_id=new_id("lease"),
        fencing_token=_next_token(tx),
        ttl_seconds=request.ttl_seconds,
        expires_at=tx.now + request.ttl_seconds,
        last_entry_id=max(entry_ids, default=0),
    )
    end(tx)
    tx.insert(f"lease ({', '.join(LeaseRow._fields)})", [held])
    invalid = tx.value("SELECT count(*) FROM staging WHERE invalid = 1")
    counts = {"entries": len(entry_ids), "invalid": invalid}
    audit.record(ctx, "staging.acquire", run_id=held.run_id, counts=counts)
    return AcquiredLease(**dict(held.to_lease()), entries=entries, invalid=invalid)


def renew(ctx: OperationContext, request: RenewRequest) -> Lease:
    held = require(ctx.tx, request.lease_id)
    held = held._replace(expires_at=ctx.tx.now + (request.ttl_seconds or held.ttl_seconds))
    ctx.tx.execute("UPDATE lease SET expires_at = ?", held.expires_at)
    return held.to_lease()


def release(ctx: OperationContext, request: LeaseRequest) -> Empty:
    held = require(ctx.tx, request.lease_id)
    end(ctx.tx)
    audit.record(ctx, "staging.release", run_id=held.run_id)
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
