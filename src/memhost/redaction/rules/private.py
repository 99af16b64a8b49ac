"""Find text between `<private>` and `</private>`, within one text or across those of a turn.

A block that is never closed runs to the end of its text. A tag that looks like a mention, as in
`List<private>`, begins a block only if a closing tag follows.
"""

import re
from typing import Any, NamedTuple

from memhost.redaction.rules.rule import ESCAPE, REDACTED, Span, line_before

CUE = r"(?i:(?:<|\\u003c|&lt;) ?private)"

_TAG = re.compile(
    r"(?:<|(?<!\\)\\++u003c|&lt;)(?P<slash>\\*+(?:/|u002f))? ?private"
    r"(?:\s{1,8}[\w-]{1,30}=[^<>\n]{0,200}?|\s{0,8})(?:\\*+>|(?<!\\)\\++u003e|&gt;)",
    re.IGNORECASE,
)
_AFTER_IDENTIFIER = re.compile(r"[A-Za-z0-9_]\Z")
_AFTER_ESCAPE = re.compile(rf"(?:{ESCAPE})\Z")
_AFTER_TYPE = re.compile(r"[(),;>\[.:*&`]| [\w={]|\Z")
_BEFORE_CODE = re.compile(r"(?:#include|#import|@param) ?\Z")
_WORD = re.compile(r"\w")
_AFTER_MENTION = re.compile(r"[ -](?:tags?|blocks?|elements?|markers?)\b", re.IGNORECASE)
_CLOSING_QUOTE = re.compile(r"""\\*+["'”’»」](?!\w)""")
_ENDS_CODE_SPAN = re.compile(r"[^`\n]{0,80}`")


class _Blocks(NamedTuple):
    spans: list[Span]
    unclosed: int
    unopened: list[int]
    """The ends of the closing tags that have no opening tag in this text."""


def _is_in_backticks(text: str, tag: re.Match[str]) -> bool:
    return text.endswith("`", 0, tag.start()) and text.startswith("`", tag.end())


def _is_mention(text: str, tag: re.Match[str]) -> bool:
    start, end = tag.span()
    before = text[max(0, start - 12) : start]
    if tag[0].startswith(("&", "< ")) or tag[0].endswith("\\>") or _BEFORE_CODE.search(before):
        return True
    if _is_in_backticks(text, tag) or _AFTER_MENTION.match(text, end):
        return True
    if before.endswith(tuple("\"'“‘«「")) and _CLOSING_QUOTE.match(text, end):
        return True
    if _AFTER_IDENTIFIER.search(before) and not _AFTER_ESCAPE.search(before):
        if "Private" in tag[0]:  # a usual name for a class, as in `unique_ptr<Private>`
            return not _WORD.match(text, end)
        return bool(_AFTER_TYPE.match(text, end))
    return bool(line_before(text, start).count("`") % 2 and _ENDS_CODE_SPAN.match(text, end))


def _scan(text: str) -> _Blocks:
    spans: list[Span] = []
    opened: list[int] = []
    mentions: list[int] = []
    unopened: list[int] = []
    for tag in _TAG.finditer(text) if "private" in text.lower() else ():
        if tag[0].endswith("/>"):  # an empty element, as in JSX
            continue
        if not tag["slash"]:
            (mentions if _is_mention(text, tag) else opened).append(tag.start())
        elif _is_in_backticks(text, tag):
            continue
        elif opened or mentions:
            spans.append(Span((opened or mentions).pop(), tag.end()))
        else:
            unopened.append(tag.end())
    if opened:
        spans.append(Span(opened[0], len(text)))
    return _Blocks(spans, len(opened), unopened)


def _without(text: str, spans: list[Span]) -> tuple[str, int]:
    pieces: list[str] = []
    done = 0
    for start, end, marker in sorted(spans):
        if start >= done:
            pieces += text[done:start], marker
        done = max(done, end)
    return "".join([*pieces, text[done:]]), len(pieces) // 2


def find(text: str) -> list[Span]:
    return _scan(text).spans


def without_private(text: str) -> str:
    """Replace the private blocks. Call it before text is cut, or made into a name."""
    return _without(text, find(text))[0]


class PrivateFilter:
    """Removes private blocks from a turn's texts, which it must be given in order.

    A block that a later text closes takes everything in between. One that is never closed takes
    the rest of what its speaker says, so a stray tag in a tool's output costs only that output.
    """

    def __init__(self) -> None:
        self._depth = 0
        self._speakers: set[str] = set()
        self._since_opening: list[tuple[dict[str, Any], str]] = []

    def apply(self, part: dict[str, Any], key: str, speaker: str | None = None) -> int:
        """Filter `part[key]` in place, and count the blocks. A later call may replace it whole."""
        text = part.get(key)
        if not text:
            return 0
        spans, unclosed, unopened = _scan(text)
        if closing := unopened[: self._depth]:
            spans.append(Span(0, closing[-1]))
            self._depth -= len(closing)
            for earlier, its_key in self._since_opening:
                earlier[its_key] = REDACTED
            self._since_opening.clear()
        if not self._depth:
            self._speakers.clear()
        elif closing or speaker in self._speakers:
            spans.append(Span(0, len(text)))
        else:
            self._since_opening.append((part, key))
        self._depth += unclosed
        if unclosed and speaker:
            self._speakers.add(speaker)
        part[key], count = _without(text, spans)
        return count
