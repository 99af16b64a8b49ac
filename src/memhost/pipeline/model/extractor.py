"""Asking a model for candidates. It names no source: the backend finds that by the quote."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memhost.model.diagnostics import explain
from memhost.model.records import CLAIM_KINDS
from memhost.model.settings import ModelSettings
from memhost.model.staging import Candidate
from memhost.pipeline.model import subjects, turns
from memhost.pipeline.model.chat import BadReplyError, Completion, Message, Prompt
from memhost.pipeline.model.model import Window
from memhost.pipeline.model.prompting import instructions, tokens_in
from memhost.pipeline.model.quotes import Place, Quotable
from memhost.pipeline.model.replies import json_object_in
from memhost.service.extraction import Pending
from memhost.service.grounding import Proposal, Rejection, who_may_say
from memhost.text.recalled import PLACEHOLDER
from memhost.text.redact import Redactor
from memhost.text.terms import words
from memhost.text.truncate import keep_ends, one_line

_Kind = Literal["decision", "request", "pattern", "skill", "episode"]
_FIELDS: dict[str, Any] = {
    "quote": {"type": "string"},  # first, so that the rest is written from it
    "kind": {"type": "string", "enum": list(get_args(_Kind))},
    "title": {"type": "string"},
    "text": {"type": "string"},
}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    shape = {"properties": properties, "required": list(properties)}
    return {"type": "object", **shape, "additionalProperties": False}


SCHEMA = _closed({"items": {"type": "array", "items": _closed(_FIELDS)}})
_MOST_ITEMS = 200
_SHORTEST_QUOTE = 2
_LONGEST_QUOTE = 2000
_LONGEST_TEXT = {"skill": 4000, "episode": 4000}
_LEAST_ROOM = 256


class _Item(BaseModel):
    """Whatever else the model adds, such as a source, is ignored."""

    quote: str
    kind: Annotated[_Kind, BeforeValidator(lambda kind: str(kind).strip().lower())]
    title: Annotated[str, BeforeValidator(lambda title: title or "")] = ""
    text: str


class _Reply(BaseModel):
    items: Annotated[list[_Item], Field(max_length=_MOST_ITEMS)]


class TruncatedError(BadReplyError):
    """Nothing of a reply that was cut off is kept."""


@dataclass
class Extracted:
    proposals: list[Proposal] = field(default_factory=list)
    ungrounded: list[Rejection] = field(default_factory=list)


class ModelExtractor:
    """Pure: it makes prompts and reads replies."""

    def __init__(self, settings: ModelSettings, window: Window, redactor: Redactor) -> None:
        self._settings, self._window, self._redactor = settings, window, redactor
        overhead = tokens_in(self._prompt(""))
        # What is worth keeping of a batch has to fit in the reply, too.
        self._room_for_one = max(_LEAST_ROOM, window.prompt_tokens - overhead)
        self.room = min(self._room_for_one, 2 * window.reply_tokens)

    def _prompt(self, text: str) -> Prompt:
        system = instructions("extract", self._settings)
        return Prompt(system, [Message("user", text)], self._window.reply_tokens, SCHEMA)

    def size_of(self, pending: Pending) -> int:
        observation = pending.observation
        small_talk = turns.is_small_talk(observation)
        return 0 if small_talk else turns.line_of(observation, self._room_for_one)[1]

    def prompt(self, batch: Sequence[Pending]) -> Prompt | None:
        """None when there is nothing to ask about."""
        telling = [p.observation for p in batch if not turns.is_small_talk(p.observation)]
        if not telling:
            return None
        text = "\n".join(turns.line_of(o, self._room_for_one)[0] for o in telling)
        if complaint := batch[0].complaint:
            text += f"\n\nThe last attempt failed: {complaint}. Answer with only the JSON object."
        return self._prompt(text)

    def read(self, batch: Sequence[Pending], completion: Completion) -> Extracted:
        if completion.truncated:
            raise TruncatedError("the reply was cut off at its limit; give fewer, shorter items")
        try:
            items = _Reply.model_validate(json_object_in(completion.message.text)).items
        except ValidationError as error:
            raise BadReplyError(f"the reply does not fit the schema: {explain(error)}") from None
        quotable = Quotable([pending.observation for pending in batch])
        proposals, times = list[Proposal](), Counter[tuple[str, str]]()
        rejected = list[Rejection]()
        # Backwards: what a user says again is dated by its last time, after any change of mind.
        for item in reversed(items):
            anywhere = quotable.places(item.quote[:_LONGEST_QUOTE])
            places = [place for place in anywhere if place.role in who_may_say(item.kind)]
            if by_user := [place for place in places if place.role == "user"]:
                times[key := (item.kind, by_user[-1].quote)] += 1
                places = by_user[-times[key] :]
            if not places:
                rejected.append("wrong_speaker" if anywhere else "quote_not_found")
            elif isinstance(candidate := self._candidate(item, places[0]), str):
                rejected.append(candidate)
            else:
                proposals.append(Proposal(candidate, places[0].observation_id if by_user else None))
        return Extracted(proposals[::-1], rejected)

    def _candidate(self, item: _Item, place: Place) -> Candidate | Rejection:
        quote = place.quote
        if quote in PLACEHOLDER or len(words(quote.replace(PLACEHOLDER, ""))) < _SHORTEST_QUOTE:
            return "quote_too_short"
        title, text = (self._redactor.redact(part.strip()).text for part in (item.title, item.text))
        # A true quote under an unrelated statement is no evidence. A translation cannot be checked.
        if not self._settings.language and not subjects.overlap(text, quote):
            return "unrelated_text"
        if item.kind in CLAIM_KINDS and subjects.distorts(text, quote, place.sentence):
            return "distorted_text"
        if item.kind == "decision" and subjects.only_asks(quote, place.sentence):
            return "only_a_question"
        with suppress(ValidationError):
            return Candidate(
                kind=item.kind,
                title=one_line(title or text, 100),
                text=keep_ends(text, _LONGEST_TEXT.get(item.kind, 1000)),
                quote=quote[:_LONGEST_QUOTE],
            )
        return "malformed"
