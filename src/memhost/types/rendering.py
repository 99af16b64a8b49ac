"""A record's Markdown as a flat list of elements, from which a page is built without HTML."""

from typing import Literal

from memhost.types.base import Count, Value
from memhost.types.recall import Marks
from memhost.types.records import RecordName
from memhost.types.schemas import Linked


class RenderRequest(RecordName):
    revision: Count | None = None


class MarkdownToken(Value):
    """An element's start or end, an element without children, or with no tag, plain text."""

    tag: str = ""
    nesting: Literal[-1, 0, 1] = 0
    text: str = ""
    url: str | None = None
    """A link's `http`, `https` or `mailto` address. An image is given as a link."""
    record: Linked | None = None
    """The record that a link names. A link with neither leads nowhere."""
    start: int | None = None
    """An ordered list's first number."""


class Rendered(Marks):
    """A record's text. For a ticket, `body` is the description."""

    body: list[MarkdownToken]
    thread: list[list[MarkdownToken]]
    """The texts of a ticket's events."""
    resolution: list[MarkdownToken]
