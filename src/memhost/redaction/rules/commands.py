"""Find secrets on command lines by the flag in front of them."""

import re

from memhost.redaction.rules.rule import (
    ARGUMENTS,
    HARMLESS_NAME,
    QUOTE,
    SECRET_WORD,
    WINDOW,
    WORD_START,
    Rule,
    Span,
)
from memhost.redaction.rules.values import COMMON, hide, last_string, next_value, read_value

_ECHO = re.compile(r"echo +(?:-n +)?")
_PIPE = re.compile(rf"{QUOTE}? *\|")
_FLAG_TALK = re.compile(rf"[-\[|].*|(?:flag|option|argument)s?|(?:[A-Z]+_)*(?i:{SECRET_WORD}|key)")


def _flag_value(text: str, start: int, end: int) -> Span | None:
    """Find a flag's value, skipping the ordinary words that follow a flag in help text or prose."""
    value = read_value(text, end)
    flag = text[start:end].strip().lstrip("-")
    if not value or flag.startswith("no-") or HARMLESS_NAME.fullmatch(flag):
        return None
    is_talk = _FLAG_TALK.fullmatch(value.text) or COMMON.fullmatch(value.text)
    return hide(text, end) if value.quoted or value.text == "secret" or not is_talk else None


def _user_password(text: str, start: int, end: int) -> Span | None:
    """Find the password in `user:password`, which may be quoted as a whole."""
    quote = re.search(rf"{QUOTE}[^\s\"':]*:\Z", text[max(start, end - WINDOW) : end])
    found = hide(text, end - len(quote[0]) if quote else end)
    return Span(end, found.end) if found and read_value(text, end) else None


def _listed_flag_value(text: str, start: int, end: int) -> Span | None:
    """Find the value in `["--password", "x"]`, but not a flag, as in `("--token", "-t")`."""
    is_flag = text.startswith("-", end) or "--no-" in text[start:end]
    return None if is_flag else last_string(text, start, end)


def _piped(text: str, start: int, end: int) -> Span | None:
    """Find the argument of `echo`, if that is the command that feeds the pipe."""
    *_, echo = _ECHO.finditer(text, start, end)
    found = next_value(text, start, echo.end())
    return found if found and _PIPE.match(text, found.end, end) else None


RULES = {
    "flag": Rule(rf"--(?:[a-z0-9]+-)*(?:{SECRET_WORD}|pass)[ \t]+", _flag_value),
    "user and password flag": Rule(
        rf"{WORD_START}(?:curl|https?){ARGUMENTS}(?:-[a-zA-Z]*[uU] *|-a +|--(?:proxy-)?user[ =])"
        r"[^\s:]*:",
        _user_password,
    ),
    "secret as an argument": Rule(
        rf"{WORD_START}(?:gh secret set{ARGUMENTS}(?:--body|-b)|redis-cli{ARGUMENTS}(?i:auth)) +",
        next_value,
    ),
    "keystore password": Rule(r" -(?:src|dest)?(?:store|key)pass +", _flag_value),
    "PowerShell secure string": Rule(
        rf"(?i:ConvertTo-SecureString(?: +-(?:String|AsPlainText|Force))*) +{QUOTE}", last_string
    ),
    "flag in a list": Rule(
        rf"{QUOTE}--(?:[a-z0-9]+-)*{SECRET_WORD}{QUOTE}, *{QUOTE}", _listed_flag_value
    ),
    "piped password": Rule(
        rf"{WORD_START}echo +(?:-n +)?[^|\n]+\| *(?:sudo +-S\b"
        rf"|[\w-]+{ARGUMENTS}--(?:password-stdin|with-token))",
        _piped,
    ),
    "short password flag": Rule(
        rf"{WORD_START}(?:(?:mysql|mariadb)[a-z-]*{ARGUMENTS}-p|redis-cli{ARGUMENTS}-a +"
        rf"|(?:sshpass|mongo(?:sh|dump|restore)|twine upload"
        rf"|(?:docker|podman|az|oc|helm registry) login){ARGUMENTS}-p *"
        rf"|sqlcmd{ARGUMENTS}-P *)",
        next_value,
    ),
}
