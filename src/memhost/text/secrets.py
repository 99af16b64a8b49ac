"""Rules that find secrets: by their own shape, or by the name or the words in front of them.

A rule has two halves. Its cue is an RE2 pattern, cheap enough to run over everything. Its reader
looks around each match, with the context that RE2 cannot express, and says what to replace.
Readers stay linear by judging a bounded window, and reading further only what they then hide.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

REDACTED = "<redacted>"


class Span(NamedTuple):
    """A stretch of text and what takes its place. An empty one only says how far was read."""

    start: int
    end: int
    replacement: str = REDACTED


def _whole_cue(text: str, start: int, end: int) -> Span:
    return Span(start, end)


class Rule(NamedTuple):
    """An RE2 pattern, and a function of the text and the start and end of each match."""

    cue: str
    read: Callable[[str, int, int], Span | None] = _whole_cue


CJK = "\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef"
# These end in a letter or digit, yet what follows starts a word: JSON escapes and colour codes.
ESCAPE = r"\\[nrt]|\\u[0-9a-fA-F]{4}|\[[0-9;]*[mK]"

_WINDOW = 200
_QUOTE = r"""(?:\\*["'`])"""
_WORD_START = rf"(?:\b|{ESCAPE})"


def _words(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _line_before(text: str, at: int) -> str:
    """The line up to `at`. In JSON, lines end at an escaped newline."""
    return text[max(0, at - _WINDOW) : at].rpartition("\n")[2].rpartition("\\n")[2]


# Secrets known by their shape

_KEY_SHAPES = {
    "memhost": r"mh_[\w-]{32,}",
    "OpenAI, Anthropic and look-alikes": r"sk-[\w-]{20,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}|ABSK[A-Za-z0-9+/]{40,}=*",
    "GitHub": r"gh[opsur]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt|oas|ft|imt|agent|soat)-[\w-]{16,}(?:\.[\w-]+)*",
    "Slack": r"(?:xox[a-z](?:\.xox[a-z])?|xapp)-[\w-]{10,}",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w-][\w.-]{18,}[\w-]|GOCSPX-[\w-]{20,}|1//0[\w-]{30,}",
    "Stripe": r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9+/]{20,}=*",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "PyPI": r"pypi-(?:Ag[\w-]{20,}|[\w-]{50,})",
    "RubyGems": r"rubygems_[0-9a-f]{40,}",
    "Docker": r"dckr_[op]at_[\w-]{20,}",
    "Hugging Face": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "Groq, Replicate, xAI, Perplexity": r"(?:gsk_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}",
    "LangSmith, Pinecone, NVIDIA, Tavily": r"(?:lsv2_|pcsk_|nvapi-|tvly-)[\w-]{30,}",
    "SendGrid": r"SG\.[\w-]{16,32}\.[\w-]{16,}",
    "Twilio, Mailgun, Databricks": r"(?:SK|key-|dapi)[0-9a-f]{32}\b",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{40,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    "Square": r"sq0(?:atp|csp)-[\w-]{20,}",
    "Vault": r"hv[sbr]\.[\w-]{20,}",
    "Doppler": r"dp\.(?:pt|st|sa|ct)\.[\w.-]{30,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "Linear, Notion, Netlify, Supabase": r"(?:lin_api|ntn|nfp|sbp)_[A-Za-z0-9]{30,}",
    "Figma, Grafana, Sentry, Supabase": r"(?:figd|glsa|glc|sntry[su]|sb_secret)_[\w+/=-]{24,}",
    "Postman, Tailscale": r"(?:PMAK|tskey)-[\w-]{24,}",
    "Telegram": r"(?:bot)?[0-9]{8,10}:AA[\w-]{30,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
}
_KEY_LEAD = rf"{ESCAPE}|%[0-9A-F]{{2}}|_"
_PAST_KEY_LEAD = re.compile(_KEY_LEAD)
_HYPHENATED_WORDS = re.compile(r"sk(?:-[a-z]{1,12}){3,}")
_WEBHOOK_HOSTS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/"
    r"|discord(?:app)?\.com/api/webhooks/"
    r"|webhook\.office\.com/webhookb2/"
)
_WEBHOOK_HOST = re.compile(_WEBHOOK_HOSTS)


def _key(text: str, start: int, end: int) -> Span | None:
    if lead := _PAST_KEY_LEAD.match(text, start):
        start = lead.end()
    return None if _HYPHENATED_WORDS.fullmatch(text, start, end) else Span(start, end)


def _webhook(text: str, start: int, end: int) -> Span | None:
    host = _WEBHOOK_HOST.match(text, start)
    return Span(host.end(), end) if host else None


_KEY_BODY = re.compile(
    # Whatever stands before the END line, unless it is another field of a JSON object...
    r'(?:(?!-----(?:BEGIN|END)|":).)*+-----END[A-Z0-9 ]*+-*+'
    # ...or, when that line was cut off, all that looks like a key, behind line numbers too.
    r"|(?:(?:\s|\\++[nrt]|[\d>|:→-]++(?=[\s\\])|\d++[:→])*+"
    r"(?:(?:[A-Za-z0-9+/=]|\\++/){16,}+|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\\"]*+))++"
    r"(?:(?:\r?\n|\\++[nr])++[ \t]*+[A-Za-z0-9+/=]++(?![^\r\n\\\".…]))?"
    r"|(?:\r?\n|\\++[nr])++[A-Za-z0-9+/=]++",
    re.DOTALL,
)


