"""Call the chat completions API of OpenAI, Ollama, vLLM or llama.cpp."""

import json
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from memhost.engines.llm.chat import Completion, Message, OutageError, Prompt, ToolCall
from memhost.engines.llm.providers import errors, http
from memhost.types.settings import ModelSettings

_OFFICIAL_URL = "https://api.openai.com"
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
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None  # includes cached tokens
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Native(NamedTuple):
    """Reasoning and signatures that came with tool calls, and must be sent back with them."""

    of_message: dict[str, Any]
    by_call: dict[str, dict[str, Any]]


class OpenAIChat:
    def __init__(self, settings: ModelSettings) -> None:
        url = http.endpoint(settings.base_url or _OFFICIAL_URL, "/chat/completions")
        self._http = http.ProviderHttp(url, settings)
        self._model = settings.name
        # OpenAI's reasoning models refuse the old name. Other servers may ignore the new one,
        # and would then write without a limit.
        self._limit = "max_completion_tokens" if url.host.endswith(_OPENAI_HOSTS) else "max_tokens"

    async def aclose(self) -> None:
        await self._http.aclose()

    async def complete(self, prompt: Prompt) -> Completion:
        key = self._http.key()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            reply = _Reply.model_validate(await self._http.post(self._request(prompt), headers))
        except errors.RenamedLimitError:  # OpenAI, behind a proxy
            self._limit = "max_completion_tokens"
            raise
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
            schema = http.narrowed(prompt.schema, _supports)
            request["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            }
        if prompt.tools:
            # Not strict, which would make every parameter required.
            request["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": dict(tool.parameters),
                    },
                }
                for tool in prompt.tools
            ]
        return request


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
    if choice.message.refusal:
        raise errors.refused()
    if choice.finish_reason == "content_filter":
        raise errors.filtered()
    if choice.finish_reason in ("abort", "error"):
        cause = "the model's server gave up on a reply; if that lasts, see its log"
        raise OutageError(cause, may_be_billed=True)
    usage = reply.usage or _Usage()
    # Some count reasoning only in the total, and some report zeros for "unknown".
    parts = (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
    tokens = max(parts, usage.total_tokens or 0) or None
    return Completion(
        _decode_message(choice.message, turn), tokens, choice.finish_reason == "length"
    )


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
