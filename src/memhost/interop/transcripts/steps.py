"""The common form of all transcripts: a list of steps, which only grows as the file does."""

import json
import re
import shlex
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from memhost.text.echo import CLOSING, OPENING

_RECENT_CONTEXTS = 16
_TIME = TypeAdapter(datetime)
_WRAPPER = re.compile(
    r"<(system[-_]reminder|environment_context|user_instructions|user_shell_command|turn_aborted|"
    r"task-notification|user-prompt-submit-hook|command-(?:name|message)|(?:bash|local-command)-\w+|"
    r"ide_\w+)>.*?(?:</\1>|\Z)|</?command-args>|\A\[Request interrupted by user[^\]]*\]"
    r"|\A# AGENTS\.md instructions for .*",
    re.DOTALL,
)


class BrokenLineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause


@dataclass(frozen=True)
class Position:
    line: int
    """In a JSON document, the message's number."""
    at: datetime | None = None

    @classmethod
    def of(cls, line: int, time: Any) -> "Position":
        if time in (None, ""):
            return cls(line)
        try:
            at = _TIME.validate_python(time)
        except ValidationError:
            cause = "the timestamp is not ISO 8601, such as 2026-03-01T09:30:00Z"
            raise BrokenLineError(line, cause) from None
        return cls(line, at if at.tzinfo else at.replace(tzinfo=UTC))


@dataclass(frozen=True)
class MessageStep:
    position: Position
    role: Literal["user", "assistant"]
    text: str
    author: str | None = None
    once_read_as: "ToolStep | None" = None
    """How an earlier release read it. Bookmarks use that, so that nothing is ingested twice."""


@dataclass(frozen=True)
class ToolStep:
    """A tool call. It is placed at its result, so it is never reported half done."""

    position: Position
    name: str
    call: str
    result: str
    ok: bool | None


Step = MessageStep | ToolStep


@dataclass
class Transcript:
    format: str
    session_id: str | None = None
    started_at: datetime | None = None
    """The time of messages that have none of their own."""
    roots: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    _calls: dict[str, tuple[str, str]] = field(default_factory=dict)
    _contexts: list[tuple[int, str]] = field(default_factory=list)
    """Each context that a hook gave the agent, with the number of steps before it."""

    def add_context(self, text: str) -> None:
        """Remember a hook's context. It is not a step, but the assistant may repeat it."""
        for block in text.split(OPENING)[1:]:
            self._contexts.append((len(self.steps), block.partition(CLOSING)[0]))

    def context_before(self, step: int) -> str:
        """Return the first context, which is the fullest, and the latest ones before a step."""
        blocks = [block for at, block in self._contexts if at < step]
        lines = "\n".join(blocks[:1] + blocks[-_RECENT_CONTEXTS:]).splitlines()
        return "\n".join(dict.fromkeys(lines))

    def add_root(self, folder: object) -> None:
        """Add a root folder, unless it is inside a known one, which would give a file two names."""
        if isinstance(folder, str) and not any(
            folder == root or folder.startswith((f"{root}/", f"{root}\\")) for root in self.roots
        ):
            self.roots.append(folder)

    def add_message(
        self,
        position: Position,
        role: Literal["user", "assistant"],
        text: str,
        author: str | None = None,
    ) -> None:
        text = (without_wrappers(text) if role == "user" else text).strip()
        if text:
            self.steps.append(MessageStep(position, role, text, author))

    def add_call(self, call_id: object, name: str, arguments: Any) -> None:
        """Remember a call until its result. Some programs reuse ids, so the latest call wins."""
        self._calls[str(call_id)] = (name, _rendered(arguments))

    def add_result(self, position: Position, call_id: object, output: str, ok: bool | None) -> None:
        name, call = self._calls.pop(str(call_id), ("tool", ""))
        self.steps.append(ToolStep(position, name, call, without_wrappers(output).strip(), ok))


def without_wrappers(text: str) -> str:
    """Drop what the program, not the person, put in a message."""
    return _WRAPPER.sub("", text)


def text_of(content: Any) -> str:
    """Return a message's text, whether it is a string or a list of blocks."""
    match content:
        case str():
            return content
        case list():
            return "\n".join(filter(None, map(text_of, content)))
        case {"text": str(text)}:
            return text
        case None | {"type": _}:
            return ""
    return json.dumps(content, ensure_ascii=False)


def decoded(value: Any) -> Any:
    """Decode JSON inside a string, which is how arguments and outputs often come."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _rendered(arguments: Any) -> str:
    """Render a command as typed, and other arguments one a line, paths first and long ones last."""
    match decoded(arguments):
        case {"command": [_, "-c" | "-lc" | "-Command", str(command)]} | {"cmd": str(command)}:
            return command
        case {"command": str(command), **others} if "path" not in others:
            return command
        case {"command": list(words)}:
            return shlex.join(map(str, words))
        case dict(named):
            lines = [f"{name}: {_plain(value)}" for name, value in named.items()]
            return "\n".join(sorted(lines, key=lambda x: ("path: " not in x[:20], len(x) > 200)))
        case other:
            return text_of(other)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read_blocks(
    transcript: Transcript,
    position: Position,
    role: Literal["user", "assistant"],
    content: Any,
    author: str | None = None,
) -> None:
    """Add a message's blocks to the transcript. Skip thinking, images and unknown blocks."""
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
                transcript.add_message(position, role, text, author)
            case {"type": "tool_use", "name": str(name)}:
                transcript.add_call(block.get("id"), name, block.get("input"))
            case {"type": "tool_result"}:
                output = text_of(block.get("content"))
                transcript.add_result(
                    position, block.get("tool_use_id"), output, not block.get("is_error")
                )
