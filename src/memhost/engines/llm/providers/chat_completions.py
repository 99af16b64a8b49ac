"""Call the chat completions API of OpenAI, Azure, Gemini, Ollama, vLLM or llama.cpp."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from memhost.engines.llm.chat import Completion, Message, Prompt, Tool, ToolCall
from memhost.engines.llm.providers import addresses, errors, http
from memhost.types.settings import ModelSettings

_OPENAI_HOSTS = (".openai.com", ".openai.azure.com")
_REFUSED_KEYWORDS = ("default", "discriminator", "examples", "uniqueItems")
# llama.cpp expands a bound in its grammar, and drops a grammar that grows too long.
_LARGEST_BOUND = {"maxLength": 1000, "maxItems": 100}


class _Function(BaseModel):
    name: str
    arguments: Any = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function
    extra_content: Any = None


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(BaseModel):
    message: _Message | None = None  # Gemini omits it if it has nothing to show
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: http.TokenCount | None = None  # includes cached tokens
    completion_tokens: http.TokenCount | None = None
    total_tokens: http.TokenCount | None = None


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Native(NamedTuple):
    """Reasoning and signatures that came with tool calls, and must be sent back with them."""

    of_message: dict[str, Any]
    by_call: dict[str, dict[str, Any]]


class CompletionsChat:
    def __init__(self, settings: ModelSettings) -> None:
        url = addresses.endpoint(settings.base_url or addresses.OPENAI, addresses.CHAT)
        self._http = http.ProviderHttp(url, settings)
        self._model = settings.name
        self._extra = settings.extra_body
        # OpenAI's reasoning models refuse the old name. Other servers may ignore the new one,
        # and would then write without a limit. Azure's older API versions refuse it.
        takes_new_name = url.host.endswith(_OPENAI_HOSTS) and not url.query
        self._limit = "max_completion_tokens" if takes_new_name else "max_tokens"

    async def aclose(self) -> None:
        await self._http.aclose()

    async def complete(self, prompt: Prompt) -> Completion:
        headers = self._http.key_headers()
        try:
            answer = await self._http.post(self._request(prompt), headers)
        except errors.RenamedLimitError:
            self._limit = "max_completion_tokens"
            answer = await self._http.post(self._request(prompt), headers)
        try:
            reply = _Reply.model_validate(answer)
        except ValidationError:
            raise errors.not_this_protocol() from None
        return _completion(reply, turn=len(prompt.messages))

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
        request: dict[str, Any] = {
            "model": self._model,
            "messages": [*system, *map(_encode_message, prompt.messages)],
            self._limit: prompt.max_tokens,
        }
        if prompt.schema is not None:
            named = strict_format(prompt.schema)
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        if prompt.tools:
            # Not strict, which would make every parameter required.
            request["tools"] = [
                {"type": "function", "function": function_of(tool)} for tool in prompt.tools
            ]
        return http.with_extra(request, self._extra)


def strict_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": "reply", "strict": True, "schema": http.narrowed(schema, _supports)}


def function_of(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}


def _supports(keyword: str, value: Any) -> bool:
    if keyword in _LARGEST_BOUND:
        return bool(value <= _LARGEST_BOUND[keyword])
    return keyword not in _REFUSED_KEYWORDS


def _encode_message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": http.never_blank(message.text)}
    if message.role == "tool":
        sent["tool_call_id"] = message.answers
    if message.calls:
        native: _Native = message.native or _Native({}, {})
        sent |= native.of_message
        sent["content"] = message.text if message.text.strip() else None
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(http.arguments_of(call), ensure_ascii=False),
                },
                **native.by_call.get(call.id, {}),
            }
            for call in message.calls
        ]
    return sent


def _completion(reply: _Reply, turn: int) -> Completion:
    choice = reply.choices[0]
    # Gemini adds a cause, as in "content_filter: PROHIBITED_CONTENT".
    reason = (choice.finish_reason or "").partition(":")[0]
    if choice.message and choice.message.refusal:
        raise errors.refused()
    if reason == "content_filter":
        raise errors.filtered()
    if reason == "function_call_filter":
        raise errors.garbled()
    if reason in ("abort", "error"):
        raise errors.gave_up()
    if not (choice.message or reason):
        raise errors.not_this_protocol()
    usage = reply.usage or _Usage()
    # Some count reasoning only in the total, and some report zeros for "unknown".
    parts = (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
    tokens = max(parts, usage.total_tokens or 0) or None
    message = _decode_message(choice.message or _Message(), turn)
    return Completion(message, tokens, reason == "length")


def _decode_message(message: _Message, turn: int) -> Message:
    text = message.content or ""
    if not isinstance(text, str):
        text = "".join(part.text for part in text if part.type == "text")
    calls: dict[str, ToolCall] = {}
    signatures = {}
    for index, call in enumerate(message.tool_calls or ()):
        # Some servers leave ids out, or repeat them.
        call_id = call.id if call.id and call.id not in calls else f"c{turn:04}{index:04}"
        arguments = call.function.arguments or "{}"
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        calls[call_id] = ToolCall(call_id, call.function.name, arguments)
        if call.extra_content:
            signatures[call_id] = {"extra_content": call.extra_content}
    reasoning = message.model_dump(
        include={"reasoning_content", "reasoning_details"}, exclude_none=True
    )
    native = _Native(reasoning, signatures) if calls and (reasoning or signatures) else None
    return Message("assistant", text, tuple(calls.values()), native=native)
