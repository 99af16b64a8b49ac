"""Stage the candidates that an agent submits with `reflection.submit` or `memory.remember`."""

from collections import Counter
from collections.abc import Sequence

from memhost.notes.front_matter import parse_note
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import refusals, unread
from memhost.service.provenance import mute
from memhost.service.records.reader import name_in
from memhost.service.staging import entries as staging
from memhost.service.staging.grounding import (
    REASONS,
    Proposal,
    Rejection,
    ground,
    is_restated,
    recorded_from,
)
from memhost.store import search
from memhost.store.transaction import Transaction, placeholders
from memhost.text.terms import query_phrases
from memhost.types.observations import StoredObservation
from memhost.types.reflection import RejectedCandidate, SubmittedReflection
from memhost.types.staging import StagingEntry

_TURNS_SEARCHED = 16


def submit(
    ctx: OperationContext, reflection_id: str, checked: Sequence[Proposal | Rejection]
) -> SubmittedReflection:
    """Stage the candidates and mark the turns as read. Raises `not_found` for an unknown id.

    Several agents may have been given the same turns. A later submit adds only new statements, so
    nothing is duplicated and nothing that only one agent found is lost.
    """
    tx = ctx.tx
    # Reload the turns, since an erase may have voided the id after the candidates were checked.
    turns = {turn.observation_id: turn for turn in unread.turns_of(ctx, reflection_id)}
    first_read = unread.mark_reflected(ctx, [seq_of(turn) for turn in turns.values()])
    entries, rejected = list[StagingEntry](), list[RejectedCandidate]()
    for index, proposal in enumerate(checked):
        if isinstance(proposal, str):
            outcome: StagingEntry | Rejection = proposal
        elif turn := turns.get(proposal.observation_id or ""):
            outcome = entry_for(ctx, proposal, turn, again=seq_of(turn) not in first_read)
        else:
            outcome = "quote_not_found"
        if isinstance(outcome, str):
            rejected.append(RejectedCandidate(index=index, code=outcome, reason=REASONS[outcome]))
        else:
            entries.append(outcome)
    order = list(turns)
    staging.add(tx, sorted(entries, key=lambda e: order.index(e.source.observation_id or "")))
    counts = {"observations": len(first_read), "staged": len(entries), "invalid": len(rejected)}
    audit.record(ctx, "reflection.submit", counts=counts | Counter(one.code for one in rejected))
    return SubmittedReflection(accepted=len(entries), rejected=rejected)


def turns_with(ctx: OperationContext, quote: str) -> list[StoredObservation]:
    """Return the turns that may hold a quote, in order of time: the latest and the best matches."""
    tx = ctx.tx
    phrases = query_phrases(quote) + search.old_spellings(tx, quote)
    matches = search.match_observations(tx, phrases, _TURNS_SEARCHED) if phrases else []
    seqs = [seq for seq, _ in matches]
    seqs += tx.column("SELECT seq FROM turns ORDER BY seq DESC LIMIT ?", _TURNS_SEARCHED)
    visible = mute.not_muted("turns.seq")
    select = f"SELECT seq FROM turns WHERE seq IN ({placeholders(seqs)}) AND {visible}"
    turns = observations.load(tx, observations.visible(ctx, tx.column(select, *seqs)))
    return sorted((turn for turn in turns if turn.privacy.extract), key=lambda t: t.claimed_at)


def entry_for(
    ctx: OperationContext, proposal: Proposal, turn: StoredObservation, *, again: bool = False
) -> StagingEntry | Rejection:
    """Ground one candidate. If the turn is read `again`, it must say something new."""
    candidate, tx = proposal.candidate, ctx.tx
    if names_no_record(ctx, candidate.replaces):
        return "unknown_record"
    entry = ground(ctx, candidate, [turn], ctx.submitter)
    if isinstance(entry, str):
        return entry
    known = [
        (parse_note(one.content).body, one.quote, one.stands)
        for one in recorded_from(tx, [turn.observation_id])[turn.observation_id]
        if again or not one.stands
    ]
    staged = staging.of_observation(tx, turn.observation_id) if again else []
    staged = [e for e in staged if e.source.trusted or not entry.source.trusted]
    known += [(c.text, c.quote, True) for e in staged if (c := e.candidate).kind != "episode"]
    new = (candidate.text, candidate.quote)
    same = {stands for text, quote, stands in known if is_restated(*new, text, quote)}
    if False in same or _was_refused(tx, entry, turn):
        return "overruled"
    return "already_learned" if same else entry


def _was_refused(tx: Transaction, entry: StagingEntry, turn: StoredObservation) -> bool:
    if entry.source.role != "assistant":
        return False
    following = tx.column("SELECT seq FROM turns WHERE previous = ?", seq_of(turn))
    answers = [(turn, None), *((answer, turn) for answer in observations.load(tx, following))]
    refused = (refusals.refused_in(*pair) for pair in answers)
    return any(refusals.is_among(some, entry.candidate.kind, entry.source) for some in refused)


def names_no_record(ctx: OperationContext, replaces: str | None) -> bool:
    if not (name := name_in(replaces)):
        return False
    record = ctx.records.find(*name)
    return record is None or bool(record.deleted)
