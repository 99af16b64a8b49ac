"""Merge another store's turns into a workspace, each as far as it was learned from there.

A turn that was extracted is not extracted again. Its records come as their owner left them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memhost.redaction.redactor import Redactor
from memhost.service.authority import removals
from memhost.service.authority.removals import Removal, Written
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones, writer
from memhost.service.ingest.admission import Refused, admit
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import remarks, unread
from memhost.service.staging import extraction
from memhost.service.staging.grounding import passages
from memhost.store.messages import Admitted
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types import operations as op
from memhost.types.base import Page, digest
from memhost.types.grants import Grant
from memhost.types.merging import ExportedTurn, MergedTurn, MergeTurnsRequest
from memhost.types.observations import MemoryObservation, Receipt, StoredObservation
from memhost.types.settings import Limits

RemovalsIn = Callable[[StoredObservation], list[Removal | Written]]

_LONGEST_TURN_SECONDS = 86_400
_COMPARED_CHARACTERS = 80
"""Only a text's start is compared, because how much of it is kept depends on the rest."""


class Arrival(NamedTuple):
    turn: ExportedTurn
    admitted: Admitted | Refused


def admit_all(
    grant: Grant, request: MergeTurnsRequest, limits: Limits, redactor: Redactor
) -> list[Arrival]:
    """Check and redact the turns as a push would. This runs no SQL."""
    op.PUSH.require(grant.permissions)
    if op.IMPORT.is_granted(grant):
        grant = grant.model_copy(update={"any_runtime": True})
    return [Arrival(one, admit(grant, one.observation, limits, redactor)) for one in request.turns]


def merge(
    ctx: OperationContext, arrivals: Sequence[Arrival], removals_in: RemovalsIn
) -> Page[MergedTurn]:
    tx, last_seq = ctx.tx, ctx.tx.value("SELECT last_seq FROM state")
    copies = _find_copies(ctx, arrivals) | _find_originals(tx, arrivals)
    keys = [one.admitted.key for one in arrivals if isinstance(one.admitted, Admitted)]
    used = {key: content for key, (_, content) in writer.known_keys(tx, keys).items()}
    new = {at: _as_stored(tx, one, used) for at, one in enumerate(arrivals) if at not in copies}
    push = writer.Push(ctx.caller, [*new.values()])
    receipts = dict(zip(new, *writer.ingest(tx, [push], ctx.config, ctx.redactor), strict=True))
    ids = {at: receipt.observation_id for at, receipt in receipts.items()} | copies
    stored = observations.load_own(ctx, [*filter(None, ids.values())])
    turns = {at: stored[name] for at, name in ids.items() if name in stored}

    learned = {
        seq_of(turn): (turn, arrivals[at].turn)
        for at, turn in turns.items()
        if seq_of(turn) > last_seq and turn.privacy.extract and _is_learned(arrivals[at].turn)
    }
    _restore_learning(ctx, removals_in, [*learned.values()])
    read = [seq_of(turn) for at, turn in turns.items() if arrivals[at].turn.state == "read"]
    unread.mark_reflected(ctx, read)
    return Page(items=[_result(receipts.get(at), turns.get(at)) for at in range(len(arrivals))])


def _is_learned(turn: ExportedTurn) -> bool:
    return turn.state != "pending"


def _result(receipt: Receipt | None, turn: StoredObservation | None) -> MergedTurn:
    if receipt and receipt.diagnostic and receipt.status == "rejected":
        return MergedTurn(outcome="refused", reason=receipt.diagnostic.message)
    return MergedTurn(
        outcome="created" if receipt and not receipt.diagnostic else "known",
        observation_id=turn.observation_id if turn else None,
    )


def _as_stored(tx: Transaction, arrival: Arrival, used: dict[bytes, bytes]) -> Admitted | Refused:
    """Give the turn a key of its own if another has its key, as two laptops choose theirs alone."""
    turn, admitted = arrival
    if isinstance(admitted, Refused):
        return admitted
    is_taken = used.get(admitted.key, admitted.digest) != admitted.digest
    if is_taken and not tombstones.find_erased(tx, [admitted]):
        admitted = admitted._replace(key=digest(admitted.key.hex(), admitted.digest.hex()))
    return admitted._replace(queued=False) if _is_learned(turn) else admitted


