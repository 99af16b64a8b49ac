"""Hand out pending observations under the extraction lock, and stage what was found in them.

One host at a time holds the lock, so that no work is paid for twice and a turn's parts stay in
order. Like the lease, it expires by the store's clock, and a holder that lost it can stage nothing.

An observation leaves `pending` in the transaction that stages its candidates. So wherever a host
dies or freezes, the observation takes effect exactly once.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from memhost.service import audit
from memhost.service.authority import removals
from memhost.service.authority.removals import Removal, Written
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import refusals, remarks, unconfirmed, unread
from memhost.service.staging import budget, reextraction
from memhost.service.staging import entries as staging
from memhost.service.staging.budget import Mode
from memhost.service.staging.grounding import (
    Proposal,
    Rejection,
    ToolOutputs,
    ground,
    session_key,
    turn_key,
)
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.text.echo import PLACEHOLDER
from memhost.text.reactions import is_follow_up
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import StoredObservation
from memhost.types.records import Submitter

BATCH = 256
_BATCH_BYTES = 2 * 1024**2
_EARLIER_PARTS = 32


@dataclass(frozen=True)
class PendingObservation:
    """An observation that awaits extraction, with its context. Also exported as `Pending`."""

    observation: StoredObservation
    earlier: Sequence[StoredObservation] = ()
    """The parts of the same turn that were extracted before, if it came in several."""
    attempts: int = 0
    share: int | None = None
    """The maximum size of its next batch."""
    complaint: str | None = None
    """The error of the last attempt."""
    reflected: bool = False
    """Whether an agent has read it already, in a reflection."""
    previous: StoredObservation | None = None
    """The observation before it in its session."""
    first_turn: bytes | None = None
    """The key of the turn that began its task, if that is another."""
    task_so_far: Sequence[StoredObservation] = ()
    """The observations of the same task that were extracted before."""

    @cached_property
    def seq(self) -> int:
        """The observation's position in the workspace's log."""
        return seq_of(self.observation)

    @cached_property
    def task(self) -> bytes:
        """The key of its task, which is a turn and the turns that follow up on it."""
        return self.first_turn or turn_key(self.observation)


@dataclass
class Extracted:
    """The results for one batch, before their quotes are checked."""

    proposals: list[Proposal] = field(default_factory=list)
    ungrounded: list[Rejection] = field(default_factory=list)
    """The reasons for candidates that the engine itself rejected."""
    remarks: list[Row] = field(default_factory=list)
    removed: list[Removal | Written] = field(default_factory=list)
    refused: refusals.Refused = field(default_factory=dict)
    confirmed: dict[unconfirmed.Waiting, Proposal] = field(default_factory=dict)
    """Statements of `memory.remember` whose quote is in the batch."""


class _Grounded(NamedTuple):
    proposal: Proposal
    rejection: Rejection | None
    observation_id: str | None = None
    entry_text: str = ""


@dataclass
class Prepared:
    """A batch's results as rows, computed outside the transaction that stages them."""

    found: Extracted
    extracted: dict[int, Row]
    turns: dict[str, StoredObservation]
    recalls: list[StoredObservation]
    outputs: ToolOutputs = field(default_factory=ToolOutputs)
    proposed: list[_Grounded] = field(default_factory=list)
    confirmed: dict[unconfirmed.Waiting, _Grounded] = field(default_factory=dict)

    def ground(
        self, ctx: OperationContext, proposal: Proposal, submitter: Submitter | None = None
    ) -> _Grounded:
        """Check the proposal's quote, and redact it."""
        names = [proposal.observation_id] if proposal.observation_id else self.turns
        where = [self.turns[name] for name in names if name in self.turns]
        entry = ground(ctx, proposal.candidate, where, submitter, self.recalls, self.outputs)
        if isinstance(entry, str):
            return _Grounded(proposal, entry)
        return _Grounded(proposal, None, entry.source.observation_id, staging.text_of(entry))


def first(ctx: OperationContext, up_to: int) -> int | None:
    seq: int | None = ctx.tx.value("SELECT min(seq) FROM pending WHERE seq <= ?", up_to)
    return seq


