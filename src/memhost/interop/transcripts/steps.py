"""The common form of all transcripts: a list of steps, each of which has one speaker."""

import hashlib
import json
import shlex
import sys
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any, ClassVar, TypeGuard

from pydantic import TypeAdapter, ValidationError

from memhost.interop.transcripts.speakers import Speaker, attribute, without_reminders
from memhost.text.echo import CLOSING, OPENING

_RECENT_CONTEXTS = 16
_RECENT_CALLS = 64
_MAX_ROOTS = 64
_UUID_DIGITS = 32
_TIME = TypeAdapter(datetime)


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
    ids: tuple[str, ...] = ()
    """Globally unique ids of the line or its turn, which a copy in another session keeps."""
    copied_from: tuple[str, ...] = ()
    """The sessions that the line was copied from."""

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


@dataclass(slots=True)
class Step:
    position: Position
    turn: int
    content: str
    """A digest of what the step is, without its place or time."""
    occurrence: int
    """How many earlier steps of the session have the same content."""


@dataclass(slots=True)
class MessageStep(Step):
    speaker: Speaker
    text: str
    author: str | None


@dataclass(slots=True)
class ToolStep(Step):
    """A tool call. It is placed at its result, so it is never reported half done."""

    speaker: ClassVar[Speaker] = Speaker.TOOL
    name: str
    call: str
    result: str
    ok: bool | None


@dataclass(frozen=True)
class Call:
    line: int
    name: str
    arguments: Any


