"""Read the value that follows a cue: find where it ends, and whether it looks like a secret."""

import functools
import re
from typing import NamedTuple

from memhost.redaction.rules.rule import CJK, WINDOW, Span, any_word, line_before


class Value(NamedTuple):
    span: Span
    text: str  # no more than its first WINDOW characters
    quoted: bool


OPENING = re.compile(
    r"""(?:[bfru$@]{1,2}(?=\\*["']))?  # a string prefix
    ((?:\\(?:\\\\)*+)?)  # each layer of JSON leaves an odd number of backslashes
    ("{3}|'{3}|["'`“‘「『])""",
    re.VERBOSE,
)
_CLOSING = {"“": "”", "‘": "’", "「": "」", "『": "』"}
_AFTER_JSON_STRING = re.compile(r'[,:] ?\\*["{\[]|[}\]]+(?:[,\n\\]|\Z)|\Z')
NEXT_JSON_KEY = r',\s{0,80}"[^"\n]{1,80}":'
_AFTER_STRING = re.compile(r"[\s),;:\]}+]|\.[a-z]+\(|\\+n|\Z")
_BARE = re.compile(
    rf"""[{CJK}][^\s"'`\\、。，]*+
    | (?: [^\s"'`\\;&,<{CJK}]++
        | [;&,] (?! [\s"'`&\\] | \Z | [A-Za-z][\w.-]{{0,30}}(?:\ \w{{1,12}})?= )  # not a next field
        | ["'`] (?= [A-Za-z0-9] )
        | < (?! / )
        | \\++ (?! r\\+n ) [^n"'\r\n]  # the other escapes end a line or a string of JSON
      )++""",
    re.VERBOSE,
)
REST_OF_LINE = re.compile(r"""(?:[^\s"\\]|\\++[^nr"\n]|"(?=\w)|[ \t]++(?=[^\s#"\\]))++""")
_ANGLED = re.compile(r"<[\w .-]+>")
PLACEHOLDER = re.compile(
    r"""\$[A-Z_][A-Z0-9_]* | \$(?i:\w*(?:token|secret|pass|key)[a-z_]*) | \$\d | \$env:\w+
    | \$[{(].* | \{\{.* | %[A-Z_]+%
    | (?: (?: \#?\{[\w.!\[\]'"()]*\}? | %(?:\(\w+\))?[rsv] ) :? )+  # format strings
    | <[\w\ .-]+> | \[(?i:redacted|filtered|hidden)\] | [*•.…]* | \W""",
    re.VERBOSE,
)


@functools.lru_cache(maxsize=64)
def _string_body(escapes: int, quote: str) -> re.Pattern[str]:
    """Return a pattern for a string's body, at the JSON escaping depth of its opening quote."""
    close = re.escape(_CLOSING.get(quote, quote))
    if len(quote) == 3:
        return re.compile(rf"(?:(?!\\*+{close})(?:\\++|.))*+", re.DOTALL)
    if escapes:
        backslash = rf"\\{{{escapes + 1}}}"
        return re.compile(rf'(?:{backslash}\\{{1,{escapes}}}+.|[^\\\n"]|\\++(?!{close})[^\n"])*+')
    # A value may run over several lines, but only if something closes it.
    line = rf"(?:[^\\\n{close}]++|\\.|{close}{close}(?=\w))*+"
    after = rf'(?:[,:] ?["{{\[]|[}}\]]|{NEXT_JSON_KEY})'
    leaves_json_string = rf'(?:[^\\"{close}]|\\.)*+(?!{close})"{after}'
    closed = rf"(?!{leaves_json_string}){line}(?:\n{line}){{0,40}}+(?={close}(?!\w))"
    return re.compile(rf'{closed}|(?:[^\\\n{close}"]++|\\.)*+')


def _closes_a_string(text: str, quote: re.Match[str]) -> bool:
    """Return whether the quote closes a string, as after the colon in `input("Password: ")`."""
    if quote[2] == '"' and _AFTER_JSON_STRING.match(text, quote.end()):
        return True
    is_inside = line_before(text, quote.start()).count(quote[1] + quote[2]) % 2
    return bool(is_inside and _AFTER_STRING.match(text, quote.end()))


def read_value(text: str, at: int) -> Value | None:
    """Read the value at `at`, no further than the window. Return None for a placeholder."""
    limit = at + WINDOW
    if opening := OPENING.match(text, at, limit):
        if _closes_a_string(text, opening):
            return None
        found = _string_body(len(opening[1]), opening[2]).match(text, opening.end(), limit)
    else:
        found = _ANGLED.match(text, at, limit) or _BARE.match(text, at, limit)
    if not found:
        return None
    span = Span(*found.span()) if opening else trimmed(text, *found.span())
    value = text[span.start : span.end]
    return None if PLACEHOLDER.fullmatch(value) else Value(span, value, bool(opening))


def hide(text: str, at: int) -> Span | None:
    """Return the span of the whole value that starts at `at`, however long."""
    if opening := OPENING.match(text, at, at + WINDOW):
        found = _string_body(len(opening[1]), opening[2]).match(text, opening.end())
        return Span(*found.span()) if found else None
    found = _BARE.match(text, at)
    return trimmed(text, *found.span()) if found else None


def trimmed(text: str, start: int, end: int) -> Span:
    """Return the span without a final full stop, or closing brackets opened before the value."""
    value = text[start:end]
    closers = "".join(close for open_, close in ("()", "[]", "{}") if open_ not in value)
    return Span(start, start + len(value.rstrip("." + closers)))


