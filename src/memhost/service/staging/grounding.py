"""Check that each proposed candidate quotes a turn, and attach that turn as its source."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.turn_index import session_names
from memhost.service.records.reader import NOT_PLANTED
from memhost.store.transaction import Transaction, placeholders
from memhost.text.terms import content_words, stem_of
from memhost.types.base import digest
from memhost.types.observations import Role, StoredObservation
from memhost.types.records import STATEMENT_KINDS, Source, Submitter
from memhost.types.staging import Candidate, StagingEntry

_TOOL_OUTPUTS_REMEMBERED = 16
_SHARE_THAT_REPEATS = 0.75
_STEM = 5
_MIN_OVERLAP_CHARACTERS = 10
_LIGHT_STEMS = {"use", "using", "pleas", "alway"}

_WHO_MAY_SAY: dict[str, tuple[Role, ...]] = {
    "request": ("user",),
    "decision": ("user", "assistant"),
}

Rejection = Literal[
    "quote_not_found", "quote_too_short", "wrong_speaker", "repeats_a_tool", "unrelated_text",
    "distorted_text", "only_a_question", "malformed", "unknown_record", "already_learned",
    "overruled", "only_pasted",
]  # fmt: skip
"""Why a candidate is rejected. The audit log counts these, and holds none of its text."""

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
    "already_learned": "The same was already learned from these words. Leave it out.",
    "overruled": "The user refused this, or its record was deleted or undone. Leave it out.",
    "only_pasted": "The quote is in a code block or a quotation that the user pasted. Quote what "
    "the user wrote about it, or leave it out.",
}


@dataclass(frozen=True)
class Proposal:
    """A candidate that an extractor proposes. The host rejects it if no turn has its quote."""

    candidate: Candidate
    observation_id: str | None = None
    """Where to look for the quote, when several observations might hold it."""


class _Output:
    def __init__(self, text: str) -> None:
        self._text, self._folded = text, text.lower()
        self._is_searched = False

    @cached_property
    def _stems(self) -> list[str]:
        return _stems(self._text)

    @cached_property
    def _distinct(self) -> set[str]:
        return set(self._stems)

    def has_cluster(self, wanted: set[str]) -> bool:
        enough, span = len(wanted) * _SHARE_THAT_REPEATS, 2 * len(wanted)
        # Splitting the text into words pays off only for a likely match, or for many quotes.
        is_first, self._is_searched = not self._is_searched, True
        if is_first and sum(stem in self._folded for stem in wanted) < enough:
            return False
        if len(wanted & self._distinct) < enough:
            return False
        stems = self._stems
        starts = (at for at, stem in enumerate(stems) if stem in wanted)
        return any(len(wanted.intersection(stems[at : at + span])) >= enough for at in starts)


class ToolOutputs:
    """The recent tool output of the turn that is being checked, loaded once for all its quotes."""

    def __init__(self) -> None:
        self._seq = 0
        self._by_seq: dict[int, list[_Output]] = {}

    def have(self, tx: Transaction, quote: str, observation: StoredObservation) -> bool:
        """Return whether most of the quote's words occur close together in one of them."""
        if observations.seq_of(observation) != self._seq:
            self._load(tx, observations.seq_of(observation))
        wanted = set(_stems(quote))
        return any(one.has_cluster(wanted) for some in self._by_seq.values() for one in some)

    def _load(self, tx: Transaction, seq: int) -> None:
        select = """WITH RECURSIVE back (seq, previous, depth) AS (
                        SELECT seq, previous, 1 FROM turns WHERE seq = ?
                        UNION ALL SELECT turns.seq, turns.previous, depth + 1
                        FROM back JOIN turns ON turns.seq = back.previous WHERE depth < ?)
                    SELECT seq FROM back"""
        seqs = tx.column(select, seq, _TOOL_OUTPUTS_REMEMBERED)
        kept = {one: self._by_seq[one] for one in seqs if one in self._by_seq}
        for turn in observations.load(tx, [one for one in seqs if one not in kept]):
            texts = [tool.result for tool in turn.tools]
            texts += [excerpt.text for excerpt in turn.excerpts if excerpt.role == "tool"]
            kept[observations.seq_of(turn)] = [*map(_Output, texts)]
        self._seq, self._by_seq = seq, kept


def who_may_say(kind: str) -> tuple[Role, ...]:
    return _WHO_MAY_SAY.get(kind, ("user", "assistant", "tool"))


def session_key(o: StoredObservation) -> bytes:
    return digest(*session_names(o))


def turn_key(o: StoredObservation) -> bytes:
    return digest(*session_names(o), o.turn_id)


