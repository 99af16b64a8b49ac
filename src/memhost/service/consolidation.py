"""`staging.commit`: the changes, the consumed entries, the audit and the release, all or none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.records import SUMMARY_SLUG
from memhost.model.staging import AcquiredLease, Change, CommitRequest, Committed, StagingEntry
from memhost.service import audit, leases, revisions, summary
from memhost.service.call import Call
from memhost.service.grounding import who_may_say
from memhost.service.shelf import Shelf, Shelved
from memhost.store.transaction import marks

_ACTION = "consolidation"


def commit(call: Call, request: CommitRequest) -> Committed:
    tx, shelf = call.tx, Shelf(call.tx)
    held = leases.require(tx, request.lease_id)
    snapshot = {entry.entry_id: entry for entry in leases.entries_up_to(tx, held.last_entry_id)}
    consumed = _chosen(snapshot, request.consumed, "`consumed` names an entry outside the lease")
    counts = Counter({"consumed": len(consumed)})
    for change in request.changes:
        cited = _chosen(consumed, change.evidence, "`evidence` names an entry that is not consumed")
        for outcome in _apply(call, change, list(cited.values()), held.run_id):
            counts[outcome] += 1
            subject = f"{change.kind}/{change.slug}"
            audit.record(call, f"record.{outcome}", subject=subject, run_id=held.run_id)
    # Only now, since a record may be replaced by one that a later change creates.
    for change in request.changes:
        if record := shelf.find(change.kind, change.slug):
            revisions.check_replacement(tx, record)
    if counts["created"] and (blank := revisions.claim_name(call, "summary", SUMMARY_SLUG)).deleted:
        revisions.save(call, replace(blank, claimed_at=tx.now), summary.BLANK, _ACTION, held.run_id)
    tx.execute(f"DELETE FROM staging WHERE id IN ({marks(consumed)})", *consumed)
    leases.end(tx)
    audit.record(call, _ACTION, run_id=held.run_id, counts=counts)
    return Committed(run_id=held.run_id, **counts)


def announce(call: Call, lease: AcquiredLease) -> None:
    counts = {"entries": len(lease.entries), "invalid": lease.invalid}
    audit.record(call, _ACTION, "started", run_id=leases.run_id(lease.fencing_token), counts=counts)


def abandon(call: Call, lease: AcquiredLease, reason: str) -> None:
    """End a run that failed. Its entries stay for the next."""
    held = leases.current(call.tx)
    if held and held.lease_id == lease.lease_id:
        leases.end(call.tx)
    audit.record(call, _ACTION, "failed", reason=reason, run_id=leases.run_id(lease.fencing_token))


def flag_invalid(call: Call, lease: AcquiredLease, entry: StagingEntry) -> None:
    """Keep an entry of which no valid record can be made from blocking those behind it."""
    call.tx.execute("UPDATE staging SET invalid = 1 WHERE id = ?", entry.entry_id)
    abandon(call, lease, Code.LINT_FAILED)


def _chosen(
    entries: Mapping[int, StagingEntry], ids: Sequence[int] | None, complaint: str
) -> Mapping[int, StagingEntry]:
    if ids is None:
        return entries
    if not entries.keys() >= set(ids):
        raise MemhostError(Code.INVALID_REQUEST, complaint)
    return {entry_id: entries[entry_id] for entry_id in ids}


def _apply(call: Call, change: Change, evidence: list[StagingEntry], run_id: str) -> list[str]:
    """Returns the names of the counts that the change adds to."""
    if change.content is None:
        before = Shelf(call.tx).find(change.kind, change.slug)
        revisions.check_revision(before, change.expected_revision)
        record = Shelf(call.tx).get(change.kind, change.slug)
        if change.archive:
            revisions.remove(call, record, _ACTION, run_id)
            return ["archived"]
        return ["supported"] if revisions.add_sources(call.tx, record, evidence, run_id) else []

    before = revisions.claim_name(call, change.kind, change.slug)
    revisions.check_revision(before, change.expected_revision)
    record, _ = revisions.save(call, before, change.content, _ACTION, run_id)
    if record.digest != before.digest:
        _require_evidence(record, evidence)
    revisions.add_sources(call.tx, record, evidence, run_id)
    superseded = ["superseded"] if record.status == "replaced" != before.status else []
    return ["created", *superseded] if before.deleted else superseded or ["updated"]


def _require_evidence(record: Shelved, evidence: list[StagingEntry]) -> None:
    roles = {entry.source.role for entry in evidence}
    if record.kind != "summary" and not roles & set(who_may_say(record.kind)):
        speakers = " or ".join(who_may_say(record.kind))
        message = f"new text in {record.name} needs evidence from the {speakers}"
        raise MemhostError(Code.LINT_FAILED, message)
