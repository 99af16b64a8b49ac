"""Validate an LLM's candidates against the turns that it read, by locating their quotes."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from memhost.engines.llm.digest import SHORT_MESSAGE
from memhost.engines.rules import text_checks
from memhost.redaction.redactor import Redactor
from memhost.service.records.reader import name_in
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import Proposal, Rejection, passages, who_may_say
from memhost.text.actions import actions_in
from memhost.text.echo import PLACEHOLDER
from memhost.text.reactions import is_go_ahead
from memhost.text.terms import words
from memhost.text.truncate import keep_ends, one_line
from memhost.types.observations import Role, StoredObservation, seq_in
from memhost.types.reflection import KINDS, ReflectionCandidate
from memhost.types.staging import Candidate

_MIN_QUOTE = 2
_MAX_QUOTE = 2000
_MAX_TEXT = 1000
_ANSWERED_CHARACTERS = 600
_MATCHES_TRIED = 8
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_INDEX = re.compile(r"#?([0-9]{1,4})")
_MARKS = "\"'`*\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d"
_PLAIN = str.maketrans("\u2010\u2013\u2014\u2212\u3001\u3002", "----,.", _MARKS)
_AT_THE_ENDS = ".,;:!"
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n\u3002\uff01\uff1f]")
_MAX_SENTENCE = 300


class QuoteMatch(NamedTuple):
    observation_id: str
    role: Role
    quote: str
    """The exact text of the turn, which is what gets stored."""
    sentence: str
    """The quote with the rest of its sentence."""
    message: str


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    folded = unicodedata.normalize("NFKD", character).casefold()
    return "".join(folded.translate(_PLAIN).split())


def _normalized(text: str) -> str:
    return _plain.__wrapped__(text) if text.isascii() else "".join(map(_plain, text))


class QuoteIndex:
    """Finds quotes, ignoring case, spaces and typography, which LLMs do not copy faithfully."""

    def __init__(self, batch: Sequence[StoredObservation]) -> None:
        self._passages = [
            (observation.observation_id, role, text)
            for observation in batch
            for role, text in passages(observation)
        ]
        self._normalized, self._ends_in = cache(_normalized), cache(_ends)

    def matches(self, quote: str, roles: Collection[Role]) -> Iterator[QuoteMatch]:
        """Yield the quote's matches, latest first and at most one for each passage."""
        whole = _normalized(quote)
        if not (bare := whole.strip(_AT_THE_ENDS)):
            return
        for observation_id, role, text in reversed(self._passages):
            if role in roles and bare in self._normalized(text):
                spans = (span for wanted in (whole, bare) for span in self._spans(wanted, text))
                if span := next(spans, None):
                    yield QuoteMatch(observation_id, role, text[span], _sentence(text, span), text)

    def _spans(self, wanted: str, text: str) -> Iterator[slice]:
        normalized, ends = self._normalized(text), self._ends_in(text)
        at = normalized.find(wanted)
        while at >= 0:
            start, end = bisect_right(ends, at), bisect_right(ends, at + len(wanted) - 1) + 1
            if not _inside_a_word(text, start) and not _inside_a_word(text, end):
                before, after = text[:start].rstrip(_MARKS), text[end:].lstrip(_MARKS)
                yield slice(len(before), len(text) - len(after))
            at = normalized.find(wanted, at + 1)


def _ends(text: str) -> list[int]:
    """Return the offset at which each character ends in the normalized text."""
    return list(accumulate(len(_plain(character)) for character in text))


def _inside_a_word(text: str, at: int) -> bool:
    """Return whether the offset splits a word, so that "port 80" does not match "port 8080"."""
    pair = text[at - 1 : at + 1] if at else ""
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _sentence(text: str, span: slice) -> str:
    before = _SENTENCE_END.split(text[: span.start][-_MAX_SENTENCE:])[-1]
    end = _SENTENCE_END.search(text, span.stop - 1, span.stop + _MAX_SENTENCE)
    return (before + text[span.start : end.end() if end else span.stop + _MAX_SENTENCE]).strip()


def redacted(candidate: ReflectionCandidate, redactor: Redactor) -> ReflectionCandidate:
    """Redact a candidate. That includes its quote, since the stored turns are redacted too."""
    texts = {name: text for name, text in candidate if isinstance(text, str)}
    tidied = {name: redactor.redact(text.strip()).text for name, text in texts.items()}
    return candidate.model_copy(update=tidied | {"kind": tidied["kind"].lower()})


def fault_in(candidate: ReflectionCandidate, *, translated: bool = False) -> Rejection | None:
    """Return why a user's statement is invalid, using only checks that need no stored turn."""
    if _is_incomplete(candidate):
        return "malformed"
    if candidate.replaces and not name_in(candidate.replaces):
        return "unknown_record"
    alone = QuoteMatch("", "user", candidate.quote, candidate.quote, "")
    return _fault_at(candidate, alone, "", translated, carried_out=True)


def _is_incomplete(candidate: ReflectionCandidate) -> bool:
    return candidate.kind not in KINDS or not candidate.text or not candidate.quote


