"""Find secrets by the name that they are assigned to, in configuration and in code."""

import re

from memhost.redaction.rules import values
from memhost.redaction.rules.rule import (
    HARMLESS_NAME,
    KEY_KINDS,
    QUOTE,
    REDACTED,
    SECRET_WORD,
    WINDOW,
    WORD_START,
    Rule,
    Span,
    any_word,
    line_before,
)
from memhost.redaction.rules.web import query_value

_QUALIFIER = any_word(
    r"value base b64 base64 hex data hash prod production staging dev old new \d+"
)
NAME = (
    rf"(?:(?i:{SECRET_WORD}(?:[_-]?{_QUALIFIER})?|api key|[_.-](?:pass|pw|auth)|pwd)"
    rf"""|{WORD_START}pass|"auth|[A-Z0-9]_(?:KEY|PAT|SALT)|[A-Z]PASS"""
    r"|(?:PASSWORD|SECRET|TOKEN|API_KEY)(?:_[A-Z0-9]+)+)"
)
_ASSIGNS = r"(?:=>|[:?]=|:-|[:=：])"
_ASSIGNMENT = rf"{NAME}(?:{QUOTE}\]?|\*\*)?[ \t]*{_ASSIGNS}(?:\*\* )?[ \t]*"
_ASSIGNMENT_PARTS = re.compile(
    rf"(?P<quote>{QUOTE})?(?:\]|\*\*)?(?P<operator>[ \t]*{_ASSIGNS}(?:\*\* )?[ \t]*)\Z"
)
_NAME_CHARACTERS = "".join(filter(re.compile(r"[\w.-]").match, map(chr, range(128))))

# Tokens of models, parsers and pagers, and keys of tables: secret only if long and random.
_OTHER_KIND = re.compile(
    r"(?:.*[_.-])?"
    + any_word(
        """max min num per eos bos pad unk sep cls mask stop start end prev current last first
        second page node cancel cancellation fencing public primary foreign sort cache partition
        storage idempotency"""
    )
    + r"[_-]?(?:token|key|pass)",
    re.IGNORECASE,
)
# Secret in a shell assignment; elsewhere only if the value is random.
_VAGUE_NAME = re.compile(rf"(?i:.*auth|pass|.*(?:_salt|_pat))|(?!(?i:.*{KEY_KINDS}[_-]?key)).*_KEY")
_NOTHING = re.compile(r"(?i:none|null|nil|undefined|true|false|yes|no)(?:[),:\]}]\W*)?")
_OPTION = re.compile(any_word("read write include omit same-origin inherit required optional"))
_TYPE = any_word(
    r"""[Ss]tr(?:ing)? bytes int bool(?:ean)? number [Aa]ny unknown object text TEXT Optional Option
    Annotated Secret(?:Str|Bytes|String)? (?:[A-Z][a-z]+)?(?:Token|Credentials?) &'?\w+"""
)
ANNOTATION = re.compile(rf"{_TYPE}(?![\w!@#$%^&*+-])(?:[\w \[\]|<>.]{{0,60}}= *(?={QUOTE}))?")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z_.]*\d?")
NAMES_A_SECRET = re.compile(rf"(?:.*[_.](?i:{SECRET_WORD}|key)|.*[a-z](?:Token|Key|Password))")
_DECLARES = re.compile(r"(?:\b(?:const|let|var|val|final|mut|String) +|[({] *|\w, +)\Z")
_CONTINUES_CODE = re.compile(r"[,)]|;\s*$| +(?:or|and|if|as|\|\||&&|\?\??|[+*/}]) ?", re.MULTILINE)
LINE_START = re.compile(r'(?:^\s*(?:- +|export +)?|(?:^|: ?|\\)")\Z')
_MORE_WORDS = re.compile(r"[ \t]+[^\s#\\\"]")
_YAML_ANCHOR = re.compile(r"(?<=: )&(?!mut |dyn )[\w-]+ +(?=[\w\"'\\])")
_VERSION = re.compile(
    r"(?:[\^~]|[<>=~]=?) ?\d+(?:\.[\dx*]+)+(?:-[\w.]+)?|\d{1,2}\.\d{1,3}\.\d{1,3}"
)
_QUANTITY_NAME = re.compile(r"(?i:.*_(?:max|min|expires?|expir[a-z]+|timeout|ttl|retries)(?:_.*)?)")
_QUANTITY = re.compile(r"\d+(?:ms|[smhd])?")
_KEY_NAME = re.compile(r"(?<![\w.-])([\w.-]++)\W*+\Z")
_LONG_KEY = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=-]{20,}")
_RUN = re.compile(r"[a-z]+|[A-Z]+|\d+")
BLOCK_HEADER = re.compile(r"[|>][+\-1-9]{0,2}(?=[ \t]+#|[ \t]*(?:[\r\n]|\\+[rn]))")
_BARE_LIST = re.compile(r"""\[(?!')[^\[\]\n,"]*+,(?:\s|\\+[rn]|[^\n]*\](?![^\s,}"\\]))""")
_TO_NEXT_JSON_KEY = re.compile(rf'(?:[^"\\]|\\.)*+(?="{values.NEXT_JSON_KEY})')
_QUOTED_LIST = re.compile(r"""\[\s*+(\\*+["'])(?![,:}])((?:[^\]\[\\"']++|\1\s*+,\s*+\1)++)""")


