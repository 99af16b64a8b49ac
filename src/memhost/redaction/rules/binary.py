"""Find binary output: runs of control characters, escaped bytes and long base64."""

import re

from memhost.redaction.rules.rule import BINARY, Rule, Span

# Bell, backspace, form feed and escape are left out: terminals print those on purpose.
_JUNK = "\x00-\x06\x0e-\x1a\x1c-\x1f\x7f\ufffd"
# Junk with short readable gaps. A gap never crosses the end of a JSON string.
_JUNK_STRETCH = re.compile(rf'[{_JUNK}](?:(?:[^{_JUNK}"]|"(?![,:\]}}])){{0,24}}+[{_JUNK}]++)*+')
_ESCAPE_TAIL = re.compile(r"(?<=\\)(?:u[0-9a-fA-F]{4}|[bfnrt/])")
_BASE64 = "[A-Za-z0-9+/]"
_NEWLINE = r"(?:\r?\n|(?:\\+r)?\\+n)"
_RUN_CHARACTERS = bytes(c.isalnum() or c in "_+/-" for c in map(chr, range(128))).ljust(256, b"\0")
_SHORTEST_RUN = b"\1" * 60


def may_have_blob(data: bytes) -> bool:
    """Return False only if no cue of `BLOB_RULES` can match."""
    return _SHORTEST_RUN in data.translate(_RUN_CHARACTERS)


def _binary(text: str, start: int, end: int) -> Span:
    return Span(start, end, BINARY)


def _junk(text: str, start: int, end: int) -> Span:
    stretches = _JUNK_STRETCH.finditer(text, max(0, start - 64))
    return Span(*next(found for found in stretches if found.end() > start).span(), BINARY)


def _blob(text: str, start: int, end: int) -> Span | None:
    if escape := _ESCAPE_TAIL.match(text, start):
        start = escape.end()
    sample = text[start : min(end, start + 4096)]
    one_case = sample in (sample.lower(), sample.upper())  # digests, rulers, padding
    wordy = sum(map(sample.count, "/_-")) * 8 > len(sample)  # long paths and names
    if one_case or (wordy and "////" not in sample):
        return None
    return Span(start, end, BINARY)


RULES = (
    Rule(rf"[{_JUNK}]{{4}}|[{_JUNK}](?:[^{_JUNK}]{{0,2}}[{_JUNK}]){{5}}", _junk),
    Rule(r"(?i:\\+u(?:000[0-9a-f]|001[0-9a-f]|fffd)){8,}|(?i:\\+x[0-9a-f]{2}){16,}", _binary),
    Rule(r"data:(?:[\w.+-]+/[\w.+-]+)?(?:;[\w=.-]+)*;base64,(?:[\w+/=%-]|\\+/){4,}", _binary),
)
# These stay out of the redactor's automaton. Counting a run's length would multiply its states.
BLOB_RULES = (
    Rule(r"[\w+/-]{160,}={0,2}", _blob),
    Rule(
        rf"(?:{_BASE64}{{60,}}{_NEWLINE}){{2,}}"
        rf"(?:{_BASE64}{{60,}}(?:={{1,2}}|{_NEWLINE}{_BASE64}+(?:={{1,2}}|$))?|{_BASE64}+={{1,2}})",
        _blob,
    ),
)
