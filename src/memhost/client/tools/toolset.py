"""Tools bound to a client. A call never raises for what the model can put right."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from memhost.client.base import BaseClient
from memhost.client.tools.catalogue import CATALOGUE
from memhost.client.tools.spec import ToolSpec
from memhost.types.diagnostics import Code, MemhostError

MOST_CHARACTERS = 12_000
_PIECE = MOST_CHARACTERS - 100  # with room to say that there is more
_OPERATION = re.compile(r"\b[a-z]+\.[a-z_]+\b")
_TOOL_FOR = {one.operation.name: one.name for one in reversed(CATALOGUE)}
_ADVICE = {
    Code.INVALID_REQUEST: "Correct that and call it again.",
    Code.NOT_FOUND: "Search or list first, and use a name exactly as it is given there.",
    Code.PERMISSION_DENIED: "Another try will not help; go on without it.",
}


class ToolResult(NamedTuple):
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    _declared: ToolSpec
    _client: BaseClient

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @property
    def name(self) -> str:
        return self._declared.name

    @property
    def description(self) -> str:
        return self._declared.description

    @property
    def parameters(self) -> dict[str, Any]:
        """A JSON Schema, without references."""
        return self._declared.parameters()

    @property
    def read_only(self) -> bool:
        return not self._declared.operation.writes

    @property
    def destructive(self) -> bool:
        """Whether it can replace or remove something, although history keeps that."""
        return self._declared.destructive

    def for_openai(self) -> dict[str, Any]:
        about = {"name": self.name, "description": self.description}
        return {"type": "function", "function": about | {"parameters": self.parameters}}

    def for_anthropic(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}

    async def call(self, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """`arguments` may be the JSON that the model wrote."""
        given: dict[str, Any] = {}
        try:
            given = self._checked(arguments)
            offset = given.pop("offset", 0)
            if type(offset) is not int or offset < 0:
                raise MemhostError(Code.INVALID_REQUEST, "`offset` is a whole number, 0 or more")
            text = await self._declared.perform(self._client, given)
        except MemhostError as error:
            return ToolResult(self._explained(error, given), True)
        if self._declared.whole or len(text) - offset <= MOST_CHARACTERS:
            return ToolResult(text[offset:] or "Nothing more.")
        end = offset + _PIECE
        way = (
            f"call again with offset={end}" if "offset" in self._declared.fields else "ask for less"
        )
        return ToolResult(f"{text[offset:end]}\n[{len(text) - end} more characters; {way}]")

    def _checked(self, arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
        fields = self._declared.fields
        try:
            given = (
                json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
            )
        except (ValueError, RecursionError):
            given = ()
        if not isinstance(given, Mapping | None) or (given or {}).keys() - fields.keys():
            message = (
                f"{self.name} takes one JSON object, with only: {', '.join(fields) or 'nothing'}"
            )
            raise MemhostError(Code.INVALID_REQUEST, message)
        given = {name: value for name, value in (given or {}).items() if value is not None}
        if missing := [name for name in self._declared.required if name not in given]:
            raise MemhostError(Code.INVALID_REQUEST, f"{self.name} needs: {', '.join(missing)}")
        for name, values in self._declared.choices.items():
            if given[name] not in values:
                raise MemhostError(Code.INVALID_REQUEST, f"`{name}` is one of {values}")
        return given

    def _explained(self, error: MemhostError, given: dict[str, Any]) -> str:
        """In the model's terms: it knows tools, and no operations."""
        message = error.message[:1000].removeprefix(f"{self._declared.operation.name}: ")
        message = _OPERATION.sub(lambda name: _TOOL_FOR.get(name[0], name[0]), message)
        advice = "Try again shortly." if error.retryable else _ADVICE.get(error.code, "")
        prefix = f"{given.get('kind') or self._declared.fixed.get('kind')}/"
        if error.code == Code.NOT_FOUND and str(given.get("slug")).startswith(prefix):
            advice = f"A search names it as kind/slug, so leave `{prefix}` out of the slug."
        return f"{error.code}: {message}. {advice}".strip()


class Toolset:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def only(self, *prefixes: str) -> "Toolset":
        """Such as `only("Memory", "Ticket")`, since every tool takes room in a prompt."""
        return Toolset(tool for tool in self if tool.name.startswith(prefixes))

    def for_openai(self) -> list[dict[str, Any]]:
        return [tool.for_openai() for tool in self]

    def for_anthropic(self) -> list[dict[str, Any]]:
        return [tool.for_anthropic() for tool in self]

    async def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        if name not in self._tools:
            return ToolResult(f"There is no such tool. There are: {', '.join(self._tools)}.", True)
        return await self._tools[name].call(arguments)
