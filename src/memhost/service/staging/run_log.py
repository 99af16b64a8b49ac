"""What the audit log says of consolidation runs, and of the checks that start none."""

from collections.abc import Mapping

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.staging import leases
from memhost.service.staging.backlog import Backlog
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code
from memhost.types.staging import AcquiredLease
from memhost.types.status import AuditEntry

ACTION = "consolidation"


def _latest(tx: Transaction, condition: str) -> AuditEntry | None:
    where = f"action = '{ACTION}' AND {condition} ORDER BY id DESC LIMIT 1"
    return next(iter(audit.entries(tx, where)), None)


def last(tx: Transaction) -> AuditEntry | None:
    """A check that found nothing to do is no run."""
    return _latest(tx, "status <> 'skipped'")


def in_an_outage(tx: Transaction) -> bool:
    """Then tries are not announced, nor their failures, until one gets through."""
    run = last(tx)
    return run is not None and run.reason == Code.MODEL_UNAVAILABLE


def log_start(
    ctx: OperationContext, lease: AcquiredLease, subject: str, counts: Mapping[str, int]
) -> None:
    run_id, counts = leases.run_id(lease.fencing_token), {**counts, "invalid": lease.invalid}
    audit.record(ctx, ACTION, "started", subject=subject, run_id=run_id, counts=counts)


def abandon(ctx: OperationContext, lease: AcquiredLease, reason: str) -> None:
    """End a run that failed. Its entries stay for the next."""
    held = leases.current(ctx.tx)
    if held and held.lease_id == lease.lease_id:
        leases.end(ctx.tx)
    if reason != Code.MODEL_UNAVAILABLE or not in_an_outage(ctx.tx):
        run_id = leases.run_id(lease.fencing_token)
        audit.record(ctx, ACTION, "failed", reason=reason, run_id=run_id)


def why_idle(waiting: Backlog) -> str:
    if waiting.staged:
        return "threshold_not_reached"
    return "no_valid_staging_entries" if waiting.invalid else "no_staging_entries"


def should_log(ctx: OperationContext, reason: str, invalid: int) -> bool:
    entry = _latest(ctx.tx, "TRUE")
    return not entry or (entry.status, entry.reason, entry.invalid) != ("skipped", reason, invalid)


def skip(ctx: OperationContext, reason: str, invalid: int) -> None:
    """The same skip again adds nothing, so an idle workspace's log does not grow."""
    if should_log(ctx, reason, invalid):
        audit.record(ctx, ACTION, "skipped", reason=reason, counts={"invalid": invalid})
