"""The last turn of a list of messages, in OpenAI's shape or Anthropic's."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

_Part = tuple[str, Any, Any]
"""What it is, the id of the tool call that it belongs to, and its value."""


def _text(content: Any) -> str:
    match content:
        case str() | None:
            return content or ""
        case list():
            return "\n".join(filter(None, map(_text, content)))
        case {"type": _}:
            return _text(content.get("text"))
    return json.dumps(content, ensure_ascii=False, default=str)


def _plain(value: Any) -> Any:
    """The SDKs' own objects are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _parts(message: Any) -> Iterator[_Part]:
    message = _plain(message)
    role, content = message["role"], message.get("content")
    if role == "tool":
        yield "result", message.get("tool_call_id"), {"result": _text(content)}
    if role not in ("user", "assistant"):
        return
    blocks = [*map(_plain, content)] if isinstance(content, list) else [content]
    # Text beside a tool's result is the program's, and no person's.
    answers = any(isinstance(b, dict) and b.get("type") == "tool_result" for b in blocks)
    for block in blocks:
        match block:
            case {"type": "tool_use", "name": name}:
                yield (
                    "call",
                    block.get("id"),
                    {
                        "name": name,
                        "call": json.dumps(block.get("input"), ensure_ascii=False, default=str),
                    },
                )
            case {"type": "tool_result"}:
                result = {"result": _text(block.get("content")), "ok": not block.get("is_error")}
                yield "result", block.get("tool_use_id"), result
            case _ if not answers and (text := _text(block)):
                yield role, None, text
    for call in map(_plain, message.get("tool_calls") or ()):
        made = call["function"]
        yield "call", call.get("id"), {"name": made["name"], "call": _text(made.get("arguments"))}


def last_turn(messages: Iterable[Any]) -> dict[str, Any]:
    """`user`, `assistant` and `tools`, from the last words of a person on. No system prompt."""
    said: dict[str, list[str]] = {"user": [], "assistant": []}
    tools, calls = list[dict[str, Any]](), dict[Any, dict[str, Any]]()
    for what, call_id, value in (part for message in messages for part in _parts(message)):
        if what == "user" and (said["assistant"] or tools):
            said, tools = {"user": [], "assistant": []}, []
        if what == "call":
            calls[call_id] = value
            tools.append(value)
        elif what == "result":
            calls.get(call_id, {}).update(value)
        else:
            said[what].append(value)
    return {role: "\n\n".join(texts) for role, texts in said.items()} | {"tools": tools}