def _private_key(text: str, start: int, end: int) -> Span | None:
    body = _KEY_BODY.match(text, end)
    return Span(start, body.end()) if body else None


# Reading a value


class _Value(NamedTuple):
    span: Span
    text: str  # no more than its first _WINDOW characters
    quoted: bool


_OPENING = re.compile(
    r"""(?:[bfru$@]{1,2}(?=\\*["']))?  # a string prefix
    ((?:\\(?:\\\\)*+)?)  # each layer of JSON leaves an odd number of backslashes
    ("{3}|'{3}|["'`“‘「『])""",
    re.VERBOSE,
)
_CLOSING = {"“": "”", "‘": "’", "「": "」", "『": "』"}
_AFTER_JSON_STRING = re.compile(r'[,:] ?\\*["{\[]|[}\]]+(?:[,\n\\]|\Z)|\Z')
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
_REST_OF_LINE = re.compile(r"""(?:[^\s"\\]|\\++[^nr"\n]|"(?=\w)|[ \t]++(?=[^\s#"\\]))++""")
_ANGLED = re.compile(r"<[\w .-]+>")
_PLACEHOLDER = re.compile(
    r"""\$[A-Z_][A-Z0-9_]* | \$(?i:\w*(?:token|secret|pass|key)[a-z_]*) | \$\d | \$env:\w+
    | \$[{(].* | \{\{.* | %[A-Z_]+%
    | (?: (?: \#?\{[\w.!\[\]'"()]*\}? | %(?:\(\w+\))?[rsv] ) :? )+  # format strings
    | <[\w\ .-]+> | \[(?i:redacted|filtered|hidden)\] | [*•.…]* | \W""",
    re.VERBOSE,
)


@functools.lru_cache(maxsize=64)
def _string_body(escapes: int, quote: str) -> re.Pattern[str]:
    """Up to the closing quote, at the depth of JSON escaping that the opening quote had."""
    close = re.escape(_CLOSING.get(quote, quote))
    if len(quote) == 3:
        return re.compile(rf"(?:(?!\\*+{close})(?:\\++|.))*+", re.DOTALL)
    if escapes:
        backslash = rf"\\{{{escapes + 1}}}"
        return re.compile(rf'(?:{backslash}\\{{1,{escapes}}}+.|[^\\\n"]|\\++(?!{close})[^\n"])*+')
    # A value may run over several lines, but only if something closes it.
    line = rf"(?:[^\\\n{close}]++|\\.|{close}{close}(?=\w))*+"
    leaves_json_string = rf'(?:[^\\"{close}]|\\.)*+(?!{close})"(?:[,:] ?["{{\[]|[}}\]])'
    closed = rf"(?!{leaves_json_string}){line}(?:\n{line}){{0,40}}+(?={close}(?!\w))"
    return re.compile(rf'{closed}|(?:[^\\\n{close}"]++|\\.)*+')


def _closes_a_string(text: str, quote: re.Match[str]) -> bool:
    """In `input("Password: ")`, the quote after the name opens nothing."""
    if quote[2] == '"' and _AFTER_JSON_STRING.match(text, quote.end()):
        return True
    is_inside = _line_before(text, quote.start()).count(quote[1] + quote[2]) % 2
    return bool(is_inside and _AFTER_STRING.match(text, quote.end()))


