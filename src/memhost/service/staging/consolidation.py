"""Commit a consolidation run, and audit runs that start, fail or are skipped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.records import revisions, sources, summary
from memhost.service.records.reader import Evidence, StoredRecord
from memhost.service.staging import leases, tidy
from memhost.service.staging.backlog import Backlog
from memhost.service.staging.grounding import who_may_say
from memhost.store import search
from memhost.store.transaction import Transaction, placeholders
from memhost.types import staging
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import PROJECT_KINDS, SUMMARY_SLUG
from memhost.types.status import AuditEntry

ACTION = "consolidation"


def commit(
    ctx: OperationContext,
    request: staging.CommitRequest,
    more_counts: Mapping[str, int] | None = None,
) -> staging.Committed:
    """Apply the changes, consume the entries, audit the run and release the lease, atomically."""
    tx, reader = ctx.tx, ctx.records
    held = leases.require(tx, request.lease_id)
    snapshot = {entry.entry_id: entry for entry in leases.entries_up_to(ctx, held.last_entry_id)}
    consumed = _chosen(snapshot, request.consumed, "`consumed` names an entry outside the lease")
    counts = Counter({"consumed": len(consumed)})
    with search.deferred_indexing(tx):
        for change in request.changes:
            message = "`evidence` names an entry that is not consumed"
            cited = _chosen(consumed, change.evidence, message)
            for outcome in _apply(ctx, change, list(cited.values()), held.run_id):
                counts[outcome] += 1
                subject = f"{change.kind}/{change.slug}"
                audit.record(ctx, f"record.{outcome}", subject=subject, run_id=held.run_id)
    # Check only now, since a record may be replaced by one that a later change creates.
    revised = "id IN (SELECT record_id FROM revisions WHERE run_id = ?)"
    for record in reader.where(f"{revised} AND replaced_by IS NOT NULL", held.run_id):
        revisions.check_replacement(tx, record)
    for change in request.changes:
        if isinstance(change, staging.DerivedChange):
            tidy.add_doubts(tx, change)
    blank = revisions.get_or_blank(ctx, "summary", SUMMARY_SLUG) if counts["created"] else None
    if blank and blank.deleted:
        revisions.save(ctx, replace(blank, claimed_at=tx.now), summary.BLANK, ACTION, held.run_id)
    tx.execute(f"DELETE FROM staging WHERE id IN ({placeholders(consumed)})", *consumed)
    leases.end(tx)
    audit.record(ctx, ACTION, run_id=held.run_id, counts={**counts, **(more_counts or {})})
    return staging.Committed(run_id=held.run_id, **counts)


def _chosen(
    entries: Mapping[int, staging.StagingEntry], ids: Sequence[int] | None, message: str
) -> Mapping[int, staging.StagingEntry]:
    if ids is None:
        return entries
    if not entries.keys() >= set(ids):
        raise MemhostError(Code.INVALID_REQUEST, message)
    return {entry_id: entries[entry_id] for entry_id in ids}


def _apply(
    ctx: OperationContext, change: staging.Change, cited: list[staging.StagingEntry], run_id: str
) -> list[str]:
    """Apply one change. Return the names of the counts that it adds to."""
    if change.kind in PROJECT_KINDS:
        message = f"consolidation changes no {change.kind}; leave it out of `changes`"
        raise MemhostError(Code.INVALID_REQUEST, message)
    tx, reader = ctx.tx, ctx.records
    evidence = [Evidence(entry.source, entry.claimed_at) for entry in cited]
    for name in change.derived_from if isinstance(change, staging.DerivedChange) else ():
        evidence += reader.evidence(parent) if (parent := reader.find(*name)) else []
    before = revisions.get_or_blank(ctx, change.kind, change.slug)
    revisions.check_revision(before, change.expected_revision)
    if change.content is None:
        record = reader.get(change.kind, change.slug) if before.deleted else before
        if change.archive:
            revisions.remove(ctx, record, ACTION, run_id)
            return ["archived"]
        return ["supported"] if sources.add(tx, record, evidence, run_id) else []

    record, _ = revisions.save(ctx, before, change.content, ACTION, run_id)
    if record.digest != before.digest:
        _require_evidence(record, evidence)
    sources.add(tx, record, evidence, run_id)
    superseded = ["superseded"] if record.status == "replaced" != before.status else []
    return ["created", *superseded] if before.deleted else superseded or ["updated"]


def _require_evidence(record: StoredRecord, evidence: list[Evidence]) -> None:
    roles = {one.source.role for one in evidence}
    if record.kind != "summary" and not roles & set(who_may_say(record.kind)):
        speakers = " or ".join(who_may_say(record.kind))
        message = f"new text in {record.name} needs evidence from the {speakers}"
        raise MemhostError(Code.LINT_FAILED, message)


def _last_entry(tx: Transaction, condition: str) -> AuditEntry | None:
    where = f"action = '{ACTION}' AND {condition} ORDER BY id DESC LIMIT 1"
    return next(iter(audit.entries(tx, where)), None)


def last_run(tx: Transaction) -> AuditEntry | None:
    """Return the latest run's audit entry, ignoring checks that found nothing to do."""
    return _last_entry(tx, "status <> 'skipped'")


def in_outage(tx: Transaction) -> bool:
    """Return whether the LLM is down. Attempts are not audited until one gets through."""
    run = last_run(tx)
    return run is not None and run.reason == Code.MODEL_UNAVAILABLE


def log_start(
    ctx: OperationContext, lease: staging.AcquiredLease, subject: str, counts: Mapping[str, int]
) -> None:
    run_id, counts = leases.run_id(lease.fencing_token), {**counts, "invalid": lease.invalid}
    audit.record(ctx, ACTION, "started", subject=subject, run_id=run_id, counts=counts)


def abandon(ctx: OperationContext, lease: staging.AcquiredLease, reason: str) -> None:
    """End a run that failed. Its entries stay in staging for the next run."""
    held = leases.current(ctx.tx)
    if held and held.lease_id == lease.lease_id:
        leases.end(ctx.tx)
    if reason != Code.MODEL_UNAVAILABLE or not in_outage(ctx.tx):
        run_id = leases.run_id(lease.fencing_token)
        audit.record(ctx, ACTION, "failed", reason=reason, run_id=run_id)


def skip_reason(waiting: Backlog) -> str:
    if waiting.staged:
        return "threshold_not_reached"
    return "no_valid_staging_entries" if waiting.invalid else "no_staging_entries"


def should_log_skip(ctx: OperationContext, reason: str, invalid: int) -> bool:
    entry = _last_entry(ctx.tx, "TRUE")
    return not entry or (entry.status, entry.reason, entry.invalid) != ("skipped", reason, invalid)


def log_skip(ctx: OperationContext, reason: str, invalid: int) -> None:
    """Audit a skipped check unless it repeats the last, so an idle workspace's log stays small."""
    if should_log_skip(ctx, reason, invalid):
        audit.record(ctx, ACTION, "skipped", reason=reason, counts={"invalid": invalid})
