"""Secrets on command lines, known by the flag in front of them."""

import re

from memhost.text.redaction.names import HARMLESS_NAME, SECRET_WORD
from memhost.text.redaction.rule import ARGUMENTS, QUOTE, WINDOW, WORD_START, Rule, Span
from memhost.text.redaction.values import COMMON, hide, next_value, read_value

_FLAG_TALK = re.compile(rf"[-\[|].*|(?:flag|option|argument)s?|(?:[A-Z]+_)*(?i:{SECRET_WORD}|key)")


def _flag_value(text: str, start: int, end: int) -> Span | None:
    """Help text and talk about a flag put a word where its value would be."""
    value = read_value(text, end)
    flag = text[start:end].strip().lstrip("-")
    if not value or flag.startswith("no-") or HARMLESS_NAME.fullmatch(flag):
        return None
    is_talk = _FLAG_TALK.fullmatch(value.text) or COMMON.fullmatch(value.text)
    return hide(text, end) if value.quoted or value.text == "secret" or not is_talk else None


def _user_password(text: str, start: int, end: int) -> Span | None:
    """The second half of `user:password`, which may stand in quotes with the first."""
    quote = re.search(rf"{QUOTE}[^\s\"':]*:\Z", text[max(start, end - WINDOW) : end])
    found = hide(text, end - len(quote[0]) if quote else end)
    return Span(end, found.end) if found and read_value(text, end) else None


RULES = {
    "flag": Rule(rf"--(?:[a-z0-9]+-)*(?:{SECRET_WORD}|pass)[ \t]+", _flag_value),
    "user and password flag": Rule(
        rf"{WORD_START}(?:curl|https?){ARGUMENTS}(?:-[a-zA-Z]*[uU] *|-a +|--(?:proxy-)?user[ =])"
        r"[^\s:]*:",
        _user_password,
    ),
    "short password flag": Rule(
        rf"{WORD_START}(?:(?:mysql|mariadb)[a-z-]*{ARGUMENTS}-p|redis-cli{ARGUMENTS}-a +"
        rf"|(?:sshpass|mongo(?:sh|dump|restore)|(?:docker|podman|az|oc) login){ARGUMENTS}-p *"
        rf"|sqlcmd{ARGUMENTS}-P *)",
        next_value,
    ),
}
