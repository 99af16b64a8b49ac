"""Find what a run, a Worker or some turns contributed, and revert it with new revisions.

What others contributed to the same records is kept.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from memhost.notes.front_matter import parse_note
from memhost.notes.lint import replacement_of, with_successor
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.project import ticket_claims
from memhost.service.records import revision_text, revisions, sources, summary
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.types.provenance import Outcome
from memhost.types.records import PROJECT_KINDS, Origin

_SOURCES = "SELECT id, record_id, run_id FROM sources"


@dataclass
class Contribution:
    """The source ids and revision numbers to revert, each by record id."""

    sources: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    revisions: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))

    @property
    def record_ids(self) -> list[int]:
        return sorted({*self.sources, *self.revisions})

    def add_revisions(self, tx: Transaction, where: str, *values: object) -> None:
        select = f"SELECT record_id, revision FROM revisions WHERE {where}"
        for record_id, revision in tx.rows(select, *values):
            self.revisions[record_id].add(revision)


def contribution_of_run(tx: Transaction, run_id: str) -> Contribution:
    made = Contribution()
    for source_id, record_id, _ in tx.rows(f"{_SOURCES} WHERE run_id = ?", run_id):
        made.sources[record_id].add(source_id)
    made.add_revisions(tx, "run_id = ?", run_id)
    return made


def contribution_of_observations(tx: Transaction, observation_ids: Sequence[str]) -> Contribution:
    if not observation_ids:
        return Contribution()
    among = f"observation_id IN ({placeholders(observation_ids)}) AND withdrawn_by IS NULL"
    return _of_sources(tx, tx.rows(f"{_SOURCES} WHERE {among}", *observation_ids))


def contribution_of_sources(tx: Transaction, source_ids: Sequence[int]) -> Contribution:
    rows = []
    for some in batches(source_ids):
        rows += tx.rows(f"{_SOURCES} WHERE id IN ({placeholders(some)})", *some)
    return _of_sources(tx, rows)


def contribution_of_worker(tx: Transaction, names: dict[str, str]) -> Contribution:
    """Select by `worker_id`, `session_id` and `runtime_id`. A direct write has no session."""
    reported = " AND ".join(f"source ->> '{name}' = ?" for name in names)
    submitted = " AND ".join(f"(source ->> 'submitted_by') ->> '{name}' = ?" for name in names)
    theirs = f"{_SOURCES} WHERE ({reported}) OR ({submitted})"
    made = _of_sources(tx, tx.rows(theirs, *names.values(), *names.values()))
    if "session_id" not in names:
        wrote = " AND ".join(f"{name} = ?" for name in names)
        # A Worker that only requested a run is not the author of its revisions.
        made.add_revisions(tx, f"{wrote} AND run_id IS NULL", *names.values())
    return made


def _of_sources(tx: Transaction, sources: Sequence[Row]) -> Contribution:
    """Add each revision whose evidence (its own, or else its run's) is all among the sources."""
    made, ids = Contribution(), {source_id for source_id, _, _ in sources}
    for source_id, record_id, _ in sources:
        made.sources[record_id].add(source_id)
    summary_id = tx.value("SELECT id FROM records WHERE kind = 'summary'")
    for run_id in {run_id for _, _, run_id in sources}:
        evidence = defaultdict[int, set[int]](set)
        for source_id, record_id, _ in tx.rows(f"{_SOURCES} WHERE run_id = ?", run_id):
            evidence[record_id].add(source_id)
        of_the_run = set[int]().union(*evidence.values())
        select = "SELECT record_id, revision FROM revisions WHERE run_id = ?"
        for record_id, revision in tx.rows(select, run_id):
            # A run's summary may draw on any of the run's sources.
            if record_id == summary_id or (evidence.get(record_id) or of_the_run) <= ids:
                made.revisions[record_id].add(revision)
    return made


class _State(NamedTuple):
    deleted: bool
    content: str
    life: int = 0
    origin: Origin = "pipeline"
    pruned: bool = False

    def matches(self, other: "_State") -> bool:
        if self.deleted or other.deleted:
            return self.deleted == other.deleted
        return self is other if self.pruned or other.pruned else self.content == other.content

    @property
    def body(self) -> str | None:
        return None if self.deleted else parse_note(self.content).body


@dataclass
class _RevertPlan:
    record: StoredRecord
    outcome: Outcome | None
    target: _State | None = None


def count_outcomes(outcomes: Mapping[int, Outcome]) -> dict[str, int]:
    return {str(outcome): count for outcome, count in Counter(outcomes.values()).items()}


def revert(
    ctx: OperationContext, made: Contribution, action: str, run_id: str
) -> dict[int, Outcome]:
    """Withdraw the contribution's sources, revert its revisions, and return outcomes by id."""
    tx, reader = ctx.tx, ctx.records
    plans, claimed_before = {}, {}
    for record_id in made.record_ids:
        [record] = reader.by_ids([record_id])
        claimed_before[record_id] = record.claimed_at
        lost = sources.withdraw(tx, made.sources.get(record_id, set()), run_id)
        plans[record_id] = _plan(tx, sources.recount(tx, record), made, bool(lost))
    for plan in plans.values():
        if plan.target and (successor := _supported_successor(tx, plan, plans, made)):
            content = _with_successor(plan.record, successor)
            if content == plan.record.content:
                plan.outcome = plan.target = None
            else:
                plan.outcome = "replaced"
                plan.target = plan.target._replace(content=content)
    outcomes = {record_id: v.outcome for record_id, v in plans.items() if v.outcome}
    changed = [_apply(ctx, v.record, v.target, action, run_id) for v in plans.values() if v.target]
    for record_id in changed:
        outcomes |= _fix_replacements(ctx, record_id, action, run_id)
    for record_id, claimed_at in claimed_before.items():
        outcomes |= _reopen_later_record(ctx, record_id, claimed_at, action, run_id)
    return outcomes


def _states(tx: Transaction, record_id: int) -> list[_State]:
    """Return a record's states by revision. State 0 is the one before it existed."""
    select = "SELECT revision, deleted, life, origin, pruned FROM revisions WHERE record_id = ?"
    states, texts = [_State(deleted=True, content="")], revision_text.read(tx, record_id)
    for revision, deleted, *rest in tx.rows(f"{select} ORDER BY revision", record_id):
        states.append(_State(deleted, texts.get(revision, ""), *rest))
    return states


def _plan(
    tx: Transaction, record: StoredRecord, made: Contribution, lost_sources: bool
) -> _RevertPlan:
    states = _states(tx, record.id)
    now, theirs = states[-1], sorted(made.revisions.get(record.id, ()))
    if record.kind == "summary":  # a summary is blanked, never archived
        states[0] = _State(False, summary.BLANK, record.life)
    elif lost_sources and not record.support and not record.deleted:
        written = (s for n, s in enumerate(states) if n not in theirs and s.life == record.life)
        if not any(state.origin == "direct" for state in written):
            return _RevertPlan(record, "archived", states[0])

    # Step back over each of their revisions that the record still matches.
    at, overtaken = len(states) - 1, False
    for revision in reversed(theirs):
        if states[revision].matches(states[at]):
            at = revision - 1
        else:
            overtaken = True
    target = states[at]
    if overtaken and target.matches(states[theirs[0] - 1]):
        overtaken = False  # already undone
    if target.matches(now):
        kept: Outcome | None = "kept" if lost_sources and not record.deleted else None
        return _RevertPlan(record, "conflict" if overtaken and not record.deleted else kept)
    if target.pruned and not target.deleted:
        return _RevertPlan(record, "conflict")
    if not now.deleted and target.body != now.body and sources.any_since_revision(tx, record, at):
        return _RevertPlan(record, "kept")
    outcome: Outcome = "conflict" if overtaken else "restored" if now.deleted else "reverted"
    return _RevertPlan(record, "archived" if target.deleted else outcome, target)


def _supported_successor(
    tx: Transaction, plan: _RevertPlan, plans: Mapping[int, _RevertPlan], made: Contribution
) -> StoredRecord | None:
    """Return a later record in the chain that others support, so this one stays replaced."""
    reader, record, target = RecordReader(tx), plan.record, plan.target
    successor = reader.replacement(record)
    if not successor or not target or record.origin == "direct" or target.body != record.note.body:
        return None
    theirs = made.sources.get(successor.id) or made.sources.get(record.id)
    if not theirs or record.deleted or replacement_of(parse_note(target.content)):
        return None
    seen = {record.id}
    while successor and successor.id not in seen:
        seen.add(successor.id)
        planned = plans[successor.id].target if successor.id in plans else None
        if not (planned or successor).deleted and sources.any_since_run(tx, successor, theirs):
            return successor
        successor = reader.replacement(successor)
    return None


def _apply(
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
    logged = "record.archived" if target.deleted else "record.reverted"
    audit.record(ctx, logged, subject=record.name, run_id=run_id)
    return record.id


def _fix_replacements(
    ctx: OperationContext, record_id: int, action: str, run_id: str
) -> dict[int, Outcome]:
    """Reopen or relink what an archived record had replaced, and break any cycle."""
    reader, outcomes = ctx.records, dict[int, Outcome]()
    [record] = reader.by_ids([record_id])
    successor = reader.replacement(record)
    if record.deleted:
        orphans = reader.replaced_by(record)
    else:
        orphans = [successor] if successor and reader.leads_back(record) else []
        successor = None
    for orphan in orphans:
        if orphan.kind in PROJECT_KINDS or (
            record.deleted and _was_replaced_by_hand(ctx.tx, orphan)
        ):
            outcomes[orphan.id] = "conflict"
            continue
        is_valid = successor and successor.id != orphan.id and not successor.deleted
        _set_successor(ctx, orphan, successor if is_valid else None, action, run_id)
        outcomes[orphan.id] = "replaced" if is_valid else "reopened"
    return outcomes


def _reopen_later_record(
    ctx: OperationContext, record_id: int, claimed_before: float, action: str, run_id: str
) -> dict[int, Outcome]:
    """Swap a record with one it replaced, if only a withdrawn repeat made it the later."""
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
    ctx: OperationContext,
    record: StoredRecord,
    successor: StoredRecord | None,
    action: str,
    run_id: str,
) -> None:
    state = _State(False, _with_successor(record, successor), record.life, record.origin)
    _apply(ctx, record, state, action, run_id)


def _with_successor(record: StoredRecord, successor: StoredRecord | None) -> str:
    """Return the record's content marked as replaced by `successor`, or as open."""
    name = (successor.kind, successor.slug) if successor else None
    return with_successor(record.note, record.kind, name).render()


def _was_replaced_by_hand(tx: Transaction, record: StoredRecord) -> bool:
    """An approval only follows from its proposal, so it is taken back with that."""
    select = "SELECT action FROM revisions WHERE record_id = ? AND revision = ?"
    return (
        record.origin == "direct"
        and tx.value(select, record.id, record.revision) != "inbox.approve"
    )