class CandidateChecker:
    """Checks candidates against a batch of turns, which must be in time order."""

    def __init__(self, batch: Sequence[PendingObservation], *, translated: bool = False) -> None:
        self._translated = translated
        self._turns = {pending.observation.observation_id: pending for pending in batch}
        self._following = {p.previous.observation_id: p.observation for p in batch if p.previous}
        self._quotes = QuoteIndex([pending.observation for pending in batch])

    def check(self, candidates: Sequence[ReflectionCandidate]) -> list[Proposal | Rejection]:
        """Return an outcome for each of the candidates, which must be redacted."""
        outcomes, times = list[Proposal | Rejection](), Counter[tuple[str, str]]()
        # Go backwards, so a repeated statement is dated by its last use, after any change of mind.
        for index, candidate in reversed(list(enumerate(candidates))):
            replaces = _resolved(candidate.replaces, candidates[:index])
            if candidate.replaces and not replaces:
                outcomes.append("unknown_record")
                continue
            candidate = candidate.model_copy(update={"replaces": replaces})
            key = (candidate.text, candidate.quote)
            outcomes.append(self.check_one(candidate, times_before=times[key]))
            times[key] += 1
        return outcomes[::-1]

    def check_one(
        self,
        candidate: ReflectionCandidate,
        *,
        users_only: bool = False,
        times_before: int = 0,
        after: int = 0,
    ) -> Proposal | Rejection:
        """Ground the candidate at the latest valid match of its quote with a seq above `after`.

        The user's last `times_before` matches are skipped, as they belong to later candidates.
        """
        if _is_incomplete(candidate):
            return "malformed"
        # Knowledge appears in every start context, so tool output must not create it.
        speakers = who_may_say("decision" if candidate.kind == "knowledge" else candidate.kind)

        def latest(roles: Collection[Role], limit: int) -> list[QuoteMatch]:
            matches = self._quotes.matches(candidate.quote[:_MAX_QUOTE], roles)
            return list(islice((p for p in matches if seq_in(p.observation_id) > after), limit))

        by_user = latest(["user"], times_before + _MATCHES_TRIED)
        matches = by_user[times_before:] or by_user[-1:]
        if not matches and not users_only:
            matches = latest(speakers, _MATCHES_TRIED)
            if not matches and latest(["assistant", "tool"], 1):
                return "wrong_speaker"
        if not matches:
            return "quote_not_found"
        faults = []
        for match in matches:
            if not (fault := self._fault_at(candidate, match)):
                return Proposal(_staged_form(candidate, match), match.observation_id)
            faults.append(fault)
        return faults[0]

    def _fault_at(self, candidate: ReflectionCandidate, match: QuoteMatch) -> Rejection | None:
        pending, context = self._turns[match.observation_id], ""
        turn = pending.observation
        if match.role == "user":
            if candidate.kind != "pattern" and _is_pasted(match):
                return "only_pasted"
            # "Yes, do that" and "make it 9090" take their subject from earlier messages.
            context = match.message
            if len(match.message) < SHORT_MESSAGE:
                earlier = [*(pending.previous.excerpts if pending.previous else ()), *turn.excerpts]
                at = max(n for n, excerpt in enumerate(earlier) if excerpt.text == match.message)
                context += "".join(f" {e.text[-_ANSWERED_CHARACTERS:]}" for e in earlier[:at][-2:])
        carried_out = self._was_carried_out(turn, match.sentence)
        return _fault_at(candidate, match, context, self._translated, carried_out)

    def _was_carried_out(self, turn: StoredObservation, question: str) -> bool:
        """Accept a polite order that was answered, or any question followed by edits or a yes."""
        answered = bool(turn.tools) or any(e.role == "assistant" for e in turn.excerpts)
        following = self._following.get(turn.observation_id)
        replies = [e.text for e in following.excerpts if e.role == "user"] if following else []
        return (
            (answered and text_checks.asks_for_something(question))
            or any(action.changed and not action.failed for action in actions_in([turn]))
            or (answered and any(map(is_go_ahead, replies[:1])))
        )


def _fault_at(
    candidate: ReflectionCandidate,
    match: QuoteMatch,
    context: str,
    translated: bool,
    carried_out: bool,
) -> Rejection | None:
    quote, text = match.quote, candidate.text
    said = words(quote.replace(PLACEHOLDER, ""))
    whole_message = said and said == words(match.message[:100])
    if quote in PLACEHOLDER or (len(said) < _MIN_QUOTE and not whole_message):
        return "quote_too_short"
    # A real quote is no evidence for an unrelated text. Translations cannot be checked.
    if not translated and not text_checks.overlap(text, f"{quote} {context}"):
        return "unrelated_text"
    if text_checks.distorts(text, quote, match.sentence):
        return "distorted_text"
    if candidate.kind == "decision" and text_checks.only_asks(quote, match.sentence):
        return None if carried_out else "only_a_question"
    return None


def _is_pasted(match: QuoteMatch) -> bool:
    before = match.message[: match.message.rfind(match.quote)]
    in_a_fence = len(_FENCE.findall(before)) % 2 == 1
    return in_a_fence or before.rpartition("\n")[2].lstrip().startswith("> ")


def _resolved(replaces: str | None, earlier: Sequence[ReflectionCandidate]) -> str | None:
    """Resolve `replaces`. An earlier candidate has no slug yet, so it is named by its text."""
    if index := _INDEX.fullmatch(replaces or ""):
        named = earlier[int(index[1]) :][:1]
        return keep_ends(named[0].text, _MAX_TEXT) if named else None
    return replaces if name_in(replaces) else None


def _staged_form(candidate: ReflectionCandidate, match: QuoteMatch) -> Candidate:
    return Candidate.model_validate(
        {
            "kind": candidate.kind,
            "title": one_line(candidate.title or candidate.text, 100).rstrip(".。") or "Untitled",
            "text": keep_ends(candidate.text, _MAX_TEXT),
            "quote": match.quote[:_MAX_QUOTE],
            "replaces": candidate.replaces,
            "personal": bool(candidate.personal),
        }
    )
