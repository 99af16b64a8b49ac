"""Taking a contribution back, as new revisions, without touching what others did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from memhost.notes.front_matter import parse_note
from memhost.notes.lint import replacement_of
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.project import ticket_claims
from memhost.service.provenance.contributions import Contribution
from memhost.service.records import revisions, sources, summary
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.transaction import Transaction
from memhost.types.provenance import Outcome
from memhost.types.records import PROJECT_KINDS, Origin


class _State(NamedTuple):
    deleted: bool
    content: str
    life: int = 0
    origin: Origin = "pipeline"

    def looks_like(self, other: "_State") -> bool:
        return self.deleted == other.deleted and bool(self.deleted or self.content == other.content)

    @property
    def body(self) -> str | None:
        return None if self.deleted else parse_note(self.content).body


@dataclass
class _RevertPlan:
    record: StoredRecord
    outcome: Outcome | None
    target: _State | None = None


def counted(outcomes: Mapping[int, Outcome]) -> dict[str, int]:
    return {str(outcome): count for outcome, count in Counter(outcomes.values()).items()}


def revert(
    ctx: OperationContext, made: Contribution, action: str, run_id: str
) -> dict[int, Outcome]:
    """The outcomes, by record id."""
    tx, reader = ctx.tx, ctx.records
    verdicts, claimed_before = {}, {}
    for record_id in made.record_ids:
        [record] = reader.by_ids([record_id])
        claimed_before[record_id] = record.claimed_at
        lost = sources.withdraw(tx, made.sources.get(record_id, set()), run_id)
        verdicts[record_id] = _judge(tx, sources.recount(tx, record), made, bool(lost))
    for verdict in verdicts.values():
        if verdict.target and (heir := _heir_that_stands(tx, verdict, verdicts, made)):
            content = _succeeded(verdict.record, heir)
            if content == verdict.record.content:
                verdict.outcome = verdict.target = None
            else:
                verdict.outcome = "replaced"
                verdict.target = verdict.target._replace(content=content)
    outcomes = {record_id: v.outcome for record_id, v in verdicts.items() if v.outcome}
    changed = [
        _go_back(ctx, v.record, v.target, action, run_id) for v in verdicts.values() if v.target
    ]
    for record_id in changed:
        outcomes |= _mend_replacements(ctx, record_id, action, run_id)
    for record_id, claimed_at in claimed_before.items():
        outcomes |= _yield_to_a_later_claim(ctx, record_id, claimed_at, action, run_id)
    return outcomes


def _judge(
    tx: Transaction, record: StoredRecord, made: Contribution, lost_sources: bool
) -> _RevertPlan:
    select = "SELECT deleted, content, life, origin FROM revisions WHERE record_id = ?"
    states = [_State(deleted=True, content="")]
    states += (_State(*row) for row in tx.rows(f"{select} ORDER BY revision", record.id))
    now, theirs = states[-1], sorted(made.revisions.get(record.id, ()))
    if record.kind == "summary":  # it is never archived, only made blank
        states = [
            _State(False, summary.BLANK, record.life) if n == 0 else s for n, s in enumerate(states)
        ]
    elif lost_sources and not record.support and not record.deleted:
        written = (s for n, s in enumerate(states) if n not in theirs and s.life == record.life)
        if not any(state.origin == "direct" for state in written):
            return _RevertPlan(record, "archived", states[0])

    # Step back over each of their revisions that the record still looks like.
    at, overtaken = len(states) - 1, False
    for revision in reversed(theirs):
        if states[revision].looks_like(states[at]):
            at = revision - 1
        else:
            overtaken = True
    target = states[at]
    if overtaken and target.looks_like(states[theirs[0] - 1]):
        overtaken = False  # it was undone before
    if target.looks_like(now):
        kept: Outcome | None = "kept" if lost_sources and not record.deleted else None
        return _RevertPlan(record, "conflict" if overtaken and not record.deleted else kept)
    if not now.deleted and target.body != now.body and sources.any_since(tx, record, at):
        return _RevertPlan(record, "kept")
    if target.deleted:
        return _RevertPlan(record, "archived", target)
    outcome: Outcome = "restored" if now.deleted else "reverted"
    return _RevertPlan(record, "conflict" if overtaken else outcome, target)


def _heir_that_stands(
    tx: Transaction, verdict: _RevertPlan, verdicts: Mapping[int, _RevertPlan], made: Contribution
) -> StoredRecord | None:
    """A record is not reopened if others stand behind what replaced it, or what replaced that."""
    reader, record, target = RecordReader(tx), verdict.record, verdict.target
    heir = reader.replacement(record)
    if not heir or not target or record.origin == "direct" or target.body != record.note.body:
        return None
    theirs = made.sources.get(heir.id) or made.sources.get(record.id)
    if not theirs or record.deleted or replacement_of(parse_note(target.content)):
        return None
    seen = {record.id}
    while heir and heir.id not in seen:
        seen.add(heir.id)
        fate = verdicts[heir.id].target if heir.id in verdicts else None
        if not (fate or heir).deleted and sources.any_from_the_run_on(tx, heir, theirs):
            return heir
        heir = reader.replacement(heir)
    return None


def _go_back(
    ctx: OperationContext, record: StoredRecord, target: _State, action: str, run_id: str
) -> int:
    ctx = ctx.for_saving(record.kind)
    if record.kind == "ticket" and (
        target.deleted or parse_note(target.content).text("state") != "inprogress"
    ):
        ticket_claims.expire(ctx.tx, record)
    if target.deleted:
        revisions.remove(ctx, record, action, run_id)
    else:
        before = sources.recount(ctx.tx, replace(record, life=target.life))
        revisions.save(ctx, before, target.content, action, run_id, target.origin, lenient=True)
    audit.record(
        ctx,
        "record.archived" if target.deleted else "record.reverted",
        subject=record.name,
        run_id=run_id,
    )
    return record.id


def _mend_replacements(
    ctx: OperationContext, record_id: int, action: str, run_id: str
) -> dict[int, Outcome]:
    """What an archived record had replaced holds again, and no chain may have become a circle."""
    reader, outcomes = ctx.records, dict[int, Outcome]()
    [record] = reader.by_ids([record_id])
    successor = reader.replacement(record)
    if record.deleted:
        orphans = reader.replaced_by(record)
    else:
        orphans = [successor] if successor and reader.leads_back(record) else []
        successor = None
    for orphan in orphans:
        if orphan.kind in PROJECT_KINDS or (orphan.origin == "direct" and record.deleted):
            outcomes[orphan.id] = "conflict"
            continue
        heir = (
            successor if successor and successor.id != orphan.id and not successor.deleted else None
        )
        _set_successor(ctx, orphan, heir, action, run_id)
        outcomes[orphan.id] = "replaced" if heir else "reopened"
    return outcomes


def _yield_to_a_later_claim(
    ctx: OperationContext, record_id: int, claimed_before: float, action: str, run_id: str
) -> dict[int, Outcome]:
    """A record may have been the last word only through a repeat that is now withdrawn."""
    reader = ctx.records
    [record] = reader.by_ids([record_id])
    if record.deleted or record.origin == "direct" or record.status != "open":
        return {}
    later = [
        old
        for old in reader.replaced_by(record)
        if old.origin == "pipeline" and record.claimed_at < old.claimed_at <= claimed_before
    ]
    if not later:
        return {}
    last = max(later, key=lambda old: old.claimed_at)
    _set_successor(ctx, last, None, action, run_id)
    _set_successor(ctx, record, last, action, run_id)
    return {last.id: "reopened", record.id: "replaced"}


def _set_successor(
    ctx: OperationContext, record: StoredRecord, heir: StoredRecord | None, action: str, run_id: str
) -> None:
    state = _State(False, _succeeded(record, heir), record.life, record.origin)
    _go_back(ctx, record, state, action, run_id)


def _succeeded(record: StoredRecord, heir: StoredRecord | None) -> str:
    """Its content as replaced by the heir, or as open."""
    name = heir and (heir.slug if heir.kind == record.kind else f"{heir.kind}:{heir.slug}")
    return record.note.with_values({"status": heir and "replaced", "replaced_by": name}).render()
