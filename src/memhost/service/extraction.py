"""The store's side of extraction: handing out pending observations, and staging the result.

An observation leaves `pending` in the transaction that stages its candidates, under a current
claim. So wherever a host dies or freezes, the observation takes effect exactly once.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memhost.model.diagnostics import Code
from memhost.model.observations import StoredObservation
from memhost.service import audit, catch_up, claims, observations, staging
from memhost.service.call import Call
from memhost.service.grounding import Proposal, Rejection, ground, session_key, turn_key
from memhost.service.observations import seq_of
from memhost.service.spend import Mode
from memhost.store.transaction import Transaction, marks
from memhost.text.recalled import PLACEHOLDER

BATCH = 256
_EARLIER_PARTS = 32


@dataclass(frozen=True)
class Pending:
    observation: StoredObservation
    earlier: Sequence[StoredObservation] = ()
    """What was extracted of the same turn before, when a turn came in several parts."""
    attempts: int = 0
    share: int | None = None
    """The most observations that its next batch may have."""
    complaint: str | None = None
    """What went wrong with the last attempt."""

    @property
    def seq(self) -> int:
        return seq_of(self.observation)


def first(call: Call, up_to: int) -> int | None:
    seq: int | None = call.tx.value("SELECT min(seq) FROM pending WHERE seq <= ?", up_to)
    return seq


def next_batch(call: Call, up_to: int) -> list[Pending]:
    tx = call.tx
    select = "SELECT seq, attempts, share, complaint FROM pending WHERE seq <= ? ORDER BY seq"
    tried = {seq: so_far for seq, *so_far in tx.rows(f"{select} LIMIT ?", up_to, BATCH)}
    batch = [
        (turn_key(observation), observation) for observation in observations.load(tx, [*tried])
    ]
    turns = {turn for turn, _ in batch}
    begun = tx.column(f"SELECT DISTINCT turn FROM extracted WHERE turn IN ({marks(turns)})", *turns)
    earlier = {turn: _earlier_parts(tx, turn) for turn in begun}
    return [Pending(o, earlier.get(turn, ()), *tried[seq_of(o)]) for turn, o in batch]


def _earlier_parts(tx: Transaction, turn: bytes) -> list[StoredObservation]:
    """The first, which holds the task, and the latest."""
    select = "SELECT seq FROM extracted WHERE turn = ? ORDER BY seq"
    first = tx.column(f"{select} LIMIT 1", turn)
    return observations.load(tx, first + tx.column(f"{select} DESC LIMIT ?", turn, _EARLIER_PARTS))


def stage(
    call: Call,
    claim_id: str,
    batch: Sequence[StoredObservation],
    proposals: Sequence[Proposal],
    mode: Mode = "rules",
    ungrounded: Sequence[Rejection] = (),
) -> int:
    """Returns how many observations it took. `ungrounded` is what the engine itself rejected."""
    tx = call.tx
    taken = _take(tx, claim_id, batch)
    seqs = [seq_of(observation) for observation in taken.values()]
    by_rules = set(tx.column(f"SELECT seq FROM extracted WHERE seq IN ({marks(seqs)})", *seqs))
    new = [o for o in taken.values() if seq_of(o) not in by_rules]
    tx.insert(
        "extracted (seq, session, turn, recalled)",
        [(seq_of(o), session_key(o), turn_key(o), _shows_recall(o)) for o in new],
    )
    wanted = {o.observation_id for o in new}
    if mode == "model":
        again = taken.keys() - wanted
        again -= catch_up.overruled(tx, [*again])
        catch_up.withdraw(call, [*again])
        wanted |= again
    entries, by_id = [], {o.observation_id: [o] for o in batch}
    rejected = Counter[str](ungrounded)
    for proposal in proposals:
        where = by_id.get(proposal.observation_id, []) if proposal.observation_id else batch
        entry = ground(call, proposal.candidate, where)
        if isinstance(entry, str):
            rejected[entry] += 1
        elif entry.source.observation_id in wanted:
            entries.append(entry)
    staging.add(tx, entries)
    if mode == "stand_in":
        catch_up.defer(tx, seqs)
    if entries or rejected:
        counts = {"observations": len(taken), "staged": len(entries), "invalid": rejected.total()}
        reason = Code.INVALID_EXTRACTED_PAYLOAD if rejected else None
        audit.record(call, "extraction", reason=reason, subject=mode, counts=counts | rejected)
    return len(taken)


def set_aside(call: Call, claim_id: str, pending: Pending) -> int:
    """Keep an observation that the engine fails on from blocking those behind it."""
    observation = pending.observation
    if not _take(call.tx, claim_id, [observation]):
        return 0
    row = (pending.seq, observation.received_at.timestamp(), pending.complaint or "")
    call.tx.insert("set_aside (seq, received_at, complaint)", [row])
    reason, subject = Code.INVALID_EXTRACTED_PAYLOAD, observation.observation_id
    audit.record(call, "extraction", "failed", reason=reason, subject=subject)
    return 1


def _take(
    tx: Transaction, claim_id: str, batch: Sequence[StoredObservation]
) -> dict[str, StoredObservation]:
    claims.require(tx, claim_id)
    by_seq = {seq_of(observation): observation for observation in batch}
    seqs = tx.column(f"DELETE FROM pending WHERE seq IN ({marks(by_seq)}) RETURNING seq", *by_seq)
    tx.execute("UPDATE state SET pending_count = pending_count - ?", len(seqs))
    return {by_seq[seq].observation_id: by_seq[seq] for seq in sorted(seqs)}


def _shows_recall(observation: StoredObservation) -> bool:
    return any(PLACEHOLDER in excerpt.text for excerpt in observation.excerpts) or any(
        PLACEHOLDER in tool.result for tool in observation.tools
    )
