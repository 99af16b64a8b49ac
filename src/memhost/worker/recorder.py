"""Turning what happened in a turn into one observation that is redacted and within the limits."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.observations import Excerpt, MemoryObservation, Receipt, Role, ToolSummary
from memhost.model.operations import PUSH
from memhost.model.settings import Limits
from memhost.model.values import clean
from memhost.text.recalled import PLACEHOLDER, Recalled, is_memory_tool
from memhost.text.redact import Redacted
from memhost.text.truncate import keep_ends

CALL_CHARACTERS = 1000
RESULT_CHARACTERS = 2000
_NAME_CHARACTERS = 200
_SHORTEST_CUT = 16

Part = TypeVar("Part")


class Recorder:
    """Each text is redacted whole, and only then cut to its head and tail."""

    def __init__(
        self, limits: Limits, redact: Callable[[str], Redacted], recalled: Recalled
    ) -> None:
        self.redactions = 0
        self._limits = limits
        self._redact = redact
        self._recalled = recalled
        self._excerpts: list[Excerpt] = []
        self._tools: list[ToolSummary] = []
        self._left_out = 0
        self._sealed = False

    @property
    def empty(self) -> bool:
        return not self._excerpts and not self._tools

    def user(self, text: str, *, author: str | None = None) -> None:
        """What a person said. Only these words can become a standing request."""
        self._say("user", text, author)

    def assistant(self, text: str, *, author: str | None = None) -> None:
        self._say("assistant", text, author)

    def tool(
        self, name: str, call: object = "", result: object = "", ok: bool | None = None
    ) -> None:
        """A tool's use. `call` and `result` may be text, bytes or anything JSON-like."""
        called, output = _as_text(call), _as_text(result)
        if is_memory_tool(name, called):
            self._recalled.note(output)
            output = PLACEHOLDER
        summary = ToolSummary(
            name=self._bounded(name, _NAME_CHARACTERS) or "tool",
            call=self._bounded(called, CALL_CHARACTERS),
            result=self._bounded(output, RESULT_CHARACTERS),
            ok=ok,
        )
        self._add(self._tools, summary, self._limits.tool_summaries, lambda t: t.ok is False)

    def _say(self, role: Role, text: str, author: str | None) -> None:
        text = self._bounded(_as_text(text), self._limits.excerpt_characters, role == "assistant")
        if text.strip():
            name = self._bounded(author, _NAME_CHARACTERS) if author else None
            excerpt = Excerpt(role=role, text=text, author=name)
            self._add(self._excerpts, excerpt, self._limits.excerpts, lambda e: e.role == "user")

    def _bounded(self, text: str, most: int, may_echo: bool = False) -> str:
        redacted = self._redact(self._recalled.without_blocks(clean(text)))
        self.redactions += redacted.count
        text = self._recalled.without_echoes(redacted.text) if may_echo else redacted.text
        return keep_ends(text, most)

    def _add(
        self, parts: list[Part], part: Part, most: int, precious: Callable[[Part], bool]
    ) -> None:
        """Past the limit, drop from the middle: a turn's start and end say the most."""
        if self._sealed:
            raise MemhostError(Code.INVALID_REQUEST, "this turn was handed over; begin another")
        parts.append(part)
        if len(parts) > most:
            outwards = sorted(range(len(parts) - 1), key=lambda at: abs(at - most // 2))
            del parts[next((at for at in outwards if not precious(parts[at])), outwards[0])]
            self._left_out += 1

    def seal(self) -> None:
        """Refuse further recording, which nobody would report."""
        self._sealed = True

    def with_own_redactions(self, receipt: Receipt) -> Receipt:
        """The backend counts only what was left for it to find."""
        if not self.redactions:
            return receipt
        return receipt.model_copy(update={"redactions": receipt.redactions + self.redactions})

    def observation(self, **fields: Any) -> MemoryObservation:
        """Complete it with the fields that name the turn, cutting further until it fits."""
        excerpts, tools = self._excerpts, self._tools
        if self._left_out:
            fields["omitted"] = self._left_out
        most = self._limits.excerpt_characters
        while True:
            observation = PUSH.parse({**fields, "excerpts": excerpts, "tools": tools})
            if most < _SHORTEST_CUT or observation.size() <= self._limits.observation_bytes:
                return observation
            # Tool output gives way first, and people's words last.
            excerpts = [
                _cut(excerpt, most if excerpt.role == "user" else most // 2, "text")
                for excerpt in self._excerpts
            ]
            tools = [_cut(tool, most // 8, "call", "result") for tool in self._tools]
            most = most * 3 // 4


Summary = TypeVar("Summary", Excerpt, ToolSummary)


def _cut(part: Summary, most: int, *fields: str) -> Summary:
    return part.model_copy(update={name: keep_ends(getattr(part, name), most) for name in fields})


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
