"""The YAML block at the top of a record."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import yaml

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.values import clean

MAX_CHARACTERS = 32_000
MAX_DEPTH = 20

_BLOCK = re.compile(r"\A\s*^---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Note:
    front_matter: dict[Any, Any]
    body: str

    @property
    def metadata(self) -> dict[str, Any]:
        """The front matter with every scalar as text, so that `2026` and `"2026"` are alike."""
        return {_as_text(key) or "": _as_text(value) for key, value in self.front_matter.items()}

    def text(self, key: str) -> str | None:
        value = _as_text(self.front_matter.get(key))
        if isinstance(value, list):
            value = ", ".join(str(item) for item in value if item is not None)
        return None if value in (None, "None") else str(value).strip() or None

    @property
    def tags(self) -> list[str]:
        value = _as_text(self.front_matter.get("tags"))
        if isinstance(value, str) and value.startswith("["):
            with suppress(ValueError, RecursionError):
                value = _as_text(json.loads(value))
        items = value if isinstance(value, list) else [value]
        parts = (part for item in items if isinstance(item, str) for part in item.split(","))
        return [tag for part in parts if (tag := part.strip().lstrip("#"))]

    def with_values(self, values: Mapping[str, Any]) -> "Note":
        """Replace top-level keys whole; None removes one."""
        merged = self.front_matter | dict(values)
        kept = {k: v for k, v in merged.items() if v is not None or k not in values}
        return Note(kept, self.body)

    def render(self) -> str:
        if not self.front_matter:
            # An empty block keeps a body that starts with a rule from being read as front matter.
            return f"---\n---\n{self.body}" if _BLOCK.match(self.body) else self.body
        block = yaml.dump(
            self.front_matter, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**6
        )
        return f"---\n{block}---\n{self.body}"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def normalize(content: str) -> str:
    return content.removeprefix("\ufeff").replace("\r\n", "\n")


def parse_note(content: str) -> Note:
    """Split normalized content. Raises `lint_failed` when the front matter cannot be read."""
    block = _BLOCK.match(content)
    if not block:
        return Note({}, content)
    try:
        _check_bounds(block[1])
        values = yaml.load(block[1], yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = content.count("\n", 0, block.start(1)) + 1
        line += error.problem_mark.line if error.problem_mark else 0
        raise _unreadable(f"line {line}: {error.problem}; quote values that hold ':'") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets the errors of `int`, `date` and the like through.
        raise _unreadable(str(error)) from None
    if not isinstance(values, dict | None):
        raise _unreadable("it must be `key: value` lines")
    return Note(values or {}, content[block.end() :])


def _check_bounds(block: str) -> None:
    if len(block) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CHARACTERS} characters")
    depth = 0
    for event in yaml.parse(block, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("aliases are not supported; write the value out")


def _unreadable(cause: str) -> MemhostError:
    return MemhostError(Code.LINT_FAILED, f"the front matter cannot be read: {cause}")


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_as_text(key) or "": _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    # YAML's escapes can spell what the stores cannot hold.
    return None if value is None else clean(str(value))
