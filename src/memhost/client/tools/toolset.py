"""Tools bound to a client. Errors go back to the model as text, so that it can correct them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from memhost.client.base import BaseClient
from memhost.client.tools.catalogue import CATALOGUE
from memhost.client.tools.spec import ToolSpec, strict_schema
from memhost.text.tags import escape_tags, unescape_tags
from memhost.types import operations as op
from memhost.types.base import WorkspacePattern, as_names, covers
from memhost.types.diagnostics import Code, MemhostError

MAX_CHARACTERS = 12_000
_PAGE_CHARACTERS = MAX_CHARACTERS - 100  # leaves room for the line that says how to go on
_OPERATION = re.compile(r"\b[a-z]+\.[a-z_]+\b")
_TOOL_FOR = {one.operation.name: one.name for one in reversed(CATALOGUE)}
_COPIED_FROM_READS = ("content", "old", "new", "description", "text", "resolution", "title")
_PATTERNS = TypeAdapter(tuple[WorkspacePattern, ...], config={"defer_build": True})
_ADVICE = {
    Code.INVALID_REQUEST: "Correct that and call it again.",
    Code.NOT_FOUND: "Search or list first, and use a name exactly as it is given there.",
    Code.PERMISSION_DENIED: "Another try will not help; go on without it.",
}


def workspace_patterns(names: Iterable[str]) -> tuple[str, ...]:
    try:
        return _PATTERNS.validate_python(as_names(names))
    except ValidationError:
        message = "`also_reads` holds workspace ids, or prefixes such as team-*"
        raise MemhostError(Code.INVALID_REQUEST, message) from None


class ToolResult(NamedTuple):
    """The text to give the model, and whether it describes an error."""

    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    """One tool that a model can call, bound to a client."""

    _spec: ToolSpec
    _client: BaseClient
    _also_reads: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @property
    def name(self) -> str:
        """The name that the model calls it by."""
        return self._spec.name

    @property
    def description(self) -> str:
        """What the model is told about it."""
        return self._spec.description

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments' JSON Schema, without references."""
        return self._spec.parameters()

    @property
    def strict_parameters(self) -> dict[str, Any]:
        """`parameters` for OpenAI's strict mode. `call` takes arguments in either form."""
        return strict_schema(self.parameters)

    @property
    def read_only(self) -> bool:
        """Whether it changes nothing."""
        return not self._spec.operation.writes

    @property
    def destructive(self) -> bool:
        """Whether it can replace or remove something, although history keeps that."""
        return self._spec.destructive

    def for_openai(self, *, strict: bool = False) -> dict[str, Any]:
        """Return its definition in the format of OpenAI's API, for strict mode if `strict`."""
        about: dict[str, Any] = {"name": self.name, "description": self.description}
        about["parameters"] = self.strict_parameters if strict else self.parameters
        if strict:
            about["strict"] = True
        return {"type": "function", "function": about}

    def for_anthropic(self) -> dict[str, Any]:
        """Return its definition in the format of Anthropic's API."""
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}

    async def call(self, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run the tool with a mapping, or with the JSON that the model wrote.

        An error is returned, not raised. A cancelled write may still take effect.
        """
        given: dict[str, Any] = {}
        try:
            given = self._parse_arguments(arguments)
            offset = given.pop("offset", 0)
            if type(offset) is not int or offset < 0:
                raise MemhostError(Code.INVALID_REQUEST, "`offset` is a whole number, 0 or more")
            await self._require_reach(given.get("from_workspace"))
            text = await self._spec.perform(self._client, given)
        except MemhostError as error:
            return ToolResult(escape_tags(self._explain(error, given)), True)
        if self._spec.operation is not op.CONTEXT:  # which has escaped all but its own tags
            text = escape_tags(text)
        if self._spec.whole or len(text) - offset <= MAX_CHARACTERS:
            return ToolResult(text[offset:] or "Nothing more.")
        end = offset + _PAGE_CHARACTERS
        hint = f"call again with offset={end}" if "offset" in self._spec.fields else "ask for less"
        return ToolResult(f"{text[offset:end]}\n[{len(text) - end} more characters; {hint}]")

    async def _require_reach(self, workspace_id: object) -> None:
        """The model chooses this name, so the client's own reach is not enough."""
        client = self._client
        if workspace_id is None or covers(
            (client.workspace_id, *self._also_reads), str(workspace_id)
        ):
            return
        if workspace_id not in (await client.call(op.ANCESTORS.name)).workspace_ids:
            message = "these tools do not reach that workspace"
            raise MemhostError(Code.PERMISSION_DENIED, message)

    def _parse_arguments(self, arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
        fields = self._spec.fields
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
        coerced = {name: self._spec.coerce(name, value) for name, value in (given or {}).items()}
        given = {name: value for name, value in coerced.items() if value is not None}
        for name in _COPIED_FROM_READS:
            if isinstance(given.get(name), str):
                given[name] = unescape_tags(given[name])
        if missing := [name for name in self._spec.required if name not in given]:
            raise MemhostError(Code.INVALID_REQUEST, f"{self.name} needs: {', '.join(missing)}")
        for name, values in self._spec.choices.items():
            if given[name] not in values:
                raise MemhostError(Code.INVALID_REQUEST, f"`{name}` is one of {values}")
        return given

    def _explain(self, error: MemhostError, given: dict[str, Any]) -> str:
        """Word an error for the model, which knows tool names but not operation names."""
        message = error.message[:1000].removeprefix(f"{self._spec.operation.name}: ")
        message = _OPERATION.sub(lambda name: _TOOL_FOR.get(name[0], name[0]), message)
        advice = "Try again shortly." if error.retryable else _ADVICE.get(error.code, "")
        prefix = f"{given.get('kind') or self._spec.fixed.get('kind')}/"
        if error.code == Code.NOT_FOUND and str(given.get("slug")).startswith(prefix):
            advice = f"A search names it as kind/slug, so leave `{prefix}` out of the slug."
        return f"{error.code}: {message}. {advice}".strip()


class Toolset:
    """A set of tools, which can be iterated over and indexed by name."""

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
        """Keep the tools with these name prefixes, as in `only("Memory")`, to save tokens."""
        return Toolset(tool for tool in self if tool.name.startswith(prefixes))

    def for_openai(self, *, strict: bool = False) -> list[dict[str, Any]]:
        """Return the `tools` argument for OpenAI's API, for strict mode if `strict`."""
        return [tool.for_openai(strict=strict) for tool in self]

    def for_anthropic(self) -> list[dict[str, Any]]:
        """Return the `tools` argument for Anthropic's API."""
        return [tool.for_anthropic() for tool in self]

    async def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool by name, like `Tool.call`. An unknown name is an error result too."""
        if name not in self._tools:
            return ToolResult(f"There is no such tool. There are: {', '.join(self._tools)}.", True)
        return await self._tools[name].call(arguments)
