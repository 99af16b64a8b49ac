"""Clean up and shorten text. Redact first: a cut can hide a secret from its pattern."""

import re

_MARK_ROOM = 40
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")


def keep_ends(text: str, limit: int) -> str:
    """Cut the middle to fit `limit` characters, keeping the tail, where errors usually are."""
    if len(text) <= limit:
        return text
    if limit <= _MARK_ROOM:
        return text[: limit - 1] + "…"
    head = (limit - _MARK_ROOM) // 2
    tail = limit - _MARK_ROOM - head
    return f"{text[:head]} [… {len(text) - head - tail} characters cut …] {text[-tail:]}"


def single_spaced(text: str) -> str:
    plain = text.isprintable() and "  " not in text  # checking is quicker than splitting
    return text.strip() if plain else " ".join(text.split())


def one_line(text: str, limit: int) -> str:
    """Return the start of `text` on a single line of at most `limit` characters."""
    short = len(text) <= 8 * limit
    line = single_spaced(text) if short else " ".join(text.split(maxsplit=limit)[:limit])
    if len(line) <= limit:
        return line
    cut = line[: limit - 1]
    whole_words = cut.rpartition(" ")[0]
    return (whole_words if len(whole_words) > limit * 0.6 else cut).rstrip(" ,;:") + "…"


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def with_plain_spaces(text: str) -> str:
    """Replace no-break and other odd spaces, common in pasted text. Offsets are preserved."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", text)
