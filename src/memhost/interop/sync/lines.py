"""Turns a record's text into one line of Markdown and back, and compares such lines."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from markdown_it import MarkdownIt

from memhost.text.echo import LINE_TAG
from memhost.text.tags import escape_tags, unescape_tags
from memhost.types.base import digest

_INLINE = MarkdownIt("commonmark", {"html": False}).disable("autolink")
_CODE = r"(?<!`)(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`)"
_ESCAPE = r"\\[!-/:-@\[-`{-~]"
# Claude Code reads the file that follows an `@`. A link's target must not swallow a backtick.
_SPECIAL = r"""<(?=\S)|(?<![^\W_])@(?=\S)|(?<=\])\((?=[^)`("']*+[^)])"""
_TO_ESCAPE = re.compile(rf"{_ESCAPE}|{_CODE}|(?P<special>{_SPECIAL})")
_TO_UNESCAPE = re.compile(rf"\\(?P<special>[<@(])|{_ESCAPE}|{_CODE}")
_OPENS_A_BLOCK = re.compile(
    r"\A(?:\d{1,9}(?=[.)](?: |\Z))|(?=[>~]|(?:#+|[-+*])(?: |\Z)|[-*_ ]+\Z))"
)
_OPENS_A_FENCE = re.compile(r"\A`{3,}(?=[^`]*\Z)")
_LINK_DEFINITION = re.compile(r"\A(?=\[[^\]]*\]:)")
_ESCAPED_OPENING = re.compile(r"\A(\d*)\\(?=[-+*_#>~.)\[])")
_TAG = re.compile(rf"<!--\s*{LINE_TAG}\s*-->")
_TAG_OR_TEXT = re.compile(rf"{_TAG.pattern}|{_ESCAPE}|{_CODE}")


@dataclass(frozen=True, order=True)
class Tag:
    """Says which record a line shows, and what the record was when the line was written."""

    id: str
    revision: int
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.id}.{self.revision}.{self.fingerprint}"


def tags_in(text: str) -> list[Tag]:
    return [Tag(id_, int(number), mark) for id_, number, mark in re.findall(LINE_TAG, text)]


def ends_with_tag(source: str) -> bool:
    return source.endswith("-->") and _TAG.fullmatch(source[source.rfind("<!--") :]) is not None


def to_line(text: str) -> str:
    """Return Markdown that shows the text, and cannot be a block, a comment or an import."""

    def escape(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["special"] else found[0]

    line = escape_tags(" ".join(text.split()))
    line = _OPENS_A_FENCE.sub(lambda ticks: "\\`" * len(ticks[0]), line)
    line = _LINK_DEFINITION.sub(r"\\", _OPENS_A_BLOCK.sub(r"\g<0>\\", line))
    return _TO_ESCAPE.sub(escape, line)


def from_line(source: str) -> tuple[str, Tag | None]:
    """Return the text of a list item, and its tag, wherever in the item that is."""
    tags: list[Tag] = []

    def take_tag(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        tags.extend(tags_in(found[0]))
        return " "

    line = " ".join(_TAG_OR_TEXT.sub(take_tag, " ".join(source.split())).split())
    line = _TO_UNESCAPE.sub(lambda found: found["special"] or found[0], line)
    return unescape_tags(_ESCAPED_OPENING.sub(r"\1", line)), next(iter(tags), None)


def fingerprint(text: str) -> str:
    """Return a digest that a formatter does not change, as by respelling `*this*` as `_this_`."""
    parts = []
    for token in _INLINE.parseInline(to_line(text))[0].children or ():
        parts.append(
            token.content if token.type == "text" else f"<{token.type}{token.attrs}{token.content}>"
        )
    return digest("".join(parts))[:4].hex()


def with_line_breaks(text: str, old: str) -> str:
    """Give an edited line the line breaks and indentation that its words had in the `old` text."""
    words, before = text.split(), re.findall(r"(\s*)(\S+)", old)
    gaps = [" "] * len(words)
    matcher = SequenceMatcher(None, [word for _, word in before], words, autojunk=False)
    for action, old_at, _, at, end in matcher.get_opcodes():
        if action in ("equal", "replace"):
            count = end - at if action == "equal" else 1
            gaps[at : at + count] = [gap or " " for gap, _ in before[old_at : old_at + count]]
    return "".join(gap + word for gap, word in zip(gaps, words, strict=True)).strip()
