"""Reads and writes the block. It holds the base of the comparison, so no other state is needed.

Each line ends with a tag, which shows whether it was edited. A list of the tags closes the block,
and shows which lines were deleted. Blank lines separate the entries of both, because git takes
changes to adjacent lines for a conflict.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from memhost.interop.sync.lines import Tag, ends_with_tag, from_line, tags_in, to_line
from memhost.text.echo import BLOCK_BEGIN, BLOCK_END, LINE_TAG
from memhost.text.truncate import with_plain_spaces
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Kind

HEADINGS: dict[Kind, str] = {
    "request": "Standing requests",
    "decision": "Decisions",
    "pattern": "Lessons",
    "knowledge": "Facts",
}

_KIND_OF = {heading.lower(): kind for kind, heading in HEADINGS.items()}
_NOTE = "<!-- memhost: add, edit or delete items, then run `memhost sync` on this file. -->"
_SYNCED = "<!-- memhost:synced (leave this list as it is)"
_MARKER = re.compile(r" {0,3}<!--\s*memhost:(begin|end)(?:\s+([\w-]+))?\s*-->\s*")
_CONFLICT = re.compile(r"<{7}(?:\s|\Z)|>{7} \S")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NEWLINE = re.compile(r"\r\n?|\n")
_DEEPEST = 100
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["inline", "reference"])
_CONTAINERS = ("bullet_list", "ordered_list", "list_item", "paragraph", "heading")


@dataclass(frozen=True)
class Line:
    kind: Kind
    text: str
    tag: Tag | None = None


@dataclass(frozen=True)
class Block:
    workspace_id: str | None = None
    lines: list[Line] = field(default_factory=list)
    synced: frozenset[Tag] = frozenset()
    """The tags of the lines that the last sync left."""


@dataclass(frozen=True)
class Document:
    """A file's block, if it has one, and the exact text around it."""

    before: str
    block: Block | None
    after: str
    newline: str

    def with_block(self, block: Block) -> str:
        return self.before + self.newline.join(_render(block)) + self.after


def parse(text: str) -> Document:
    """Split a file. Raises `invalid_request`, with a line's number, rather than guess."""
    bom = "\ufeff" * text.startswith("\ufeff")
    lines = _LINE.findall(text.removeprefix(bom))
    newline = next(iter(_NEWLINE.findall(text)), "\n")
    markers = _markers("".join(lines))
    if not markers:
        gap = newline * (not text.endswith(("\n", "\r"))) + newline if lines else ""
        if not _markers("".join([*lines, gap, BLOCK_END])):
            raise _error(len(lines) - 1, "the file ends inside a code fence; close it")
        return Document(text + gap, None, newline, newline)
    for (at, marker), expected in zip(markers, ("begin", "end", None), strict=False):
        if marker[1] != expected:
            problem = f"a file has one `{BLOCK_BEGIN} -->` and then one `{BLOCK_END}`"
            raise _error(at, f"this marker is out of place; {problem}")
    if len(markers) == 1:
        raise _error(markers[0][0], f"the block has no end; put `{BLOCK_END}` after it")
    (begin, marker), (end, _) = markers
    block = _read(marker[2], "".join(lines[begin + 1 : end]), begin + 1)
    after = lines[end][len(lines[end].rstrip("\r\n")) :] + "".join(lines[end + 1 :])
    return Document(bom + "".join(lines[:begin]), block, after, newline)


def _markers(text: str) -> list[tuple[int, re.Match[str]]]:
    """Return the markers with their line numbers. Those in a code fence are only examples."""
    fences = [token.map for token in _MARKDOWN.parse(text) if token.type == "fence"]
    fenced = {at for span in fences if span for at in range(*span)}
    markers: list[tuple[int, re.Match[str]]] = []
    for at, line in enumerate(_LINE.findall(text)):
        if at in fenced:
            continue
        # Outside the block, a row of `=` may underline a heading.
        if _CONFLICT.match(line) or (len(markers) == 1 and line.rstrip() == "=" * 7):
            raise _error(at, "resolve this merge conflict first")
        if marker := _MARKER.fullmatch(line):
            markers.append((at, marker))
    return markers


def _read(workspace_id: str | None, source: str, offset: int) -> Block:
    kind: Kind = "request"
    lines, synced, previous = list[Line](), set[Tag](), ""
    for token in _MARKDOWN.parse(with_plain_spaces(source)):
        at, content = offset + (token.map or [0])[0], token.content.strip()
        if token.type == "inline" and previous == "heading_open":
            if content.lower() not in _KIND_OF:
                raise _error(at, f"the block's headings are {', '.join(HEADINGS.values())}")
            kind = _KIND_OF[content.lower()]
        elif token.type == "inline":
            lines += (Line(kind, *from_line(item)) for item in _items(content))
        elif token.type == "html_block" and _is_own_comment(content):
            synced.update(tags_in(content))
            kind = "request"
        elif token.type == "html_block" and ends_with_tag(content) and not from_line(content)[0]:
            # The item's text was deleted, or wrapping has put the tag on a line of its own.
            if previous == "paragraph_close" and not lines[-1].tag:
                lines[-1] = Line(kind, lines[-1].text, from_line(content)[1])
        elif token.type.rpartition("_")[0] not in _CONTAINERS or token.level >= _DEEPEST - 2:
            raise _error(at, "the block holds only its headings and list items; move this out")
        previous = token.type
    return Block(workspace_id, [line for line in lines if line.text], frozenset(synced))


def _is_own_comment(html: str) -> bool:
    """Return whether it is a comment that a sync wrote, with nothing typed into it."""
    return " ".join(re.sub(LINE_TAG, "", html).split()) in (_NOTE, f"{_SYNCED} -->")


def _items(paragraph: str) -> Iterator[str]:
    """Split a paragraph after each tag, since a line may be typed below one without a bullet."""
    item = ""
    for line in paragraph.split("\n"):
        item += f" {line}"
        if ends_with_tag(line.rstrip()):
            yield item
            item = ""
    if item:
        yield item


def _render(block: Block) -> list[str]:
    out = [f"{BLOCK_BEGIN} {block.workspace_id} -->", _NOTE, ""]
    for kind, heading in HEADINGS.items():
        out += [f"## {heading}", ""]
        for line in block.lines:
            if line.kind == kind:
                out += [f"- {to_line(line.text)}" + f" <!-- {line.tag} -->" * bool(line.tag), ""]
    out += [_SYNCED, ""]
    for tag in sorted(block.synced):
        out += [str(tag), ""]
    return [*out, "-->", BLOCK_END]


def _error(index: int, problem: str) -> MemhostError:
    return MemhostError(Code.INVALID_REQUEST, f"line {index + 1}: {problem}")
