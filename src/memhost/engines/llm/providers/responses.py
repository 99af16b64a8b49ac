"""Call OpenAI's Responses API. The server stores nothing, so each request has the whole history."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from memhost.engines.llm.chat import Completion, Message, Prompt, ToolCall
from memhost.engines.llm.providers import addresses, errors, http
from memhost.engines.llm.providers.chat_completions import function_of, strict_format
from memhost.types.settings import ModelSettings

# Fields that chat completions has at the top, and this API has in an object.
_MOVED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


class _Part(BaseModel):
    type: str
    text: str = ""


class _Item(BaseModel):
    type: str
    content: list[_Part] | None = None
    encrypted_content: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: str | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Usage(BaseModel):
    input_tokens: http.TokenCount | None = None  # includes cached tokens
    output_tokens: http.TokenCount | None = None  # includes reasoning


class _Reply(BaseModel):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None


class _Native(NamedTuple):
    """A reply's items. Reasoning must be sent back with the items that followed it, in order."""

    items: list[dict[str, Any]]


class ResponsesChat:
    def __init__(self, settings: ModelSettings) -> None:
        base_url = settings.base_url or addresses.OPENAI
        self._http = http.ProviderHttp(addresses.endpoint(base_url, addresses.RESPONSES), settings)
        self._model = addresses.deployment_in(base_url) or settings.name
        self._extra = {"store": False} | _respelled(settings.extra_body)
        self._encrypts_reasoning = True

    async def aclose(self) -> None:
        await self._http.aclose()

    async def complete(self, prompt: Prompt) -> Completion:
        headers = self._http.key_headers()
        try:
            answer = await self._http.post(self._request(prompt), headers)
        except errors.NoEncryptedReasoningError:
            self._encrypts_reasoning = False
            answer = await self._http.post(self._request(prompt), headers)
        return _completion(answer)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self._model,
            "input": [item for message in prompt.messages for item in _items(message)],
            "max_output_tokens": prompt.max_tokens,
        }
        if prompt.system.strip():
            request["instructions"] = prompt.system
        if prompt.schema is not None:
            request["text"] = {"format": {"type": "json_schema", **strict_format(prompt.schema)}}
        if prompt.tools:
            # Tools are strict by default here, which would make every parameter required.
            request["tools"] = [
                {"type": "function", **function_of(tool), "strict": False} for tool in prompt.tools
            ]
            if self._encrypts_reasoning:
                request["include"] = ["reasoning.encrypted_content"]
        return http.with_extra(request, self._extra)


def _respelled(extra: Mapping[str, Any]) -> dict[str, Any]:
    """Translate fields written for chat completions, so that they survive a switch of API."""
    fields = {name: value for name, value in extra.items() if name not in _MOVED}
    moved = {
        outer: {inner: extra[name]} for name, (outer, inner) in _MOVED.items() if name in extra
    }
    return http.merged(fields, moved)


def _items(message: Message) -> list[dict[str, Any]]:
    if isinstance(message.native, _Native):
        return message.native.items
    text = http.never_blank(message.text)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.answers, "output": text}]
    calls = [_call_item(call) for call in message.calls]
    said = {"role": message.role, "content": text}
    return calls if calls and not message.text.strip() else [said, *calls]


def _call_item(call: ToolCall) -> dict[str, Any]:
    arguments = json.dumps(http.arguments_of(call), ensure_ascii=False)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _call_in(item: _Item) -> ToolCall:
    return ToolCall(item.call_id, item.name, item.arguments or "{}")


def _completion(answer: Any) -> Completion:
    try:
        reply = _Reply.model_validate(answer)
    except ValidationError:
        raise errors.not_this_protocol() from None
    parts = [part for item in reply.output if item.type == "message" for part in item.content or ()]
    if any(part.type == "refusal" for part in parts):
        raise errors.refused()
    if reply.incomplete_details and reply.incomplete_details.reason == "content_filter":
        raise errors.filtered()
    if reply.status not in (None, "completed", "incomplete"):
        raise errors.gave_up()
    text = "".join(part.text for part in parts if part.type == "output_text")
    calls = tuple(_call_in(item) for item in reply.output if item.type == "function_call")
    native = _to_send_back(reply.output, answer["output"]) if calls else None
    tokens = sum(count or 0 for _, count in reply.usage or ()) or None
    message = Message("assistant", text, calls, native=native)
    return Completion(message, tokens, reply.status == "incomplete")


def _to_send_back(items: list[_Item], originals: list[dict[str, Any]]) -> _Native | None:
    reasoning = [item for item in items if item.type == "reasoning"]
    # Reasoning that is only an id refers to stored state, and the server would not find it.
    if not reasoning or not all(item.encrypted_content or item.content for item in reasoning):
        return None
    kept = []
    for item, original in zip(items, originals, strict=True):
        fields = {name: value for name, value in original.items() if value is not None}
        kept.append(fields | _call_item(_call_in(item)) if item.type == "function_call" else fields)
    return _Native(kept)
