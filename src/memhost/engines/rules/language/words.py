"""Detect a text's language, and find its content words."""

import re

from memhost.text.folding import compose

from .chinese import CHINESE
from .english import ENGLISH
from .japanese import JAPANESE
from .rule_types import Language

LANGUAGES = (ENGLISH, JAPANESE, CHINESE)

_HAN = "㐀-鿿々"
_HIRAGANA = "ぁ-ゟ"
_KATAKANA = "ァ-ヺーｦ-ﾟ"
_LETTER = rf"[^\W{_HAN}{_HIRAGANA}{_KATAKANA}]"

# Hiragana is left out: it is nearly all grammar. `app.py`, `3.12`, `C++` and `C#` are words.
_WORD = re.compile(rf"[{_HAN}]+|[{_KATAKANA}]+|{_LETTER}+(?:[-./=']{_LETTER}+)*(?:\+\+|#)?")
_MARKER = re.compile(r"<redacted>|<path>/?|\[recalled memory\]|'s\b")
_KANA = re.compile(rf"[{_HIRAGANA}{_KATAKANA}]")
_CJK = re.compile(rf"[{_HAN}{_HIRAGANA}{_KATAKANA}]")
_ENGLISH_GRAMMAR = re.compile(r"\b(?:the|to|we|is|in|for|always|never|use) [a-z]", re.IGNORECASE)


def language_of(text: str) -> Language:
    """Detect the language. CJK text often has Latin names, so English must show its grammar."""
    if text.isascii():
        return ENGLISH
    if len(_CJK.findall(text)) <= 4 * len(_ENGLISH_GRAMMAR.findall(text)):
        return ENGLISH
    return JAPANESE if _KANA.search(text) else CHINESE


def topic_words(text: str) -> list[str]:
    """Return a statement's content words in order, in lower case, without cue and stop words."""
    text = compose(text).replace("’", "'")
    return content_words(text, language_of(text))


def content_words(text: str, language: Language) -> list[str]:
    return _WORD.findall(_MARKER.sub(" ", language.filler.erased_from(text)).lower())