def assigned(text: str, start: int, end: int) -> Span | None:
    """Find the secret in `name = value`, in any common configuration or programming language."""
    parts = _ASSIGNMENT_PARTS.search(text, start, end)
    if not parts:
        return None
    line = line_before(text, parts.start())
    before = line.rstrip(_NAME_CHARACTERS)
    name = line[len(before) :]
    if HARMLESS_NAME.fullmatch(name) or before.lower().endswith("unexpected "):
        return None
    if before.endswith("/") and parts["operator"] == ":":  # arn:.../secret:name, user in a URL
        return None
    if parts["operator"] == ":" and text.startswith(":", end):  # token::Kind
        return None
    if anchor := _YAML_ANCHOR.match(text, end, end + WINDOW):
        end = anchor.end()
    if (strings := _QUOTED_LIST.match(text, end)) or _is_nested(text, end, parts["operator"]):
        return Span(*strings.span(2)) if strings else None
    if ":" in parts["operator"] and (annotation := ANNOTATION.match(text, end, end + WINDOW)):
        return values.next_value(text, start, annotation.end()) if "=" in annotation[0] else None
    value = values.read_value(text, end)
    if not value or not could_be_secret(value.text, name, parts["operator"], line):
        return None
    return (
        values.hide(text, end) if value.quoted else _bare_assigned(text, value, before, name, parts)
    )


def could_be_secret(value: str, name: str, operator: str, line: str = "") -> bool:
    if _NOTHING.fullmatch(value) or _OPTION.fullmatch(value):
        return False
    if _VERSION.fullmatch(value):  # of a package such as jsonwebtoken
        return False
    if _QUANTITY_NAME.fullmatch(name) and _QUANTITY.fullmatch(value):
        return False
    if values.is_design_token(value, line or name):
        return False
    if name == "PWD":
        return not value.startswith(("/", "."))
    if _OTHER_KIND.fullmatch(name):
        return len(value) >= 20 and values.looks_random(value)
    in_shell = name.isupper() and operator == "="
    return in_shell or not _VAGUE_NAME.fullmatch(name) or values.looks_random(value)


def _is_nested(text: str, at: int, operator: str) -> bool:
    """Return whether a YAML block or list starts here. `yaml_values` handles those."""
    opens = BLOCK_HEADER.match(text, at) or _BARE_LIST.match(text, at, at + WINDOW)
    return operator.strip() == ":" and bool(opens)


def _bare_assigned(
    text: str, value: values.Value, before: str, name: str, parts: re.Match[str]
) -> Span | None:
    """Find the secret in an unquoted value, which must first be told from code and prose."""
    at, end, _ = value.span
    operator = parts["operator"]
    if before.endswith(("?", "&")) and operator == "=":
        return query_value(text, at, at)
    if values.EXPRESSION.match(text, at, at + WINDOW) and not (
        name.isupper() and _is_random_word(value)
    ):
        return None
    # A JSON number needs quotes around its marker.
    if parts["quote"] and (number := re.match(r"-?[\d.]+(?![\w!@#-])", value.text)):
        return Span(at, at + number.end(), f"{parts['quote']}{REDACTED}{parts['quote']}")
    starts_line = bool(LINE_START.search(before))
    has_spaces = name.lower().endswith(("passphrase", "mnemonic"))
    if operator == "=" and name.isupper():
        return _to_line_end(text, at) if has_spaces and starts_line else values.hide(text, at)
    if _is_variable(text, value, before, name, parts):
        return None
    if operator == "=" or not _MORE_WORDS.match(text, end):
        is_word = operator != "=" and name.isalpha() and _is_remark(value.text, name, starts_line)
        return None if is_word else values.hide(text, at)
    return _several_words(text, value, name, starts_line)