@dataclass
class Transcript:
    format: str
    session_id: str | None = None
    """With one, each step is recognised by itself. Without, only an unchanged beginning is."""
    agent_id: str | None = None
    """Set for a sub-agent, whose "user" is its parent. Several may share one session id."""
    started_at: datetime | None = None
    """The time of messages that have none of their own."""
    roots: list[str] = field(default_factory=list)
    """The folders that the agent worked in."""
    remote: str | None = None
    """The repository's URL, if the format gives it."""
    steps: list[MessageStep | ToolStep] = field(default_factory=list)
    turn: int = 0
    occurrences: Counter[str] = field(default_factory=Counter)
    state_lines: dict[str, int] = field(default_factory=dict)
    """Lines that later ones depend on, by purpose. A resumed read feeds them again first."""
    _calls: dict[str, Call] = field(default_factory=dict)
    _contexts: list[tuple[int, str]] = field(default_factory=list)
    """Each context that a hook gave the agent, with its line."""
    _turn_line: int = 0
    _last_reply: str = ""

    @property
    def is_empty(self) -> bool:
        return not self.steps

    def add_prompt(
        self, position: Position, text: str, author: str | None = None, *, typed: bool = False
    ) -> None:
        """Add text that has the user's role, but may be partly the harness's or another agent's."""
        self.add_context(position.line, text)
        for speaker, words, agent in attribute(text, typed=typed):
            if speaker == Speaker.PERSON and self.agent_id:
                speaker, agent = Speaker.AGENT, "parent agent"
            self.add_message(position, speaker, words, agent or author)

    def add_interjection(self, position: Position, text: str) -> None:
        """Add a person's reply to a tool call or a question, which starts no turn of its own."""
        self._turn_line = position.line
        for speaker, words, agent in attribute(text, typed=True):
            self.add_message(position, speaker, words, agent)

    def add_message(
        self, position: Position, speaker: Speaker, text: str, author: str | None = None
    ) -> None:
        """Add words whose speaker is known. A person's or another agent's start a turn."""
        if speaker == Speaker.HARNESS or not (text := text.strip()):
            return
        is_reply = speaker == Speaker.ASSISTANT
        if not self.turn or not (is_reply or position.line == self._turn_line):
            self.turn, self._turn_line = self.turn + 1, position.line
        self._last_reply = text if is_reply else self._last_reply
        author = author or ("sub-agent" if is_reply and self.agent_id else None)
        self.state_lines["last reply" if is_reply else "last prompt"] = position.line
        content = fingerprint(is_reply, text)
        where = (position, self.turn, content, self._count(content))
        self.steps.append(MessageStep(*where, speaker, text, author))

    def add_final_reply(self, line: int, text: str) -> None:
        """Add the reply that ended the turn, unless the file's last reply may be that one."""
        if not (self._last_reply and text.strip().endswith(self._last_reply)):
            self.add_message(Position(line), Speaker.ASSISTANT, text)

    def attribute_prompts_to_parent(self) -> None:
        for step in self.steps:
            if isinstance(step, MessageStep) and step.speaker == Speaker.PERSON:
                step.speaker, step.author = Speaker.AGENT, "parent agent"

    def add_call(self, line: int, call_id: object, name: str, arguments: Any) -> None:
        """Remember a call until its result. Some programs reuse ids, so the latest call wins."""
        self._calls[str(call_id)] = Call(line, name, arguments)

    def awaits(self, name: str) -> bool:
        """Tell whether the latest call without a result is to this tool."""
        return any(call.name == name for call in islice(reversed(self._calls.values()), 1))

    def take_call(self, call_id: object) -> Call:
        return self._calls.pop(str(call_id), None) or Call(0, "tool", "")

    def add_result(self, position: Position, call_id: object, output: str, ok: bool | None) -> None:
        call = self.take_call(call_id)
        self.add_tool(position, call.name, call.arguments, output, ok, call_id)

    def add_tool(
        self,
        position: Position,
        name: str,
        arguments: Any,
        output: str,
        ok: bool | None,
        call_id: object = None,
    ) -> ToolStep:
        """Add a whole tool call. With an id, it stays the same step if its result is amended."""
        call = rendered(arguments)
        result = without_reminders(output).strip()
        content = fingerprint(name, call, call_id or result)
        # Only messages need counting, and a resumed read has to carry the counts along.
        occurrence = 0 if call_id else self._count(content)
        self.turn = max(1, self.turn)
        step = ToolStep(position, self.turn, content, occurrence, name, call, result, ok)
        self.steps.append(step)
        return step

    def _count(self, content: str) -> int:
        self.occurrences[content] += 1
        return self.occurrences[content] - 1

    def add_context(self, line: int, text: str) -> None:
        """Remember a hook's context. It is not a step, but the assistant may repeat it."""
        for block in text.split(OPENING)[1:]:
            self._contexts.append((line, block.partition(CLOSING)[0]))

    def context_before(self, line: int) -> str:
        """Return the first context, which is the fullest, and the latest ones up to a line."""
        lines = "\n".join(block for _, block in self._contexts_before(line)).splitlines()
        return "\n".join(dict.fromkeys(lines))

    def _contexts_before(self, line: int) -> list[tuple[int, str]]:
        end = bisect_right(self._contexts, line, key=lambda context: context[0])
        return self._contexts[: min(1, end)] + self._contexts[max(1, end - _RECENT_CONTEXTS) : end]

    def add_root(self, line: int, folder: object) -> None:
        """Add a root folder, unless it is inside a known one, which would give a file two names."""
        if len(self.roots) == _MAX_ROOTS:
            return
        if isinstance(folder, str) and not any(
            folder == root or folder.startswith((f"{root}/", f"{root}\\")) for root in self.roots
        ):
            self.state_lines[f"root {len(self.roots)}"] = line
            self.roots.append(folder)

    def resume(self, turn: int, occurrences: dict[str, int]) -> None:
        """Drop the steps of the replayed lines, and count on from where the last read stopped."""
        self.steps, self.turn, self.occurrences = [], turn, Counter(occurrences)

    def lines_to_replay(self) -> list[int]:
        """Return the lines that restore this state: headers, contexts and unanswered calls."""
        contexts = [line for line, _ in self._contexts_before(sys.maxsize)]
        calls = [call.line for call in self._calls.values()][-_RECENT_CALLS:]
        return sorted({*self.state_lines.values(), *contexts, *calls})

    def keys(self, step: Step) -> list[str]:
        """Return the step's names. It has been ingested before if any of them is bookmarked."""
        own = f"{self.session_id}/{self.agent_id}" if self.agent_id else self.session_id
        ids, sessions = step.position.ids, (own, *step.position.copied_from)
        # A reply may first be known from a hook's event, without its line's id.
        by_session = sessions if isinstance(step, MessageStep) or not ids else ()
        keys = [fingerprint(session, step.content, step.occurrence) for session in by_session]
        return keys + [fingerprint(line_id, step.content) for line_id in ids]


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def is_unique_id(value: object) -> TypeGuard[str]:
    """Tell a UUID from an id such as `u1`, which other sessions may use too."""
    return isinstance(value, str) and len(value) >= _UUID_DIGITS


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


def blocks_of(content: Any) -> list[Any]:
    """Return a message's blocks. Content that is not a list is a single one."""
    return content if isinstance(content, list) else [content]


def texts_of(content: Any) -> list[str]:
    """Return the text of each block of a message, which is empty for a block of another kind."""
    blocks = blocks_of(content)
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    return [text if isinstance(text, str) else "" for text in texts]


def decoded(value: Any) -> Any:
    """Decode JSON inside a string, which is how arguments and outputs often come."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def rendered(arguments: Any) -> str:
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
