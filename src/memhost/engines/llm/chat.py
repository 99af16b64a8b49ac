"""One call to a language model, in terms that no provider owns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from memhost.types.diagnostics import Code, MemhostError


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, so they may not be JSON."""


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[ToolCall] = ()
    answers: str = ""
    """For a tool's result, the id of the call."""
    failed: bool = False
    native: Any = None
    """What a provider needs back unchanged with its own reply, such as signed reasoning."""


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: Sequence[Message]
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    """For a reply whose text is one JSON object."""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class Completion:
    message: Message
    tokens: int | None
    """In and out together, if the provider says."""
    truncated: bool = False


class Chat(Protocol):
    async def complete(self, prompt: Prompt) -> Completion:
        """One request, never retried. Raises one of the three errors below.

        Their messages hold no URL, key or text of the provider's, which may quote the prompt.
        """

    async def aclose(self) -> None: ...


class OutageError(MemhostError):
    """No prompt would have done better: the provider is down, busy, or wrongly set up."""

    def __init__(
        self,
        cause: str,
        retry_after_seconds: float | None = None,
        *,
        may_be_billed: bool = False,
        may_be_the_prompt: bool = False,
    ) -> None:
        super().__init__(Code.MODEL_UNAVAILABLE, cause, retry_after_seconds)
        self.may_be_billed = may_be_billed
        """The request went out and no answer came, so the model may have worked on it."""
        self.may_be_the_prompt = may_be_the_prompt
        """The server failed without saying why, as some do on one prompt only."""


class ContextOverflowError(Exception):
    """The prompt and the room for its reply are more than the model takes."""


class BadReplyError(Exception):
    """This prompt was refused, or its reply cannot be used. The model may be told why."""