# Judging a value

# A call, an index, an attribute of a usual holder of settings, a keyword or a collection.
EXPRESSION = re.compile(
    r"""[*&!(]?(?:[A-Za-z_$][A-Za-z_]*+(?:\d\d?[a-z_]*+)?(?:\??\.|::|->)?)++!?
        (?: \( (?: [\s)"'\\{*] | [\w.]++(?:[,=(\[\ "']|\)(?!\w)) | \Z )
          | \[ (?: ["'\\:] | [\w.:+-]++\](?!\w) ) )
    | (?:self|this|cls|os|process|args|opts|options|config|cfg|conf|settings|env|req|request|var)\.
    | (?:await|new|not|lambda|function|async|typeof|yield|if|match)[\ (]
    | [\[{(](?:[\s"'\\\]})]|\Z|\w++[,:\ ]) | [=>]+\s | =(?=["'\w]) | !\w+\ """,
    re.VERBOSE,
)
_RANDOM = re.compile(r"[A-Za-z].*\d|\d.*[A-Za-z]{3}|^\d{4,}$|\w[!@#$%^&*+=~]+\w|[a-z][A-Z]{2}")
# Has digits, but is the name of something: sha256, 32-byte, API_KEY_2.
TERM = re.compile(
    r"(?i:(?:sha|md|base|utf|aes|rsa|hs|rs|es|ed|argon|pbkdf|oauth|v|x|u?int)-?\d+[a-z]{0,2}"
    r"(?:-[a-z]+)*|\d+-[a-z-]+|[a-z]+://[^@]*)|.*\(\)|[A-Z]+(?:_[A-Z0-9]+)+"
)
# Ordinary words that continue a sentence where a value might have been.
COMMON = re.compile(
    any_word(
        """a an the this that it its i we you they my our your no not yes none null nil undefined
        true false on off and or but if in is are was were be to for from of with by as at via
        see use ask set unset get do don't must should can will may has have always never only
        now still also just same other new old wrong bad good fine ok weak strong long short too
        valid invalid correct incorrect empty blank missing unknown optional required present
        secret private public safe secure sensitive mandatory necessary visible hidden kept sent
        read write reset stale gone here there what where which when how one all any each every
        string text value error todo tbd n/a password token key default plain plaintext inherit
        include omit same-origin case-sensitive read-only single-use authentication auth
        [a-z-]{2,}(?:ed|ing|ly|able|ible|less|tion|ment|ive|ous|ful) expires rotates lives needs"""
    ),
    re.IGNORECASE,
)


_DESIGN_KIND = any_word(
    """colou?rs? palette theme brand bg background fg foreground surface text border outline space
    spacing gap padding margin size sizing font typography heading line-height letter-spacing radius
    radii rounded shadow elevation opacity z-index breakpoint motion duration easing icon button btn
    primary secondary accent neutral semantic sys"""
)
_HUE = any_word("gr[ae]y slate zinc red orange amber yellow green teal blue indigo purple pink")
_STEP = r"(?:[a-z]{1,12}(?:[A-Z][a-z]{1,11}){0,2}|\d{1,4}|\d?x[sl]|h\d|\d{1,3}(?:px|rem|ms))"
_DESIGN_WORDS = re.compile(rf"(?:--|[$@])?{_STEP}(?:[-._/]{_STEP}){{0,6}},?|#[0-9a-fA-F]{{3,8}}")
_DESIGN_NAME = re.compile(
    rf"(?:--(?:[a-z]+-)?|[$@]|[a-z]{{2,3}}[-.])?(?:{_DESIGN_KIND}[-._/].+|{_HUE}[-.]\d{{1,2}}0,?)"
)
_DESIGN_LABEL = re.compile(
    r"(?i:design|colou?r|theme|style|spacing|typography|css)[ _-]?(?i:token)"
)
_CREDENTIAL_LABEL = re.compile(r"(?i:pass|secret|key|(?:api|access|auth|bot|refresh)[ _-]?token)")
# A longer name, such as SLACK_TOKEN, says whose credential it is.
_COMPOUND_LABEL = re.compile(r"(?i:(?<!\\)[a-z\d][_-]?token|token_)")


def is_design_token(value: str, label: str) -> bool:
    """Return whether a value names a style, as in `token: color-primary-500`."""
    label = " ".join(label.split()[-5:])
    if "token" not in label.lower() or _CREDENTIAL_LABEL.search(label):
        return False
    is_named = _DESIGN_LABEL.search(label) or (
        _DESIGN_NAME.fullmatch(value) and not _COMPOUND_LABEL.search(label)
    )
    return bool(is_named and _DESIGN_WORDS.fullmatch(value))


def looks_random(value: str) -> bool:
    return len(value) >= 4 and bool(_RANDOM.search(value)) and not TERM.fullmatch(value)


def next_value(text: str, start: int, end: int) -> Span | None:
    """Hide the value right after the cue, whatever it looks like."""
    return hide(text, end) if read_value(text, end) else None


def next_random_value(text: str, start: int, end: int) -> Span | None:
    value = read_value(text, end)
    return hide(text, end) if value and len(value.text) > 7 and looks_random(value.text) else None


def quote_start(text: str, start: int, end: int) -> int:
    """Return where the value starts, for a cue that ends with a possibly escaped opening quote."""
    return start + len(text[start : end - 1].rstrip("\\"))


def last_string(text: str, start: int, end: int) -> Span | None:
    return next_value(text, start, quote_start(text, start, end))
