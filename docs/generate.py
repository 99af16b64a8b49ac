"""Writes the reference pages and the example configuration from the code. `make docs` runs it.

The text comes from click's help, and from the docstrings under operations, fields and settings.
Python discards a docstring that follows an assignment, so those are read from the source.
"""

import ast
import enum
import functools
import importlib
import inspect
import json
import pkgutil
import re
import textwrap
import types
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import memhost
from memhost import cli
from memhost.client.tools.catalogue import CATALOGUE, RECORD_TURN
from memhost.service.staging.grounding import REASONS
from memhost.types import operations
from memhost.types.http_errors import STATUS
from memhost.types.project import MOVES

ROOT = Path(__file__).parents[1]
NOTICE = "Generated from the code by `make docs`. Do not edit it by hand."
TYPE_NAMES = {
    "str": "text",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "NoneType": "null",
    "datetime": "time",
    "AwareDatetime": "time with offset",
    "JsonValue": "JSON",
    "Any": "JSON",
}
BOUNDS = {
    "ge": "at least {:,}",
    "gt": "over {:,}",
    "le": "at most {:,}",
    "max_length": "length at most {:,}",
    "pattern": "matching `{}`",
}
SHARED_OPTIONS = {
    "--workspace",
    "--json",
    "--data",
    "--database-url",
    "--config",
    "--url",
    "--token",
}

Model = type[BaseModel]

# Reading the source


@functools.cache
def docstrings(owner: Any) -> dict[str, str]:
    """Maps each name that a module or a class assigns to the docstring below it."""
    body = ast.parse(inspect.getsource(owner)).body
    found = {}
    for statement, below in pairwise(body if inspect.ismodule(owner) else body[0].body):
        match statement, below:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = one_line(text)
    return found


def field_docstring(model: Model, name: str) -> str:
    for owner in model.__mro__:
        if name in inspect.get_annotations(owner):
            return docstrings(owner).get(name, "")
    return ""


def client_methods(constant: str) -> list[str]:
    """Names the client's methods that use an operation's constant."""
    methods = inspect.getmembers(memhost.WorkspaceClient, inspect.isfunction)
    return [
        name
        for name, method in methods
        if not name.startswith("_") and constant in inspect.unwrap(method).__code__.co_names
    ]


# Markdown


def one_line(text: str | None) -> str:
    return " ".join((text or "").replace("\b", "").split())


def prose(text: str | None) -> str:
    """Escapes what Markdown would take for emphasis or a tag, except in code spans."""
    return re.sub(r"`[^`]*`|([*<])", lambda m: rf"\{m[1]}" if m[1] else m[0], one_line(text))


def quoted(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def cell(text: str) -> str:
    return text.replace("|", r"\|")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in lines)


