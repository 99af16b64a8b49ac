"""Defines a tool as an operation, some of its fields, and a function that renders its reply."""

import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from memhost.client.base import BaseClient
from memhost.types.operations import Operation

Schema = dict[str, Any]

_KEYWORDS = {"type", "enum", "items", "properties", "required", "minimum", "additionalProperties"}
_OFFSET = {"type": "integer", "minimum": 0}


@dataclass(frozen=True)
class ToolSpec:
    name: str
    operation: Operation[Any, Any]
    description: str
    fields: Mapping[str, str]
    """The request fields that the model may give, with their descriptions."""
    render: Callable[[Any], str]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Values for the fields that the model does not give."""
    choices: Mapping[str, list[str]] = field(default_factory=dict)
    destructive: bool = False
    override: Callable[[BaseClient, dict[str, Any]], Awaitable[str] | None] = lambda *_: None
    """Serves the calls that need another operation, and returns None for the rest."""
    also_needs: Operation[Any, Any] | None = None
    whole: bool = False
    """Whether the reply is never truncated, because the model must read all of it."""

    def is_within(self, capabilities: Collection[str]) -> bool:
        needed = filter(None, (self.operation, self.also_needs))
        return all(operation.name in capabilities for operation in needed)

    @property
    def required(self) -> list[str]:
        return [
            name
            for name, about in self.operation.request.model_fields.items()
            if about.is_required() and name in self.fields and name not in self.fixed
        ]

    def parameters(self) -> Schema:
        whole = self.operation.request.model_json_schema()
        known = whole["properties"] | {"offset": _OFFSET}
        if self.also_needs:
            known |= self.also_needs.request.model_json_schema()["properties"]
        properties = {
            name: _simplify(known[name], whole.get("$defs", {}))
            | ({"description": about} if about else {})
            for name, about in self.fields.items()
        }
        for name, values in self.choices.items():
            properties[name]["enum"] = values
        closed = {"required": self.required, "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    @cached_property
    def _properties(self) -> dict[str, Schema]:
        properties: dict[str, Schema] = self.parameters()["properties"]
        return properties

    def coerce(self, name: str, value: Any) -> Any:
        """Return an argument in its declared type, if a client sent it in another form."""
        return _coerce(value, self._properties[name])

    async def perform(self, client: BaseClient, given: dict[str, Any]) -> str:
        if other := self.override(client, given):
            return await other
        return self.render(await client.call(self.operation.name, **{**self.fixed, **given}))


def strict_schema(schema: Schema) -> Schema:
    """Rewrite a tool's schema for OpenAI's strict mode: closed objects, with every field required.

    Null stands for an absent field. A free-form mapping becomes a string, which `_coerce` decodes.
    """
    if schema["type"] == "array":
        return schema | {"items": strict_schema(schema["items"])}
    if schema["type"] != "object":
        return schema
    if "properties" not in schema:
        about = f"{schema.get('description', '')} Write it as a JSON object in a string."
        return {"type": "string", "description": about.strip()}
    properties = {name: strict_schema(one) for name, one in schema["properties"].items()}
    for name in properties.keys() - schema.get("required", ()):
        properties[name] = _nullable(properties[name])
    closed = {"required": [*properties], "additionalProperties": False}
    return schema | {"properties": properties, **closed}


def _nullable(schema: Schema) -> Schema:
    values = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [schema["type"], "null"], **values}


def _coerce(value: Any, schema: Schema) -> Any:
    """Decode JSON sent in a string, and wrap one item in a list. The operation refuses the rest."""
    kind = schema.get("type")
    if kind == "object":
        return _decoded(value, (dict,))
    if kind != "array":
        return value
    value = _decoded(value, (list, str))
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if isinstance(value, str | Mapping):
        value = [value]
    return [_coerce(one, schema["items"]) for one in value] if isinstance(value, list) else value


def _decoded(value: Any, expected: tuple[type, ...]) -> Any:
    try:
        decoded = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
    return decoded if decoded is None or isinstance(decoded, expected) else value


def _simplify(schema: Schema, definitions: Schema) -> Schema:
    """Keep only the keywords that every provider accepts. The operation checks the rest."""
    if "$ref" in schema:
        return _simplify(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        shapes = [
            _simplify(one, definitions) for one in schema["anyOf"] if one.get("type") != "null"
        ]
        values = [value for shape in shapes for value in shape.get("enum", ())]
        return shapes[0] | ({"enum": values} if values else {})
    plain = {key: schema[key] for key in _KEYWORDS if key in schema}
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if "items" in plain:
        plain["items"] = _simplify(plain["items"], definitions)
    if "properties" in plain:
        plain["properties"] = {n: _simplify(s, definitions) for n, s in plain["properties"].items()}
    elif "additionalProperties" in plain:
        plain["additionalProperties"] = True
    return dict(sorted(plain.items()))
