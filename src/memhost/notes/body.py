"""Parse a body's facts (`- [category] text #tag (context)`) and relations (`- label [[X]]`)."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from memhost.types.records import Fact, Relation

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_CATEGORY = re.compile(r"\[([^\[\]()]*)\]\s+(\S.*)", re.DOTALL)
_FACT_LINE = re.compile(r"^- \[(\w{2,30})\] (.*?)[.。]?$", re.MULTILINE)
_CHECKBOX = re.compile(r"\[[ x-]\]")
_TIME = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?"
_NOT_A_CATEGORY = re.compile(rf"[Xx]|\W|_|{_TIME}(?:\s*[-–]\s*{_TIME})?")
_HASHTAGS = re.compile(r"(?<!\S)#\S+")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).*?(?<!`)\1(?!`)")
LINK = re.compile(r"\[\[((?:[^\[\]]|\[[^\[\]]*\])*+)\]\]")
_TYPED_LINK = re.compile(rf"""(?:"([^"]+)"|'([^']+)'|([^\s\[]\S*))\s+{LINK.pattern}\s*(\(.*\))?""")
_CALLED = re.compile(r"(?:\w|[^\]]\])\Z", re.ASCII)  # a function's name, or a link's text
DEEPEST = 100  # each level of a nested list counts twice


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import, and most bodies have nothing to find

    return MarkdownIt("commonmark", {"maxNesting": DEEPEST}).disable("inline")


def as_prose(body: str) -> str:
    """Rewrite facts as `category: text`, which still reads well when lines are joined."""
    return _FACT_LINE.sub(r"\1: \2.", body).strip()


def without_tags(content: str) -> str:
    return _HASHTAGS.sub("", content).strip()


def parse_body(body: str) -> tuple[list[Fact], list[Relation]]:
    facts: list[Fact] = []
    relations: dict[tuple[str, str], Relation] = {}
    if "[" not in body and "#" not in body:
        return [], []
    in_quotes = in_items = 0
    for token in _markdown().parse(body):
        in_quotes += token.nesting * (token.tag == "blockquote")
        in_items += token.nesting * (token.tag == "li")
        if token.type == "inline":
            text = " ".join(line.strip() for line in token.content.split("\n"))
            if not in_quotes and (fact := _fact(text)):
                facts.append(fact)
            for relation in _relations(text, in_list=in_items > 0):
                relations.setdefault((relation.type, relation.target), relation)
    return facts, list(relations.values())


def _fact(text: str) -> Fact | None:
    if _CHECKBOX.match(text):
        return None
    category = None
    if (marked := _CATEGORY.fullmatch(text)) and not _NOT_A_CATEGORY.fullmatch(marked[1].strip()):
        category, text = marked[1].strip(), marked[2]
    if not category and not _tags(text):
        return None
    content, context = _split_context(text)
    if not content:
        return None
    return Fact(category=category or "note", content=content, tags=_tags(content), context=context)


def _tags(text: str) -> list[str]:
    parts = (p for word in _HASHTAGS.findall(_CODE_SPAN.sub("`", text)) for p in word.split("#"))
    return [tag for part in parts if (tag := part.rstrip(".,;:!?`。、"))]


def _opening_bracket(text: str) -> int | None:
    """Return the offset of the bracket that matches the text's final `)`, if any."""
    depth = 0
    for at in range(len(text) - 1, -1, -1) if text.endswith(")") else ():
        depth += (text[at] == ")") - (text[at] == "(")
        if depth == 0:
            return at
    return None


def _split_context(text: str) -> tuple[str, str | None]:
    """Split off a trailing `(context)`, unless the brackets belong to a call or a link."""
    at = _opening_bracket(text)
    if at is None or _CALLED.search(text[:at][-2:]) or not text[at + 1 : -1].strip():
        return text, None
    return text[:at].strip(), text[at + 1 : -1].strip()


def _relations(text: str, *, in_list: bool) -> Iterator[Relation]:
    text = _CODE_SPAN.sub(lambda span: span[0].replace("[[", ""), text)
    typed = _TYPED_LINK.fullmatch(text) if in_list else None
    if typed and link_target(typed[4]) and (typed[5] is None or _opening_bracket(typed[5]) == 0):
        label, context = (typed[1] or typed[2] or typed[3]).strip(), (typed[5] or "")[1:-1].strip()
        if label and "[[" not in label:
            yield Relation(type=label, target=link_target(typed[4]), context=context or None)
            return
    targets = map(link_target, LINK.findall(text))
    yield from (Relation(type="links_to", target=target) for target in targets if target)


def link_target(written: str) -> str:
    return "/".join(part.strip() for part in written.split("::", 1))
