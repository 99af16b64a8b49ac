"""Commit a consolidation run, and audit runs that start, fail or are skipped.

`prepare` does the work on text, which needs no transaction. `apply` checks the lease, revisions
and schemas, and writes with a number of statements that does not grow with the changes.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeVar

from memhost.notes.validation import Schemas
from memhost.service import audit
from memhost.service.authority import plans
from memhost.service.authority.plans import PreparedChange
from memhost.service.context import OperationContext
from memhost.service.records import quota, revisions, sources, summary
from memhost.service.records.reader import Evidence, StoredRecord
from memhost.service.records.sources import Citation
from memhost.service.schemas import enforcement
from memhost.service.staging import leases, tidy
from memhost.service.staging.backlog import Backlog
from memhost.service.staging.grounding import who_may_say
from memhost.store.transaction import Transaction, placeholders
from memhost.types import staging
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import PROJECT_KINDS, SUMMARY_SLUG
from memhost.types.status import AuditEntry

Item = TypeVar("Item")

ACTION = "consolidation"


class _Outcome(NamedTuple):
    record: StoredRecord
    citations: list[Citation]
    counts: list[str]
    """The names of the counts that it adds to. Empty if it makes no revision."""


def commit(ctx: OperationContext, request: staging.CommitRequest) -> staging.Committed:
    """Serve `staging.commit`, for a caller that holds the lease."""
    held = leases.require(ctx.tx, request.lease_id)
    if any(change.content is not None for change in request.changes):
        quota.require_room(ctx)
    snapshot = {entry.entry_id: entry for entry in leases.entries_up_to(ctx, held.last_entry_id)}
    consumed = _chosen(snapshot, request.consumed, "`consumed` names an entry outside the lease")
    changes = prepare(ctx, request.changes, citations_of(list(consumed.values())))
    return apply(ctx, request.lease_id, consumed, plans.screen(ctx, changes, may_unlock=True))


def citations_of(entries: Sequence[staging.StagingEntry]) -> dict[int, Citation]:
    return {
        one.entry_id: Citation.of(Evidence(one.source, one.claimed_at), one.owner)
        for one in entries
    }


def prepare(
    ctx: OperationContext, changes: Sequence[staging.Change], consumed: Mapping[int, Citation]
) -> list[PreparedChange]:
    """Redact, lint and parse the changes, whoever planned them. This runs no SQL."""
    prepared = []
    suspect = ctx.redactor.suspects("\n".join(change.slug for change in changes))
    for change in changes:
        kind, slug, text = change.kind, change.slug, change.content
        cited = _chosen(consumed, change.evidence, "`evidence` names an entry that is not consumed")
        if kind in PROJECT_KINDS:
            message = f"consolidation changes no {kind}; leave it out of `changes`"
            raise MemhostError(Code.INVALID_REQUEST, message)
        content = None if text is None else revisions.prepare(ctx, kind, slug, text)
        has_secret = suspect and bool(ctx.redactor.redact(slug).count)
        prepared.append(PreparedChange(change, content, list(cited.values()), has_secret))
    return prepared


def _chosen(
    entries: Mapping[int, Item], ids: Sequence[int] | None, message: str
) -> Mapping[int, Item]:
    if ids is None:
        return entries
    if not entries.keys() >= set(ids):
        raise MemhostError(Code.INVALID_REQUEST, message)
    return {entry_id: entries[entry_id] for entry_id in ids}


def apply(
    ctx: OperationContext,
    lease_id: str,
    consumed: Collection[int],
    changes: Sequence[PreparedChange],
    more_counts: Mapping[str, int] | None = None,
) -> staging.Committed:
    """Apply the changes, consume the entries, audit the run and release the lease, atomically."""
    tx = ctx.tx
    run_id = leases.require(tx, lease_id).run_id
    done = [one for group in _independent(changes) for one in _apply_group(ctx, group, run_id)]
    audit.record_each(ctx, [(f"record.{outcome}", name) for outcome, name in done], run_id)
    counts = Counter({"consumed": len(consumed)})
    counts.update(outcome for outcome, _ in done)
    # Check only now, since a record may be replaced by one that a later change creates.
    if any(one.content.replaced_by if one.content else one.change.archive for one in changes):
        revised = "id IN (SELECT record_id FROM revisions WHERE run_id = ?)"
        acyclic = set[int]()
        for record in ctx.records.where(f"{revised} AND replaced_by IS NOT NULL", run_id):
            revisions.check_replacement(tx, record, acyclic)
    for one in changes:
        if isinstance(one.change, staging.DerivedChange):
            tidy.add_doubts(tx, one.change)
    blank = revisions.get_or_blank(ctx, "summary", SUMMARY_SLUG) if counts["created"] else None
    if blank and blank.deleted:
        revisions.save(ctx, replace(blank, claimed_at=tx.now), summary.BLANK, ACTION, run_id)
    tx.execute(f"DELETE FROM staging WHERE id IN ({placeholders(consumed)})", *consumed)
    leases.end(tx)
    audit.record(ctx, ACTION, run_id=run_id, counts={**counts, **(more_counts or {})})
    return staging.Committed(run_id=run_id, **counts)


def _independent(changes: Sequence[PreparedChange]) -> Iterator[list[PreparedChange]]:
    """Split the changes wherever one must see the result of an earlier one. That is rare."""
    group: dict[tuple[str, str], PreparedChange] = {}
    after_schema = False
    for one in changes:
        if after_schema or any(name in group for name in (one.name, *one.parents)):
            yield list(group.values())
            group = {}
        group[one.name] = one
        after_schema = one.change.kind == "schema"
    if group:
        yield list(group.values())


def _apply_group(
    ctx: OperationContext, group: Sequence[PreparedChange], run_id: str
) -> list[tuple[str, str]]:
    """Store changes to different records. Return each outcome with its record's name."""
    tx, schemas = ctx.tx, enforcement.schemas_in(ctx.records)
    stored = ctx.records.named([name for one in group for name in (one.name, *one.parents)])
    new_ids = count(revisions.last_id(tx) + 1)
    outcomes = [_check(ctx, one, stored, schemas, new_ids) for one in group]
    cited = [(one.record, one.citations) for one in outcomes]
    records = sources.add_to_each(tx, cited, run_id)
    sources.mark_personal(tx, cited)
    revised, supported, done = [], [], []
    for one, outcome, record in zip(group, outcomes, records, strict=True):
        if outcome.counts:
            revised.append((record, one.content))
            done += [(name, record.name) for name in outcome.counts]
        elif record.support > outcome.record.support:
            supported.append(record)
            done.append(("supported", record.name))
    revisions.store(ctx, revised, ACTION, run_id)
    revisions.store_support(tx, supported)
    return done


