"""Extract the last turn from a list of messages in OpenAI's, Anthropic's or LangChain's format."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

_Part = tuple[str, Any, Any]
"""A part's kind, the id of the tool call that it belongs to, and its value."""

_LANGCHAIN_ROLES = {
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "function",
    "HumanMessageChunk": "user",
    "AIMessageChunk": "assistant",
    "ToolMessageChunk": "tool",
    "FunctionMessageChunk": "function",
}


def _text(content: Any) -> str:
    match content:
        case str() | None:
            return content or ""
        case list():
            return "\n".join(filter(None, map(_text, content)))
        case {"type": _}:
            return _text(content.get("text") or content.get("refusal") or content.get("title"))
    return json.dumps(content, ensure_ascii=False, default=str)


def _plain(value: Any) -> Any:
    """Convert an SDK's pydantic object to a dict."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _call(call_id: Any, made: Any) -> _Part:
    given = made.get("arguments", made.get("input"))
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)
    return "call", call_id, {"name": made["name"], "call": text}


def _tool_part(block: Any) -> _Part | None:
    """Parse a tool call or result from an OpenAI Responses item or an Anthropic block."""
    kind = block.get("type") or "" if isinstance(block, dict) else ""
    if kind in ("function_call", "custom_tool_call") or kind.endswith("tool_use"):
        return _call(block.get("call_id") or block.get("id"), block)
    if kind.endswith("_call_output"):
        return "result", block.get("call_id"), {"result": _text(block.get("output"))}
    if kind.endswith("tool_result"):
        result = {"result": _text(block.get("content")), "ok": not block.get("is_error")}
        return "result", block.get("tool_use_id"), result
    return None


def _from_langchain(message: dict[str, Any]) -> dict[str, Any]:
    """Convert a LangChain message, or its form from `messages_to_dict`, to OpenAI's format."""
    role, message = _LANGCHAIN_ROLES[message["type"]], message.get("data", message)
    extra, content = message.get("additional_kwargs") or {}, message["content"]
    if extra.get("lc_source") == "summarization":  # has the user's role, but a model wrote it
        role = "system"
    made = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    if isinstance(content, list) and role in ("user", "assistant"):
        content = [
            _from_langchain_block(block, [one.get("id") for one in made]) for block in content
        ]
    calls = [
        {"id": one.get("id"), "function": {"name": one["name"] or "unknown", "input": one["args"]}}
        for one in made
    ]
    return {
        **message,
        "role": role,
        "content": content,
        "tool_calls": calls,
        "refusal": extra.get("refusal"),
        # Some providers repeat one of the tool calls here.
        "function_call": None if calls else extra.get("function_call"),
    }


def _from_langchain_block(block: Any, call_ids: list[Any]) -> Any:
    """Convert a content block to Anthropic's format. Drop one that repeats a listed tool call."""
    match block:
        case {"call_id": str(call_id)} | {"id": str(call_id)} if call_id in call_ids:
            return None
        case {"type": "text-plain" | "file"}:  # an attachment's text is not the user's words
            return None
        case {"type": "tool_call" | "server_tool_call"}:
            return block | {"type": "tool_use", "input": block.get("args")}
        case {"type": "server_tool_result"}:
            result = {"content": block.get("output"), "is_error": block.get("status") == "error"}
            return {"type": "tool_result", "tool_use_id": block.get("tool_call_id"), **result}
    return block


def _unwrapped(message: Any) -> Any:
    """Return the fields of a message that is in one of LangChain's short or serialized forms."""
    match message:
        case (str(role), content):
            return {"role": role, "content": content}
        case {"type": "chat" | "ChatMessageChunk", "data": fields} | {"lc": _, "kwargs": fields}:
            return fields
    return message


def _parts(message: Any) -> Iterator[_Part]:
    message = _unwrapped(_plain(message))
    if "role" not in message and message["type"] in _LANGCHAIN_ROLES:
        message = _from_langchain(message)
    if "role" not in message and message["type"]:
        yield from filter(None, [_tool_part(message)])
        return
    role = _LANGCHAIN_ROLES.get(message["role"], message["role"])
    content = message.get("content") or message.get("refusal")
    if role in ("tool", "function"):
        failed = {"ok": False} if message.get("status") == "error" else {}
        yield "result", message.get("tool_call_id"), {"result": _text(content), **failed}
    if role not in ("user", "assistant"):
        return
    blocks = [*map(_plain, content)] if isinstance(content, list) else [content]
    tools = [*filter(None, map(_tool_part, blocks))]
    # Text beside a tool result was written by the program, not by a person.
    if role == "assistant" or not tools:
        yield from ((role, None, _text(block)) for block in blocks)
    yield from tools
    if made := _plain(message.get("function_call")):
        yield _call(None, made)
    for call in map(_plain, message.get("tool_calls") or ()):
        made = {"name": call["name"], "input": call["args"]} if "args" in call else None
        yield _call(call.get("id"), made or call.get("custom") or call["function"])


def last_turn(messages: Iterable[Any]) -> dict[str, Any]:
    """Return `user`, `assistant` and `tools` from the last user message on. Skip system prompts."""
    said: dict[str, list[str]] = {"user": [], "assistant": []}
    tools, calls = list[dict[str, Any]](), dict[Any, dict[str, Any]]()
    for what, call_id, value in (part for message in messages for part in _parts(message)):
        if what == "user" and (said["assistant"] or tools):
            said, tools = {"user": [], "assistant": []}, []
        if what == "call":
            calls[call_id] = calls[None] = value  # a result with no id answers the latest call
            tools.append(value)
        elif what == "result":
            calls.get(call_id, {}).update(value)
        elif value:
            said[what].append(value)
    return {role: "\n\n".join(texts) for role, texts in said.items()} | {"tools": tools}
