"""Describe one call to a language model in terms that no provider owns, and build prompts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any, Literal, Protocol

from memhost.text.token_count import estimate_tokens
from memhost.types.diagnostics import Code, MemhostError

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TOKENS_A_MESSAGE = 8
CUT_OFF = "the reply was cut off; raise `reply_tokens`, or lower the effort in `extra_body`"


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
    """The raw text from the model, which may not be valid JSON."""


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[ToolCall] = ()
    answers: str = ""
    """For a tool's result, the id of the call."""
    failed: bool = False
    native: Any = None
    """Provider data that must be sent back unchanged, such as signed reasoning."""


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: Sequence[Message]
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    """The JSON Schema of the reply, if it must be one JSON object."""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class Completion:
    message: Message
    tokens: int | None
    """Input plus output tokens, if the provider reports them."""
    truncated: bool = False


class Chat(Protocol):
    async def complete(self, prompt: Prompt) -> Completion:
        """Send one request. Raises `OutageError`, `ContextOverflowError` or `BadReplyError`.

        It retries only if the provider names another form for the request, which costs nothing.
        Errors hold no URL, key or provider text, which may quote the prompt.
        """

    async def aclose(self) -> None: ...


class OutageError(MemhostError):
    """The provider is down, busy or misconfigured, so any prompt would have failed."""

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
        """The request was sent and not answered, so the model may have processed it."""
        self.may_be_the_prompt = may_be_the_prompt
        """The server failed without a reason, which some do for one particular prompt."""


class ContextOverflowError(Exception):
    """The prompt plus the room for its reply exceed the model's context window."""


class BadReplyError(Exception):
    """The prompt was refused or its reply is unusable. The message may be sent to the model."""


class RejectedError(BadReplyError):
    """The provider refused the request, which may be due to the prompt or to the account."""


@cache
def instructions(name: str, language: str, steps: int = 0) -> str:
    language = language or "the language that it was said in"
    template = Template(files(__package__).joinpath(f"prompts/{name}.md").read_text("utf-8"))
    rule = f"Write memory in {language}. Never translate a quote."
    return template.substitute(language=rule, steps=steps)


def as_data(value: Any) -> str:
    """Format as one line of JSON, so that no text can pass for a role or an instruction."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def dated(at: datetime) -> str:
    """Format the date in the speaker's UTC offset, so that "yesterday" means their yesterday."""
    return f"{at.date()} ({_WEEKDAYS[at.weekday()]})"


def tokens_in(prompt: Prompt) -> int:
    parts = [prompt.system, as_data(prompt.schema or {})]
    parts += (f"{tool.description} {as_data(tool.parameters)}" for tool in prompt.tools)
    for message in prompt.messages:
        parts += (message.text, *(call.arguments for call in message.calls))
    return sum(map(estimate_tokens, parts)) + _TOKENS_A_MESSAGE * len(parts)
