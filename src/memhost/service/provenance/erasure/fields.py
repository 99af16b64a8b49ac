"""Find and erase text in stored JSON and front matter, leaving the structure intact."""

import json
from collections.abc import Callable, Iterator
from typing import Any, get_args

from memhost.notes.authority import OWNER_KEYS, PROPOSAL_KEYS, proposal_reason
from memhost.notes.front_matter import Note
from memhost.notes.lint import replacement_of
from memhost.notes.tickets import RELATIONS_KEY, TARGETS_KEY
from memhost.text.loose_match import ERASED, LooseMatcher
from memhost.types.project import MOVES
from memhost.types.records import Status

GENERATED = frozenset(
    {"role", "kind", "trigger", "action", "origin", "outcome", "workspace_id"}
    | {"observation_id", "correlation_id", "lease_id", "claim_id", "run_id", "withdrawn_by"}
    | {"host_id", "ask_id", "reply_to"}
    | {"observed_at", "claimed_at", "created_at", "updated_at", "expires_at"}
)
"""Fields and columns whose values memhost chooses. A match in one is a coincidence and stays."""

_RESERVED_KEYS: tuple[str, ...] = ("title", "type", "tags", "status", "replaced_by", "pinned")
_RESERVED_KEYS += (*PROPOSAL_KEYS, *OWNER_KEYS, "locked")
_RESERVED_KEYS += ("state", "linked_tickets", RELATIONS_KEY, TARGETS_KEY)
_PROSE = ("text", "call", "result", "quote")
_NAME_CHARACTERS = 200


def texts_in(stored: str) -> Iterator[str]:
    """Yield what people and agents wrote in a JSON object. Any other value is one text."""
    try:
        values = [json.loads(stored)] if stored.startswith("{") else [stored]
    except (ValueError, RecursionError):
        values = [stored]
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += [item for key, item in value.items() if key not in GENERATED]
        elif isinstance(value, list):
            values += value
        elif isinstance(value, str):
            yield value


def holds(matcher: LooseMatcher, stored: str, *, fragments: bool = False) -> bool:
    return any(matcher.without(text, fragments=fragments) != text for text in texts_in(stored))


def name_without(matcher: LooseMatcher, name: str) -> str:
    """Erase from a name, and truncate it: the marker may make it too long to read back."""
    return matcher.without(name)[: max(len(name), _NAME_CHARACTERS)]


def json_without(matcher: LooseMatcher, stored: str, *, fragments: bool = False) -> str:
    def visit(value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, field) for item in value]
        if not isinstance(value, str) or field in GENERATED:
            return value
        if field in _PROSE:
            return matcher.without(value, fragments=fragments)
        return name_without(matcher, value)

    return json.dumps(visit(json.loads(stored), ""), ensure_ascii=False, separators=(",", ":"))


def note_without(matcher: LooseMatcher, note: Note, *, fragments: bool = False) -> Note:
    def without(text: str) -> str:
        return matcher.without(text, fragments=fragments)

    front_matter = {}
    for key, value in note.front_matter.items():
        name = key if key in _RESERVED_KEYS else _yaml_without(without, key)
        front_matter[name] = value if _is_structure(note, key) else _yaml_without(without, value)
    return _without_across_fields(matcher, Note(front_matter, without(note.body)))


def _is_structure(note: Note, key: object) -> bool:
    """Return whether to leave a key's value. A link is updated when its slug is renamed."""
    if key == "status":
        return (note.text("status") or "").lower() in get_args(Status)
    if key == "proposal":
        return bool(proposal_reason(note))
    if key == "state":
        return note.text("state") in MOVES
    return key == "replaced_by" and bool(replacement_of(note))


def _without_across_fields(matcher: LooseMatcher, note: Note) -> Note:
    """Erase every value touched by text that spans a key and a value, such as "pin: 4471"."""
    if not note.front_matter or not matcher.is_in(rendered := note.render()):
        return note
    intact = set(matcher.without(rendered).split("\n"))
    touched = [
        key
        for key, value in note.front_matter.items()
        if not _is_structure(note, key) and not matcher.is_in(str(key))
        if not intact.issuperset(Note({key: value}, "").render().split("\n")[1:-2])
    ]
    lines = [line if line in intact or not line else ERASED for line in note.body.split("\n")]
    return Note(note.front_matter | dict.fromkeys(touched, ERASED), "\n".join(lines))


def _yaml_without(without: Callable[[str], str], value: Any) -> Any:
    """Erase from a YAML value. Its keys, numbers and dates are the writer's text too."""
    if isinstance(value, dict):
        return dict(_yaml_without(without, [list(pair) for pair in value.items()]))
    if isinstance(value, list):
        return [_yaml_without(without, item) for item in value]
    erased = without(str(value))
    return value if erased == str(value) or isinstance(value, bool | None) else erased
