"""Find secrets in URLs and HTTP headers: passwords, tokens, query parameters and cookies."""

import re

from memhost.redaction.rules import values
from memhost.redaction.rules.rule import ARGUMENTS, QUOTE, WINDOW, WORD_START, Rule, Span

_PORT = re.compile(r"\d{1,5}(?![\w@!$%*+=^~-])")
# A quote is part of a password unless what follows shows that it closed a string.
_INNER_QUOTE = r'"+[^\s"@,:;>)\]}+]'
_PORT_AND_QUOTE = re.compile(r'\d{1,5}\\*"')
# A later @ belongs to the password too, unless a query, a list or another URL came first.
_MORE_PASSWORD = re.compile(r"""(?:(?:(?!://|\?\w+=)[^\s"'@,\\]|\\*+"(?=\w)){0,64}+(?<!/)@)*+""")
_QUERY_VALUE = re.compile(r"""[^\s&#"'`<>\\]++""")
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
    if _PORT_AND_QUOTE.match(password):
        return None
    more = _MORE_PASSWORD.match(text, end)
    span = Span(colon + 1, (more.end() if more else end) - 1)
    return None if values.PLACEHOLDER.fullmatch(text[span.start : span.end].strip('\\"')) else span


def _oracle_password(text: str, start: int, end: int) -> Span | None:
    span = Span(text.index("/", start) + 1, end - len("@"))
    return None if values.PLACEHOLDER.fullmatch(text, span.start, span.end) else span


def _url_token(text: str, start: int, end: int) -> Span | None:
    span = Span(start + len("://"), end - len("@"))
    return span if any(map(str.isdigit, text[span.start : span.end])) else None


def _dsn_password(text: str, start: int, end: int) -> Span:
    return Span(start + len(":"), text.rindex("@", start, end))


def query_value(text: str, start: int, end: int) -> Span | None:
    found = _QUERY_VALUE.match(text, end)
    return values.trimmed(text, *found.span()) if found and values.read_value(text, end) else None


def _random_query_value(text: str, start: int, end: int) -> Span | None:
    found = _QUERY_VALUE.match(text, end, end + WINDOW)
    is_secret = found and (
        len(found[0]) >= 20 or (len(found[0]) >= 8 and values.looks_random(found[0]))
    )
    return query_value(text, start, end) if is_secret else None


def _past_quote(text: str, at: int) -> int:
    opening = values.OPENING.match(text, at, at + WINDOW)
    return opening.end() if opening else at


def _authorization(text: str, start: int, end: int) -> Span | None:
    """Find the credentials. Keep the scheme, since it shows how the service authenticates."""
    at = _past_quote(text, end)
    scheme = _SCHEME.match(text, at, at + WINDOW) or _OTHER_SCHEME.match(text, at, at + WINDOW)
    if not scheme:
        value = values.read_value(text, end)
        if not value or _SCHEME.fullmatch(value.text + " ") or values.EXPRESSION.match(value.text):
            return None
        return values.hide(text, end) if value.quoted or values.looks_random(value.text) else None
    at = scheme.end()
    value = values.read_value(text, at)
    if not value or values.COMMON.fullmatch(value.text) or value.text in ("tokens", "header"):
        return None
    if _HAS_PARAMETERS.match(text, at) and (parameters := _PARAMETERS.match(text, at)):
        return Span(at, at + len(parameters[0].rstrip(";, ")))
    return values.hide(text, at)


def _cookies(text: str, start: int, end: int) -> Span | None:
    found = _COOKIES.match(text, _past_quote(text, end))
    return Span(*found.span()) if found else None


RULES = {
    "URL password": Rule(rf'://[^\s/:"]*:(?:[^\s"@]|{_INNER_QUOTE})*"*@', _url_password),
    "Oracle connection": Rule(r"(?:jdbc:oracle:\w+:|\bsqlplus +)\w+/[^\s@\"]+@", _oracle_password),
    "URL with a token as its user": Rule(r"://[\w-]{20,}@", _url_token),
    "Go DSN": Rule(r':[^\s:"]+@(?:tcp|unix)\(', _dsn_password),
    "signed URL": Rule(r"[?&;](?i:sig|(?:x-[a-z]+-)?signature|jwt|auth|session_?id)=", query_value),
    "vague query parameter": Rule(r"[?&](?:key|code)=", _random_query_value),
    "Authorization header": Rule(
        rf"(?i:authorization){QUOTE}?\]?(?:[ \t]*[:=]|{QUOTE},)[ \t]*", _authorization
    ),
    "bearer token": Rule(rf"{WORD_START}[Bb]earer +", values.next_random_value),
    "Cookie header": Rule(
        rf"(?i:cookie){QUOTE}?\]?[ \t]*[:=][ \t]*\[?|--cookie +|\bcurl{ARGUMENTS}-b +", _cookies
    ),
}
