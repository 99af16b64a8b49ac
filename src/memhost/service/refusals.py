"""Taking back what an assistant asserted, when the user's next message refuses it."""

from collections.abc import Sequence

from memhost.model.observations import StoredObservation
from memhost.model.records import Source
from memhost.service import audit, contributions, leases, reverting, staging
from memhost.service.call import Call
from memhost.text.reactions import is_refusal

_ACTION = "refusal"

Refused = dict[str, list[str]]
"""The assistant's messages that were refused, by observation id."""


def refused_in(turn: StoredObservation, previous: StoredObservation | None) -> Refused:
    """A refusal answers the assistant's last message, which may be in the turn before."""
    refused: Refused = {}
    last = None
    for holder in filter(None, (previous, turn)):
        for excerpt in holder.excerpts:
            if excerpt.role == "assistant":
                last = (holder.observation_id, excerpt.text)
            elif excerpt.role == "user":
                if last and holder is turn and is_refusal(excerpt.text):
                    refused.setdefault(last[0], []).append(last[1])
                last = None
    return refused


def withdraw(call: Call, refused: Refused) -> None:
    """Drop those messages' staged claims, and revert the records that they made, as one run."""
    tx, entry_ids, source_ids = call.tx, list[int](), list[int]()
    for observation_id, messages in refused.items():
        entry_ids += [
            entry.entry_id
            for entry in staging.of_observation(tx, observation_id)
            if entry.candidate.kind != "episode" and _stands_in(entry.source, messages)
        ]
        rows = tx.rows(
            """SELECT sources.id, source FROM sources JOIN records ON records.id = record_id
               WHERE observation_id = ? AND withdrawn_by IS NULL AND kind <> 'episode'""",
            observation_id,
        )
        source_ids += [n for n, s in rows if _stands_in(Source.model_validate_json(s), messages)]
    counts, run_id = {"entries": staging.remove(tx, entry_ids)}, None
    if source_ids:
        made, run_id = contributions.of_sources(tx, source_ids), leases.new_run_id(tx)
        counts |= reverting.counted(reverting.revert(call, made, _ACTION, run_id))
    if entry_ids or source_ids:
        audit.record(call, _ACTION, run_id=run_id, counts=counts)


def _stands_in(source: Source, messages: Sequence[str]) -> bool:
    return source.role == "assistant" and any((source.quote or "") in text for text in messages)
