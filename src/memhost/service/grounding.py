"""No quote, no record: checking what an engine proposes, and giving it its source."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from memhost.model.ids import digest
from memhost.model.observations import Role, StoredObservation
from memhost.model.records import CLAIM_KINDS, Source
from memhost.model.staging import Candidate, StagingEntry
from memhost.service import observations
from memhost.service.call import Call
from memhost.store.transaction import Transaction, marks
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
    "distorted_text", "only_a_question", "malformed", "unknown_record", "already_learned",
]  # fmt: skip
"""Why a candidate is thrown away. The audit log counts these, and holds none of its text."""

REASONS: dict[Rejection, str] = {
    "quote_not_found": "The quote is not in the turns. Copy one unbroken stretch of one message "
    "exactly, with its typos, and without translating it or joining parts with an ellipsis.",
    "quote_too_short": "The quote is too short to show anything. Quote the whole sentence.",
    "wrong_speaker": "A request must quote a user, and a decision or knowledge a user or the "
    "assistant. Quote the user's words, or leave it out.",
    "repeats_a_tool": "The assistant only repeated a tool's output there. Quote a user, or leave "
    "it out.",
    "unrelated_text": "The text shares no word with what it quotes. Write it in the quote's "
    "language and keep the speaker's key words, or quote the sentence that says it.",
    "distorted_text": "The text drops a negation or changes a number of the quoted sentence. Say "
    "only what was said.",
    "only_a_question": "The quote only asks. Quote the words that settle it, or leave it out.",
    "malformed": "It needs a `text`, a `quote`, and a `kind` that is request, decision, knowledge "
    "or pattern.",
    "unknown_record": "`replaces` names no record. Give a kind:slug of a record in force, or #N "
    "for an earlier candidate of this list, or leave `replaces` out.",
    "already_learned": "Something was already learned from these words. Leave it out, or quote "
    "only the part that says something else.",
}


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


def quotes_overlap(one: str | None, other: str | None) -> bool:
    """Whether one quote of a turn holds the other."""
    bare = [(quote or "").strip(" .!。") for quote in (one, other)]
    return all(bare) and (bare[0] in bare[1] or bare[1] in bare[0])


def recorded_quotes(tx: Transaction, observation_ids: Collection[str]) -> dict[str, list[str]]:
    """What statements have quoted of each observation, including those deleted or undone since."""
    quotes = defaultdict[str, list[str]](list)
    for observation_id, quote in tx.rows(
        f"""SELECT observation_id, source ->> 'quote'
            FROM sources JOIN records ON records.id = record_id
            WHERE observation_id IN ({marks(observation_ids)}) AND kind <> 'episode'""",
        *observation_ids,
    ):
        quotes[observation_id].append(quote)
    return quotes


def _redacted(call: Call, candidate: Candidate) -> Candidate:
    """An engine's own wording is as untrusted as any other text."""
    fields = {name: getattr(candidate, name) for name in ("title", "text", "slug", "replaces")}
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
        """WITH RECURSIVE back (seq, previous, depth) AS (
               SELECT seq, previous, 1 FROM turns WHERE seq = ?
               UNION ALL SELECT turns.seq, turns.previous, depth + 1
               FROM back JOIN turns ON turns.seq = back.previous WHERE depth < ?)
           SELECT seq FROM back""",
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
