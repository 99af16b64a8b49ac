"""Tell program output and code from what people write."""

import re

import re2

_QUOTED = re.compile(r"`[^`]*`|https?://\S+|@\S+")
_SIGNS = b"0123456789/\\_=<>{}[]():;|@#$%^&*~.\t-"
_OUTPUT_PATTERNS = [
    r"\[\d{1,2}m",  # a colour code
    r"^\S+\.\w+(?:\?\S+)?:\d+ |\s@ \S+:\d+|\.\w+:line \d",  # a place in a source file
    r"^\[[\w .-]{1,30}\] \[",  # a logger's tags
    r"^[✓✔✗✨❌📄📦📍🚀]",  # a status icon
    r"\t[^\t\n]*\t",  # columns
    r"\b(?i:error|warning)\b\W.{0,12}\b[A-Z]{1,4}\d{3,5}\b",  # a compiler's diagnostic
    r"^[!-~]{20,}$",  # one long token
    r"\w;\s+[-+}]\s|\);\s|\s--?[a-z-]+=.*\s--?[a-z]",  # code, or a command with its flags
]
_OUTPUT = re2.compile("|".join(_OUTPUT_PATTERNS).encode())
_MAX_SIGNS = 0.2
_MIN_JUDGED = 60


def looks_like_output(text: str) -> bool:
    """Judge a sentence or snippet by known patterns, and by its share of digits and signs."""
    unquoted = _QUOTED.sub("", text)
    data = unquoted.encode(errors="replace")
    signs = len(data) - len(data.translate(None, _SIGNS))
    is_dense = len(unquoted) >= _MIN_JUDGED and signs > _MAX_SIGNS * len(unquoted)
    return is_dense or _OUTPUT.search(data) is not None
