"""Normalize Unicode text: fold it for search, or compose it and keep the way back."""

import re
import unicodedata
from functools import cached_property, lru_cache

UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e"  # Thai
    "\u0e81-\u0ece\u0edc-\u0edf"  # Lao
    "\u1000-\u103f\u1050-\u108f\u109a-\u109d"  # Burmese
    "\u1780-\u17d3\u17dc\u17dd"  # Khmer
)
"""The letters and marks of alphabets that put no spaces between words."""

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_ASCII = bytes(range(128))
_INVISIBLE_BREAK = re.compile(f"\u200b(?<=[{UNSPACED}].)(?=[{UNSPACED}])")
# Other marks stay: Thai tones and dakuten make a different word, and an emoji's marks end one.
_OPTIONAL_MARK = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points
    "\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u08d3-\u08ff\u0640"  # Arabic vowels, tatweel
    "\u00ad\u200d\u2060\ufe00-\ufe0d\U000e0100-\U000e01ef]"  # joiners and glyph variants
)
_SPELLINGS = {
    "ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ŋ": "n", "ə": "e",
    "ё": "е", "ѐ": "е", "ѝ": "и",
    "\u0622": "\u0627", "\u0623": "\u0627", "\u0625": "\u0627", "\u0671": "\u0627",  # alef
    "\u06cc": "\u064a", "\u06a9": "\u0643",  # yeh and kaf, as a Persian keyboard types them
}  # fmt: skip
_WITH_A_STROKE = re.compile(r"LATIN SMALL LETTER ([A-Z]) WITH ")


def fold(text: str) -> str:
    """Normalize letter case, and full-width and half-width forms."""
    return unicodedata.normalize("NFKC", with_plain_ellipses(text)).lower()


def with_plain_ellipses(text: str) -> str:
    """Spell `…` as NFKC does. Truncation adds it to ASCII text, which is far quicker to handle."""
    return text.replace("…", "...")


def search_fold(text: str) -> str:
    """Fold, and drop what people leave out when they type: `Łódź` becomes `lodz`."""
    if text.isascii():
        return text.lower()
    return base_letters(_INVISIBLE_BREAK.sub("", unicodedata.normalize("NFKC", text).casefold()))


def base_letters(text: str) -> str:
    """Drop the optional marks of lower-case text, one character at a time."""
    if all(_base_letter(character) == character for character in set(beyond_ascii(text))):
        return text
    return _NOT_ASCII.sub(lambda run: "".join(map(_base_letter, run[0])), text)


def beyond_ascii(text: str) -> str:
    """Return the characters that are not ASCII. Most text has few, which are quick to search."""
    return text.encode(errors="ignore").translate(None, _ASCII).decode()


@lru_cache(maxsize=16_384)
def _base_letter(character: str) -> str:
    if _OPTIONAL_MARK.match(character):
        return ""
    # Cyrillic is left composed, because й and ї are letters of their own.
    if unicodedata.name(character, "").startswith(("LATIN", "GREEK")):
        character = unicodedata.normalize("NFD", character)[0]
    if stroked := _WITH_A_STROKE.match(unicodedata.name(character, "")):
        return stroked[1].lower()
    return _SPELLINGS.get(character, character)


def is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class ComposedText:
    """A text in NFC, which patterns are written in. Quotes must still come from the original."""

    def __init__(self, original: str) -> None:
        self._original = original
        self.text = compose(original)

    def original(self, part: str) -> str:
        """Return a substring of `text` as the original spells it."""
        if self.text == self._original:
            return part
        start = self.text.index(part)
        return self._original[self._offsets[start] : self._offsets[start + len(part)]]

    @cached_property
    def _offsets(self) -> list[int]:
        """The original offset of each composed character, and of the end."""
        text, offsets, start = self._original, list[int](), 0
        for at in range(1, len(text)):
            if unicodedata.combining(text[at]):
                continue
            before = compose(text[start:at])
            if compose(text[start : at + 1]) == before + compose(text[at]):
                offsets += [start] * len(before)
                start = at
        return [*offsets, *[start] * len(compose(text[start:])), len(text)]
