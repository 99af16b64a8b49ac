"""The store's side of extraction: handing out pending observations, and staging the result.

An observation leaves `pending` in the transaction that stages its candidates, under a current
claim. So wherever a host dies or freezes, the observation takes effect exactly once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from memhost.model.diagnostics import Code
from memhost.model.observations import StoredObservation
from memhost.service import audit, claims, leases, observations
from memhost.service.call import Call
from memhost.service.grounding import Proposal, ground, session_key, turn_key
from memhost.service.observations import seq_of
from memhost.store.transaction import Transaction, marks
from memhost.text.recalled import PLACEHOLDER

BATCH = 256
_EARLIER_PARTS = 32


@dataclass(frozen=True)
class Pending:
    observation: StoredObservation
    earlier: Sequence[StoredObservation] = ()
    """What was extracted of the same turn before, when a turn came in several parts."""


def first(call: Call, up_to: int) -> int | None:
    seq: int | None = call.tx.value("SELECT min(seq) FROM pending WHERE seq <= ?", up_to)
    return seq


def next_batch(call: Call, up_to: int) -> list[Pending]:
    tx = call.tx
    seqs = tx.column("SELECT seq FROM pending WHERE seq <= ? ORDER BY seq LIMIT ?", up_to, BATCH)
    batch = [(turn_key(observation), observation) for observation in observations.load(tx, seqs)]
    turns = {turn for turn, _ in batch}
    begun = tx.column(f"SELECT DISTINCT turn FROM extracted WHERE turn IN ({marks(turns)})", *turns)
    earlier = {turn: _earlier_parts(tx, turn) for turn in begun}
    return [Pending(observation, earlier.get(turn, ())) for turn, observation in batch]


def _earlier_parts(tx: Transaction, turn: bytes) -> list[StoredObservation]:
    """The first, which holds the task, and the latest."""
    select = "SELECT seq FROM extracted WHERE turn = ? ORDER BY seq"
    first = tx.column(f"{select} LIMIT 1", turn)
    return observations.load(tx, first + tx.column(f"{select} DESC LIMIT ?", turn, _EARLIER_PARTS))


def stage(
    call: Call, claim_id: str, batch: Sequence[StoredObservation], proposals: Sequence[Proposal]
) -> int:
    """Returns how many of the observations were still this caller's to stage."""
    tx = call.tx
    taken = _take(tx, claim_id, batch)
    if not taken:
        return 0
    tx.insert(
        "extracted (seq, session, turn, recalled)",
        [(seq_of(o), session_key(o), turn_key(o), _shows_recall(o)) for o in taken.values()],
    )
    texts, ungrounded = [], 0
    by_id = {o.observation_id: [o] for o in batch}
    for proposal in proposals:
        where = by_id.get(proposal.observation_id, []) if proposal.observation_id else batch
        entry = ground(call, proposal.candidate, where)
        if entry is None:
            ungrounded += 1
        elif entry.source.observation_id in taken:
            texts.append(entry.model_dump_json(exclude={"entry_id"}))
    _add_entries(tx, texts)
    if texts or ungrounded:
        counts = {"observations": len(taken), "staged": len(texts), "invalid": ungrounded}
        reason = Code.INVALID_EXTRACTED_PAYLOAD if ungrounded else None
        audit.record(call, "extraction", reason=reason, counts=counts)
    return len(taken)


def _add_entries(tx: Transaction, texts: Sequence[str]) -> None:
    if texts:
        [used] = tx.rows(
            "SELECT last_entry_id, (SELECT coalesce(max(id), 0) FROM staging) FROM state"
        )
        numbered = enumerate(texts, start=max(used) + 1)
        rows = [(entry_id, tx.now, len(text.encode()), text) for entry_id, text in numbered]
        tx.insert("staging (id, staged_at, size, entry)", rows)
        tx.execute("UPDATE state SET last_entry_id = ?", rows[-1][0])


def set_aside(call: Call, claim_id: str, observation: StoredObservation) -> int:
    """Keep an observation that the engine fails on from blocking those behind it."""
    if not _take(call.tx, claim_id, [observation]):
        return 0
    row = (seq_of(observation), observation.received_at.timestamp())
    call.tx.insert("set_aside (seq, received_at)", [row])
    reason, subject = Code.INVALID_EXTRACTED_PAYLOAD, observation.observation_id
    audit.record(call, "extraction", "failed", reason=reason, subject=subject)
    return 1


def retry_set_aside(call: Call) -> None:
    rows = call.tx.rows("DELETE FROM set_aside RETURNING seq, received_at")
    call.tx.insert("pending (seq, received_at)", rows)
    call.tx.execute("UPDATE state SET pending_count = pending_count + ?", len(rows))
    if not leases.current(call.tx):  # or they would slip into its snapshot unseen
        call.tx.execute("UPDATE staging SET invalid = 0 WHERE invalid = 1")


def _take(
    tx: Transaction, claim_id: str, batch: Sequence[StoredObservation]
) -> dict[str, StoredObservation]:
    claims.require(tx, claim_id)
    by_seq = {seq_of(observation): observation for observation in batch}
    seqs = tx.column(f"DELETE FROM pending WHERE seq IN ({marks(by_seq)}) RETURNING seq", *by_seq)
    tx.execute("UPDATE state SET pending_count = pending_count - ?", len(seqs))
    return {by_seq[seq].observation_id: by_seq[seq] for seq in seqs}


def _shows_recall(observation: StoredObservation) -> bool:
    return any(PLACEHOLDER in excerpt.text for excerpt in observation.excerpts) or any(
        PLACEHOLDER in tool.result for tool in observation.tools
    )
