"""The public surface as a set of lines, each a fact that a program may rely on."""

import dataclasses
import enum
import inspect
import json
import re
import typing
from collections.abc import Iterator

import click
import pydantic

import memhost
from memhost import cli
from memhost.client.tools import catalogue
from memhost.gateway import openapi
from memhost.host.backups import Backups
from memhost.host.tokens import Tokens

REQUIRED = " required"
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_BOUND = re.compile(r"(.*) (at least|at most) (\S+)")
_ATTRIBUTE = re.compile(r"\bself\.([a-z]\w*)(?::[^=\n]+)? = ")
# A snapshot files a class's members under the name that the class had then. Programs were handed
# these classes, and the two that they could import are still exported under both names.
_FORMER_NAMES = {
    "CheckReport": "Checkup",
    "CitedSource": "Grounds",
    "ContentTotals": "Holdings",
    "ExportedEntry": "PortableEntry",
    "ExportedRecord": "Portable",
    "HistoryStep": "Step",
    "PendingObservation": "Pending",
    "RecordReader": "Shelf",
    "RecordSnapshots": "Memory",
    "RelatedRecord": "Relative",
    "SessionTokenUsage": "SessionSpending",
    "StoredRecord": "Shelved",
    "TokenUsage": "Spending",
}


def current() -> set[str]:
    return {*_python(), *_commands(cli.main, "memhost"), *_http(), *_settings(), *_tools()}


def breaks(released: set[str], now: set[str]) -> list[str]:
    """What a program that was written against `released` would trip over."""
    bounds = {m.group(1, 2): float(m[3]) for m in map(_BOUND.fullmatch, now) if m}
    found = []
    for line in released - now:
        if bound := _BOUND.fullmatch(line):
            new, old = bounds.get(bound.group(1, 2), float(bound[3])), float(bound[3])
            if new > old if bound[2] == "at least" else new < old:
                found.append(f"narrowed: {line}")
        elif not line.endswith(REQUIRED):
            found.append(f"gone: {line}")
    for line in now - released:
        # "python Host.spawn colour required" breaks only if there was a Host.spawn.
        if line.endswith(REQUIRED) and line.rsplit(" ", 2)[0] in released:
            found.append(f"new: {line}")
    return sorted(found)


def _python() -> Iterator[str]:
    """The exported names, and each class that they take or hand out."""
    waiting, seen = [Tokens, Backups], set()  # attributes of a host
    for name in memhost.__all__:
        thing = getattr(memhost, name)
        yield f"python {name}"
        if inspect.isclass(thing):
            waiting.append(thing)
        elif callable(thing):
            yield from _function(name, thing, waiting)
    while waiting:
        if (cls := waiting.pop()) not in seen:
            seen.add(cls)
            yield from _class(cls, waiting)


def _name(cls):
    return _FORMER_NAMES.get(cls.__name__, cls.__name__)


def _class(cls, waiting) -> Iterator[str]:
    name = _name(cls)
    if typing.is_typeddict(cls) or "[" in name:
        waiting += _classes_in(list(_hints(cls).values()))
        return
    yield f"python {name}"
    if issubclass(cls, enum.Enum):
        yield from (f"python {name}.{member.name} is {member.value!r}" for member in cls)
        return
    if issubclass(cls, pydantic.BaseModel):
        for field, about in cls.model_fields.items():
            waiting += _classes_in(about.annotation)
            yield f"python {name} {field}"
            if about.is_required():
                yield f"python {name} {field}{REQUIRED}"
    elif name in memhost.__all__ and _is_made_by_users(cls):
        yield from _function(name, cls.__init__, waiting)
    yield from _members(cls, waiting)


def _members(cls, waiting) -> Iterator[str]:
    name = _name(cls)
    own = [base for base in cls.__mro__ if base.__module__.startswith("memhost.")]
    for base in own:
        attributes = list(vars(base).get("__annotations__", ()))
        if not dataclasses.is_dataclass(base) and inspect.isfunction(vars(base).get("__init__")):
            attributes += _ATTRIBUTE.findall(inspect.getsource(base.__init__))
        if not issubclass(cls, pydantic.BaseModel):
            yield from (f"python {name}.{one}" for one in attributes if one[0] != "_")
        for member, value in vars(base).items():
            if member[0] == "_" or member.startswith("model_"):
                continue
            yield f"python {name}.{member}"
            if inspect.isfunction(function := getattr(value, "__func__", value)):
                yield from _function(f"{name}.{member}", function, waiting)


def _is_made_by_users(cls):
    made = ("Engines", "FilesystemAuthority", "MemhostError", "Proposal", "RestartPolicy")
    return _name(cls) in (*made, "Pending", "ToolResult", "Toolset")


