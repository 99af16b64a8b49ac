"""What both protocols ask of a prompt's content."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memhost.engines.llm.chat import BadReplyError, ToolCall
from memhost.engines.llm.json_reply import json_object_in


def never_blank(text: str) -> str:
    """Replace blank text. Providers refuse a blank message, even one from their own model."""
    return text if text.strip() else "(empty)"


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Parse a call's arguments, or return {}. Servers fail any request with a broken past call."""
    with suppress(BadReplyError):
        return json_object_in(call.arguments)
    return {}


def narrowed(schema: Mapping[str, Any], takes: Callable[[str, Any], bool]) -> dict[str, Any]:
    """Move each schema keyword that the provider would refuse into the description."""
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}  # OpenAI allows nothing beside it
    kept: dict[str, Any] = {}
    described = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            kept[keyword] = {name: narrowed(part, takes) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            kept["anyOf"] = [narrowed(part, takes) for part in value]
        elif keyword == "items":
            kept[keyword] = narrowed(value, takes)
        elif takes(keyword, value):
            kept[keyword] = value
        else:
            described[keyword] = value
    if described:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(described)}".lstrip()
    return kept
