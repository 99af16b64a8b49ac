"""Secrets in HTTP headers: credentials and cookies."""

import re

from memhost.redaction.rules.rule import ARGUMENTS, QUOTE, WINDOW, WORD_START, Rule, Span
from memhost.redaction.rules.values import (
    COMMON,
    EXPRESSION,
    OPENING,
    hide,
    looks_random,
    next_random_value,
    read_value,
)

_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|negotiate|ntlm|api-?key|bot|oauth|aws4\S+) +")
# Any word is a scheme if what follows it is long and has a digit in it.
_OTHER_SCHEME = re.compile(r"[A-Za-z][A-Za-z-]{1,23} +(?=[\w+/=.:-]{12})(?=[A-Za-z_+/=.:-]*\d)")
_PARAMETERS = re.compile(r"""(?:[\w.%$-]++=(?:\\*+"[^\s"\\,]++\\*+"|[^\s;,"'`\\]*+)[;,]?[ ]?)++""")
_HAS_PARAMETERS = re.compile(r'[A-Za-z_]{1,30}=\\*"?\w')
_COOKIES = re.compile(
    r"""[^\s=;"'`\\(]{1,100}+=(?:(?<==)\\*+"[\w%][^\s"\\]*+\\*+"|[^\s"'`\\]|(?<=[;,])[ ]
    |[ ](?=\d\d|[A-Z][a-z]{2}[ ]\d{4}|GMT))++""",
    re.VERBOSE,
)


def _past_quote(text: str, at: int) -> int:
    opening = OPENING.match(text, at, at + WINDOW)
    return opening.end() if opening else at


def _authorization(text: str, start: int, end: int) -> Span | None:
    """Find the credentials. Keep the scheme, since it shows how the service authenticates."""
    at = _past_quote(text, end)
    scheme = _SCHEME.match(text, at, at + WINDOW) or _OTHER_SCHEME.match(text, at, at + WINDOW)
    if not scheme:
        value = read_value(text, end)
        if not value or _SCHEME.fullmatch(value.text + " ") or EXPRESSION.match(value.text):
            return None
        return hide(text, end) if value.quoted or looks_random(value.text) else None
    at = scheme.end()
    value = read_value(text, at)
    if not value or COMMON.fullmatch(value.text) or value.text in ("tokens", "header"):
        return None
    if _HAS_PARAMETERS.match(text, at) and (parameters := _PARAMETERS.match(text, at)):
        return Span(at, at + len(parameters[0].rstrip(";, ")))
    return hide(text, at)


def _cookies(text: str, start: int, end: int) -> Span | None:
    found = _COOKIES.match(text, _past_quote(text, end))
    return Span(*found.span()) if found else None


RULES = {
    "Authorization header": Rule(
        rf"(?i:authorization){QUOTE}?\]?(?:[ \t]*[:=]|{QUOTE},)[ \t]*", _authorization
    ),
    "bearer token": Rule(rf"{WORD_START}[Bb]earer +", next_random_value),
    "Cookie header": Rule(
        rf"(?i:cookie){QUOTE}?\]?[ \t]*[:=][ \t]*\[?|--cookie +|\bcurl{ARGUMENTS}-b +", _cookies
    ),
}
