"""Recognise memhost's own output, so that recalled text is not learned again."""

import re
from collections import deque
from functools import lru_cache

from memhost.text.terms import words

OPENING = "<memhost-context>"
CLOSING = "</memhost-context>"
PLACEHOLDER = "[recalled memory]"
BLOCK_BEGIN = "<!-- memhost:begin"
BLOCK_END = "<!-- memhost:end -->"
"""These two mark the block that `memhost sync` keeps in a file."""
LINE_TAG = r"([0-9a-f]{8})\.([0-9]{1,18})\.([0-9a-f]{8})"
"""Names a line's record in that block."""

_LABEL = r"\[[a-z]+/[^\s\]]{1,265}, \d{4}-\d\d-\d\d\]"
# If a block's closing tag was cut off, its labelled lines still match one by one.
_OWN_TEXT = re.compile(
    rf"{OPENING}(?:[^<]|<(?!/?memhost-context>))*+{CLOSING}|(?:- )?{_LABEL} [^\n]*"
    rf"|{BLOCK_BEGIN}(?:[^<]|<(?!!-- memhost:(?:begin|end)))*+{BLOCK_END}"
    rf"|(?m:^)[^\n]*<!-- {LINE_TAG} -->"
)
_TAG_HINT = re.compile(rf"<!-- {LINE_TAG} -->")
_HINT = re.compile(r", \d{4}-\d\d-\d\d\] ")
_MEMORY_TOOL = re.compile(
    r"memhost|(?:^|__|[.:/])(?:(?:memory|knowledge)[._]?(?:query|read|list|context|history|"
    r"write|edit|delete|promote|why|reflect|remember)|reflection[._](?:next|submit)|"
    r"recall[._](?:context|suggestions|index|timeline)|"
    r"observation[._](?:read|list))$",
    re.IGNORECASE,
)
_MEMORY_COMMAND = re.compile(
    r"\bmemhost (?:query|context|suggestions|index|timeline|show|why|list|hints|staging|call|"
    r"ingest|record|promote|explain|inbox|remember|forget|(?:un)?(?:pin|lock))\b"
)
_SENTENCE = re.compile(r"(?:[^\n.!?。！？]|[.!?](?!\s|$))+[.!?。！？]*")
_MIN_ECHO = 4
_RECALLS_KEPT = 8


def label(kind: str, slug: str, date: str) -> str:
    return f"[{kind}/{slug}, {date}]"


def is_memory_tool(name: str, call: str) -> bool:
    return bool(_MEMORY_TOOL.search(name) or ("memhost " in call and _MEMORY_COMMAND.search(call)))


def may_hold_recalled(text: str) -> bool:
    if "<!-- " in text and (BLOCK_BEGIN in text or _TAG_HINT.search(text)):
        return True
    return OPENING in text or _HINT.search(text) is not None


def _normalized(text: str) -> str:
    return f" {' '.join(words(text))} "


_normalized_cached = lru_cache(maxsize=256)(_normalized)


class EchoFilter:
    """Remembers the memory that one agent was recently shown, and removes it from turns."""

    def __init__(self) -> None:
        self._shown: deque[str] = deque(maxlen=_RECALLS_KEPT)

    def note(self, shown: str) -> None:
        if shown and shown not in self._shown:
            self._shown.append(shown)

    def without_blocks(self, text: str) -> str:
        """Replace context blocks and their labelled lines in `text`, and remember them as shown."""
        if not may_hold_recalled(text):
            return text
        self.note("\n".join(found[0] for found in _OWN_TEXT.finditer(text)))
        return _OWN_TEXT.sub(PLACEHOLDER, text)

    def without_echoes(self, text: str) -> str:
        """Replace each sentence that only repeats what was shown."""
        return _SENTENCE.sub(self._unless_echo, text) if self._shown else text

    def _unless_echo(self, sentence: re.Match[str]) -> str:
        normalized = _normalized(sentence[0])
        shown = map(_normalized_cached, self._shown)
        if normalized.count(" ") > _MIN_ECHO and any(normalized in text for text in shown):
            return " " * sentence[0].startswith(" ") + PLACEHOLDER
        return sentence[0]
