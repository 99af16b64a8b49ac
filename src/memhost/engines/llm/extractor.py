"""Extract candidates with an LLM. It gives only quotes; memhost finds the source of each."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from memhost.engines.llm.candidates import CandidateChecker, redacted
from memhost.engines.llm.chat import (
    BadReplyError,
    Completion,
    Message,
    Prompt,
    instructions,
    tokens_in,
)
from memhost.engines.llm.client import ContextWindow
from memhost.engines.llm.digest import Digest, records_for
from memhost.engines.llm.json_reply import json_object_in
from memhost.redaction.redactor import Redactor
from memhost.service.records.reader import RecordReader
from memhost.service.staging.extraction import Extracted, PendingObservation
from memhost.text.token_count import estimate_tokens
from memhost.types.reflection import KINDS, MAX_CANDIDATES, ReflectionCandidate
from memhost.types.settings import ModelSettings

_FIELDS: dict[str, Any] = {
    "quote": {"type": "string"},  # first, so that the model writes the rest from it
    "kind": {"type": "string", "enum": list(KINDS)},
    "text": {"type": "string"},
    "replaces": {"type": "string"},
    "personal": {"type": "boolean"},
}


def _strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    shape = {"properties": properties, "required": list(properties)}
    return {"type": "object", **shape, "additionalProperties": False}


SCHEMA = _strict_object({"candidates": {"type": "array", "items": _strict_object(_FIELDS)}})
_MIN_ROOM = 256
_SHARE_FOR_RECORDS = 0.15


class TruncatedError(BadReplyError):
    """The reply was cut off at its token limit, so all of it is discarded."""


def with_records(reader: RecordReader, digest: str, tokens: int) -> str:
    """Prefix the digest with the related records that fit in `tokens`."""
    records = records_for(reader, digest, tokens - 12)
    return f"Records in force:\n{records}\n\n" * bool(records) + f"Turns:\n{digest}"


def reflection_prompt(
    reader: RecordReader, unread: Sequence[PendingObservation], budget: int, language: str
) -> tuple[str, int]:
    """Return a self-contained prompt, and the number of turns that it covers.

    The prompt is empty if none of the turns has anything to show.
    """
    opening, digest = instructions("extract", language), Digest()
    room = budget - estimate_tokens(opening) - 8
    covered, used, last_shown = 0, 0, None
    for pending in unread:
        size = digest.size_of(pending, last_shown)
        if used and size and used + size > room * (1 - _SHARE_FOR_RECORDS):
            break
        covered, used, last_shown = covered + 1, used + size, pending if size else last_shown
    if not (text := digest.text_of(unread[:covered])):
        return "", covered
    spare = min(room - estimate_tokens(text), int(2 * _SHARE_FOR_RECORDS * room))
    return f"{opening}\n{with_records(reader, text, spare)}", covered


class ModelExtractor:
    """Builds extraction prompts and parses their replies. The caller makes the LLM call."""

    def __init__(self, settings: ModelSettings, window: ContextWindow, redactor: Redactor) -> None:
        self._settings, self._window, self._redactor = settings, window, redactor
        free = max(_MIN_ROOM, window.prompt_tokens - tokens_in(self._prompt("")))
        self._for_records = int(free * _SHARE_FOR_RECORDS)
        self._digest = Digest(max_item_tokens=free - self._for_records)
        self.size_of = self._digest.size_of
        # Limit the batch so that its candidates also fit in the reply.
        self.room = min(free - self._for_records, 3 * window.reply_tokens)

    def _prompt(self, text: str) -> Prompt:
        system = instructions("extract", self._settings.language)
        return Prompt(system, [Message("user", text)], self._window.reply_tokens, SCHEMA)

    def prompt(self, batch: Sequence[PendingObservation], reader: RecordReader) -> Prompt | None:
        """Return the prompt for a batch, or None if it has nothing to ask about."""
        if not (digest := self._digest.text_of(batch)):
            return None
        text = with_records(reader, digest, self._for_records)
        if error := batch[0].complaint:
            text += f"\n\nThe last attempt failed: {error}. Answer with only the JSON object."
        return self._prompt(text)

    def read(self, batch: Sequence[PendingObservation], completion: Completion) -> Extracted:
        """Parse and check a reply. Raises `BadReplyError` if it is unusable as a whole."""
        if completion.truncated:
            raise TruncatedError("the reply was cut off at its limit; give fewer, shorter items")
        reply = json_object_in(completion.message.text)
        listed = reply.get("candidates", reply.get("items"))
        if not isinstance(listed, list) or len(listed) > MAX_CANDIDATES:
            raise BadReplyError(f"the reply needs `candidates`, a list of at most {MAX_CANDIDATES}")
        candidates = [redacted(_parse_candidate(fields), self._redactor) for fields in listed]
        checker = CandidateChecker(batch, translated=bool(self._settings.language))
        found = Extracted()
        for candidate, outcome in zip(candidates, checker.check(candidates), strict=True):
            if outcome == "unknown_record":  # drop the bad `replaces`; the rest may be valid
                outcome = checker.check_one(candidate.model_copy(update={"replaces": None}))
            if isinstance(outcome, str):
                found.ungrounded.append(outcome)
            else:
                found.proposals.append(outcome)
        return found


def _parse_candidate(fields: object) -> ReflectionCandidate:
    """Parse a candidate, ignoring extra fields such as a source."""
    try:
        return ReflectionCandidate.model_validate(fields)
    except ValidationError:
        return ReflectionCandidate()  # only this candidate is then rejected as malformed
