"""Reads JSON with comments, and edits it in place. The `json` module does the parsing."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_SPACE = " \t\r\n"


def without_comments(text: str) -> str:
    """Turn comments into spaces, so that every offset and line number stays the same."""
    return _STRING_OR_COMMENT.sub(
        lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text
    )


class _Item(NamedTuple):
    """The offsets of an object's member, or of an array's element."""

    start: int
    value: int
    end: int


class Document:
    """Valid text that is being edited. `remove` undoes `add` exactly, and no comment is lost."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^[ \t]+(?=")', without_comments(text), re.MULTILINE)
        is_one_line = '"' in text and not re.search(r"[\r\n]", text.strip())
        self._indent = "" if is_one_line else indented[0] if indented else "  "

    def add(self, keys: Keys, value: Any, name: str | None = None) -> None:
        """Append an element to the array at `keys`, or with a `name`, a member to the object."""
        parent, depth = self._find(keys), len(keys) + 1
        items = [*_items(without_comments(self.text), parent).values()]
        label = "" if name is None else f"{json.dumps(name)}: "
        # It goes after any comments, which belong to what was there.
        at = len(self.text[: parent.end - 1].rstrip(_SPACE))
        self._splice(at, at, self._line_break(depth) + label + self._rendered(value, depth))
        if items:
            self._splice(items[-1].end, items[-1].end, ",")

    def replace(self, keys: Keys, value: Any) -> None:
        item = self._find(keys)
        kept = self._comments(item.value, item.end)
        comments = "".join(one + self._line_break(len(keys)) for one in kept)
        self._splice(item.value, item.end, comments + self._rendered(value, len(keys)))

    def remove(self, keys: Keys) -> None:
        item, plain = self._find(keys), without_comments(self.text)
        following = len(plain) - len(plain[item.end :].lstrip())
        preceding = len(plain[: item.start].rstrip()) - 1
        has_next = plain[following] == ","
        if has_next:
            self._splice(following, following + 1, "")
        comments = self._comments(item.start, item.end)
        start = len(self.text[: item.start].rstrip(_SPACE))
        kept = "".join(self._line_break(len(keys)) + one for one in comments)
        rest_of_line = self.text[item.end :].partition("\n")[0]
        if rest_of_line.strip() and _ends_in_line_comment(self.text[:start] + kept):
            kept += self._newline
        self._splice(start, item.end, kept)
        if not has_next and plain[preceding] == ",":
            self._splice(preceding, preceding + 1, "")

    def is_leftover(self, keys: Keys) -> bool:
        """Tell whether an object or array is empty, and laid out as `add` writes a new one.

        One that was there before has a comment, or lacks the break before its closing bracket.
        """
        item = self._find(keys)
        inside = self.text[item.value + 1 : item.end - 1]
        return not inside.strip() and ("\n" if self._indent else " ") in inside

    def _find(self, keys: Keys) -> _Item:
        plain = without_comments(self.text)
        start = len(plain) - len(plain.lstrip())
        item = _Item(start, start, len(plain.rstrip()))
        for key in keys:
            item = _items(plain, item)[key]
        return item

    def _comments(self, start: int, end: int) -> list[str]:
        return [*filter(None, _STRING_OR_COMMENT.findall(self.text, start, end))]

    def _line_break(self, depth: int) -> str:
        return self._newline + self._indent * depth if self._indent else " "

    def _rendered(self, value: Any, depth: int) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._line_break(depth))

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def _items(plain: str, parent: _Item) -> dict[str | int, _Item]:
    """Return what an object or array holds. Of two members with one name, the last counts."""
    decoder, items = json.JSONDecoder(), dict[str | int, _Item]()
    start = _next_value(plain, parent.value + 1)
    while start < parent.end - 1:
        key, value = len(items), start
        if plain[parent.value] == "{":
            key, end = decoder.raw_decode(plain, start)
            value = _next_value(plain, end)
        _, end = decoder.raw_decode(plain, value)
        items.pop(key, None)  # keeps the items in the order of the text
        items[key] = _Item(start, value, end)
        start = _next_value(plain, end)
    return items


def _next_value(plain: str, at: int) -> int:
    gap = _BETWEEN_VALUES.match(plain, at)
    return gap.end() if gap else at


def _ends_in_line_comment(text: str) -> bool:
    return without_comments(f"{text},").endswith(" ")
