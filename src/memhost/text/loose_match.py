"""Find and erase a piece of text, whatever its spacing, case or accents."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby

from memhost.text.folding import base_letters
from memhost.text.terms import is_cjk

ERASED = "(erased)"

_SHORTEST = 4
_MIN_FRAGMENT = 4
_BETWEEN_WORDS = r"(?:\s++|[\W_]{1,3})"
# The two cut markers of `truncate`, after folding.
_MIDDLE_CUT = r" \[\.\.\. \d+ characters cut \.\.\.\] "
_CUT = re.compile(rf"{_MIDDLE_CUT}|\.\.\.")
_MAX_CUT = 48

Span = tuple[int, int]


def _fold(text: str) -> str:
    """Fold case and accents. Lengths add up per character, so offsets map back to the text."""
    if text.isascii():
        return text.lower()
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return base_letters(plain)  # as search does, or the index could keep what an erase missed


def _words(text: str) -> list[str]:
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


class LooseMatcher:
    def __init__(self, text: str) -> None:
        """Raises `ValueError` if the text is so short that it would match everywhere."""
        text = text.strip()
        if sum(1 + is_cjk(c) for c in "".join(_words(base_letters(text)))) < _SHORTEST:
            raise ValueError(f"the text needs at least {_SHORTEST} letters or digits")
        self._text = _fold(text)
        self._words = _words(self._text)
        loose = _BETWEEN_WORDS.join(map(re.escape, self._words))
        self._pattern = re.compile(f"{re.escape(self._text)}|{loose}")
        self.in_a_file = re.compile(f"{re.escape(text)}|{loose}", re.IGNORECASE)
        """The pattern for raw file contents, which are too large to fold."""
        if self.is_in(ERASED):
            raise ValueError(f"the text is part of {ERASED}, which marks what was erased")

    def is_in(self, text: str) -> bool:
        return bool(self._spans(text, fragments=False))

    def shows_in(self, slug: str) -> bool:
        """Return whether a slug has any word of the text, even one that was cut to fit."""
        return any(
            word in self._words or (len(word) >= _SHORTEST and word in self._text)
            for word in _words(_fold(slug))
        ) or any(len(word) >= _SHORTEST and word in _fold(slug) for word in self._words)

    def without(self, text: str, *, fragments: bool = False) -> str:
        """Erase each match. With `fragments`, also erase partial matches left by truncation."""
        kept, at = list[str](), 0
        for start, end in self._spans(text, fragments=fragments and "…" in text):
            if start >= at:
                kept += (text[at:start], ERASED)
            at = max(at, end)
        return "".join([*kept, text[at:]])

    def _spans(self, text: str, *, fragments: bool) -> list[Span]:
        folded = _fold(text)
        may_be_there = all(word in folded for word in self._words)  # far quicker than the pattern
        spans = [match.span() for match in self._pattern.finditer(folded)] if may_be_there else []
        spans += self._fragments(folded) if fragments else ()
        if not spans or text.isascii():
            return sorted(spans)
        lengths = {character: len(_fold(character)) for character in set(text)}
        ends = list(accumulate(map(lengths.__getitem__, text)))
        # Drop matches that end inside a Hangul syllable: they matched a different syllable.
        whole = [(start, end) for start, end in spans if ends[bisect_left(ends, end)] == end]
        return sorted((bisect_right(ends, start), bisect_right(ends, end)) for start, end in whole)

    def _fragments(self, folded: str) -> Iterator[Span]:
        text, folded = _evenly_spaced(self._text), _evenly_spaced(folded)
        for head in re.finditer(f"(?={re.escape(text[:_MIN_FRAGMENT])})", folded):
            start = head.start()
            cut = _CUT.search(folded, start + _MIN_FRAGMENT, start + len(text) + _MAX_CUT)
            if cut and text.startswith(folded[start : cut.start()]):
                yield start, cut.start()
        lengths = range(len(text) - 1, _MIN_FRAGMENT - 1, -1)
        for cut in re.finditer(_MIDDLE_CUT, folded):
            if n := next((n for n in lengths if folded.startswith(text[-n:], cut.end())), 0):
                yield cut.end(), cut.end() + n


def _evenly_spaced(text: str) -> str:
    return re.sub(r"[^\S ]|[_-]", " ", text)
