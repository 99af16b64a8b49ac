"""Find secrets stated in a sentence, in English, Japanese, Chinese or Korean."""

import re

from memhost.redaction.rules.rule import CJK, Rule, Span
from memhost.redaction.rules.values import (
    COMMON,
    TERM,
    hide,
    is_design_token,
    looks_random,
    read_value,
)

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
    """Find X in `the password is X`, unless X is a word that could continue the sentence."""
    value = read_value(text, end)
    if not value or TERM.fullmatch(value.text) or _CODE_NAME.fullmatch(value.text):
        return None
    if not value.quoted and not value.text.isascii():
        return None
    if is_design_token(value.text, text[max(0, start - 12) : end]):
        return None
    cue = text[start:end].lower()
    is_password = any(word in cue for word in ("pass", "パス", "密码", "密碼", "口令", "비밀"))
    stands_alone = value.quoted or _ENDS_CLAUSE.match(text, value.span.end)
    is_odd_word = stands_alone and len(value.text) >= 6 and not COMMON.fullmatch(value.text)
    is_long = len(value.text) >= 20 and " " not in value.text and value.text.count("-") < 2
    if looks_random(value.text) and (is_password or len(value.text) >= 6):
        return hide(text, end)
    return hide(text, end) if is_long or (is_odd_word and (is_password or value.quoted)) else None


RULES = {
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
