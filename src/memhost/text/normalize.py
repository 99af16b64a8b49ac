"""Text as its reader saw it."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def with_plain_spaces(text: str) -> str:
    """Replace no-break and other odd spaces, common in pasted text. Offsets are preserved."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", text)
