"""Parse and render a ticket's record content, and its events as a `thread.md`.

The content is the front matter, the description, the events and the resolution, in that order. A
marker at the start of a line opens each event and the resolution. Text that looks like a marker is
escaped with a backslash on writing and unescaped on reading, so it cannot forge one.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from memhost.notes.front_matter import Note, normalize, parse_note
from memhost.redaction.redactor import Redacted, Redactor
from memhost.redaction.rules.private import PrivateFilter
from memhost.types.base import clean

RELATIONS_KEY = "ticket_relations"
TARGETS_KEY = "ticket_targets"
"""Repeats the relations' targets as a plain list, because facets can index only that."""

_RESOLUTION = "\n<!-- resolution -->\n"
_OPENING = re.compile(r"^<!-- event: (\S+)(.*)-->[ \t]*$", re.MULTILINE)
_BETWEEN = re.compile(r"((?:\n\n---\n)?\n<!-- (?:event: .*|resolution )-->\n|\n\n---\n\Z)")
# Match after a lone CR too: programs that read an exported file treat it as a line end.
_LOOKALIKE = r"(?<![^\r\n])([ \t\ufeff]*){}(\\*<!--[ \t]*(?:event:|resolution))"
_TO_ESCAPE, _ESCAPED = re.compile(_LOOKALIKE.format("")), re.compile(_LOOKALIKE.format(r"\\"))
_ATTRIBUTE = re.compile(r' ([\w.-]+): ("(?:[^"\\]|\\.)*+"(?= |$)|.*?(?= [\w.-]+: |$))')
_BARE = re.compile(r"(?!.*--)[\w.:+@/-]*\w")


@dataclass(frozen=True)
class Event:
    kind: str
    attributes: dict[str, str] = field(default_factory=dict)
    """`author`, `at` and any others, in the order in which they are written."""
    text: str = ""


@dataclass(frozen=True)
class TicketNote:
    front_matter: dict[Any, Any]
    description: str = ""
    events: tuple[Event, ...] = ()
    resolution: str | None = None
    relations: tuple[dict[str, Any], ...] = ()
    """Each has `kind` and `target`, and may have more, such as `note`, `author` and `at`."""

    def render(self) -> str:
        body = _escaped(self.description)
        if self.events:
            body += f"\n{render_thread(self.events)}"
        if self.resolution is not None:
            body += _RESOLUTION + _escaped(self.resolution)
        targets = list(dict.fromkeys(str(relation["target"]) for relation in self.relations))
        links = {RELATIONS_KEY: list(self.relations), TARGETS_KEY: targets} if targets else {}
        return Note(self.front_matter | links, body).render()


def parse_ticket(content: str) -> TicketNote:
    """Parse normalized content. Raises `lint_failed` only if the front matter cannot be read."""
    note = parse_note(content)
    front_matter, relations = dict(note.front_matter), note.front_matter.get(RELATIONS_KEY)
    if isinstance(relations, list) and relations and all(map(_is_relation, relations)):
        del front_matter[RELATIONS_KEY]
        front_matter.pop(TARGETS_KEY, None)
    else:
        relations = []
    body, resolved, resolution = note.body.partition(_RESOLUTION)
    description, events = _split(body)
    return TicketNote(
        front_matter,
        _unescaped(description.removesuffix("\n") if events else description),
        events,
        _unescaped(resolution) if resolved else None,
        tuple(relations),
    )


def parse_thread(text: str) -> tuple[Event, ...]:
    """Parse a `thread.md`. Text before the first event becomes an event of kind `note`."""
    preamble, events = _split(normalize(text))
    return (Event("note", {}, _text(preamble)), *events) if preamble.strip() else events


def render_thread(events: Iterable[Event]) -> str:
    return "\n".join(f"{_opening(event)}\n\n{_escaped(event.text)}\n\n---\n" for event in events)


def sections(content: str) -> list[str]:
    """Split a ticket into its texts and markers. Joining them gives the content back."""
    return _BETWEEN.split(content)


def _is_relation(value: Any) -> bool:
    return isinstance(value, dict) and {"kind", "target"} <= value.keys()


def _split(text: str) -> tuple[str, tuple[Event, ...]]:
    before, *parts = _OPENING.split(text)
    return before, tuple(
        Event(kind, _attributes(attributes), _text(rest))
        for kind, attributes, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    )


def _text(written: str) -> str:
    """Return an event's text, without the blank line above it or the rule below."""
    text = written.rstrip("\n")
    if text.endswith("\n\n---"):
        text = text.removesuffix("\n\n---")
    return _unescaped(text.removeprefix("\n").removeprefix("\n"))


def _attributes(written: str) -> dict[str, str]:
    return {name: _unquoted(value) for name, value in _ATTRIBUTE.findall(written.rstrip())}


def _opening(event: Event) -> str:
    pairs = (f" {_word(name)}: {_quoted(value)}" for name, value in event.attributes.items())
    kind = event.kind if re.fullmatch(r"[^\s>]+", event.kind) else _word(event.kind)
    return f"<!-- event: {kind}{''.join(pairs)} -->"


def _word(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name) or "_"


def _quoted(value: str) -> str:
    if _BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False).replace(">", r"\u003e")


def _unquoted(value: str) -> str:
    if value.startswith('"'):
        with suppress(ValueError):
            return clean(json.loads(value))
    return value


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(r"\1\\\2", text)


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1\2", text)


class SectionRedactor(Redactor):
    """Redacts a ticket one section at a time.

    Otherwise a quote left open after `password=` would hide every event up to the next quote.
    """

    def __init__(self, whole: Redactor) -> None:
        vars(self).update(vars(whole))

    def redact(self, text: str) -> Redacted:
        pieces, private = [{"text": section} for section in sections(text)], PrivateFilter()
        count = sum(private.apply(piece, "text") for piece in pieces[::2])  # the rest are markers
        parts = list(map(super().redact, (piece["text"] for piece in pieces)))
        count += sum(part.count for part in parts)
        return Redacted("".join(part.text for part in parts), count)
