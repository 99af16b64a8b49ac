"""Parse Picoschema, `name?(array, description): type, description`, from front matter."""

import re
from dataclasses import dataclass, replace
from typing import Any

from memhost.notes.front_matter import Note, as_text
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.schemas import FieldSource, Mode

_MODIFIER = re.compile(r"\((array|enum|object) *(?:,(.*))?\)\Z", re.DOTALL)
_QUOTED_ENUM = re.compile(r"\[([^\]]*)\]\s*(?:,(.*))?", re.DOTALL)
_MODES: dict[str, Mode] = {"warn": "warn", "strict": "strict", "error": "strict"}
_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


@dataclass(frozen=True)
class Field:
    name: str
    source: FieldSource
    required: bool
    is_array: bool = False
    description: str = ""
    choices: tuple[str | bool, ...] = ()
    """An enum's values. YAML loses a boolean's spelling, so any spelling matches one."""
    children: tuple["Field", ...] = ()

    def allows(self, value: str) -> bool:
        return not self.choices or any(
            value.lower() in _BOOLEANS[choice] if isinstance(choice, bool) else value == choice
            for choice in self.choices
        )


@dataclass(frozen=True)
class Schema:
    entity: str
    fields: tuple[Field, ...]
    """Includes the rules for the front matter."""
    mode: Mode = "warn"
    version: str = "1"


def parse_schema(note: Note) -> Schema:
    """Parse a schema note. Raises `invalid_schema` with the cause."""
    if not (entity := note.text("entity")):
        raise _unusable("it needs an `entity`, which is the type of the notes that it describes")
    if not (fields := _fields(_map(note.front_matter, "schema"))):
        raise _unusable("it needs a `schema` with at least one `name: type` line")
    rules = _fields(_map(_map(note.front_matter, "settings"), "frontmatter"))
    fields += tuple(replace(rule, source="front_matter", children=()) for rule in rules)
    return Schema(entity, fields, _mode(note), note.text("version") or "1")


def inline_schema(note: Note, note_type: str) -> Schema | None:
    declared = note.front_matter.get("schema")
    return Schema(note_type, _fields(declared), _mode(note)) if isinstance(declared, dict) else None


def can_declare(name: str) -> bool:
    """Return False for a name that would be read as having a modifier, or as optional."""
    return not (name.endswith("?") or _MODIFIER.search(name) or _MODIFIER.search(f"{name})"))


def breaking_changes(old: Schema, new: Schema) -> list[str]:
    """List the changes that could fail a previously valid note, unless `version` was raised."""
    if _numbers(new.version) > _numbers(old.version):
        return []
    changes = ["it became strict"] if (old.mode, new.mode) == ("warn", "strict") else []
    earlier = {(field.source, field.name): field for field in old.fields}
    for field in new.fields:
        was = earlier.get((field.source, field.name), Field(field.name, field.source, False))
        if field.required and not was.required:
            changes.append(f"`{field.name}` is newly required")
        elif field.choices and not (was.choices and set(was.choices) <= set(field.choices)):
            changes.append(f"`{field.name}` allows fewer values")
    return changes


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,18}", version)]


def _map(parent: dict[Any, Any], key: str) -> dict[Any, Any]:
    if not isinstance(value := parent.get(key), dict | None):
        raise _unusable(f"`{key}` must hold indented `name: value` lines")
    return value or {}


def _mode(note: Note) -> Mode:
    mode = _map(note.front_matter, "settings").get("validation")
    if mode is not None and str(mode) not in _MODES:
        raise _unusable("`settings.validation` is one of warn, strict and error")
    return _MODES[mode or "warn"]


def _fields(declared: dict[Any, Any]) -> tuple[Field, ...]:
    return tuple(_field(as_text(key) or "", value) for key, value in declared.items())


def _field(key: str, value: Any) -> Field:
    modifier = about = ""
    if modified := _MODIFIER.search(key := key.strip()):
        key, modifier, about = key[: modified.start()].rstrip(), modified[1], modified[2] or ""
    if not (name := key.removesuffix("?").rstrip()):
        raise _unusable("a field has no name")
    field = Field(name, "fact", not key.endswith("?"), modifier == "array", about.strip())
    if isinstance(value, dict):
        return replace(field, children=_fields(value))
    declared, _, about = as_text(value).partition(",") if isinstance(value, str) else ("", "", "")
    if modifier == "enum":
        if isinstance(value, str) and (quoted := _QUOTED_ENUM.fullmatch(as_text(value).strip())):
            value, about = [item.strip(" \"'") for item in quoted[1].split(",")], quoted[2] or ""
        field = replace(field, choices=_choices(name, declared.strip() or value, value))
    elif modifier != "object" and declared.lstrip()[:1].isupper():
        field = replace(field, source="relation")
    return replace(field, description=field.description or about.strip())


def _choices(name: str, single: Any, listed: Any) -> tuple[str | bool, ...]:
    items = [i for i in (listed if isinstance(listed, list) else [single]) if i not in (None, "")]
    if not items:
        raise _unusable(f"the enum `{name}` needs its values, as in [open, closed]")
    return tuple(item if isinstance(item, bool) else str(as_text(item)) for item in items)


def _unusable(cause: str) -> MemhostError:
    return MemhostError(Code.INVALID_SCHEMA, f"the schema cannot be used: {cause}")
