"""Build one observation from the events of a turn, within the configured size limits."""

import json
from collections.abc import Callable
from typing import Any

from memhost.redaction.redactor import Redactor
from memhost.redaction.rules.private import PrivateFilter
from memhost.text.echo import PLACEHOLDER, EchoFilter, is_memory_tool
from memhost.text.truncate import keep_ends, without_colours
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MemoryObservation, Role
from memhost.types.operations import PUSH
from memhost.types.settings import Limits

CALL_CHARACTERS = 1000
RESULT_CHARACTERS = 2000
_NAME_CHARACTERS = 200
_MIN_CUT = 16
_CUT_TO_FIT = {"text", "call", "result"}
_MAX_BYTES_A_CHARACTER = 6  # a control character, escaped in JSON
_MAX_BYTES_BESIDE_TEXT = 8192

Part = dict[str, Any]
"""The fields of an excerpt or a tool summary."""


class ObservationBuilder:
    """Records a turn's messages and tool calls in memory. No method blocks or does I/O.

    Text over a limit is redacted whole and then cut in the middle, so a cut cannot expose a secret.
    `redactions` counts the replacements made here. Builders of one long turn share `private`.
    """

    def __init__(
        self,
        limits: Limits,
        redactor: Redactor,
        recalled: EchoFilter,
        private: PrivateFilter | None = None,
    ) -> None:
        self.redactions = 0
        self._limits = limits
        self._redactor = redactor
        self._recalled = recalled
        self._private = private or PrivateFilter()
        self._excerpts: list[Part] = []
        self._tools: list[Part] = []
        self._omitted = 0
        self._characters = 0
        self._sealed = False

    @property
    def empty(self) -> bool:
        """Whether nothing has been recorded yet."""
        return not self._excerpts and not self._tools

    def user(self, text: str, *, author: str | None = None) -> None:
        """Record what a person said. Only these words can become a standing request.

        Blank text is ignored and recalled memory is removed. Raises `MemhostError`
        (`invalid_request`) once the turn is sealed.
        """
        self._add_excerpt("user", text, author)

    def assistant(self, text: str, *, author: str | None = None) -> None:
        """Record what the assistant said, without sentences that only repeat recalled memory.

        Blank text is ignored. Raises `MemhostError` (`invalid_request`) once the turn is sealed.
        """
        self._add_excerpt("assistant", text, author)

    def tool(
        self, name: str, call: object = "", result: object = "", ok: bool | None = None
    ) -> None:
        """Record a tool call. `call` and `result` may be text, bytes or any JSON-like value.

        `ok` says whether it succeeded, if known. A memory tool's result is not kept. Raises
        `MemhostError` (`invalid_request`) once the turn is sealed.
        """
        called, output = _as_text(call), _as_text(result)
        if is_memory_tool(name, called):
            self._recalled.note(output)
            output = PLACEHOLDER
        summary: Part = {"call": called, "result": output, "ok": ok}
        self.redactions += sum(self._private.apply(summary, key) for key in ("call", "result"))
        output = self._recalled.without_blocks(summary["result"])
        summary["name"] = self._bounded(clean(name), _NAME_CHARACTERS) or "tool"
        summary["call"] = self._bounded(summary["call"], CALL_CHARACTERS)
        summary["result"] = self._bounded(output, RESULT_CHARACTERS)
        self._add(self._tools, summary, self._limits.tool_summaries, lambda t: t["ok"] is False)

    def _add_excerpt(self, role: Role, text: str, author: str | None) -> None:
        excerpt: Part = {"role": role, "text": _as_text(text)}
        self.redactions += self._private.apply(excerpt, "text", role)
        text = self._recalled.without_blocks(excerpt["text"])
        if role == "assistant":
            text = self._recalled.without_echoes(text)
        if text and not text.isspace():
            excerpt["text"] = self._bounded(text, self._limits.excerpt_characters)
            if author:
                excerpt["author"] = self._bounded(clean(author), _NAME_CHARACTERS)
            self._add(self._excerpts, excerpt, self._limits.excerpts, lambda e: e["role"] == "user")

    def _bounded(self, text: str, limit: int) -> str:
        # The host redacts everything it receives. Redact here only before a cut, or to make paths
        # relative to project folders that the host does not know.
        if len(text) > limit or self._redactor.has_roots:
            text = keep_ends(self._redacted(text), limit)
        self._characters += len(text)
        return text

    def _redacted(self, text: str) -> str:
        redacted = self._redactor.redact(text)
        self.redactions += redacted.count
        return redacted.text

    def _add(
        self, parts: list[Part], part: Part, limit: int, must_keep: Callable[[Part], bool]
    ) -> None:
        """Append a part. Past the limit, drop one from the middle, where it matters least."""
        if self._sealed:
            raise MemhostError(Code.INVALID_REQUEST, "this turn was handed over; begin another")
        parts.append(part)
        if len(parts) > limit:
            outwards = sorted(range(len(parts) - 1), key=lambda at: abs(at - limit // 2))
            del parts[next((at for at in outwards if not must_keep(parts[at])), outwards[0])]
            self._omitted += 1

    def seal(self) -> None:
        """Refuse further recording, which would be lost. It never raises, and may be repeated."""
        self._sealed = True

    def observation(self, **fields: Any) -> MemoryObservation:
        """Return the observation, with `fields` naming the turn and text cut to the byte limit.

        Raises `MemhostError` (`invalid_request`) if the fields are missing or invalid.
        """
        fields |= {"excerpts": self._excerpts, "tools": self._tools, "omitted": self._omitted}
        room = self._limits.observation_bytes
        if self._characters * _MAX_BYTES_A_CHARACTER + _MAX_BYTES_BESIDE_TEXT <= room:
            return PUSH.parse(fields)
        limit = self._limits.excerpt_characters
        for part in self._excerpts + self._tools:
            for key in part.keys() & _CUT_TO_FIT:
                part[key] = keep_ends(self._redacted(part[key]), limit)
        observation = PUSH.parse(fields)
        while limit >= _MIN_CUT and observation.size() > room:
            # Cut tool output the most, and users' words the least.
            fields["tools"] = [_cut(tool, limit // 8, "call", "result") for tool in self._tools]
            fields["excerpts"] = [
                _cut(excerpt, limit if excerpt["role"] == "user" else limit // 2, "text")
                for excerpt in self._excerpts
            ]
            observation, limit = PUSH.parse(fields), limit * 3 // 4
        return observation


def _cut(part: Part, limit: int, *keys: str) -> Part:
    return part | {key: keep_ends(part[key], limit) for key in keys}


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return without_colours(clean(value))
    if isinstance(value, bytes):
        return _as_text(value.decode(errors="replace"))
    try:
        return "" if value is None else clean(json.dumps(value, ensure_ascii=False, default=str))
    except (TypeError, ValueError):  # keys that JSON cannot have, or a cycle
        return clean(repr(value))