def _is_random_word(value: values.Value) -> bool:
    return values.looks_random(value.text) and not re.search(r"[(\[]", value.text)


def _is_remark(word: str, name: str, starts_line: bool) -> bool:
    """Tell a remark (`token: expired`) from a setting (`password: secret` on its own line)."""
    is_setting = starts_line and name.islower() and name.startswith("pass")
    return not is_setting and bool(values.COMMON.fullmatch(word))


def _is_plain_word(value: str) -> bool:
    return len(value) > 3 and value.isalnum()


def _is_variable(
    text: str, value: values.Value, before: str, name: str, parts: re.Match[str]
) -> bool:
    if not _VARIABLE.fullmatch(value.text) or values.looks_random(value.text):
        return False
    operator, end = parts["operator"], value.span.end
    is_spaced = operator in (" = ", " := ", " => ")
    in_code = _CONTINUES_CODE.match(text, end)
    return bool(
        parts["quote"]
        or name.startswith(("self.", "this."))
        or value.text.endswith(f".{name}")
        or (value.text == name and ":" not in operator)
        or (NAMES_A_SECRET.fullmatch(value.text) and (is_spaced or in_code))
        or (in_code and (is_spaced or _DECLARES.search(before)))
        or (before.isspace() and is_spaced and not _is_plain_word(value.text))
        or (before.isspace() and text.startswith((",", ";"), end))
    )


def _several_words(text: str, value: values.Value, name: str, starts_line: bool) -> Span | None:
    """Handle several words after `name:`: a YAML value, a value and a remark, or just a remark."""
    at = value.span.start
    is_setting = starts_line and name.lower() != "token" and not name.istitle()
    if is_setting and (value.text == "correct" or not values.COMMON.fullmatch(value.text)):
        return _to_line_end(text, at)
    is_plain = name.lower() in ("token", "secret", "credential", "credentials")
    if values.looks_random(value.text) or not (is_plain or values.COMMON.fullmatch(value.text)):
        return values.hide(text, at)
    return None


def _to_line_end(text: str, at: int) -> Span | None:
    found = values.REST_OF_LINE.match(text, at)
    return Span(*found.span()) if found else None


def _element(text: str, start: int, end: int) -> Span | None:
    start, end = text.index(">", start) + 1, end - len("</")
    if in_json := _TO_NEXT_JSON_KEY.match(text, start, end):
        end = in_json.end()
    return None if values.PLACEHOLDER.fullmatch(text, start, end) else Span(start, end)


def _long_key(text: str, start: int, end: int) -> Span | None:
    """Find a random-looking value. Most things called a key are not secret."""
    value = values.read_value(text, end)
    if not value or not _LONG_KEY.fullmatch(value.text):
        return None
    name = _KEY_NAME.search(line_before(text, end))
    if not name or _OTHER_KIND.fullmatch(name[1]):
        return None
    # Random base64 changes between capitals, small letters and digits far more often than words.
    is_random = len(_RUN.findall(value.text)) * 5 >= len(value.text) * 2
    return values.hide(text, end) if is_random else None


RULES = {
    "key of any kind": Rule(rf"(?:[_.-][Kk]ey|[a-z]Key){QUOTE}?[ \t]*[:=][ \t]*", _long_key),
    "assignment": Rule(_ASSIGNMENT, assigned),
    "XML element": Rule(rf"<[\w:.-]*(?i:{SECRET_WORD})>[^<\n]+</", _element),
    "name and value fields": Rule(
        rf"(?i:name|key){QUOTE}?[:=] *{QUOTE}?[\w.-]*(?i:{SECRET_WORD}){QUOTE}?,?"
        rf"(?:\s|\\+n)+{QUOTE}?(?i:value){QUOTE}?[:=] *",
        values.next_value,
    ),
    "variable set by a command": Rule(
        rf"\b(?:ENV|setx|setenv|set -g?x) +[A-Z0-9_]*{SECRET_WORD.upper()} +"
        rf"|\b(?:config|configure) set +\S*(?i:{SECRET_WORD}) +|\brequirepass +"
        r"|\b(?:machine \S+\s+login \S+\s+password) +",
        values.next_value,
    ),
    "string passed to a setter": Rule(
        rf"(?i:(?:setenv|putenv|setdefault)\({QUOTE}\w*{SECRET_WORD}{QUOTE}, *"
        rf"|set_?{SECRET_WORD}\(|identified (?:with \w+ )?by +|with (?:login )?password +){QUOTE}"
        r"|\bPASSWORD +'",
        values.last_string,
    ),
}
