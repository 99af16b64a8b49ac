"""Call Anthropic's Messages API."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ValidationError

from memhost.engines.llm.chat import BadReplyError, Completion, Message, Prompt, ToolCall
from memhost.engines.llm.providers import addresses, errors, http
from memhost.types.settings import ModelSettings

_OFFICIAL_URL = "https://api.anthropic.com"
_VERSION = "2023-06-01"
_KEYWORDS = ("type", "title", "description", "enum", "const", "required", "additionalProperties")


class _Block(BaseModel):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(BaseModel):
    input_tokens: http.TokenCount | None = None  # excludes cached tokens
    cache_creation_input_tokens: http.TokenCount | None = None
    cache_read_input_tokens: http.TokenCount | None = None
    output_tokens: http.TokenCount | None = None


class _Reply(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicChat:
    def __init__(self, settings: ModelSettings) -> None:
        url = addresses.endpoint(settings.base_url or _OFFICIAL_URL, "/messages")
        self._http = http.ProviderHttp(url, settings)
        self._model = settings.name
        self._extra = settings.extra_body

    async def aclose(self) -> None:
        await self._http.aclose()

    async def complete(self, prompt: Prompt) -> Completion:
        headers = {"Anthropic-Version": _VERSION}
        if key := self._http.key():
            headers["X-Api-Key"] = key
        return _completion(await self._http.post(self._request(prompt), headers))

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self._model,
            "max_tokens": prompt.max_tokens,
            "messages": _turns(prompt.messages),
        }
        if prompt.system.strip():
            request["system"] = prompt.system
        if prompt.schema is not None:
            schema = http.narrowed(prompt.schema, _supports)
            request["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        if prompt.tools:
            request["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": dict(tool.parameters),
                }
                for tool in prompt.tools
            ]
        return http.with_extra(request, self._extra)


def _supports(keyword: str, value: Any) -> bool:
    return keyword in _KEYWORDS or (keyword == "minItems" and value <= 1)


def _turns(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Group messages by role: the results of one reply's tool calls must share one user turn."""
    by_speaker = groupby(messages, lambda said: "user" if said.role == "tool" else said.role)
    return [
        {"role": role, "content": [block for message in turn for block in _blocks(message)]}
        for role, turn in by_speaker
    ]


def _blocks(message: Message) -> list[dict[str, Any]]:
    if message.native:
        return list(message.native)
    text = http.never_blank(message.text)
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.answers, "content": text}
        return [{**result, "is_error": message.failed}]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": http.arguments_of(call)}
        for call in message.calls
    ]
    return calls if calls and not message.text.strip() else [{"type": "text", "text": text}, *calls]


def _completion(answer: Any) -> Completion:
    try:
        reply = _Reply.model_validate(answer)
    except ValidationError:
        raise errors.not_this_protocol() from None
    if reply.stop_reason == "refusal":
        raise errors.refused()
    if reply.stop_reason == "schema_enforcement_failed":
        raise BadReplyError("the provider could not hold the reply to its schema")
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = tuple(
        ToolCall(block.id, block.name, json.dumps(block.input or {}, ensure_ascii=False))
        for block in reply.content
        if block.type == "tool_use"
    )
    native = None
    # Reasoning is signed, and must be sent back with its calls, unchanged and in order.
    if calls and any(block.type in ("thinking", "redacted_thinking") for block in reply.content):
        native = [block for block in answer["content"] if block.get("text", "-").strip()]
    tokens = sum(count or 0 for _, count in reply.usage or ()) or None
    truncated = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
    return Completion(Message("assistant", text, calls, native=native), tokens, truncated)