def _value(text: str, at: int) -> _Value | None:
    """The value that starts at `at`, read no further than the window. None for a placeholder."""
    limit = at + _WINDOW
    if opening := _OPENING.match(text, at, limit):
        if _closes_a_string(text, opening):
            return None
        found = _string_body(len(opening[1]), opening[2]).match(text, opening.end(), limit)
    else:
        found = _ANGLED.match(text, at, limit) or _BARE.match(text, at, limit)
    if not found:
        return None
    span = Span(*found.span()) if opening else _trimmed(text, *found.span())
    value = text[span.start : span.end]
    return None if _PLACEHOLDER.fullmatch(value) else _Value(span, value, bool(opening))


def _hide(text: str, at: int) -> Span | None:
    """All of the value that starts at `at`, however long."""
    if opening := _OPENING.match(text, at, at + _WINDOW):
        found = _string_body(len(opening[1]), opening[2]).match(text, opening.end())
        return Span(*found.span()) if found else None
    found = _BARE.match(text, at)
    return _trimmed(text, *found.span()) if found else None


def _trimmed(text: str, start: int, end: int) -> Span:
    """Without the full stop, and the brackets that were opened before the value."""
    value = text[start:end]
    closers = "".join(close for open_, close in ("()", "[]", "{}") if open_ not in value)
    return Span(start, start + len(value.rstrip("." + closers)))


# Judging a value