def next_batch(ctx: OperationContext, up_to: int, *, by_time: bool = False) -> dict[int, Row]:
    """Map seqs to their state: the first to arrive, or `by_time` the first said."""
    order = "(SELECT at FROM turns WHERE seq = pending.seq), " * by_time
    select = f"""SELECT seq, attempts, share, complaint, reflected,
                        (SELECT size FROM observations WHERE seq = pending.seq)
                 FROM pending WHERE seq <= ? ORDER BY {order} seq LIMIT ?"""
    state, size = {}, 0
    for row in ctx.tx.rows(select, up_to, BATCH):
        state[row[0]] = row[1:-1]
        size += row[-1] or 0
        if size >= _BATCH_BYTES:
            break
    return state


def with_context(
    ctx: OperationContext, state: Mapping[int, Row], turns: Sequence[StoredObservation]
) -> list[PendingObservation]:
    """Given `next_batch` and its turns, return them in its order, each with what came before."""
    tx, previous = ctx.tx, observations.previous_of(ctx.tx, turns)
    batch = []
    for turn in sorted(turns, key=seq_of):
        attempts, share, complaint, reflected = state[seq := seq_of(turn)]
        before = previous.get(seq)
        pending = PendingObservation(turn, (), attempts, share, complaint, bool(reflected), before)
        batch.append(pending)
    position = {seq: number for number, seq in enumerate(state)}
    return sorted(_with_tasks(tx, batch), key=lambda pending: position[pending.seq])


def _with_tasks(tx: Transaction, batch: Sequence[PendingObservation]) -> list[PendingObservation]:
    """Assign each observation its task. `extracted.turn` holds that of earlier observations."""
    follows = {p.seq: seq_of(p.previous) for p in batch if p.previous and _continues(p)}
    select = f"SELECT seq, turn FROM extracted WHERE seq IN ({placeholders(follows)})"
    tasks: dict[int, bytes] = dict(tx.rows(select, *follows.values())) if follows else {}
    for pending in batch:
        tasks[pending.seq] = tasks.get(follows.get(pending.seq, 0)) or pending.task
    parts = _earlier_parts(tx, {tasks[pending.seq] for pending in batch})
    placed = []
    for pending in batch:
        task, turn_id = tasks[pending.seq], pending.observation.turn_id
        if task == pending.task and task not in parts:
            placed.append(pending)
            continue
        so_far = [part for part in parts.get(task, ()) if seq_of(part) < pending.seq]
        earlier = [part for part in so_far if part.turn_id == turn_id]
        placed.append(replace(pending, earlier=earlier, first_turn=task, task_so_far=so_far))
    return placed


def _continues(pending: PendingObservation) -> bool:
    turn = pending.observation
    if pending.previous and pending.previous.turn_id == turn.turn_id:
        return True
    prompt = next((excerpt.text for excerpt in turn.excerpts if excerpt.role == "user"), None)
    return prompt is not None and is_follow_up(prompt)


def _earlier_parts(tx: Transaction, tasks: set[bytes]) -> dict[bytes, list[StoredObservation]]:
    """Return each task's first observation, which holds the request, and its latest ones."""
    select = f"""SELECT seq, turn FROM (
                     SELECT seq, turn, min(seq) OVER (PARTITION BY turn) AS first_seq,
                            row_number() OVER (PARTITION BY turn ORDER BY seq DESC) AS from_last
                     FROM extracted WHERE turn IN ({placeholders(tasks)})
                 ) AS parts WHERE seq = first_seq OR from_last <= ? ORDER BY seq"""
    task_of: dict[int, bytes] = dict(tx.rows(select, *tasks, _EARLIER_PARTS))
    parts = defaultdict[bytes, list[StoredObservation]](list)
    for seqs in batches(task_of):
        for part in observations.load(tx, seqs):
            parts[task_of[seq_of(part)]].append(part)
    return parts


