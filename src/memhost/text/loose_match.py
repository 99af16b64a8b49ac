"""Find and erase a piece of text, whatever its spacing, case or accents."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby

from memhost.text.folding import UNSPACED, base_letters, is_mark, search_fold
from memhost.text.terms import is_cjk

ERASED = "(erased)"

_SHORTEST, _SHORTEST_WORD = 4, 2
_MIN_FRAGMENT = 4
_BETWEEN_WORDS = r"(?:\s++|[\W_]{1,3})"
# The two cut markers of `truncate`, after folding.
_MIDDLE_CUT = r" \[\.\.\. \d+ characters cut \.\.\.\] "
_CUT = re.compile(rf"{_MIDDLE_CUT}|\.\.\.")
_MAX_CUT = 48
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
# Zero-width characters and direction marks, which search skips between unspaced letters.
_INVISIBLE = "[\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
_INVISIBLE_BREAK = re.compile(f"(?<=[{UNSPACED}]){_INVISIBLE}+(?=[{UNSPACED}])")
_KATAKANA_PAIR = re.compile("[\u30a1-\u30fa\u30fc\u3099\u309a]{2}")
_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7af]")
_UNSPACED_CONTEXT = 2
MATCH_NOTHING = re.compile("(?!)")

Span = tuple[int, int]


def _fold(text: str) -> str:
    """Fold case and accents. Lengths add up per character, so offsets map back to the text."""
    if text.isascii():
        return text.lower()
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return _ACCENTS.sub("", plain)


def _fold_as_search(text: str) -> str:
    return base_letters(_fold(text))


def _words(text: str) -> list[str]:
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


def _continues_a_word(character: str) -> bool:
    """Return whether a character joins its neighbours. Unspaced words may end anywhere."""
    if is_cjk(character) or _UNSPACED_LETTER.match(character):
        return False
    if _HANGUL.match(character):
        return False
    return character.isalnum() or (is_mark(character) and character < "\u2000")  # not an emoji's


def _is_inside_a_word(text: str, at: int) -> bool:
    pair = text[at - 1 : at + 1] if 0 < at < len(text) else " "
    return all(map(_continues_a_word, pair)) or bool(_KATAKANA_PAIR.match(pair))


def _is_whole(text: str, span: Span) -> bool:
    """A Korean word starts after a space, but particles are joined to its end."""
    start, end = span
    if start and _HANGUL.match(text, start - 1) and _HANGUL.match(text, start):
        return False
    return not _is_inside_a_word(text, start) and not _is_inside_a_word(text, end)


def _widened(text: str, at: int, step: int) -> int:
    """Move an end of a match to the end of its word, or a little way in an unspaced script."""
    start = at
    while _is_inside_a_word(text, at):
        at += step
    while abs(at - start) < _UNSPACED_CONTEXT and 0 < at < len(text):
        if not all(is_cjk(one) or _UNSPACED_LETTER.match(one) for one in text[at - 1 : at + 1]):
            break
        at += step
    return at


def _with_invisible_breaks(word: str) -> str:
    return re.sub(f"(?<=[{UNSPACED}])(?=[{UNSPACED}])", f"{_INVISIBLE}*", re.escape(word))


class _Spelling:
    """Finds a text under one way of folding."""

    def __init__(self, text: str, fold: Callable[[str], str], *, whole_words: bool) -> None:
        self._fold, self._whole_words = fold, whole_words
        self.text = _INVISIBLE_BREAK.sub("", fold(text)) if whole_words else fold(text)
        self.words = _words(self.text)
        escape = _with_invisible_breaks if whole_words else re.escape
        self.loose = _BETWEEN_WORDS.join(map(escape, self.words))
        either = f"({re.escape(self.text)}|{self.loose})"
        # Look ahead, so that a match inside a word does not hide a whole one that overlaps it.
        self._pattern = re.compile(f"(?={either})" if whole_words else either)

    def spans(self, text: str, *, fragments: bool) -> list[Span]:
        folded = self._fold(text)
        visible = folded if folded.isascii() else _INVISIBLE_BREAK.sub("", folded)
        # This test is far quicker than the pattern.
        may_be_there = all(word in visible for word in self.words)
        spans = [match.span(1) for match in self._pattern.finditer(folded)] if may_be_there else []
        spans += _fragments(self.text, folded) if fragments else ()
        if self._whole_words:
            spans = [span for span in spans if _is_whole(folded, span)]
        if not spans or text.isascii():
            return spans
        lengths = {character: len(self._fold(character)) for character in set(text)}
        ends = list(accumulate(map(lengths.__getitem__, text)))
        # Drop matches that end inside a Hangul syllable: they matched a different syllable.
        whole = [(start, end) for start, end in spans if ends[bisect_left(ends, end)] == end]
        return [(bisect_right(ends, start), bisect_right(ends, end)) for start, end in whole]


class LooseMatcher:
    """Matches inside words too, unless told not to or if it takes search's wider folding.

    So `Røst` matches `Rost`, which a search for it finds, and not `frost`.
    """

    def __init__(self, text: str, *, whole_words: bool = False) -> None:
        """Raises `ValueError` if the text is so short that it would match everywhere."""
        text = text.strip()
        letters = "".join(_words(base_letters(text)))
        length = sum(1 + is_cjk(letter) for letter in letters)
        is_word = whole_words and all(map(_continues_a_word, letters))
        if length < (shortest := _SHORTEST_WORD if is_word else _SHORTEST):
            raise ValueError(f"the text needs at least {shortest} letters or digits")
        self._whole_words = whole_words
        self._plain = _Spelling(text, _fold, whole_words=whole_words)
        self._as_search = _Spelling(text, _fold_as_search, whole_words=True)
        self.in_a_file = re.compile(f"{re.escape(text)}|{self._plain.loose}", re.IGNORECASE)
        """The pattern for raw file contents, which are too large to fold."""
        if length < _SHORTEST:  # any file has such bytes by chance
            self.in_a_file = MATCH_NOTHING
        if self.is_in(ERASED):
            raise ValueError(f"the text is part of {ERASED}, which marks what was erased")

    def is_in(self, text: str) -> bool:
        return bool(self._spans(text, fragments=False))

    def words_in(self, text: str) -> list[str]:
        """Return each match with the rest of its words, as they are written."""
        spans = set(self._spans(text, fragments=False))
        wide = {(_widened(text, start, -1), _widened(text, end, 1)) for start, end in spans}
        return [" ".join(text[start:end].split()) for start, end in sorted(wide)]

    def could_show_in_a_file(self, text: str) -> bool:
        """Return whether `in_a_file` may match a stored text, or its terms in the index."""
        return self.is_in(text) or any(map(self.in_a_file.search, {text, search_fold(text)}))

    def shows_in(self, slug: str) -> bool:
        """Return whether a slug has any word of the text, even one that was cut to fit."""
        text, words, folded = self._plain.text, self._plain.words, _fold(slug)
        inside = [word for word in words if not (self._whole_words and _continues_a_word(word[0]))]
        return (
            any(
                word in words or (len(word) >= _SHORTEST and word in text)
                for word in _words(folded)
            )
            or any(len(word) >= _SHORTEST and word in folded for word in inside)
            or any(word in self._as_search.words for word in _words(_fold_as_search(slug)))
        )

    def without(self, text: str, *, fragments: bool = False) -> str:
        """Erase each match. With `fragments`, also erase partial matches left by truncation."""
        kept, at = list[str](), 0
        for start, end in self._spans(text, fragments=fragments and "…" in text):
            if start >= at:
                kept += (text[at:start], ERASED)
            at = max(at, end)
        return "".join([*kept, text[at:]])

    def _spans(self, text: str, *, fragments: bool) -> list[Span]:
        spans = self._plain.spans(text, fragments=fragments)
        if not text.isascii() or self._as_search.text != self._plain.text:
            spans += self._as_search.spans(text, fragments=fragments)
        return sorted(spans)


def _fragments(text: str, folded: str) -> Iterator[Span]:
    text, folded = _evenly_spaced(text), _evenly_spaced(folded)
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
