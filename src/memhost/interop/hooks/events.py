"""Parses hook events and builds replies. Claude Code and Codex use the same format for both."""

import json
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

START, PROMPT, STOP = "SessionStart", "UserPromptSubmit", "Stop"
COMPACT, END = "PreCompact", "SessionEnd"

DEADLINES = {START: 6, PROMPT: 4, STOP: 10, COMPACT: 10, END: 2.5}
"""In seconds. Codex allows three at most for the end of a session."""
BUDGETS = {START: 2000, PROMPT: 800}
"""In tokens. A prompt's context stays in the conversation, so it adds up."""
START_CHARACTERS = 4490
"""The limit without --budget. An agent pays for the start context again with every request."""
MAX_CONTEXT_BYTES = 10_000
"""Past this, Claude Code shows only a preview of a context, and Codex cuts out its middle."""

_MAX_EVENT_BYTES = 32 * 1024**2


class HookError(Exception):
    """An error that a hook can raise without loading pydantic."""


@dataclass(frozen=True)
class Event:
    name: str
    session_id: str | None
    transcript: Path | None
    prompt: str
    source: str = ""
    """Why a session starts, such as `resume` or `compact`."""


def read_event(stream: BufferedIOBase) -> Event:
    """Read one event. Return as soon as it is complete, even if the stream stays open."""
    data = bytearray()
    while len(data) <= _MAX_EVENT_BYTES and (chunk := stream.read1(1024**2)):
        data += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError, RecursionError):
                return _event(json.loads(data.decode("utf-8-sig", "replace")))
    raise HookError("standard input is no JSON event of up to 32 MiB; see `memhost hook --help`")


def _event(fields: dict[str, object]) -> Event:
    texts = {name: value for name, value in fields.items() if isinstance(value, str) and value}
    if "hook_event_name" not in texts:
        raise HookError("the event has no `hook_event_name`")
    path = texts.get("transcript_path")
    return Event(
        name=texts["hook_event_name"],
        session_id=texts.get("session_id"),
        transcript=Path(texts.get("cwd", ""), Path(path).expanduser()).absolute() if path else None,
        prompt=texts.get("prompt", ""),
        source=texts.get("source", ""),
    )


def reply_with(event: Event, context: str) -> str:
    output = {"hookEventName": event.name, "additionalContext": context}
    return json.dumps({"hookSpecificOutput": output})
