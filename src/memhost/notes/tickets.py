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
from typing import Any, NamedTuple

from memhost.notes.front_matter import Note, body_offset, normalize, parse_note
from memhost.redaction.redactor import Redacted, Redactor
from memhost.redaction.rules.private import PrivateFilter
from memhost.types.base import clean

RELATIONS_KEY = "ticket_relations"
TARGETS_KEY = "ticket_targets"
"""Repeats the relations' targets as a plain list, because facets can index only that."""

_RESOLUTION = "\n<!-- resolution -->\n"
_OPENING = re.compile(r"^<!-- event: (\S+)(.*)-->[ \t]*$", re.MULTILINE)
_BEFORE_OPENING = re.compile(r"\n(?=<!-- event: \S.*-->[ \t]*$)", re.MULTILINE)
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


class Parts(NamedTuple):
    """A ticket's content as it is written. Joining the parts gives the content back."""

    front_matter: str
    body: str
    """The description and the events."""
    resolution: str


def parse_ticket(content: str) -> TicketNote:
    """Parse normalized content. Raises `lint_failed` only if the front matter cannot be read."""
    parts = split_ticket(content)
    note = parse_note(parts.front_matter)
    front_matter, relations = dict(note.front_matter), note.front_matter.get(RELATIONS_KEY)
    if isinstance(relations, list) and relations and all(map(_is_relation, relations)):
        del front_matter[RELATIONS_KEY]
        front_matter.pop(TARGETS_KEY, None)
    else:
        relations = []
    description, written = split_events(parts.body)
    events, resolution = tuple(map(parse_event, written)), parse_resolution(parts.resolution)
    return TicketNote(front_matter, description, events, resolution, tuple(relations))


def parse_front_matter(content: str) -> TicketNote:
    """Parse only the front matter and the relations, however long the ticket is."""
    return parse_ticket(content[: body_offset(content)])


def split_ticket(content: str) -> Parts:
    """Cut any record's content into its parts, without parsing them."""
    start = body_offset(content)
    end = content.find(_RESOLUTION, start)
    end = len(content) if end < 0 else end
    return Parts(content[:start], content[start:end], content[end:])


def split_events(body: str) -> tuple[str, list[str]]:
    """Return the description, and each event as it is written."""
    before, *events = _BEFORE_OPENING.split(f"\n{body}")
    return _unescaped(before[1:]), events


def blocks(body: str, size: int) -> list[str]:
    """Cut a body before an event after each `size` characters. Appending changes only the last."""
    cut, start = [], 0
    while opening := _BEFORE_OPENING.search(body, start + size):
        cut.append(body[start : opening.start()])
        start = opening.end()
    return [*cut, body[start:]]


def parse_event(written: str) -> Event:
    line, _, text = written.partition("\n")
    opening = _OPENING.match(line)
    assert opening
    return Event(opening[1], _attributes(opening[2]), _text(f"\n{text}"))


def parse_resolution(written: str) -> str | None:
    return _unescaped(written.removeprefix(_RESOLUTION)) if written else None


def parse_thread(text: str) -> tuple[Event, ...]:
    """Parse a `thread.md`. Text before the first event becomes an event of kind `note`."""
    preamble, *written = _BEFORE_OPENING.split(f"\n{normalize(text)}")
    events = tuple(map(parse_event, written))
    return (Event("note", {}, _text(preamble[1:])), *events) if preamble.strip() else events


def render_thread(events: Iterable[Event]) -> str:
    return "\n".join(f"{_opening(event)}\n\n{_escaped(event.text)}\n\n---\n" for event in events)


def sections(content: str) -> list[str]:
    """Split a ticket into its texts and markers. Joining them gives the content back."""
    return _BETWEEN.split(content)


def _is_relation(value: Any) -> bool:
    return isinstance(value, dict) and {"kind", "target"} <= value.keys()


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
    return _ESCAPED.sub(r"\1\2", text) if "\\<!--" in text else text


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
