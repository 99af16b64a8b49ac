"""Find secrets next to their name with no assignment between: arguments, defaults, columns.

Harmless words appear in these places too, so the value must look like a secret.
"""

import re

from memhost.redaction.rules.rule import QUOTE, SECRET_WORD, Rule, Span
from memhost.redaction.rules.values import EXPRESSION, hide, looks_random, quote_start, read_value

_NAME = rf"(?i:{SECRET_WORD})"
_NEXT_LINE = r"(?:\r?\n|(?:\\+r)?\\+n)[ \t]*"
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z]{2})\S{8,}")
# Names, files, dates and ids: what else a table or a call puts beside the word "token".
_INNOCENT = re.compile(
    r"[a-z]+\d?(?:[_.:/-]+(?:[a-z]+\d?|\d+[a-z]{0,2}))+|[~.]*/.*|.*\.[a-z]{1,4}(?::\d+)*"
    r"|[\d.]+[A-Za-z/]{1,5}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:[A-Z][a-z]+){2,}\d"
)


def lone_secret(text: str, start: int, end: int) -> Span | None:
    value = read_value(text, end)
    if not value or not _MIXED.fullmatch(value.text) or not looks_random(value.text):
        return None
    is_code = not value.quoted and EXPRESSION.match(value.text)
    return None if is_code or _INNOCENT.fullmatch(value.text) else hide(text, end)


def _string(text: str, start: int, end: int) -> Span | None:
    return lone_secret(text, start, quote_start(text, start, end))


RULES = {
    "argument after the name": Rule(rf"\({QUOTE}[\w.-]*{_NAME}{QUOTE}, *{QUOTE}", _string),
    "user and password pair": Rule(
        rf"(?:auth ?= ?|(?:Basic|Digest)Auth)\({QUOTE}[\w.@-]+{QUOTE}, *{QUOTE}", _string
    ),
    "fallback": Rule(rf"{_NAME}(?:{QUOTE}[\])])? (?:\|\||\?\?|or) {QUOTE}", _string),
    "declaration": Rule(rf"#define +\w*{_NAME} +{QUOTE}|{_NAME} string = {QUOTE}", _string),
    "string on the next line": Rule(rf"{_NAME}{QUOTE}? ?[:=](?: \()?{_NEXT_LINE}{QUOTE}", _string),
    "column": Rule(rf"{_NAME}(?: {{2,}}| +[|│] +)", lone_secret),
}