_RANDOM = re.compile(r"[A-Za-z].*\d|\d.*[A-Za-z]{3}|^\d{4,}$|\w[!@#$%^&*+=~]+\w|[a-z][A-Z]{2}")
# Has digits, but is the name of something: sha256, 32-byte, API_KEY_2.
_TERM = re.compile(
    r"(?i:(?:sha|md|base|utf|aes|rsa|hs|rs|es|ed|argon|pbkdf|oauth|v|x|u?int)-?\d+[a-z]{0,2}"
    r"(?:-[a-z]+)*|\d+-[a-z-]+|[a-z]+://[^@]*)|.*\(\)|[A-Z]+(?:_[A-Z0-9]+)+"
)
# Words that carry a sentence on, where a value might have stood.
_COMMON = re.compile(
    _words(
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


def _looks_random(value: str) -> bool:
    return len(value) >= 4 and bool(_RANDOM.search(value)) and not _TERM.fullmatch(value)


def _next_value(text: str, start: int, end: int) -> Span | None:
    """The value right after the cue, whatever its shape."""
    return _hide(text, end) if _value(text, end) else None


def _next_random_value(text: str, start: int, end: int) -> Span | None:
    value = _value(text, end)
    return _hide(text, end) if value and len(value.text) > 7 and _looks_random(value.text) else None


def _last_string(text: str, start: int, end: int) -> Span | None:
    """For a cue that ends with the value's opening quote."""
    return _next_value(text, start, start + len(text[start : end - 1].rstrip("\\")))


# Secrets known by their name

_KEY_KINDS = _words(
    """api access private secret signing encryption master licen[cs]e auth account client app
    subscription shared deploy admin service hmac jwt"""
)
_SECRET_WORD = (
    rf"(?:pass(?:word|wd|phrase|code)|secret|token|credentials?|{_KEY_KINDS}[_-]?keys?|mnemonic)"
)
_QUALIFIER = _words(r"value base b64 base64 hex data hash prod production staging dev old new \d+")
_NAME = (
    rf"(?:(?i:{_SECRET_WORD}(?:[_-]?{_QUALIFIER})?|api key|[_.-](?:pass|pw|auth)|pwd)"
    rf"""|{_WORD_START}pass|"auth|[A-Z0-9]_(?:KEY|PAT|SALT)|[A-Z]PASS"""
    r"|(?:PASSWORD|SECRET|TOKEN|API_KEY)(?:_[A-Z0-9]+)+)"
)
_ASSIGNS = r"(?:=>|:=|:-|[:=：])"
_ASSIGNMENT = rf"{_NAME}(?:{_QUOTE}\]?|\*\*)?[ \t]*{_ASSIGNS}(?:\*\* )?[ \t]*"
_ASSIGNMENT_PARTS = re.compile(
    rf"(?P<quote>{_QUOTE})?(?:\]|\*\*)?(?P<operator>[ \t]*{_ASSIGNS}(?:\*\* )?[ \t]*)\Z"
)
_NAME_CHARACTERS = "".join(filter(re.compile(r"[\w.-]").match, map(chr, range(128))))

# Names of something about a secret, not of the secret.
_HARMLESS_NAME = re.compile(
    r"(?:has|is|use|show|needs?|require)_.*|.*bypass|oldpwd|.*_"
    + _words(
        """budget count limit file path dir env var name id url uri endpoint type ttl expiry
        expiration lifetime seconds minutes hours days ms length len size header prefix regex re
        pattern enabled required field arn timeout policy algorithm"""
    ),
    re.IGNORECASE,
)
# Tokens of models, parsers and pagers, and keys of tables: secret only if long and random.
_OTHER_KIND = re.compile(
    r"(?:.*[_.-])?"
    + _words(
        """max min num per eos bos pad unk sep cls mask stop start end prev current last first
        second page node cancel cancellation fencing public primary foreign sort cache partition
        storage idempotency"""
    )
    + r"[_-]?(?:token|key|pass)",
    re.IGNORECASE,
)
# Secret in a shell assignment; elsewhere only if the value is random.
_VAGUE_NAME = re.compile(
    rf"(?i:.*auth|pass|.*(?:_salt|_pat))|(?!(?i:.*{_KEY_KINDS}[_-]?key)).*_KEY"
)
_NOTHING = re.compile(r"(?i:none|null|nil|undefined|true|false|yes|no)(?:[),:\]}]\W*)?")
_OPTION = re.compile(_words("read write include omit same-origin inherit required optional"))
_TYPE = _words(
    r"""[Ss]tr(?:ing)? bytes int bool(?:ean)? number [Aa]ny unknown object text TEXT Optional Option
    Annotated Secret(?:Str|Bytes|String)? (?:[A-Z][a-z]+)?(?:Token|Credentials?) &'?\w+"""
)
_ANNOTATION = re.compile(rf"{_TYPE}(?![\w!@#$%^&*+-])(?:[\w \[\]|<>.]{{0,60}}= *(?={_QUOTE}))?")
# A call, an index, an attribute of a usual holder of settings, a keyword or a collection.
_EXPRESSION = re.compile(
    r"""[*&!(]?(?:[A-Za-z_$][A-Za-z_]*+(?:\d\d?[a-z_]*+)?(?:\??\.|::|->)?)++!?
        (?: \( (?: [\s)"'\\{*] | [\w.]++(?:[,=(\[\ "']|\)(?!\w)) | \Z )
          | \[ (?: ["'\\:] | [\w.:+-]++\](?!\w) ) )
    | (?:self|this|cls|os|process|args|opts|options|config|cfg|conf|settings|env|req|request|var)\.
    | (?:await|new|not|lambda|function|async|typeof|yield|if|match)[\ (]
    | [\[{(](?:[\s"'\\\]})]|\Z|\w++[,:\ ]) | [=>]+\s | =(?=["'\w]) | !\w+\ """,
    re.VERBOSE,
)
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z_.]*\d?")
_NAMES_A_SECRET = re.compile(rf"(?:.*[_.](?i:{_SECRET_WORD}|key)|.*[a-z](?:Token|Key|Password))")
_DECLARES = re.compile(r"(?:\b(?:const|let|var|val|final|mut|String) +|[({] *|\w, +)\Z")
_CONTINUES_CODE = re.compile(r"[,)]|;\s*$| +(?:or|and|if|as|\|\||&&|\?\??|[+*/}]) ?", re.MULTILINE)
_LINE_START = re.compile(r'(?:^\s*(?:- +|export +)?|(?:^|: ?|\\)")\Z')
_MORE_WORDS = re.compile(r"[ \t]+[^\s#\\\"]")
_BLOCK_SCALAR = re.compile(r"[|>][+-]?\r?(?:\n|\\+n)( +)")
_QUOTED_LIST = re.compile(
    r"""\[\s*+(\\*+["'])(?![,:}])((?:[^\]\[\\"']++|\\*+["']\s*+,\s*+\\*+["'])++)"""
)
_QUERY_VALUE = re.compile(r"""[^\s&#"'`<>\\]++""")


def _assigned(text: str, start: int, end: int) -> Span | None:
    """The value in `name = value`, in any of the languages that people configure things in."""
    parts = _ASSIGNMENT_PARTS.search(text, start, end)
    if not parts:
        return None
    line = _line_before(text, parts.start())
    before = line.rstrip(_NAME_CHARACTERS)
    name = line[len(before) :]
    if _HARMLESS_NAME.fullmatch(name) or before.lower().endswith("unexpected "):
        return None
    if before.endswith("/") and parts["operator"] == ":":  # arn:.../secret:name, user in a URL
        return None
    if nested := _nested_value(text, end):
        return nested
    if ":" in parts["operator"] and (annotation := _ANNOTATION.match(text, end, end + _WINDOW)):
        return _next_value(text, start, annotation.end()) if "=" in annotation[0] else None
    value = _value(text, end)
    if not value or not _could_be_secret(value.text, name, parts["operator"]):
        return None
    if value.quoted:
        return _hide(text, end)
    return _bare_assigned(text, value, before, name, parts)


def _could_be_secret(value: str, name: str, operator: str) -> bool:
    if _NOTHING.fullmatch(value) or _OPTION.fullmatch(value):
        return False
    if name == "PWD":
        return not value.startswith(("/", "."))
    if _OTHER_KIND.fullmatch(name):
        return len(value) >= 20 and _looks_random(value)
    in_shell = name.isupper() and operator == "="
    return in_shell or not _VAGUE_NAME.fullmatch(name) or _looks_random(value)


def _nested_value(text: str, at: int) -> Span | None:
    """A YAML block, or a list of strings."""
    if block := _BLOCK_SCALAR.match(text, at):
        end = block.end()
        indent = re.compile(rf"\r?(?:\n|\\+n){block[1]} *")
        while line := _REST_OF_LINE.match(text, end):
            if not (more := indent.match(text, line.end())):
                return Span(block.end(), line.end())
            end = more.end()
        return Span(block.end(), end)
    strings = _QUOTED_LIST.match(text, at)
    return Span(*strings.span(2)) if strings else None


def _bare_assigned(
    text: str, value: _Value, before: str, name: str, parts: re.Match[str]
) -> Span | None:
    """Without quotes, a value has to be told from code and from prose."""
    at, end, _ = value.span
    operator = parts["operator"]
    if before.endswith(("?", "&")) and operator == "=":
        return _query_value(text, at, at)
    if _EXPRESSION.match(text, at, at + _WINDOW) and not (
        name.isupper() and _is_random_word(value)
    ):
        return None
    # A JSON number needs quotes around its marker.
    if parts["quote"] and (number := re.match(r"-?[\d.]+(?![\w!@#-])", value.text)):
        return Span(at, at + number.end(), f"{parts['quote']}{REDACTED}{parts['quote']}")
    starts_line = bool(_LINE_START.search(before))
    has_spaces = name.lower().endswith(("passphrase", "mnemonic"))
    if operator == "=" and name.isupper():
        return _to_line_end(text, at) if has_spaces and starts_line else _hide(text, at)
    if _is_variable(text, value, before, name, parts):
        return None
    if operator == "=" or not _MORE_WORDS.match(text, end):
        is_word = operator != "=" and name.isalpha() and _is_remark(value.text, name, starts_line)
        return None if is_word else _hide(text, at)
    return _several_words(text, value, name, starts_line)


def _is_random_word(value: _Value) -> bool:
    return _looks_random(value.text) and not re.search(r"[(\[]", value.text)


def _is_remark(word: str, name: str, starts_line: bool) -> bool:
    """`token: expired` is a remark, but `password: secret` on a line of its own is a setting."""
    is_setting = starts_line and name.islower() and name.startswith("pass")
    return not is_setting and bool(_COMMON.fullmatch(word))


def _is_plain_word(value: str) -> bool:
    return len(value) > 3 and value.isalnum()


def _is_variable(text: str, value: _Value, before: str, name: str, parts: re.Match[str]) -> bool:
    if not _VARIABLE.fullmatch(value.text) or _looks_random(value.text):
        return False
    operator, end = parts["operator"], value.span.end
    is_spaced = operator in (" = ", " := ", " => ")
    in_code = _CONTINUES_CODE.match(text, end)
    return bool(
        parts["quote"]
        or name.startswith(("self.", "this."))
        or (value.text == name and ":" not in operator)
        or (_NAMES_A_SECRET.fullmatch(value.text) and (is_spaced or in_code))
        or (in_code and (is_spaced or _DECLARES.search(before)))
        or (before.isspace() and is_spaced and not _is_plain_word(value.text))
        or (before.isspace() and text.startswith((",", ";"), end))
    )


def _several_words(text: str, value: _Value, name: str, starts_line: bool) -> Span | None:
    """After `name:`, several words are a YAML value, a value and a remark, or only a remark."""
    at = value.span.start
    is_setting = starts_line and name.lower() != "token" and not name.istitle()
    if is_setting and (value.text == "correct" or not _COMMON.fullmatch(value.text)):
        return _to_line_end(text, at)
    is_plain = name.lower() in ("token", "secret", "credential", "credentials")
    if _looks_random(value.text) or not (is_plain or _COMMON.fullmatch(value.text)):
        return _hide(text, at)
    return None


def _to_line_end(text: str, at: int) -> Span | None:
    found = _REST_OF_LINE.match(text, at)
    return Span(*found.span()) if found else None


def _element(text: str, start: int, end: int) -> Span | None:
    start, end = text.index(">", start) + 1, end - len("</")
    return None if _PLACEHOLDER.fullmatch(text, start, end) else Span(start, end)


# URLs, headers and command lines

_PORT = re.compile(r"\d{1,5}(?![\w@!$%*+=^~-])")
# A later @ belongs to the password too, unless a query, a list or another URL came first.
_MORE_PASSWORD = re.compile(r"""(?:(?:(?!://|\?\w+=)[^\s"'@,\\]){0,64}+(?<!/)@)*+""")
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|negotiate|ntlm|api-?key|bot|oauth|aws4\S+) +")
_PARAMETERS = re.compile(r"""(?:[\w.%$-]++=(?:\\*+"[^\s"\\,]++\\*+"|[^\s;,"'`\\]*+)[;,]?[ ]?)++""")
_HAS_PARAMETERS = re.compile(r'[A-Za-z_]{1,30}=\\*"?\w')
_FLAG_TALK = re.compile(rf"[-\[|].*|(?:flag|option|argument)s?|(?:[A-Z]+_)*(?i:{_SECRET_WORD}|key)")
_COOKIES = re.compile(
    r"""[^\s=;"'`\\(]{1,100}+=(?:(?<==)\\*+"[\w%][^\s"\\]*+\\*+"|[^\s"'`\\]|(?<=[;,])[ ]
    |[ ](?=\d\d|[A-Z][a-z]{2}[ ]\d{4}|GMT))++""",
    re.VERBOSE,
)


