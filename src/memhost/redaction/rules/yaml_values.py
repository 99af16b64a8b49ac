"""Find secrets in YAML: on a later line than their name, in a list, a block or a schema.

Each item is replaced separately, so the document keeps its shape. A mapping is left alone, since
its own keys say what is secret. In Picoschema a secret's name is followed by a type, not a value. A
schema is detected by its text, not its record's kind, as a Runtime redacts before the gateway.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from memhost.redaction.rules import assignments, rule, values
from memhost.redaction.rules.adjacent import lone_secret

_PLURAL = r"(?i:pass(?:word|phrase|code)s|secrets|tokens)"
_CUE = rf"(?:{assignments.NAME}|{_PLURAL}){rule.QUOTE}?[ \t]*:[ \t]*(?:[\[|>#&!\r\n]|\\+[rn])"
_KEY = re.compile(rf"(?<![\w.-])([\w.-]++)({rule.QUOTE}?)[ \t]*\Z")
_OPENS_JSON_STRING = re.compile(r'(?:^|: ?|\\)"(?=[ -]*\Z)')
# Lexers and models have tokens too, and a deployment lists its secrets by name.
_MAY_BE_HARMLESS = re.compile(r"(?i:.*(?:secrets|tokens))")

_PROPERTIES = re.compile(r"[ \t]*+(?:[&!][\w!-]++[ \t]*+){0,2}")  # an anchor and a tag
_LINE_END = re.compile(r"[ \t]*+(?:#[^\n\\]{0,200}+)?(?:\r?\n|(?:\\++r)?(\\++)n)")
_DASHES = re.compile(r"(?:-[ \t]++)*+")
_MAPPING = re.compile(rf"""[{{?]|(?:{rule.QUOTE}[^"'\\]*+{rule.QUOTE}|[^"'#]*?) *:(?:\s|\Z)""")
_PLAIN = re.compile(r"(?:\S++|[ \t]++(?=[^\s#]))*+")
_COMMENT = rf'(?<=\s)#(?:[^\n\\"]|"(?!{values.NEXT_JSON_KEY}))*+'
_GAP = re.compile(rf"(?:[\s,\[]|\\++[nrt]|{_COMMENT})*+")
_LISTED = re.compile(r"""(?:[^\s,\[\]{}"\\]++|\\++[^nrt"\n]|[ \t]++(?=[^\s,\[\]{}"\\#]))++""")
_NUMBER = re.compile(r"-?\d[\d.]*+(?:[eE][+-]?\d+)?")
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
_SECRET_NAME = re.compile(rf"(?i:{rule.SECRET_WORD}s?)\Z")
_WORD = re.compile(r"""[^\s,"'\[\]()]+""")


class _Key(NamedTuple):
    name: str
    quote: str
    indent: int
    starts_line: bool


class _Line(NamedTuple):
    indent: int
    start: int
    end: int


def _nested(text: str, start: int, end: int) -> list[rule.Span]:
    colon = text.rindex(":", start, end)
    if not (key := _key(text, colon)):
        return []
    at = _skip(_PROPERTIES, text, colon + 1)
    if text.startswith("[", at):
        is_vague = _MAY_BE_HARMLESS.fullmatch(key.name)
        return [*_in_brackets(text, at, key, _is_setting(key, False) or not is_vague)]
    if header := assignments.BLOCK_HEADER.match(text, at):
        return _block(text, header.end(), key.indent)
    return [*_below(text, at, key)]


def _key(text: str, colon: int) -> _Key | None:
    line = rule.line_before(text, colon)
    found = _KEY.search(line)
    if not found or rule.HARMLESS_NAME.fullmatch(found[1]):
        return None
    before = line[: found.start()].removesuffix(found[2])
    if opening := _OPENS_JSON_STRING.search(before):
        before = before[opening.end() :]
    indent = len(before) - len(before.lstrip(" \t-"))
    starts_line = indent == len(before) or bool(assignments.LINE_START.search(before))
    return _Key(found[1], found[2], indent, starts_line)


def _is_setting(key: _Key, indented: bool) -> bool:
    """Tell a setting from prose or code ending in a colon, where only random values are hidden."""
    if key.quote and _MAY_BE_HARMLESS.fullmatch(key.name):
        return False
    is_heading = key.name.istitle() and not (indented and key.name.startswith("Pass"))
    return key.starts_line and not is_heading


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


@functools.lru_cache(maxsize=8)
def _next_line(escapes: int) -> re.Pattern[str]:
    """Return a pattern for the next line. In JSON, a break is `escapes` backslashes and `n`."""
    if not escapes:
        return re.compile(r"\r?\n([ \t]*+)([^\r\n]*+)")
    escape = rf"\\{{{escapes}}}"
    content = rf'[^\\"\n]++|{escape}{escape}|\\{{{2 * escapes - 1}}}"|{escape}[tu/bf]'
    return re.compile(rf"(?:{escape}r)?{escape}n( *+)((?:{content})*+)")


def _lines(text: str, at: int) -> Iterator[_Line]:
    """Yield the non-blank lines after the line that ends at `at`."""
    if not (ending := _LINE_END.match(text, at)):
        return
    escapes = len(ending[1] or "")
    pattern, at = _next_line(escapes), ending.end() - escapes - 1
    while line := pattern.match(text, at):
        at = line.end()
        if line.start(2) < at:
            yield _Line(len(line[1]), *line.span(2))


def _block(text: str, at: int, outer: int) -> list[rule.Span]:
    lines = _lines(text, at)
    first = last = next(lines, None)
    if not first or not last or first.indent <= outer:
        return []
    for line in lines:
        if line.indent < first.indent:
            break
        last = line
    return [rule.Span(first.start, last.end)]


def _below(text: str, at: int, key: _Key) -> Iterator[rule.Span]:
    read_to = at
    for indent, start, end in _lines(text, at):
        if start < read_to:
            continue
        if text[start] == "#":
            yield rule.Span(end, end)
            continue
        at = _skip(_DASHES, text, start)
        is_inside = indent > key.indent or (indent == key.indent and at > start)
        is_setting = is_inside and _is_setting(key, indent > key.indent)
        if (past := _skip(_PROPERTIES, text, at)) < end and text[past - 1] == " ":
            at = past
        is_template = text.startswith("{{", at)
        if not is_template and _MAPPING.match(text, at, min(end, at + rule.WINDOW)):
            return
        if text.startswith("[", at) and is_inside:
            spans = [*_in_brackets(text, at, key, is_setting)]
        elif is_setting and (header := assignments.BLOCK_HEADER.match(text, at)):
            spans = _block(text, header.end(), indent if at > start else key.indent)
        else:
            plain = _PLAIN.match(text, at, end)
            spans = _item(text, at, plain.end() if plain else at, key, is_setting)
        yield from spans
        if not is_inside or (not is_setting and at == start):
            return
        read_to = max([end, *(span.end for span in spans)])
        yield rule.Span(read_to, read_to)


def _in_brackets(text: str, at: int, key: _Key, is_setting: bool) -> Iterator[rule.Span]:
    depth = 0
    while True:
        start = _skip(_GAP, text, at)
        yield rule.Span(start, start)
        depth += text.count("[", at, start)
        if text.startswith("]", start):
            if (depth := depth - 1) <= 0:
                break
            at = start + 1
            continue
        if opening := values.OPENING.match(text, start, start + rule.WINDOW):
            string, quote = values.hide(text, start), opening[1] + opening[2]
            at = string.end if string else start
            # Any other quote may end a JSON string that the list was cut off in.
            at += len(quote) * text.startswith(quote, at)
        elif (at := _skip(_LISTED, text, start)) == start or ": " in text[start : at + 1]:
            return
        yield from _item(text, start, at, key, is_setting)
        if not text.startswith("]", end := _skip(_GAP, text, at)) and "," not in text[at:end]:
            yield rule.Span(end, end)
            return  # the list was truncated


def _item(text: str, start: int, end: int, key: _Key, is_setting: bool) -> list[rule.Span]:
    value = values.read_value(text, start)
    if not value or values.PLACEHOLDER.fullmatch(text, start, min(end, start + rule.WINDOW)):
        return []
    name, is_vague = key.name, _MAY_BE_HARMLESS.fullmatch(key.name)
    if not assignments.could_be_secret(value.text, name[:-1] if is_vague else name, ":"):
        return []
    if not value.quoted and (number := _NUMBER.fullmatch(text[start:end].rstrip(",]} "))):
        marker = f"{key.quote}{rule.REDACTED}{key.quote}"  # a JSON number needs quotes around it
        return (
            [rule.Span(start, start + number.end(), marker)] if is_setting and not is_vague else []
        )
    if value.quoted:
        span = values.hide(text, start) if is_setting else lone_secret(text, start, start)
    elif (
        is_setting
        and not key.quote
        and _is_value(text[start : min(end, start + rule.WINDOW)], name)
    ):
        span = rule.Span(start, end)
    else:
        span = lone_secret(text, start, start)
        span = span and rule.Span(span.start, min(span.end, end))
    return [span] if span else []


def _is_value(plain: str, name: str) -> bool:
    """Tell a value from code, a remark, or the name of a secret that is kept elsewhere."""
    first, *more = plain.split() or [""]
    if values.looks_random(first) and not values.EXPRESSION.match(plain):
        return True
    if values.EXPRESSION.match(plain) or assignments.ANNOTATION.match(plain):
        return False
    is_password = "pass" in name.lower()
    if not more:
        is_reference = assignments.NAMES_A_SECRET.fullmatch(first) or values.COMMON.fullmatch(first)
        return (is_password and not name.istitle()) or not is_reference
    is_sentence = plain.endswith(".") or (first != "correct" and values.COMMON.fullmatch(first))
    may_have_spaces = is_password or name.lower().endswith(("secret", "mnemonic"))
    return may_have_spaces and not is_sentence and not name.istitle()


def _schema_fields(text: str) -> Iterator[re.Match[str]]:
    if front_matter := _FRONT_MATTER.match(text):
        for block in _FIELDS.finditer(text, *front_matter.span(1)):
            yield from _FIELD.finditer(text, *block.span())


def schema_type_offsets(text: str) -> set[int]:
    """Return the offsets at which the types of Picoschema fields start."""
    return {field.start(2) for field in _schema_fields(text) if _TYPE.match(field[2])}


def _in_schema_fields(text: str, start: int, end: int) -> list[rule.Span]:
    """Find secrets in the type, choices or description of a schema field with a secret's name."""
    spans = [
        rule.Span(*word.span())
        for field in _schema_fields(text)
        if _SECRET_NAME.search(field[1])
        for word in _WORD.finditer(text, *field.span(2))
        if lone_secret(word[0], 0, 0)
    ]
    return [*spans, rule.Span(len(text), len(text))]


RULES = {
    "nested value": rule.Rule(_CUE, _nested),
    "schema field": rule.Rule(r"^(?:schema| +frontmatter):[ \t\r]*\n", _in_schema_fields),
}
