"""No quote, no record: checking what an engine proposes, and giving it its source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from memhost.model.ids import digest
from memhost.model.observations import Role, StoredObservation
from memhost.model.records import CLAIM_KINDS, Source
from memhost.model.staging import Candidate, StagingEntry
from memhost.service import observations
from memhost.service.call import Call
from memhost.text.terms import content_words

_TOOL_OUTPUTS_REMEMBERED = 16
_SHARE_THAT_REPEATS = 0.75
_STEM = 5

_WHO_MAY_SAY: dict[str, tuple[Role, ...]] = {
    "request": ("user",),
    "decision": ("user", "assistant"),
}

Rejection = Literal[
    "quote_not_found", "quote_too_short", "wrong_speaker", "repeats_a_tool", "unrelated_text",
    "distorted_text", "only_a_question", "malformed",
]  # fmt: skip
"""Why a candidate is thrown away. The audit log counts these, and holds none of its text."""


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    observation_id: str | None = None
    """Where to look for the quote, when several observations might hold it."""


def who_may_say(kind: str) -> tuple[Role, ...]:
    return _WHO_MAY_SAY.get(kind, ("user", "assistant", "tool"))


def session_key(o: StoredObservation) -> bytes:
    return digest(o.runtime_id, o.worker_id, o.session_id)


def turn_key(o: StoredObservation) -> bytes:
    return digest(o.runtime_id, o.worker_id, o.session_id, o.turn_id)


def ground(
    call: Call, candidate: Candidate, batch: Sequence[StoredObservation]
) -> StagingEntry | Rejection:
    """The entry for the first place where the quote stands and may count; otherwise why not."""
    allowed = who_may_say(candidate.kind)
    rejection: Rejection = "quote_not_found"
    for observation in batch:
        for role, text in passages(observation):
            if not candidate.quote.strip() or candidate.quote not in text:
                continue
            if role not in allowed:
                rejection = "wrong_speaker" if rejection == "quote_not_found" else rejection
                continue
            assistants_claim = role == "assistant" and candidate.kind in CLAIM_KINDS
            assistants_decision = assistants_claim and candidate.kind == "decision"
            if assistants_decision and _repeats_a_tool(call, candidate.quote, observation):
                rejection = "repeats_a_tool"
                continue
            return StagingEntry(
                entry_id=0,
                candidate=_redacted(call, candidate),
                source=Source.of(observation, role, candidate.quote),
                claimed_at=observation.claimed_at,
                may_be_echo=assistants_claim and _after_recall(call, observation),
            )
    return rejection


def passages(observation: StoredObservation) -> Iterator[tuple[Role, str]]:
    for excerpt in sorted(observation.excerpts, key=lambda excerpt: excerpt.role != "user"):
        yield excerpt.role, excerpt.text
    for tool in observation.tools:
        for text in (tool.name, tool.call, tool.result):
            yield "tool", text


def _redacted(call: Call, candidate: Candidate) -> Candidate:
    """An engine's own wording is as untrusted as any other text."""
    fields = {name: getattr(candidate, name) for name in ("title", "text", "slug")}
    redacted = {
        name: call.redactor.redact(text).text[: max(len(text), 200)]
        for name, text in fields.items()
        if text
    }
    return candidate.model_copy(update=redacted)


def _stems(text: str) -> list[str]:
    return [word[:_STEM] for word in content_words(text)]


def _repeats_a_tool(call: Call, quote: str, observation: StoredObservation) -> bool:
    """Whether most of the quote's words stand close together in the session's recent output."""
    wanted = set(_stems(quote))
    seqs = call.tx.column(
        "SELECT seq FROM extracted WHERE session = ? AND seq <= ? ORDER BY seq DESC LIMIT ?",
        session_key(observation),
        observations.seq_of(observation),
        _TOOL_OUTPUTS_REMEMBERED,
    )
    for earlier in observations.load(call.tx, seqs):
        outputs = [tool.result for tool in earlier.tools]
        outputs += [excerpt.text for excerpt in earlier.excerpts if excerpt.role == "tool"]
        if any(_holds_together(output, wanted) for output in outputs):
            return True
    return False


def _holds_together(text: str, wanted: set[str]) -> bool:
    enough, folded = len(wanted) * _SHARE_THAT_REPEATS, text.lower()
    if sum(stem in folded for stem in wanted) < enough:
        return False
    stems, span = _stems(text), 2 * len(wanted)
    starts = (at for at, stem in enumerate(stems) if stem in wanted)
    return any(len(wanted.intersection(stems[at : at + span])) >= enough for at in starts)


def _after_recall(call: Call, observation: StoredObservation) -> bool:
    select = "SELECT 1 FROM extracted WHERE session = ? AND recalled = 1 AND seq <= ? LIMIT 1"
    return bool(call.tx.value(select, session_key(observation), observations.seq_of(observation)))