def _url_password(text: str, start: int, end: int) -> Span | None:
    start = text.rindex("://", start, end)
    colon = text.find(":", start + 1, end)
    if colon < 0 or "/" in text[start + 3 : colon] or text[start + 3] == "[":
        return None
    password = text[colon + 1 : end - 1]
    on_web = text.endswith(("http", "https", "ws", "wss"), 0, start)
    is_port = on_web and not password.isdigit() and _PORT.match(password)
    if is_port or text.startswith("sha256:", end):  # host:80/@name, and image:tag@digest
        return None
    more = _MORE_PASSWORD.match(text, end)
    span = Span(colon + 1, (more.end() if more else end) - 1)
    return None if _PLACEHOLDER.fullmatch(text, span.start, span.end) else span


def _url_token(text: str, start: int, end: int) -> Span | None:
    span = Span(start + len("://"), end - len("@"))
    return span if any(map(str.isdigit, text[span.start : span.end])) else None


def _dsn_password(text: str, start: int, end: int) -> Span:
    return Span(start + len(":"), text.rindex("@", start, end))


def _query_value(text: str, start: int, end: int) -> Span | None:
    found = _QUERY_VALUE.match(text, end)
    return _trimmed(text, *found.span()) if found and _value(text, end) else None


def _random_query_value(text: str, start: int, end: int) -> Span | None:
    found = _QUERY_VALUE.match(text, end, end + _WINDOW)
    is_secret = found and (len(found[0]) >= 20 or (len(found[0]) >= 8 and _looks_random(found[0])))
    return _query_value(text, start, end) if is_secret else None


