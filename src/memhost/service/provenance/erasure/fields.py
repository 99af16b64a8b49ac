"""Text in stored JSON and in front matter, told apart from the structure that holds it."""

import json
from collections.abc import Callable, Iterator
from typing import Any, get_args

from memhost.notes.front_matter import Note
from memhost.notes.lint import replacement_of
from memhost.notes.tickets import RELATIONS_KEY, TARGETS_KEY
from memhost.text.loose_match import ERASED, LooseMatcher
from memhost.types.project import MOVES
from memhost.types.records import Status

OWN = frozenset(
    {"role", "kind", "trigger", "action", "origin", "outcome", "workspace_id"}
    | {"observation_id", "correlation_id", "lease_id", "claim_id", "run_id", "withdrawn_by"}
    | {"observed_at", "claimed_at", "created_at", "updated_at", "expires_at"}
)
"""Fields and columns whose values memhost chooses. A match in one is chance, and must stay."""

_OWN_KEYS: tuple[str, ...] = ("title", "type", "tags", "status", "replaced_by", "pinned")
_OWN_KEYS += ("state", "linked_tickets", RELATIONS_KEY, TARGETS_KEY)
_PROSE = ("text", "call", "result", "quote")
_NAME_CHARACTERS = 200


def texts_in(stored: str) -> Iterator[str]:
    """What people and agents wrote in a JSON object. Anything else is one text."""
    try:
        values = [json.loads(stored)] if stored.startswith("{") else [stored]
    except (ValueError, RecursionError):
        values = [stored]
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += [item for key, item in value.items() if key not in OWN]
        elif isinstance(value, list):
            values += value
        elif isinstance(value, str):
            yield value


def holds(wording: LooseMatcher, stored: str, *, fragments: bool = False) -> bool:
    return any(wording.without(text, fragments=fragments) != text for text in texts_in(stored))


def name_without(wording: LooseMatcher, name: str) -> str:
    """The mark may be longer than the text, and a name that is too long cannot be read back."""
    return wording.without(name)[: max(len(name), _NAME_CHARACTERS)]


def json_without(wording: LooseMatcher, stored: str, *, fragments: bool = False) -> str:
    def visit(value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, field) for item in value]
        if not isinstance(value, str) or field in OWN:
            return value
        if field in _PROSE:
            return wording.without(value, fragments=fragments)
        return name_without(wording, value)

    return json.dumps(visit(json.loads(stored), ""), ensure_ascii=False, separators=(",", ":"))


def note_without(wording: LooseMatcher, note: Note, *, fragments: bool = False) -> Note:
    def without(text: str) -> str:
        return wording.without(text, fragments=fragments)

    front_matter = {}
    for key, value in note.front_matter.items():
        name = key if key in _OWN_KEYS else _yaml_without(without, key)
        front_matter[name] = value if _is_structure(note, key) else _yaml_without(without, value)
    return _without_across_fields(wording, Note(front_matter, without(note.body)))


def _is_structure(note: Note, key: object) -> bool:
    """A link changes with the slug that it names."""
    if key == "status":
        return (note.text("status") or "").lower() in get_args(Status)
    if key == "state":
        return note.text("state") in MOVES
    return key == "replaced_by" and bool(replacement_of(note))


def _without_across_fields(wording: LooseMatcher, note: Note) -> Note:
    """Text such as "pin: 4471" is in no one key or value. Each value that it touches goes."""
    if not note.front_matter or not wording.is_in(rendered := note.render()):
        return note
    intact = set(wording.without(rendered).split("\n"))
    touched = [
        key
        for key, value in note.front_matter.items()
        if not _is_structure(note, key) and not wording.is_in(str(key))
        if not intact.issuperset(Note({key: value}, "").render().split("\n")[1:-2])
    ]
    body = "\n".join(
        line if line in intact or not line else ERASED for line in note.body.split("\n")
    )
    return Note(note.front_matter | dict.fromkeys(touched, ERASED), body)


def _yaml_without(without: Callable[[str], str], value: Any) -> Any:
    """Here keys, numbers and dates are the writer's too."""
    if isinstance(value, dict):
        return dict(_yaml_without(without, [list(pair) for pair in value.items()]))
    if isinstance(value, list):
        return [_yaml_without(without, item) for item in value]
    erased = without(str(value))
    return value if erased == str(value) or isinstance(value, bool | None) else erased