def ground(
    ctx: OperationContext,
    candidate: Candidate,
    batch: Sequence[StoredObservation],
    submitter: Submitter | None = None,
    recalls: Sequence[StoredObservation] = (),
    outputs: ToolOutputs | None = None,
) -> StagingEntry | Rejection:
    """Return an entry for the first acceptable occurrence of the quote, or else the reason.

    `recalls` are turns that show recalled memory, and are not yet marked as extracted.
    """
    allowed, outputs = who_may_say(candidate.kind), outputs or ToolOutputs()
    rejection: Rejection = "quote_not_found"
    for observation in batch:
        for role, text in passages(observation):
            if not candidate.quote.strip() or candidate.quote not in text:
                continue
            if role not in allowed:
                rejection = "wrong_speaker" if rejection == "quote_not_found" else rejection
                continue
            assistants_statement = role == "assistant" and candidate.kind in STATEMENT_KINDS
            assistants_decision = assistants_statement and candidate.kind == "decision"
            if assistants_decision and outputs.have(ctx.tx, candidate.quote, observation):
                rejection = "repeats_a_tool"
                continue
            source = Source.of(observation, role, candidate.quote)
            if submitter and _quotes_another(submitter, source):
                continue
            source = _as_submitted(source, submitter) if submitter else source
            return StagingEntry(
                entry_id=0,
                candidate=_redacted(ctx, candidate),
                source=source,
                claimed_at=observation.claimed_at,
                may_be_echo=assistants_statement and _after_recall(ctx, observation, recalls),
            )
    return rejection


def _quotes_another(submitter: Submitter, source: Source) -> bool:
    """Return whether a caller that is bound to one author would speak with another's words."""
    is_theirs = source.runtime_id == submitter.runtime_id and source.author in (
        None,
        submitter.author,
    )
    return bool(submitter.author) and not is_theirs


def _as_submitted(source: Source, submitter: Submitter) -> Source:
    """A bound caller speaks for its own author, also where it quotes a turn that names none."""
    trusted, author = source.trusted and submitter.trusted, source.author or submitter.author
    return source.model_copy(
        update={"submitted_by": submitter, "trusted": trusted, "author": author}
    )


def passages(observation: StoredObservation) -> Iterator[tuple[Role, str]]:
    for excerpt in sorted(observation.excerpts, key=lambda excerpt: excerpt.role != "user"):
        yield excerpt.role, excerpt.text
    for tool in observation.tools:
        for text in (tool.name, tool.call, tool.result):
            yield "tool", text


def quotes_overlap(one: str | None, other: str | None) -> bool:
    """Return whether one quote contains the other, or ends with the other's first words."""
    first, second = ((quote or "").strip(" .!。") for quote in (one, other))
    return bool(first and second) and (_runs_into(first, second) or _runs_into(second, first))


def _runs_into(first: str, second: str) -> bool:
    at = first.find(second[:_MIN_OVERLAP_CHARACTERS])
    return second in first or (at >= 0 and second.startswith(first[at:]))


def is_restated(text: str, quote: str, other_text: str, other_quote: str) -> bool:
    """Return whether two statements from one turn are the same.

    One sentence can hold two statements, so they must also use mostly the same of its words.
    """
    if not quotes_overlap(quote, other_quote):
        return False
    quoted = set(map(stem_of, content_words(f"{quote} {other_quote}"))) - _LIGHT_STEMS
    used, theirs = (quoted & set(map(stem_of, content_words(t))) for t in (text, other_text))
    return 2 * len(used & theirs) > min(len(used), len(theirs)) or not (used and theirs)


class Recorded(NamedTuple):
    quote: str
    content: str
    stands: bool
    """False if the record was deleted, or this source withdrawn."""


def recorded_from(tx: Transaction, observation_ids: Collection[str]) -> dict[str, list[Recorded]]:
    """Return the statements that were recorded from each observation."""
    recorded = defaultdict[str, list[Recorded]](list)
    for observation_id, quote, content, stands in tx.rows(
        f"""SELECT observation_id, source ->> 'quote', content, deleted = 0 AND withdrawn_by IS NULL
            FROM sources JOIN records ON records.id = record_id
            WHERE observation_id IN ({placeholders(observation_ids)}) AND kind <> 'episode'
            AND {NOT_PLANTED}""",
        *observation_ids,
    ):
        recorded[observation_id].append(Recorded(quote or "", content, bool(stands)))
    return recorded


def _redacted(ctx: OperationContext, candidate: Candidate) -> Candidate:
    """Redact an engine's own wording, which is as untrusted as any other text."""
    fields = {name: getattr(candidate, name) for name in ("title", "text", "slug", "replaces")}
    if not ctx.redactor.suspects("\n".join(filter(None, fields.values()))):
        return candidate
    redacted = {
        name: ctx.redactor.redact(text).text[: max(len(text), 200)]
        for name, text in fields.items()
        if text
    }
    return candidate.model_copy(update=redacted)


def _stems(text: str) -> list[str]:
    return [word[:_STEM] for word in content_words(text)]


def _after_recall(
    ctx: OperationContext, observation: StoredObservation, recalls: Sequence[StoredObservation]
) -> bool:
    session, seq = session_key(observation), observations.seq_of(observation)
    if any(observations.seq_of(turn) <= seq and session_key(turn) == session for turn in recalls):
        return True
    select = "SELECT 1 FROM extracted WHERE session = ? AND recalled = 1 AND seq <= ? LIMIT 1"
    return bool(ctx.tx.value(select, session, seq))