def page(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", f"*{NOTICE}*", *filter(None, parts)]) + "\n"


# Types and fields


def is_model(annotation: Any) -> bool:
    return get_origin(annotation) is None and issubclass(type(annotation), type(BaseModel))


def model_name(model: Model) -> str:
    return model.__name__.replace("[", " of ").replace("]", "")


def models_in(annotation: Any) -> Iterator[Model]:
    if is_model(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def bounds(constraints: Iterable[Any]) -> Iterator[str]:
    for constraint in constraints:
        if isinstance(constraint, FieldInfo):
            yield from bounds(constraint.metadata)
            continue
        for name, wording in BOUNDS.items():
            if (bound := getattr(constraint, name, None)) is not None:
                yield wording.format(bound)


def type_text(annotation: Any, constraints: Iterable[Any] = ()) -> str:
    """Describes a type in words, with its limits and a link to each model in it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_text(arguments[0], [*arguments[1:], *constraints])
    items = ""
    if origin is Literal:
        text = quoted(arguments)
    elif origin in (Union, types.UnionType):
        text = " or ".join(map(type_text, arguments))
    elif origin is dict:
        text, items = "map", f" to {type_text(arguments[1])}"
    elif origin:
        text, items = "list", f" of {type_text(arguments[0])}"
    elif is_model(annotation):
        name = model_name(annotation)
        text = f"[{name}](#{name.lower().replace(' ', '-')})"
    elif isinstance(annotation, enum.EnumType):
        text = quoted(annotation)
    else:
        text = TYPE_NAMES.get(annotation.__name__, annotation.__name__)
    limits = ", ".join(bounds(constraints))
    return f"{text} ({limits}){items}" if limits else text + items


def default_text(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if default is None or isinstance(default, BaseModel) else f"`{json.dumps(default)}`"


def field_table(model: Model, *, defaults: bool = True) -> str:
    rows = [["Field", "Type", "Default", "Notes"]]
    for name, field in model.model_fields.items():
        kind = type_text(field.annotation, field.metadata)
        rows.append([f"`{name}`", kind, default_text(field), field_docstring(model, name)])
    if not defaults:
        rows = [[name, kind, notes] for name, kind, _, notes in rows]
    return table(rows[0], rows[1:]) if model.model_fields else ""


def with_nested(models: Iterable[Model]) -> set[Model]:
    found, waiting = set(), list(models)
    while waiting:
        if (model := waiting.pop()) not in found:
            found.add(model)
            waiting += [m for f in model.model_fields.values() for m in models_in(f.annotation)]
    return found


# Operations


def declared_operations() -> Iterator[tuple[Any, str, str]]:
    """Yields each operation of the table, with its constant's name and its docstring."""
    for found in pkgutil.iter_modules(operations.__path__, f"{operations.__name__}."):
        module = importlib.import_module(found.name)
        for constant, value in vars(module).items():
            if isinstance(value, operations.Operation) and value.name in operations.OPERATIONS:
                yield value, constant, docstrings(module).get(constant, "")


def operation_sections() -> Iterator[str]:
    declared = sorted(declared_operations(), key=lambda found: found[0].name)
    for operation, constant, docstring in declared:
        needs = " or ".join(f"`{name}`" for name in operation.any_of) or "none"
        yield f"### {operation.name}"
        yield docstring
        yield (
            f"Permission: {needs}. Client: {quoted(client_methods(constant)) or '`call`'}. "
            f"Reply: {type_text(operation.reply)}."
        )
        yield field_table(operation.request)


def type_sections() -> Iterator[str]:
    every = operations.OPERATIONS.values()
    fields = [field for operation in every for field in operation.request.model_fields.values()]
    sent = with_nested(model for field in fields for model in models_in(field.annotation))
    for model in sorted(sent | with_nested(o.reply for o in every), key=model_name):
        yield f"### {model_name(model)}"
        yield one_line(model.__doc__)
        yield field_table(model, defaults=model in sent)


def error_row(code: memhost.Code) -> list[str]:
    retryable = memhost.MemhostError(code, "").retryable
    return [f"`{code}`", str(STATUS.get(code, "")), "yes" if retryable else ""]


def tool_row(tool: Any) -> list[str]:
    needed = [operation for operation in (tool.operation, tool.also_needs) if operation]
    return [
        f"`{tool.name}`",
        quoted(sorted({o.alternative or o.permission for o in needed})),
        tool.description,
    ]


def operations_page() -> str:
    return page(
        "Operations",
        [
            "[Calls](calls.md) has the rules that all operations share. This page lists "
            "[requests](#requests), [types](#types), [error codes](#error-codes), "
            "[tools](#tools), [ticket states](#ticket-states) and "
            "[rejected candidates](#rejected-candidates).",
            "## Requests",
            *operation_sections(),
            "## Types",
            *type_sections(),
            "## Error codes",
            "A gateway answers 500 for a code that has no status here.",
            table(["Code", "HTTP status", "Retryable"], map(error_row, memhost.Code)),
            "## Tools",
            table(["Tool", "Needs", "Description"], map(tool_row, [*CATALOGUE, RECORD_TURN])),
            "## Ticket states",
            table(["From", "To"], ([f"`{state}`", quoted(to)] for state, to in MOVES.items())),
            "## Rejected candidates",
            table(["Code", "Reason"], ([f"`{code}`", why] for code, why in REASONS.items())),
        ],
    )


# Commands


def commands(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from commands(click.Context(group.get_command(context, name), context, name))


def option_rows(context: click.Context) -> Iterator[tuple[str, list[str]]]:
    """Yields each option's long name and its row."""
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            yield max(option.opts, key=len), [f"`{record[0]}`", prose(record[1])]


def commands_page() -> str:
    every = list(commands(click.Context(cli.main, info_name="memhost", show_default=True)))
    ingest = next(context for context in every if context.command_path == "memhost ingest")
    shared = {name: row for name, row in option_rows(ingest) if name in SHARED_OPTIONS}
    parts = ["## Shared options", table(["Option", "Meaning"], shared.values())]
    for context in every:
        rows = list(option_rows(context))
        own = [row for name, row in rows if row != shared.get(name)]
        taken = [name for name, row in rows if row == shared.get(name)]
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        parts += [f"## {context.command_path}", f"`{usage}`"]
        parts += map(prose, inspect.cleandoc(context.command.help or "").split("\n\n"))
        parts.append(table(["Option", "Meaning"], own) if own else "")
        parts.append(f"Shared options: {quoted(taken)}." if taken else "")
    return page("Commands", parts)


# Settings


def sections() -> Iterator[tuple[str, str, Model]]:
    for name, field in memhost.Config.model_fields.items():
        yield name, field_docstring(memhost.Config, name), next(models_in(field.annotation))


def settings_page() -> str:
    parts = [
        one_line(memhost.Config.__doc__),
        "[config/memhost.toml](../../config/memhost.toml) has the same settings, ready to copy.",
    ]
    for name, docstring, model in sections():
        parts += [f"## {name}", docstring, one_line(model.__doc__), field_table(model)]
        for inner in sorted(with_nested([model]) - {model}, key=model_name):
            parts += [f"### {model_name(inner)}", field_table(inner)]
    return page("Settings", parts)


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")


def example_configuration() -> str:
    lines = [*comment(NOTICE), *comment(one_line(memhost.Config.__doc__))]
    for section, docstring, model in sections():
        value = getattr(memhost.Config(), section)
        # An optional section is commented out, because its presence turns its feature on.
        lines += ["", *comment(docstring), f"# [{section}]" if value is None else f"[{section}]"]
        if isinstance(value, dict):
            continue
        for name, field in model.model_fields.items():
            default = "..." if field.default is None else json.dumps(field.default)
            lines += comment(field_docstring(model, name))
            lines.append(f"{'# ' if value is None else ''}{name} = {default}")
    return "\n".join(lines) + "\n"


GENERATED = {
    "docs/reference/operations.md": operations_page,
    "docs/reference/commands.md": commands_page,
    "docs/reference/settings.md": settings_page,
    "config/memhost.toml": example_configuration,
}

if __name__ == "__main__":
    for path, generate in GENERATED.items():
        (ROOT / path).write_text(generate(), encoding="utf-8")
