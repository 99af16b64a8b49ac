"""Reads Cursor's agent transcripts, which have no times, no session id and no tool results."""

import re
from typing import Any

from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import Position, Transcript, blocks_of, text_of

_QUERY = re.compile(r"(?:^|>)[ \t]?<user_query>", re.MULTILINE)
_CONTEXT = re.compile(r"\s*<[a-z]+(?:_[a-z]+)+[ >]|\s*<(?:rules|timestamp)>")


def recognises(event: Any) -> bool:
    match event:
        case {"role": "user" | "assistant", "message": {"content": _}}:
            return "type" not in event
    return False


class CursorReader:
    def __init__(self) -> None:
        self.transcript = Transcript("cursor")

    def feed(self, line: int, event: Any) -> None:
        if not recognises(event):
            return
        transcript, position, content = self.transcript, Position(line), event["message"]["content"]
        if event["role"] == "user":
            transcript.add_context(line, text := text_of(content))
            transcript.add_prompt(position, _query_in(text))
            return
        for block in blocks_of(content):
            match block:
                case {"type": "tool_use", "name": str(name)}:
                    transcript.add_tool(position, name, block.get("input"), "", None)
                case str(text) | {"type": "text", "text": str(text)}:
                    said = text.strip().removesuffix("[REDACTED]")  # in place of its reasoning
                    transcript.add_message(position, Speaker.ASSISTANT, said)


def _query_in(text: str) -> str:
    """Return the person's words. Attached files come before them, and may hold the same tag."""
    if tags := list(_QUERY.finditer(text)):
        query = text[tags[-1].end() :]
        return query.rpartition("</user_query>")[0] or query
    return "" if _CONTEXT.match(text) else text
