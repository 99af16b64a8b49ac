"""Classify a user's reaction to the previous turn by its wording."""

import re

from memhost.text.echo import PLACEHOLDER
from memhost.text.folding import fold
from memhost.text.terms import content_words, is_cjk

_OPENING_CHARACTERS = 200
_MAX_SMALL_TALK = 400
_MAX_FOLLOW_UP = 120


def _any_of(words: str) -> str:
    """A pattern for any of the words. `_` is a space within a phrase."""
    return f"(?:{'|'.join(words.split())})".replace("_", " ")


_PLEASANTRY = _any_of("""
    hi hello hey there good morning afternoon evening night bye goodbye thanks? thx ty you re
    cheers ok okay great welcome how are can i help today too heartbeat ping pong nice cool
    perfect awesome excellent lovely very so much a lot all looks that s it lgtm job work well done
    danke merci gracias obrigad[oa] спасибо дякую
""")
_SMALL_TALK = re.compile(
    rf"(?:\W|{_PLEASANTRY}\b|"
    r"こんにちは|こんばんは|おはよう|ありがとう|ございま(?:す|した)|了解|你好|早上好|谢谢|好的|再见)*+"
)
_LEAD_IN = r"\W*(?:(?:oh|hm+|um+|wait|actually|please|ok|okay|sorry)\W+)*"
_PLAIN_NO = (
    r"(?:no+(?=\s*(?:[,.!:;—–-]|$)| (?:no|don|do not|i|we|that|this|it|use|not|way|just)\b)"
    r"|nope|nah|nein|non(?=[,.!])|нет|ні)\b|いいえ|いや|不[,是]"
)
_NO = re.compile(rf"{_LEAD_IN}(?:{_PLAIN_NO})")
_REJECTION = re.compile(
    rf"{_LEAD_IN}(?:(?:{_PLAIN_NO})\W*)*(?:"
    + _any_of(r"""
        wrong incorrect stop(?=\W*$|[,.!]|_(?:that|doing))
        (?:revert|undo|roll_?back)(?=\W*$|[,.!]|_(?:that|this|it|your|all|the_(?:last_)?change))
        (?:that|this|it)(?:'?s|_is|_was)_(?:wrong|incorrect|not_(?:what|how|right|correct))
        (?:don'?t|do_not|let'?s_not|never)_(?:do|want|use)_(?:that|this|it) not_(?:like_)?that
        i_(?:don'?t|do_not)_(?:want|like)_(?:that|this|it) i_disagree absolutely_not
        i_(?:didn'?t|did_not|never)_(?:ask|say|tell|want) why_(?:did|would)_you
        you_(?:shouldn'?t|should_not)_have
    """)
    + r"\b|違う|違います|だめ|やめて|元に戻|不对|不要这样|不行|错了|撤销)"
)
_DECLINE = re.compile(
    r"\W*(?:no|nope|nah)\W+(?:thank|i(?:'ll| will| can)\b|(?:(?:that'?s|it'?s|that is|we'?re|i'?m|"
    r"all|looks)\W+)+(?:fine|good|ok|okay|all|it|everything|great|perfect)\b)"
)
_GO_AHEAD = re.compile(
    r"\W*(?:(?:ok|okay|great|please|let'?s)\W+)*"
    r"(?:(?:ye[sp]|yeah|yup|sure|go ahead|proceed|(?:do|implement) (?:it|that|this))\b|はい|是的)"
)
_INSISTENCE = re.compile(
    r"\b(?:i (?:already |just )?(?:said|told you|asked you)|how many times|you keep)\b"
    r"|言った|我说过"
)
_REDIRECTION = re.compile(
    rf"{_LEAD_IN}(?:(?:{_PLAIN_NO})\W*)?(?:"
    r"(?:don'?t|do not) (?!forget|worry|know)|stop \w+ing\b|(?:use|try|do) .{0,60}\binstead\b"
    r"|(?:\S+ ){0,3}\S+, not \w)"
)
_CONTINUATION = re.compile(
    _any_of(r"""
        y ye[sap]\w? yup sure right fine agreed? approved? exactly correct sounds makes sense
        go going ahead on proceed continue keep next carry resume retry try again redo finish
        fix\w* implement apply make do change\w* add run check please pls let lets now then also
        just both these those same one ones first second third last rest remaining other
        everything option\w* approach plan step phase part item\w* number suggestion\w* issues?
        problems? errors? still doesn didn isn don work\w* fail\w* broken broke nothing happen\w*
        no nope commit push [a-f] \d\d?(?:st|nd|rd|th)?
        use using want need like know see get should there some any more will am im ll ve
    """)
    + f"|{_PLEASANTRY}"
)
_CJK_CONTINUATION = re.compile(r"续|是的|可以|重试|还是|依然|はい|続|お願い|進めて|まだ")


def _opening(text: str) -> str:
    return fold(text.replace(PLACEHOLDER, "")[:_OPENING_CHARACTERS]).replace("’", "'").strip()


def is_small_talk(text: str) -> bool:
    """Return whether the text is only greetings, thanks or praise."""
    said = text.replace(PLACEHOLDER, "")
    return len(said) <= _MAX_SMALL_TALK and _SMALL_TALK.fullmatch(fold(said)) is not None


def is_refusal(text: str) -> bool:
    """Return whether the text starts by rejecting what the assistant said. "No thanks" does not."""
    opening = _opening(text)
    return bool(_REJECTION.match(opening) or _is_plain_no(opening))


def _is_plain_no(opening: str) -> bool:
    return bool(_NO.match(opening) and not _DECLINE.match(opening))


def is_correction(text: str, after: str = "") -> bool:
    """Return whether the text corrects the assistant, whose last message is `after`.

    A plain "no" to a closing question, such as "Shall I commit?", is not a correction.
    """
    opening = _opening(text)
    if _REJECTION.match(opening) or _REDIRECTION.match(opening) or _INSISTENCE.search(opening):
        return True
    return _is_plain_no(opening) and not after.rstrip(" \n*_").endswith(("?", "？"))


def is_go_ahead(text: str) -> bool:
    """Return whether the text tells the assistant to do what it proposed."""
    return _GO_AHEAD.match(_opening(text)) is not None and not is_correction(text)


def is_filler(word: str) -> bool:
    """Return whether a folded word is one that people say to an agent on any subject."""
    return _CONTINUATION.fullmatch(word) is not None


def is_follow_up(text: str) -> bool:
    """Return whether the text continues the previous task, like "yup" or "no, use tabs"."""
    opening = _opening(text)
    if _REJECTION.match(opening) or _NO.match(opening) or _DECLINE.match(opening):
        return True
    if len(text) > _MAX_FOLLOW_UP:
        return False
    if is_correction(text):
        return True
    topics = [word for word in content_words(opening) if not is_filler(word)]
    if any(map(is_cjk, topics)):
        return len(topics) < 8 and _CJK_CONTINUATION.search(opening) is not None
    return not topics