def _past_quote(text: str, at: int) -> int:
    opening = _OPENING.match(text, at, at + _WINDOW)
    return opening.end() if opening else at


def _authorization(text: str, start: int, end: int) -> Span | None:
    """The credentials. The scheme stays, since it says how the service authenticates."""
    at = _past_quote(text, end)
    scheme = _SCHEME.match(text, at, at + _WINDOW)
    if not scheme:
        value = _value(text, end)
        if not value or _SCHEME.fullmatch(value.text + " ") or _EXPRESSION.match(value.text):
            return None
        return _hide(text, end) if value.quoted or _looks_random(value.text) else None
    at = scheme.end()
    value = _value(text, at)
    if not value or _COMMON.fullmatch(value.text) or value.text in ("tokens", "header"):
        return None
    if _HAS_PARAMETERS.match(text, at) and (parameters := _PARAMETERS.match(text, at)):
        return Span(at, at + len(parameters[0].rstrip(";, ")))
    return _hide(text, at)


def _cookies(text: str, start: int, end: int) -> Span | None:
    found = _COOKIES.match(text, _past_quote(text, end))
    return Span(*found.span()) if found else None


def _flag_value(text: str, start: int, end: int) -> Span | None:
    """Help text and talk about a flag put a word where its value would be."""
    value = _value(text, end)
    flag = text[start:end].strip().lstrip("-")
    if not value or flag.startswith("no-") or _HARMLESS_NAME.fullmatch(flag):
        return None
    is_talk = _FLAG_TALK.fullmatch(value.text) or _COMMON.fullmatch(value.text)
    return _hide(text, end) if value.quoted or value.text == "secret" or not is_talk else None