def _find_originals(tx: Transaction, arrivals: Sequence[Arrival]) -> dict[int, str]:
    """Map a turn's position to its own id, if it was exported from this very workspace."""
    given = {one.turn.observation_id: one.turn.observation for one in arrivals}
    originals = {
        turn.observation_id
        for turn in observations.load(tx, observations.seqs_in(given))
        if (same := given.get(turn.observation_id))
        and (same.session_id, same.turn_id) == (turn.session_id, turn.turn_id)
    }
    return {
        at: turn.observation_id
        for at, (turn, admitted) in enumerate(arrivals)
        if turn.observation_id in originals and isinstance(admitted, Admitted)
    }


def _find_copies(ctx: OperationContext, arrivals: Sequence[Arrival]) -> dict[int, str]:
    """Map a turn's position to the id of its copy, if its transcript was also ingested here.

    Their keys can differ, since a hook reads a transcript while it grows.
    """
    by_session = defaultdict[int, dict[int, MemoryObservation]](dict)
    for at, (turn, admitted) in enumerate(arrivals):
        if isinstance(admitted, Admitted) and turn.observation.segments:
            by_session[admitted.features.session][at] = turn.observation
    copies = {}
    for session, wanted in by_session.items():
        stored = _parts_here(ctx, session, [*wanted.values()])
        for at, given in wanted.items():
            parts = [part for part in stored if _overlaps(part, given)]
            if parts and _starts(given) <= {start for part in parts for start in _starts(part)}:
                copies[at] = parts[0].observation_id
    return copies


def _parts_here(
    ctx: OperationContext, session: int, turns: Sequence[MemoryObservation]
) -> list[StoredObservation]:
    """Return the caller's observations of these turns of one session."""
    tx, own = ctx.tx, ctx.viewer.own_turns
    if not tx.value("SELECT 1 FROM last_turns WHERE session = ?", session):
        return []
    times, names = [t.observed_at.timestamp() for t in turns], {t.turn_id for t in turns}
    seqs = tx.column(
        f"""SELECT seq FROM turns WHERE at BETWEEN ? AND ? AND session = ? AND {own.text}
            AND (SELECT content ->> 'turn_id' FROM observations WHERE seq = turns.seq)
                IN ({placeholders(names)}) ORDER BY seq""",
        *(min(times) - _LONGEST_TURN_SECONDS, max(times) + _LONGEST_TURN_SECONDS, session),
        *own.values,
        *names,
    )
    return [part for some in batches(seqs) for part in observations.load(tx, some)]


def _overlaps(one: MemoryObservation, other: MemoryObservation) -> bool:
    return any(
        a.segment_id == b.segment_id and a.range[0] <= b.range[1] and b.range[0] <= a.range[1]
        for a in one.segments[:1]
        for b in other.segments[:1]
    )


def _starts(turn: MemoryObservation) -> set[str]:
    texts = [*(excerpt.text for excerpt in turn.excerpts), *(tool.call for tool in turn.tools)]
    return {text[:_COMPARED_CHARACTERS] for text in texts}


def _restore_learning(
    ctx: OperationContext,
    removals_in: RemovalsIn,
    learned: Sequence[tuple[StoredObservation, ExportedTurn]],
) -> None:
    """Store all that extraction leaves behind, except candidates."""
    tx, turns = ctx.tx, [turn for turn, _ in learned]
    extraction.skip(tx, turns)
    removals.add(tx, [one for turn in turns for one in removals_in(turn)])
    rows, least = [], remarks.min_priority(tx)
    for turn, given in learned:
        said = [text for role, text in passages(turn) if role == "user" and turn.trusted]
        scored = [(one.quote, one.score) for one in given.remarks if one.quote.strip()]
        rows += remarks.rows_of(turn, [s for s in scored if any(s[0] in t for t in said)], least)
    remarks.add(tx, rows)
