"""Tell whether an instruction file, such as AGENTS.md, already states a text.

Only whole sentences count, because "Never deploy on Fridays" contains "deploy on Fridays". They are
compared by key, so a hook can send a file's keys to a gateway without its text. Hooks have no time
to load a Markdown parser.
"""

import re
from collections.abc import Container

from memhost.text.folding import fold
from memhost.text.tags import escape_tags
from memhost.types.base import clean, digest

PREFIX = "said-"
"""Tells a sentence's key from the key of a context's item."""

_NOT_PROSE = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:^[ \t]*+(?P=fence)[`~ \t]*+$|\Z)"
    r"|(?P<kept>\\.|`[^`\n]++`)"
    r"|<!--(?s:.*?)(?:-->|\Z)",
    re.MULTILINE,
)
_ITEM = r"[ \t>]*+(?:[-*+]|\d{1,9}[.)])[ \t]"
_PARAGRAPH_BREAK = re.compile(rf"\n[ \t]*+\n|\n(?={_ITEM}|#)")
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) |(?<=[。！？])")
_MARKUP = re.compile(r"[*_`\\]")
_BULLETS = re.compile(rf"\A(?:{_ITEM})*[ \t>]*")
_NEGATIVE = re.compile(
    r"\b(?:never|not|don['’]?ts?|avoid|forbidden|prohibited|bad|wrong|anti-?patterns?|deprecated)\b"
    r"|禁止|不要",
    re.IGNORECASE,
)


def prose_of(markdown: str) -> str:
    """Return the text without its code blocks and comments."""
    return _NOT_PROSE.sub(lambda found: found["kept"] or "", re.sub(r"\r\n?", "\n", markdown))


def keys_in(markdown: str) -> list[str]:
    """Return a key for each sentence that a file asserts."""
    keys, heading, lead_in = list[str](), "", ""
    for paragraph in _PARAGRAPH_BREAK.split(_HEADING.sub("\\g<0>\n", prose_of(markdown))):
        paragraph = paragraph.strip()
        is_item = re.match(_ITEM, paragraph)
        if _HEADING.match(paragraph):
            heading, lead_in = paragraph, ""
            continue
        # Under "Never:", an item means its opposite, unless it has a negation of its own.
        is_negated = _NEGATIVE.search(f"{heading} {lead_in}") and not _NEGATIVE.search(paragraph)
        if not is_negated:
            keys += _keys_of(paragraph)
        if paragraph and not is_item:
            lead_in = paragraph if paragraph.rstrip("*_").endswith((":", "：")) else ""
    return list(dict.fromkeys(keys))


def is_stated(text: str, keys: Container[str]) -> bool:
    """Return whether every sentence of the text has one of the keys."""
    own = _keys_of(text)
    return bool(own) and all(key in keys for key in own)


def _keys_of(text: str) -> list[str]:
    plain = _BULLETS.sub("", " ".join(_MARKUP.sub("", escape_tags(clean(text))).split()))
    sentences = (fold(one).strip(" .!。;") for one in _SENTENCE_BREAK.split(plain))
    return [PREFIX + digest(one)[:6].hex() for one in sentences if one]