def _user_password(text: str, start: int, end: int) -> Span | None:
    """The second half of `user:password`, which may stand in quotes with the first."""
    quote = re.search(rf"{_QUOTE}[^\s\"':]*:\Z", text[max(start, end - _WINDOW) : end])
    found = _hide(text, end - len(quote[0]) if quote else end)
    return Span(end, found.end) if found and _value(text, end) else None


# Prose

_SPOKEN_NAME = r"(?i:pass(?:word|phrase|code)|secret|token|(?:api|access|secret|licen[cs]e)[ _]key)"
_SPOKEN_CJK_NAME = (
    "(?:パスワード|パスフレーズ|暗証番号|トークン|シークレット|(?:API ?|アクセス)キー|秘密鍵"
    "|密码|密碼|口令|密钥|密鑰|令牌|비밀번호|암호|토큰)"
)
_ENDS_CLAUSE = re.compile(
    rf"[.,;)\"]|[ \t]*(?:$|\\+[n\"]|[{CJK}](?<![でをに]))| ?です| (?:and|but|for|so|on) ",
    re.MULTILINE,
)
_CODE_NAME = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)+|[A-Z]{2,6}s?|bcrypt|scrypt|.*\(\)|[~.]?/.*")


def _spoken(text: str, start: int, end: int) -> Span | None:
    """`the password is X`, where X is not a word that could go on with the sentence."""
    value = _value(text, end)
    if not value or _TERM.fullmatch(value.text) or _CODE_NAME.fullmatch(value.text):
        return None
    if not value.quoted and not value.text.isascii():
        return None
    cue = text[start:end].lower()
    is_password = any(word in cue for word in ("pass", "パス", "密码", "密碼", "口令", "비밀"))
    stands_alone = value.quoted or _ENDS_CLAUSE.match(text, value.span.end)
    is_odd_word = stands_alone and len(value.text) >= 6 and not _COMMON.fullmatch(value.text)
    is_long = len(value.text) >= 20 and " " not in value.text and value.text.count("-") < 2
    if _looks_random(value.text) and (is_password or len(value.text) >= 6):
        return _hide(text, end)
    return _hide(text, end) if is_long or (is_odd_word and (is_password or value.quoted)) else None


# The rules

# From the name of a command to one of its flags.
_ARGUMENTS = r"(?:[ \t]+[^\s|;&]+)*?[ \t]+"