def divide(
    found: Extracted, batch: Sequence[PendingObservation], size: int
) -> tuple[Extracted, Extracted]:
    """Split the rules' results into those for the first `size` of the batch, and the rest."""
    later_ids = {pending.observation.observation_id for pending in batch[size:]}
    later_seqs = {pending.seq for pending in batch[size:]}
    parts = (Extracted(ungrounded=found.ungrounded), Extracted())
    for proposal in found.proposals:
        parts[proposal.observation_id in later_ids].proposals.append(proposal)
    for waiting, proposal in found.confirmed.items():
        parts[proposal.observation_id in later_ids].confirmed[waiting] = proposal
    for row in found.remarks:
        parts[row[0] in later_seqs].remarks.append(row)
    for one in found.removed:
        parts[one.seq in later_seqs].removed.append(one)
    # A refusal goes with the turn that it refuses, so that no record is made of that meanwhile.
    for observation_id, messages in found.refused.items():
        parts[observation_id in later_ids].refused[observation_id] = messages
    return parts


def prepare(
    ctx: OperationContext, batch: Sequence[PendingObservation], found: Extracted
) -> Prepared:
    """Build the rows on a snapshot. The caller fills in `proposed`, which may take long."""
    turns = {pending.observation.observation_id: pending.observation for pending in batch}
    extracted = {
        p.seq: (p.seq, session_key(p.observation), p.task, _shows_recall(p.observation))
        for p in batch
    }
    recalls = [pending.observation for pending in batch if extracted[pending.seq][-1]]
    prepared = Prepared(found, extracted, turns, recalls)
    for waiting, proposal in found.confirmed.items():
        prepared.confirmed[waiting] = prepared.ground(ctx, proposal, waiting.submitter)
    return prepared


def stage(
    ctx: OperationContext,
    lock_id: str,
    batch: Sequence[PendingObservation],
    prepared: Prepared,
    mode: Mode = "rules",
) -> int:
    """Stage a batch's results. Return how many observations were still pending."""
    tx, found = ctx.tx, prepared.found
    taken = _remove_pending(tx, lock_id, batch)
    seqs = [pending.seq for pending in taken]
    select = f"SELECT seq FROM extracted WHERE seq IN ({placeholders(seqs)})"
    by_rules = set(tx.column(select, *seqs))
    new = [pending for pending in taken if pending.seq not in by_rules]
    tx.insert("extracted (seq, session, turn, recalled)", [prepared.extracted[p.seq] for p in new])
    new_seqs = {pending.seq for pending in new}
    removals.add(tx, [one for one in found.removed if one.seq in new_seqs])
    wanted = {pending.observation.observation_id for pending in new}
    unseen = [pending.observation for pending in taken if not pending.reflected]
    if mode == "model":
        again = {turn.observation_id for turn in unseen} - wanted
        again -= reextraction.overruled(tx, [*again])
        reextraction.withdraw(ctx, [*again])
        wanted |= again
        unread.mark_read(tx, [*by_rules])
    else:
        unread.add(tx, [turn for turn in unseen if _is_worth_reading(turn)])
        unseen_seqs = set(map(seq_of, unseen))
        remarks.add(tx, [row for row in found.remarks if row[0] in unseen_seqs])
    unseen_ids = {turn.observation_id for turn in unseen}
    results = [r for r in prepared.proposed if mode != "model" or _is_unread(r, unseen_ids)]
    remembered = [prepared.confirmed[one] for one in unconfirmed.take(tx, prepared.confirmed)]
    results += remembered
    rejected = Counter[str]([*found.ungrounded, *(r.rejection for r in results if r.rejection)])
    entries = [result.entry_text for result in results if result.observation_id in wanted]
    staging.add_texts(tx, entries)
    refusals.withdraw(ctx, found.refused)
    if mode == "stand_in":
        # Re-extraction withdraws all that a turn produced, and an agent's statement must stay.
        settled = {result.proposal.observation_id for result in remembered}
        reextraction.defer(tx, [seq_of(o) for o in unseen if o.observation_id not in settled])
    if entries or rejected:
        counts = {"observations": len(taken), "staged": len(entries), "invalid": rejected.total()}
        reason = Code.INVALID_EXTRACTED_PAYLOAD if rejected else None
        audit.record(ctx, "extraction", reason=reason, subject=mode, counts=counts | rejected)
    return len(taken)


