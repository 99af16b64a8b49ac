"""Parse and render a record's YAML front matter."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import yaml

from memhost.notes.body import parse_body
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import FRONT_MATTER_CHARACTERS, Fact, Relation

MAX_CHARACTERS = FRONT_MATTER_CHARACTERS
MAX_DEPTH = 20
MAX_EXPANDED = 2 * MAX_CHARACTERS
"""The limit on characters plus values, with every alias expanded."""

_BLOCK = re.compile(r"\A\s*^---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# Most front matter is lines of `key: plain words`, for which PyYAML is ten times slower.
_PLAIN_KEY = re.compile("[a-z][a-z_]{0,60}")
_NOT_STRINGS = frozenset({"yes", "no", "true", "false", "on", "off", "null"})
# PyYAML lets the errors of `int`, `date` and the like through.
_CONVERSION_ERRORS = (ValueError, LookupError, AttributeError, TypeError, ArithmeticError)


@dataclass(frozen=True)
class Note:
    front_matter: dict[Any, Any]
    body: str

    @property
    def metadata(self) -> dict[str, Any]:
        """Return the front matter with scalars as text, so that `2026` and `"2026"` are equal."""
        return {as_text(key) or "": as_text(value) for key, value in self.front_matter.items()}

    def text(self, key: str) -> str | None:
        if key not in self.front_matter:
            return None
        value = as_text(self.front_matter[key])
        if isinstance(value, list):
            value = ", ".join(str(item) for item in value if item is not None)
        return None if value in (None, "None") else str(value).strip() or None

    @property
    def tags(self) -> list[str]:
        value = as_text(self.front_matter.get("tags"))
        if isinstance(value, str) and value.startswith("["):
            with suppress(ValueError, RecursionError):
                value = as_text(json.loads(value))
        items = value if isinstance(value, list) else [value]
        parts = (part for item in items if isinstance(item, str) for part in item.split(","))
        return [tag for part in parts if (tag := part.strip().lstrip("#").strip())]

    @property
    def aliases(self) -> list[str]:
        """Return the note's other names. A text with commas may be one name or several."""
        names: list[Any] = []
        for key, written in self.front_matter.items():
            if str(key).lower() in ("aliases", "alias"):
                value = as_text(written)
                if isinstance(value, str):
                    names += [value, *value.split(",")]
                elif isinstance(value, list):
                    names += value
        stripped = (name.strip() for name in names if isinstance(name, str))
        return list(dict.fromkeys(filter(None, stripped)))

    @cached_property
    def _parsed_body(self) -> tuple[list[Fact], list[Relation]]:
        return parse_body(self.body)

    @property
    def facts(self) -> list[Fact]:
        return self._parsed_body[0]

    @property
    def relations(self) -> list[Relation]:
        return self._parsed_body[1] if "[[" in self.body else []

    def time(self, key: str) -> datetime | None:
        """Parse a time, which is naive if it has no offset. Raises `lint_failed` if invalid."""
        try:
            return datetime.fromisoformat(text) if (text := self.text(key)) else None
        except ValueError:
            message = f"`{key}` must be an ISO 8601 time, such as 2026-03-01T09:30:00Z"
            raise MemhostError(Code.LINT_FAILED, message) from None

    def check_times(self) -> None:
        for key in ("created", "modified"):
            self.time(key)

    def with_values(self, values: Mapping[str, Any]) -> "Note":
        """Replace top-level keys whole; None removes one."""
        merged = self.front_matter | dict(values)
        kept = {k: v for k, v in merged.items() if v is not None or k not in values}
        return Note(kept, self.body)

    def render(self) -> str:
        if not self.front_matter:
            # An empty block keeps a body that starts with a rule from being read as front matter.
            return f"---\n---\n{self.body}" if _BLOCK.match(self.body) else self.body
        if all(_is_plain(key, value) for key, value in self.front_matter.items()):
            block = "".join(f"{key}: {value}\n" for key, value in self.front_matter.items())
        elif "\\" in (block := _dump(self.front_matter, _FastDumper)):
            # libyaml writes emoji as escapes, which nobody can read.
            block = _dump(self.front_matter, _Dumper)
        return f"---\n{block}---\n{self.body}"


def _is_plain(key: object, value: object) -> bool:
    """Return whether YAML is sure to read and write both as strings, without quotes."""
    return (
        type(key) is str
        and type(value) is str
        and _PLAIN_KEY.fullmatch(key) is not None
        and value[:1].isalpha()
        and value.isprintable()
        and not (": " in value or " #" in value or value.endswith((":", " ")))
        and _NOT_STRINGS.isdisjoint((key, value.lower()))
    )


