"""Parses hook events and builds replies. The agents differ only in some events' names."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

START, PROMPT, STOP = "SessionStart", "UserPromptSubmit", "Stop"
COMPACT, END = "PreCompact", "SessionEnd"
AGENT_START, AGENT_STOP = "SubagentStart", "SubagentStop"
GEMINI_EVENTS = {
    START: START,
    "BeforeAgent": PROMPT,
    "AfterAgent": STOP,
    "PreCompress": COMPACT,
    END: END,
}

DEADLINES = {START: 6, PROMPT: 4, STOP: 10, COMPACT: 10, END: 2.5, AGENT_START: 6, AGENT_STOP: 10}
"""In seconds. Codex allows three at most for the end of a session."""
BUDGETS = {START: 2000, AGENT_START: 2000, PROMPT: 800}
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
    """For a sub-agent, which has a context of its own, this includes the agent's id."""
    transcript: Path | None
    """For a sub-agent, its own."""
    prompt: str
    source: str = ""
    """Why a session starts, such as `resume` or `compact`."""
    final_reply: str = ""
    """The assistant's last message, which the transcript may not have yet."""
    folder: Path | None = None
    """Where the agent works."""
    agent_type: str = ""
    """For a sub-agent, its name, such as `Explore`."""
    agents_name: str = ""
    """The agent's own name for the event."""

    @property
    def agent(self) -> str:
        """The agent that sent it, going by how each names its transcripts."""
        name = self.transcript.stem if self.transcript else ""
        if self.transcript and self.transcript.parent.name == "chats":
            return "gemini"
        if name.startswith("rollout-"):
            return "codex"
        if "GEMINI_PROJECT_DIR" in os.environ and name != self.session_id:
            return "gemini"
        is_claude = name == self.session_id or name.startswith("agent-")
        return "claude-code" if is_claude or "CLAUDE_PROJECT_DIR" in os.environ else "codex"

    @property
    def hides_failures(self) -> bool:
        """Whether it is surely Codex's, which shows nothing but the status of a hook that fails."""
        return self.transcript is not None and self.transcript.name.startswith("rollout-")

    @property
    def is_start(self) -> bool:
        return self.name in (START, AGENT_START)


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
    name, session_id = texts["hook_event_name"], texts.get("session_id")
    # These events' `transcript_path` is the parent's, which does not hold the sub-agent's reply.
    is_about_agent = name in (AGENT_START, AGENT_STOP)
    path = texts.get("agent_transcript_path" if is_about_agent else "transcript_path")
    if session_id and (is_about_agent or "agent_id" in texts):
        session_id = f"{session_id}/{texts.get('agent_id', 'sub-agent')}"
    return Event(
        name=GEMINI_EVENTS.get(name, name),
        agents_name=name,
        session_id=session_id,
        transcript=Path(texts.get("cwd", ""), Path(path).expanduser()).absolute() if path else None,
        prompt=texts.get("prompt", ""),
        source=texts.get("source", ""),
        final_reply=texts.get("last_assistant_message", ""),
        folder=Path(texts["cwd"]).absolute() if "cwd" in texts else None,
        agent_type=texts.get("agent_type", ""),
    )


def reply_with(event: Event, context: str, warnings: list[str]) -> str:
    """`systemMessage` is the only text that every agent shows its user."""
    output = {"hookEventName": event.agents_name, "additionalContext": context}
    fields = {"hookSpecificOutput": context and output, "systemMessage": "\n".join(warnings)}
    return json.dumps({name: value for name, value in fields.items() if value})