def _check(
    ctx: OperationContext,
    one: PreparedChange,
    stored: Mapping[tuple[str, str], StoredRecord],
    schemas: Schemas,
    new_ids: Iterator[int],
) -> _Outcome:
    """Check a change against the stored records, and return what it makes of its own."""
    tx, change, citations = ctx.tx, one.change, list(one.citations)
    for parent in filter(None, map(stored.get, one.parents)):
        citations += map(Citation.of, ctx.records.evidence(parent))
    before = stored.get(one.name)
    if before is None or before.deleted:
        revisions.check_slug(has_secret=one.slug_has_secret)
        before = revisions.blank(tx, change.kind, change.slug, before or next(new_ids))
    revisions.check_revision(before, change.expected_revision)
    if one.content is None:
        record = ctx.records.get(*one.name) if before.deleted else before
        if change.archive:
            return _Outcome(revisions.as_deleted(tx, record), [], ["archived"])
        return _Outcome(record, citations, [])

    record, _ = revisions.revise(tx, before, one.content, schemas, "pipeline")
    if record.digest != before.digest:
        _require_evidence(record, citations)
    superseded = ["superseded"] if record.status == "replaced" != before.status else []
    counts = ["created", *superseded] if before.deleted else superseded or ["updated"]
    if record.status == "proposed" and before.status != "proposed":
        counts = ["proposed"]
    return _Outcome(record, citations, counts)


def _require_evidence(record: StoredRecord, citations: list[Citation]) -> None:
    roles = {one.source.role for one in citations}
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