def _function(name, function, waiting) -> Iterator[str]:
    hints = _hints(function)
    waiting += _classes_in(list(hints.values()))
    is_async = inspect.iscoroutinefunction(function)
    yield f"python {name} is {'async' if is_async else 'blocking'}"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            options = typing.get_args(hints.get(parameter.name))
            keys = _hints(options[0]) if options and typing.is_typeddict(options[0]) else ["**"]
            yield from (f"python {name} {key}" for key in keys)
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"python {name} *"
            continue
        prefix = f"python {name} {parameter.name}"
        yield prefix
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{prefix} at {position}"
        if parameter.default is parameter.empty:
            yield prefix + REQUIRED
        elif isinstance(parameter.default, str | int | float | None):
            yield f"{prefix} = {parameter.default!r}"


def _hints(thing):
    try:
        return typing.get_type_hints(thing)
    except (NameError, TypeError):  # a name that is imported only for mypy, or a method called list
        return dict(getattr(thing, "__annotations__", {}))


def _classes_in(annotation):
    parts = annotation if isinstance(annotation, list) else typing.get_args(annotation)
    found = [cls for part in parts for cls in _classes_in(part)]
    if inspect.isclass(annotation) and annotation.__module__.startswith("memhost."):
        generic = getattr(annotation, "__pydantic_generic_metadata__", {})
        found += [annotation, *_classes_in([generic.get("origin"), *generic.get("args", ())])]
    return found


def _commands(command, name) -> Iterator[str]:
    name = name.replace(" ", "/")
    yield f"command {name}"
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        flags = [*parameter.opts, *parameter.secondary_opts]
        for flag in [f"#{arguments.index(parameter)}"] if is_argument else flags:
            prefix = f"command {name} {flag}"
            yield prefix
            if not is_argument:
                yield f"{prefix} takes {0 if parameter.is_flag else parameter.nargs}"
            if parameter.multiple or parameter.nargs < 0:
                yield f"{prefix} repeats"
            if parameter.required:
                yield prefix + REQUIRED
            if isinstance(parameter.default, str | int | float) and parameter.default:
                yield f"{prefix} = {parameter.default!r}"
            yield from (f"{prefix} may be {c}" for c in getattr(parameter.type, "choices", ()))
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")


def _http() -> Iterator[str]:
    document = openapi.document()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"route {method.upper()}:{path}"
            yield name
            yield f"{name} says {route['summary']}"
            for parameter in route.get("parameters", ()):
                yield f"{name} {parameter['name']}"
                if parameter.get("required"):
                    yield f"{name} {parameter['name']}{REQUIRED}"
            bodies = {"request": route.get("requestBody", {}), **route["responses"]}
            for which, body in bodies.items():
                for media_type, content in body.get("content", {}).items():
                    yield from _shape(f"{name} {which}:{media_type}", content["schema"])
    for name, schema in document["components"]["schemas"].items():
        yield from _object(f"schema {name}", schema)


def _settings() -> Iterator[str]:
    schema = memhost.Config.model_json_schema()
    for section, about in schema["properties"].items():
        for name in re.findall(r"#/\$defs/(\w+)", json.dumps(about)):
            yield from _object(f"setting {section}", schema["$defs"][name])


def _tools() -> Iterator[str]:
    for tool in [*catalogue.CATALOGUE, catalogue.RECORD_TURN]:
        yield from _object(f"tool {tool.name}", tool.parameters())


def _object(name, schema) -> Iterator[str]:
    yield name
    yield from _shape(name, {k: v for k, v in schema.items() if k == "enum"})
    for field, shape in schema.get("properties", {}).items():
        yield f"{name} {field}"
        yield from _shape(f"{name} {field}", shape)
        if field in schema.get("required", ()):
            yield f"{name} {field}{REQUIRED}"
        if isinstance(shape.get("default"), str | int | float):
            yield f"{name} {field} = {shape['default']!r}"


def _shape(name, schema) -> Iterator[str]:
    if "$ref" in schema:
        yield f"{name} may be {schema['$ref'].rpartition('/')[2]}"
    if "type" in schema:
        yield f"{name} may be {schema['type']}"
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    yield from (f"{name} may be {value!r}" for value in values)
    yield from (f"{name} at least {schema[key]}" for key in _LOWER_BOUNDS if key in schema)
    yield from (f"{name} at most {schema[key]}" for key in _UPPER_BOUNDS if key in schema)
    for other in [*schema.get("anyOf", ()), *schema.get("oneOf", ())]:
        yield from _shape(name, other)
    if isinstance(schema.get("items"), dict):
        yield from _shape(f"{name}[]", schema["items"])