class _Loader(yaml.CSafeLoader):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Read keys as strings, even one such as `on` that YAML would take for a boolean."""
        super().flatten_mapping(node)
        for key, _ in node.value:
            if key.tag in ("tag:yaml.org,2002:bool", "tag:yaml.org,2002:null"):
                key.tag = "tag:yaml.org,2002:str"


class _Representer(yaml.representer.SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _string(representer: Any, text: str) -> Any:
    # PyYAML would write this line break bare, and read it back as a space.
    style = '"' if "\x85" in text else None
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _string)


class _Dumper(yaml.SafeDumper, _Representer): ...


class _FastDumper(yaml.CSafeDumper, _Representer): ...


def _dump(values: dict[Any, Any], dumper: Any) -> str:
    return yaml.dump(values, Dumper=dumper, allow_unicode=True, sort_keys=False, width=10**6)


class _VerbatimNumber:
    """A number that keeps its spelling: YAML reads `01234` as 668, and `10:30` as 630."""

    tag: str
    text: str


class _Int(_VerbatimNumber, int): ...


class _Float(_VerbatimNumber, float): ...


def _scalar(loader: _Loader, node: Any) -> str:
    return str(loader.construct_scalar(node))


def _number(loader: _Loader, node: Any) -> _VerbatimNumber:
    is_int = node.tag.endswith("int")
    read = loader.construct_yaml_int if is_int else loader.construct_yaml_float
    number: _VerbatimNumber = (_Int if is_int else _Float)(read(node))
    number.tag, number.text = node.tag, _scalar(loader, node)
    str(number)  # fails for thousands of digits, so do it where errors are caught
    return number


_Loader.add_constructor("tag:yaml.org,2002:int", _number)
_Loader.add_constructor("tag:yaml.org,2002:float", _number)
_Loader.add_constructor("tag:yaml.org,2002:value", _scalar)  # a lone `=`
_Representer.add_multi_representer(_VerbatimNumber, lambda _, n: yaml.ScalarNode(n.tag, n.text))


def normalize(content: str) -> str:
    return content.replace("\0", "").removeprefix("\ufeff").replace("\r\n", "\n")


def body_offset(content: str) -> int:
    """Return where the body starts, without parsing the front matter."""
    block = _BLOCK.match(content)
    return block.end() if block else 0


def parse_note(content: str) -> Note:
    """Split normalized content. Raises `lint_failed` when the front matter cannot be read."""
    block = _BLOCK.match(content)
    if not block:
        return Note({}, content)
    try:
        _check_bounds(block[1])
        values = _plain_values(block[1]) or yaml.load(block[1], _Loader)
    except yaml.MarkedYAMLError as error:
        line = content.count("\n", 0, block.start(1)) + 1
        line += error.problem_mark.line if error.problem_mark else 0
        raise _unreadable(f"line {line}: {error.problem}; quote values that hold ':'") from None
    except (yaml.YAMLError, *_CONVERSION_ERRORS) as error:
        raise _unreadable(str(error)) from None
    if not isinstance(values, dict | None):
        raise _unreadable("it must be `key: value` lines")
    return Note(values or {}, content[block.end() :])


def _plain_values(block: str) -> dict[str, str] | None:
    pairs = [line.partition(": ")[::2] for line in block.removesuffix("\n").split("\n")]
    return dict(pairs) if all(_is_plain(*pair) for pair in pairs) else None


def _check_bounds(block: str) -> None:
    if len(block) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CHARACTERS} characters")
    # Skip the slow check when safe: an alias needs `*`, and each nesting level one of `[{-?:`.
    if "*" in block or sum(map(block.count, "[{-?:")) >= MAX_DEPTH // 2:
        _check_extent(block)


def _check_extent(block: str) -> None:
    # Measure sizes and depths with aliases expanded, as `render` would write them.
    anchored: dict[str | None, tuple[int, int]] = {}
    inside = [_Extent(None)]
    for event in yaml.parse(block, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            inside.append(_Extent(event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = inside.pop()
            anchored[ended.anchor] = inside[-1].add(ended.size + 1, ended.depth + 1)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = inside[-1].add(len(event.value) + 1, 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise ValueError("an alias must come after the whole value that it names")
            inside[-1].add(*anchored[event.anchor])
        if len(inside) - 1 + inside[-1].depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if inside[-1].size > MAX_EXPANDED:
            raise ValueError(f"its aliases expand to more than {MAX_EXPANDED} characters")


@dataclass
class _Extent:
    """The size and depth of a list or map so far."""

    anchor: str | None
    size: int = 0
    depth: int = 0

    def add(self, size: int, depth: int) -> tuple[int, int]:
        self.size, self.depth = self.size + size, max(self.depth, depth)
        return size, depth


def _unreadable(cause: str) -> MemhostError:
    return MemhostError(Code.LINT_FAILED, f"the front matter cannot be read: {cause}")


def as_text(value: Any) -> Any:
    if type(value) is str:
        return clean(value)
    if isinstance(value, dict):
        return {as_text(key) or "": as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):  # `!!omap` and `!!pairs` give tuples
        return [as_text(item) for item in value]
    if isinstance(value, set):
        return sorted(map(as_text, value), key=str)
    if isinstance(value, date):
        return value.isoformat()
    # YAML escapes can produce characters that the stores cannot hold.
    return None if value is None else clean(str(value))
