"""Parse a body for display: CommonMark with tables and `[[links]]`. Raw HTML stays text."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from memhost.notes.body import DEEPEST, LINK, link_target
from memhost.types.rendering import MarkdownToken

if TYPE_CHECKING:
    from markdown_it import MarkdownIt, token
    from markdown_it.rules_inline import StateInline

_LONGEST_LINK = 1000
_MARKUP = "\n[*_`>"
_MOST_MARKUP = 20_000


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": DEEPEST})
    parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    # A link's definition would hide its text from the reader, and be copied for each use.
    return parser.enable(["table", "strikethrough"]).disable("reference")


def _wiki_link(state: "StateInline", silent: bool) -> bool:
    found = LINK.match(state.src, state.pos, min(state.posMax, state.pos + _LONGEST_LINK))
    if not found or not found[1].strip():
        return False
    if not silent:
        target, _, label = found[1].partition("|")
        state.push("link_open", "a", 1).attrs = {"href": link_target(target).replace("%", "%25")}
        state.push("text", "", 0).content = label or target
        state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


def is_too_large(text: str) -> bool:
    """Return whether parsing would take seconds. A table pads every row to its widest."""
    blocks = (block.split("\n") for block in text.split("\n\n"))
    cells = sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)
    return cells + sum(map(text.count, _MARKUP)) > _MOST_MARKUP


def as_written(text: str) -> list[MarkdownToken]:
    return [MarkdownToken(tag="pre", text=text)] if text else []


def elements(text: str) -> Iterable[tuple[MarkdownToken, str | None]]:
    """Return the tokens, each with its target if it starts a link."""
    parsed = _parser().parse(text)
    if any(one.level >= DEEPEST - 1 for one in parsed):  # the parser drops what follows
        return [(one, None) for one in as_written(text)]
    return _flattened(parsed)


def _flattened(tokens: Iterable["token.Token"]) -> Iterator[tuple[MarkdownToken, str | None]]:
    for one in tokens:
        if one.type == "inline":
            yield from _flattened(one.children or [])
        elif one.type == "image":  # loading it would tell another host who reads the record
            source = str(one.attrs["src"])
            yield MarkdownToken(tag="a", nesting=1), source
            yield MarkdownToken(text=f"Image: {one.content or source}"), None
            yield MarkdownToken(tag="a", nesting=-1), None
        elif one.type in ("fence", "code_block"):
            yield MarkdownToken(tag="pre", text=one.content), None
        elif not one.hidden:
            start, target = one.attrs.get("start"), one.attrs.get("href")
            fields = {"tag": one.tag, "nesting": one.nesting, "text": one.content, "start": start}
            yield MarkdownToken.model_validate(fields), None if target is None else str(target)
