"""Withdraw what an assistant asserted when the user's next message refuses it."""

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.provenance import revert
from memhost.service.staging import entries as staging
from memhost.service.staging import leases
from memhost.text.reactions import is_correction, is_refusal
from memhost.types.observations import StoredObservation
from memhost.types.records import Source

_ACTION = "refusal"
_ALL = ("decision", "knowledge", "pattern")

Refused = dict[str, list[tuple[str, tuple[str, ...]]]]
"""Maps an observation id to its refused assistant messages, each with the kinds affected."""


def refused_in(turn: StoredObservation, previous: StoredObservation | None) -> Refused:
    """Return the messages that a turn refuses. The first may be in the previous turn."""
    refused: Refused = {}
    last = None
    for holder in filter(None, (previous, turn)):
        for excerpt in holder.excerpts:
            if excerpt.role == "assistant":
                last = (holder.observation_id, excerpt.text)
            elif excerpt.role == "user":
                if last and holder is turn and is_refusal(excerpt.text):
                    # A plain "no" to an offer may refuse a choice, but it disputes no fact.
                    kinds = _ALL if is_correction(excerpt.text, after=last[1]) else ("decision",)
                    refused.setdefault(last[0], []).append((last[1], kinds))
                last = None
    return refused


def is_among(refused: Refused, kind: str, source: Source) -> bool:
    messages = refused.get(source.observation_id or "", []) if source.role == "assistant" else []
    return any(kind in kinds and (source.quote or "") in text for text, kinds in messages)


def withdraw(ctx: OperationContext, refused: Refused) -> None:
    """Drop those messages' staging entries, and revert the records made from them, as one run."""
    tx, entry_ids, source_ids = ctx.tx, list[int](), list[int]()
    for observation_id in refused:
        staged = staging.of_observation(tx, observation_id)
        entry_ids += [e.entry_id for e in staged if is_among(refused, e.candidate.kind, e.source)]
        for source_id, kind, source in tx.rows(
            """SELECT sources.id, kind, source FROM sources JOIN records ON records.id = record_id
               WHERE observation_id = ? AND withdrawn_by IS NULL""",
            observation_id,
        ):
            if is_among(refused, kind, Source.model_validate_json(source)):
                source_ids.append(source_id)
    counts, run_id = {"entries": staging.remove(tx, entry_ids)}, None
    if source_ids:
        made, run_id = revert.contribution_of_sources(tx, source_ids), leases.new_run_id(tx)
        counts |= revert.count_outcomes(revert.revert(ctx, made, _ACTION, run_id))
    if entry_ids or source_ids:
        audit.record(ctx, _ACTION, run_id=run_id, counts=counts)