_TABLE = {
    "provider key": Rule(rf"(?:\b|{_KEY_LEAD})(?:{'|'.join(_KEY_SHAPES.values())})", _key),
    "JWT": Rule(r"eyJ[\w-]{8,}\.[\w-]*\.[\w-]+(?:\.[\w-]+)*|eyJ[\w-]{8,}\.eyJ[\w-]*"),
    "webhook": Rule(rf"(?:{_WEBHOOK_HOSTS})[\w/@-]{{8,}}", _webhook),
    "private key": Rule(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+", _private_key
    ),
    "assignment": Rule(_ASSIGNMENT, _assigned),
    "XML element": Rule(rf"<[\w:.-]*(?i:{_SECRET_WORD})>[^<\n]+</", _element),
    "name and value fields": Rule(
        rf"(?i:name|key){_QUOTE}?[:=] *{_QUOTE}?[\w.-]*(?i:{_SECRET_WORD}){_QUOTE}?,?"
        rf"(?:\s|\\+n)+{_QUOTE}?(?i:value){_QUOTE}?[:=] *",
        _next_value,
    ),
    "variable set by a command": Rule(
        rf"\b(?:ENV|setx|setenv|set -g?x) +[A-Z0-9_]*{_SECRET_WORD.upper()} +"
        rf"|\b(?:config|configure) set +\S*(?i:{_SECRET_WORD}) +|\brequirepass +"
        r"|\b(?:machine \S+\s+login \S+\s+password) +",
        _next_value,
    ),
    "string passed to a setter": Rule(
        rf"(?i:(?:setenv|putenv|setdefault)\({_QUOTE}\w*{_SECRET_WORD}{_QUOTE}, *"
        rf"|set_?{_SECRET_WORD}\(|identified (?:with \w+ )?by +|with (?:login )?password +){_QUOTE}"
        r"|\bPASSWORD +'",
        _last_string,
    ),
    "URL password": Rule(r'://[^\s/:"]*:[^\s"@]*@', _url_password),
    "URL with a token as its user": Rule(r"://[\w-]{20,}@", _url_token),
    "Go DSN": Rule(r':[^\s:"]+@(?:tcp|unix)\(', _dsn_password),
    "signed URL": Rule(
        r"[?&;](?i:sig|(?:x-[a-z]+-)?signature|jwt|auth|session_?id)=", _query_value
    ),
    "vague query parameter": Rule(r"[?&](?:key|code)=", _random_query_value),
    "Authorization header": Rule(
        rf"(?i:authorization){_QUOTE}?\]?(?:[ \t]*[:=]|{_QUOTE},)[ \t]*", _authorization
    ),
    "bearer token": Rule(rf"{_WORD_START}[Bb]earer +", _next_random_value),
    "Cookie header": Rule(
        rf"(?i:cookie){_QUOTE}?\]?[ \t]*[:=][ \t]*\[?|--cookie +|\bcurl{_ARGUMENTS}-b +", _cookies
    ),
    "flag": Rule(rf"--(?:[a-z0-9]+-)*(?:{_SECRET_WORD}|pass)[ \t]+", _flag_value),
    "user and password flag": Rule(
        rf"{_WORD_START}(?:curl|https?){_ARGUMENTS}(?:-[a-zA-Z]*[uU] *|-a +|--(?:proxy-)?user[ =])"
        r"[^\s:]*:",
        _user_password,
    ),
    "short password flag": Rule(
        rf"{_WORD_START}(?:(?:mysql|mariadb)[a-z-]*{_ARGUMENTS}-p|redis-cli{_ARGUMENTS}-a +"
        rf"|(?:sshpass|mongo(?:sh|dump|restore)|(?:docker|podman|az|oc) login){_ARGUMENTS}-p *"
        rf"|sqlcmd{_ARGUMENTS}-P *)",
        _next_value,
    ),
    "English prose": Rule(
        rf"{_SPOKEN_NAME}(?: (?:for|of|to|on)(?: [\w.@-]+){{1,3}}?)? (?:is|was)(?: now| still)?:? +"
        r"|(?i:(?:set|changed?|reset) (?:\w+ ){0,3}password to|(?:with|use|using|and) password) +",
        _spoken,
    ),
    "CJK prose": Rule(
        rf"(?:{_SPOKEN_CJK_NAME}[ 　]*(?:[はがを是为為는은:：=]|就是|改为|设为)"
        rf"|{_SPOKEN_NAME} ?[は是为為])[ 　:：、]*",
        _spoken,
    ),
}

RULES = tuple(_TABLE.values())
