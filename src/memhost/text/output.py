"""Tell program output and code from what people write."""

import re

import re2

_QUOTED = re.compile(r"`[^`]*`|https?://\S+|@\S+")
_SIGNS = b"0123456789/\\_=<>{}[]():;|@#$%^&*~.\t-"
_TELLTALES = [
    r"\[\d{1,2}m",  # a colour code
    r"^\S+\.\w+(?:\?\S+)?:\d+ |\s@ \S+:\d+|\.\w+:line \d",  # a place in a source file
    r"^\[[\w .-]{1,30}\] \[",  # a logger's tags
    r"^[✓✔✗✨❌📄📦📍🚀]",  # a status icon
    r"\t[^\t\n]*\t",  # columns
    r"\b(?i:error|warning)\b\W.{0,12}\b[A-Z]{1,4}\d{3,5}\b",  # a compiler's diagnostic
    r"^[!-~]{20,}$",  # one long token
    r"\w;\s+[-+}]\s|\);\s|\s--?[a-z-]+=.*\s--?[a-z]",  # code, or a command with its flags
]
_TELLTALE = re2.compile("|".join(_TELLTALES).encode())
_MOST_SIGNS = 0.2
_SHORTEST_JUDGED = 60


def looks_like_output(text: str) -> bool:
    """Judge a sentence or snippet by telltale patterns, and by its share of digits and signs."""
    unquoted = _QUOTED.sub("", text)
    data = unquoted.encode(errors="replace")
    signs = len(data) - len(data.translate(None, _SIGNS))
    is_dense = len(unquoted) >= _SHORTEST_JUDGED and signs > _MOST_SIGNS * len(unquoted)
    return is_dense or _TELLTALE.search(data) is not None
