"""Picoschema in front matter, where a secret's name is followed by its type, not by its value.

It is known by the text and not by a record's kind, as a Runtime redacts before the gateway does.
"""

import re
from collections.abc import Iterator

from memhost.redaction.rules.adjacent import lone_secret
from memhost.redaction.rules.names import SECRET_WORD
from memhost.redaction.rules.rule import Rule, Span

_FRONT_MATTER = re.compile(r"[\s\ufeff]*+---[ \t]*+\r?\n((?:(?!---)[^\n]*+\n)*+)---")
_FIELDS = re.compile(
    r"^(?:schema:[ \t\r]*+\n(?:[ \r][^\n]*+\n|\n)++"
    r"|( ++)frontmatter:[ \t\r]*+\n(?:\1 [^\n]*+\n|\r?\n)++)",
    re.MULTILINE,
)
_FIELD = re.compile(
    r"""^ ++["']?([\w.-]++)\??(?:\([^)\n]*+\))?["']?:[ \t]++["']?([^\r\n]*+)""", re.MULTILINE
)
_TYPE = re.compile(
    r"(?:string|integer|number|boolean|any|(?:[A-Z][a-z]{1,15}){1,3})"
    r"""(?=["']?[ \t]*(?:,|\Z)|["']?[ \t]+#)"""
)
_SECRET_NAME = re.compile(rf"(?i:{SECRET_WORD}s?)\Z")
_WORD = re.compile(r"""[^\s,"'\[\]()]+""")


def _fields(text: str) -> Iterator[re.Match[str]]:
    if front_matter := _FRONT_MATTER.match(text):
        for block in _FIELDS.finditer(text, *front_matter.span(1)):
            yield from _FIELD.finditer(text, *block.span())


def types_at(text: str) -> set[int]:
    """Return the offsets at which the types of Picoschema fields start."""
    return {field.start(2) for field in _fields(text) if _TYPE.match(field[2])}


def _in_fields(text: str, start: int, end: int) -> list[Span]:
    """Find secrets in the type, choices or description of a schema field with a secret's name."""
    spans = [
        Span(*word.span())
        for field in _fields(text)
        if _SECRET_NAME.search(field[1])
        for word in _WORD.finditer(text, *field.span(2))
        if lone_secret(word[0], 0, 0)
    ]
    return [*spans, Span(len(text), len(text))]


RULES = {"schema field": Rule(r"^(?:schema| +frontmatter):[ \t\r]*\n", _in_fields)}
