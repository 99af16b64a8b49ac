"""Tell whether a text relies on a thing or a file, as opposed to saying that it is gone."""

import re
from collections.abc import Sequence

from memhost.text.file_moves import is_at, paths_in
from memhost.text.terms import content_words, stem_of

_NEARBY = 60
_ASCII_WORDS = bytes(
    ord(chr(byte).lower()) if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)
)
_DISOWNED_BEFORE = re.compile(
    r"(?:(?:\b(?:not|never|no|no longer|avoid|stop(?:ped)?|without|against)|n['’]t)"
    r"(?: ever)?(?: (?:use|using|add|support|install|create|have))?"
    r"|\b(?:instead of|rather than|over|formerly|used to \w+|rid of|rm(?: -\w+)?|mv)"
    r"|\b(?:drop|ditch|remov|delet|replac|renam|retir|deprecat|abandon)\w*(?: support for)?"
    r"|\b(?:switch|migrat|mov)(?:e|ed|ing)?(?: \w+){0,2} (?:from|off)|\bmoved"
    r"|不再使?用|不要用|弃用|放弃|从) ?(?:(?:the|our|old|stale) )*[`\"']?$",
    re.I,
)
_DISOWNED_AFTER = re.compile(
    r"[`\"']? ?(?:(?:is|are|was|were|has been) (?:now )?"
    r"(?:gone|dropped|removed|deleted|moved|renamed|retired|deprecated|replaced|no longer|not used)"
    r"|から|[はを](?:もう)?(?:廃止|やめ|使わな|使いません|削除))",
    re.I,
)


def ascii_words(text: str) -> list[bytes]:
    """Return the runs of ASCII letters and digits, in lower case. It is quick on long text."""
    return text.encode(errors="replace").translate(_ASCII_WORDS).split()


def relies_on(text: str, name: str, successor: str, scope: str) -> bool:
    """Return whether the text names the thing, on that subject, and knows of no successor."""
    stems = set(map(stem_of, content_words(scope)))
    if stems and stems.isdisjoint(map(stem_of, content_words(text))):
        return False
    old = _spans(text, name)
    # "Python 3.9" may be succeeded by "Python".
    knows = successor and any(
        not any(start <= at < end for start, end in old) for at, _ in _spans(text, successor)
    )
    return not knows and _affirms(text, old)


def relies_on_file(text: str, path: str, successor: str) -> bool:
    """Return whether the text names the file or folder, and not its new place."""
    named = list(paths_in(text))
    if successor and any(is_at(one, successor) for one, _ in named):
        return False
    return _affirms(text, [span for one, span in named if is_at(one, path)])


def _spans(text: str, name: str) -> list[tuple[int, int]]:
    words = r"\s+".join(map(re.escape, name.split()))
    pattern = re.compile(rf"(?<![\w.-]){words}(?![\w-]|\.\w)", re.I | re.A)
    return [match.span() for match in pattern.finditer(text)]


def _affirms(text: str, spans: Sequence[tuple[int, int]]) -> bool:
    return bool(spans) and not any(
        _DISOWNED_BEFORE.search(text, max(0, start - _NEARBY), start)
        or _DISOWNED_AFTER.match(text, end)
        for start, end in spans
    )
