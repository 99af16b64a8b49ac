"""What every format is read into: a list of steps, to which a longer file only appends."""

import json
import re
import shlex
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from memhost.text.echo import CLOSING, OPENING

_CONTEXTS_IN_MIND = 16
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
    place: Position
    role: Literal["user", "assistant"]
    text: str
    author: str | None = None
    once_read_as: "ToolStep | None" = None
    """What an earlier release took it for. Bookmarks go by that, so that nothing is read twice."""


@dataclass(frozen=True)
class ToolStep:
    """A tool call. It stands where its result does, so it is never reported half done."""

    place: Position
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
    _shown: list[tuple[int, str]] = field(default_factory=list)
    """Each context that a hook gave the agent, after how many steps."""

    def show(self, text: str) -> None:
        """Context is no step, but the assistant may go on to repeat it."""
        for block in text.split(OPENING)[1:]:
            self._shown.append((len(self.steps), block.partition(CLOSING)[0]))

    def shown_before(self, step: int) -> str:
        """The opening context, which is the fullest, and the latest ones."""
        blocks = [block for at, block in self._shown if at < step]
        lines = "\n".join(blocks[:1] + blocks[-_CONTEXTS_IN_MIND:]).splitlines()
        return "\n".join(dict.fromkeys(lines))

    def works_in(self, folder: object) -> None:
        """A folder inside a known one is no new root, or one file would get two names."""
        if isinstance(folder, str) and not any(
            folder == root or folder.startswith((f"{root}/", f"{root}\\")) for root in self.roots
        ):
            self.roots.append(folder)

    def say(
        self,
        place: Position,
        role: Literal["user", "assistant"],
        text: str,
        author: str | None = None,
    ) -> None:
        text = (without_wrappers(text) if role == "user" else text).strip()
        if text:
            self.steps.append(MessageStep(place, role, text, author))

    def call(self, call_id: object, name: str, arguments: Any) -> None:
        """Some programs reuse ids, so the latest call under an id is the one that counts."""
        self._calls[str(call_id)] = (name, _rendered(arguments))

    def result(self, place: Position, call_id: object, output: str, ok: bool | None) -> None:
        name, call = self._calls.pop(str(call_id), ("tool", ""))
        self.steps.append(ToolStep(place, name, call, without_wrappers(output).strip(), ok))


def without_wrappers(text: str) -> str:
    """Drop what the program, not the person, put in a message."""
    return _WRAPPER.sub("", text)


def text_of(content: Any) -> str:
    """A message's text, whether it is a string or a list of blocks."""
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
    """Arguments and outputs often come as JSON inside a string."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _rendered(arguments: Any) -> str:
    """A command as it was typed; other arguments a line each, paths first and long ones last."""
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