def skip(tx: Transaction, turns: Sequence[StoredObservation]) -> None:
    """Count turns that are not pending as extracted by the rules, with no candidates."""
    rows = [(seq_of(o), session_key(o), turn_key(o), _shows_recall(o)) for o in turns]
    tx.insert("extracted (seq, session, turn, recalled)", rows)
    unread.add(tx, [*filter(_is_worth_reading, turns)])


def _is_unread(result: _Grounded, unseen_ids: set[str]) -> bool:
    """Return whether to keep a proposal: an agent may have reflected on its turn meanwhile."""
    proposal = result.proposal
    return proposal.observation_id in unseen_ids or proposal.candidate.kind == "episode"


def _is_worth_reading(turn: StoredObservation) -> bool:
    return bool(turn.excerpts) or not all(tool.ok for tool in turn.tools)


def set_aside(ctx: OperationContext, lock_id: str, pending: PendingObservation) -> int:
    """Set aside an observation that the engine fails on, so that it cannot block later ones."""
    observation = pending.observation
    if not _remove_pending(ctx.tx, lock_id, [pending]):
        return 0
    row = (pending.seq, observation.received_at.timestamp(), pending.complaint or "")
    ctx.tx.insert("set_aside (seq, received_at, complaint)", [row])
    reason, subject = Code.INVALID_EXTRACTED_PAYLOAD, observation.observation_id
    audit.record(ctx, "extraction", "failed", reason=reason, subject=subject)
    return 1


def _remove_pending(
    tx: Transaction, lock_id: str, batch: Sequence[PendingObservation]
) -> list[PendingObservation]:
    """Remove and return those that are still pending, with `reflected` brought up to date."""
    require_lock(tx, lock_id)
    delete = f"DELETE FROM pending WHERE seq IN ({placeholders(batch)}) RETURNING seq, reflected"
    reflected: dict[int, int] = dict(tx.rows(delete, *(pending.seq for pending in batch)))
    tx.execute("UPDATE state SET pending_count = pending_count - ?", len(reflected))
    return [
        replace(pending, reflected=True) if reflected[pending.seq] else pending
        for pending in batch
        if pending.seq in reflected
    ]


def _shows_recall(observation: StoredObservation) -> bool:
    texts = [*(e.text for e in observation.excerpts), *(t.result for t in observation.tools)]
    return any(PLACEHOLDER in text for text in texts)


def take_lock(ctx: OperationContext, lock_id: str) -> Mode:
    """Take the extraction lock, and return which engine is to do the work."""
    tx, mode = ctx.tx, budget.mode(ctx)
    if expires_at := tx.value("SELECT expires_at FROM claim WHERE expires_at > ?", tx.now):
        message = "another host is extracting this workspace's observations; retry shortly"
        raise MemhostError(Code.CONSOLIDATION_LOCK_CONFLICT, message, expires_at - tx.now)
    tx.execute("DELETE FROM claim")
    tx.insert("claim (claim_id, expires_at)", [(lock_id, _lock_expiry(ctx))])
    return mode


def require_lock(tx: Transaction, lock_id: str) -> None:
    if not tx.value("SELECT 1 FROM claim WHERE claim_id = ? AND expires_at > ?", lock_id, tx.now):
        message = "the extraction lock has expired or was voided"
        raise MemhostError(Code.STALE_LEASE, message)


def renew_lock(ctx: OperationContext, lock_id: str) -> None:
    require_lock(ctx.tx, lock_id)
    ctx.tx.execute("UPDATE claim SET expires_at = ?", _lock_expiry(ctx))


def release_lock(ctx: OperationContext, lock_id: str) -> None:
    ctx.tx.execute("DELETE FROM claim WHERE claim_id = ?", lock_id)


def _lock_expiry(ctx: OperationContext) -> float:
    return ctx.tx.now + ctx.config.pipeline.lease_seconds
