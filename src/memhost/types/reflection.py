"""Reflection: the calling agent reads a digest of unread turns, and says what should last."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from memhost.types.base import FailFast, FreeText, Name, Text, Value, Write

KINDS = ("request", "decision", "knowledge", "pattern")
MAX_CANDIDATES = 200
DEFAULT_TOKENS = 8000

_Bounded = Annotated[Text, Field(max_length=8000)]
_NullAsEmpty = Annotated[_Bounded, BeforeValidator(lambda text: "" if text is None else text)]


def _publish_strict_schema(schema: dict[str, Any]) -> None:
    schema["required"] = ["kind", "text", "quote"]
    schema["properties"]["kind"]["enum"] = list(KINDS)


class ReflectionCandidate(Value):
    """A statement that should last. One that is incomplete is rejected alone, with a reason."""

    model_config = ConfigDict(extra="ignore", json_schema_extra=_publish_strict_schema)

    kind: _NullAsEmpty = ""
    text: _NullAsEmpty = ""
    """Self-contained."""
    quote: _NullAsEmpty = ""
    """The words that show it, copied from one message."""
    title: _Bounded | None = None
    replaces: _Bounded | None = None
    """A record's `kind:slug`, or `#N` for the candidate at that index of the same list."""
    personal: bool | None = None
    """Whether it is about the speaker, and not about the project."""


class NextReflectionRequest(Value):
    token_budget: Annotated[int, Field(ge=1, le=100_000)] = DEFAULT_TOKENS
    """For the whole prompt. It always holds one turn, even if that takes more."""


class Reflection(Value):
    """A prompt with unread turns, for the calling agent to extract statements from."""

    reflection_id: str | None
    """None when no turn is left to read."""
    prompt: str
    remaining: int
    """Unread turns that are not in this prompt."""


class SubmitReflectionRequest(Write):
    reflection_id: Name
    candidates: FreeText[
        Annotated[FailFast[list[ReflectionCandidate]], Field(max_length=MAX_CANDIDATES)]
    ]


class RejectedCandidate(Value):
    index: int
    code: str
    reason: str
    """What is wrong, and how to correct it."""


class SubmittedReflection(Value):
    accepted: int
    rejected: list[RejectedCandidate]


class RememberRequest(Write):
    kind: Literal["request", "decision", "knowledge", "pattern"]
    text: FreeText[_Bounded]
    quote: FreeText[_Bounded]
    """The user's own words."""
    title: FreeText[_Bounded | None] = None
    replaces: FreeText[_Bounded | None] = None
    personal: bool | None = None


class Remembered(Value):
    """A statement's status: `waiting` until a turn arrives in which a user says the quote."""

    status: Literal["accepted", "waiting"]
