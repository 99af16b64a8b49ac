"""Split documents and queries into search terms.

The index splits on spaces and punctuation and stems English, which is fast but takes an unspaced
Chinese or Japanese sentence for one word. So CJK runs become overlapping pairs of characters first,
in documents and queries alike. Thai, Lao, Khmer and Burmese have too few letters for pairs to tell
words apart. Each cluster of letters is a term there, and a query looks for phrases of a few.
"""

import re
import unicodedata
from bisect import bisect_left
from functools import lru_cache
from itertools import pairwise

from memhost.text.folding import (
    UNSPACED,
    beyond_ascii,
    fold,
    is_mark,
    search_fold,
    with_plain_ellipses,
)
from memhost.text.truncate import single_spaced

CJK = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
MAX_PHRASES = 48

_CJK_RUN = re.compile(f"[{CJK}]+")
_ASCII_PUNCTUATION = r"\x00-/:-@\[-`{-\x7f"
_WORD = re.compile(rf"[{CJK}]+|[^\W{CJK}_][^\s{CJK}{_ASCII_PUNCTUATION}\u2000-\u303f]*")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_NEEDS_SPACES = re.compile(f"[{CJK}{UNSPACED}]")
_SCRIPT_RUN = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}][^{UNSPACED}]*")
_MARKS = "".join(filter(is_mark, map(chr, range(0x0E00, 0x1800))))
# No word starts or ends inside a cluster: a leading vowel, a letter, and then any stacked letters,
# marks and trailing vowels.
_CLUSTER = re.compile(
    f"[\u0e40-\u0e44\u0ec0-\u0ec4]?[{UNSPACED}]"
    f"(?:[\u1039\u17d2][{UNSPACED}]|[{_MARKS}\u0e30\u0e32\u0e45\u0eb0\u0eb2])*"
)
_WINDOW_CHARACTERS = 4
# The index would drop these marks and split the word there, so they move to the private-use area.
# Indic marks are left to split words, which lets a word match its inflected forms.
_MARKS_AS_LETTERS = {ord(mark): 0xF0000 + ord(mark) for mark in _MARKS}
_ASCII_WORDS = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))).ljust(
    256
)
_CASES = bytes(
    ord("A" if c.isupper() else "a" if c.isalnum() else " ") for c in map(chr, range(128))
).ljust(256)
_NAMES = bytes(c if chr(c).isalnum() or chr(c) == "_" else 32 for c in range(128)).ljust(256)
_CHANGE_OF_CASE = re.compile(rb"A(?:(?<=aA)|Aaa)")
_CAMEL = re.compile(r"\b(?=\w*?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}))\w{3,80}\b", re.ASCII)
_PART = re.compile(r"[A-Z]+(?![a-z]{2})[0-9]*|[A-Z]?[a-z]+[0-9]*")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ie[sd]|e[sd]?|(?<!s)s|y)$")
_DOUBLED = re.compile(r"(?<=[a-z]{2}([bdgmnprt]))\1$")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about an and are as at be been but by can could did do does for from had has have he
        her his how i if in is it its me my not of on or our s she should so t that the their them
        they this to was we were what when where which who why will with would you your""",
    )
)

Phrase = tuple[str, ...]


class _OldPhrase(tuple[str, ...]):
    """A phrase that is already spelled as an outdated index has it."""

    __slots__ = ()


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _spaced_pairs(run: re.Match[str]) -> str:
    # The last character also stands alone, so that every character begins some term.
    return f" {' '.join([*_pairs(run[0]), run[0][-1]])} "


def _spaced_clusters(run: re.Match[str]) -> str:
    return f" {' '.join(_CLUSTER.findall(run[0]))} ".translate(_MARKS_AS_LETTERS)


def _index_spelling(folded: str) -> str:
    return _UNSPACED_RUN.sub(_spaced_clusters, folded)


def phrase_text(phrase: Phrase) -> str:
    """Return a phrase as the index spells it."""
    text = " ".join(phrase)
    return text if text.isascii() or isinstance(phrase, _OldPhrase) else _index_spelling(text)


def _identifiers(text: str) -> list[list[str]]:
    """Return the parts of each camel-case name, such as `refreshToken` or `HTTPServer`."""
    # The pattern is slow, so it sees only the words that are not in lower case, if any can match.
    data = text.encode()
    if not _CHANGE_OF_CASE.search(data.translate(_CASES)):
        return []
    names = b" ".join([name for name in data.translate(_NAMES).split() if not name.islower()])
    return [_PART.findall(name) for name in _CAMEL.findall(names.decode())]


def indexable(text: str) -> str:
    """Prepare text for the index. Identifiers' parts go at the end, so they split no phrase."""
    cased = text = with_plain_ellipses(text)
    if not text.isascii():
        cased = unicodedata.normalize("NFKC", text)
        text = search_fold(cased)
        if _NEEDS_SPACES.search(beyond_ascii(text)):
            text = _index_spelling(_CJK_RUN.sub(_spaced_pairs, text))
    return " ".join([text, *map(" ".join, _identifiers(cased))])


def words(text: str) -> list[str]:
    """Return the folded words, with CJK runs split into pairs."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return [
        term
        for word in _WORD.findall(fold(text))
        for term in ((_pairs(word) or [word]) if is_cjk(word) else [word])
    ]


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _COMMON]


def search_words(text: str) -> list[str]:
    """Return `words` without accents. A run of an unspaced script is one word."""
    if text.isascii():
        return words(text)
    return [run for word in words(search_fold(text)) for run in _SCRIPT_RUN.findall(word)]


def _windows(word: str) -> list[str]:
    """Return the short stretches of an unspaced run, any of which may be a word, and the run."""
    if not is_unspaced(word):
        return [word]
    clusters, windows = _CLUSTER.findall(word)[: 2 * MAX_PHRASES], []
    for start, window in enumerate(clusters):
        for cluster in clusters[start + 1 :]:
            window += cluster
            if len(window) >= _WINDOW_CHARACTERS:
                windows.append(window)
                break
    return [*windows, word]


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def is_cjk(word: str) -> bool:
    return _CJK_RUN.match(word) is not None


def begins_a_pair(phrase: Phrase) -> bool:
    """Return whether the phrase is one CJK character, which is searched for as a prefix."""
    return len(phrase) == 1 and len(phrase[0]) == 1 and is_cjk(phrase[0])


def query_phrases(query: str) -> list[Phrase]:
    """Return the phrases to find: each content word, and each compound such as `src/app.py`."""
    # Common words go before accents do, so that `thé` is not taken for `the`.
    wanted = search_words(" ".join(content_words(query) or words(query)))
    singles = [(window,) for word in wanted for window in _windows(word)]
    compounds = [tuple(parts) for parts in map(search_words, query.split()) if 1 < len(parts) <= 12]
    parted = [tuple(map(fold, parts)) for parts in _identifiers(query) if parts]
    singles += [(part,) for parts in parted for part in parts if part not in _COMMON]
    return list(dict.fromkeys(singles + compounds + parted))[:MAX_PHRASES]


def search_phrases(query: str) -> list[Phrase]:
    """Return `query_phrases`, plus each pair of adjacent content words."""
    pairs = [
        pair
        for pair in pairwise(search_words(query)[: 2 * MAX_PHRASES])
        if _COMMON.isdisjoint(pair) and not is_cjk(pair[0]) and not is_cjk(pair[1])
    ]
    return list(dict.fromkeys([*query_phrases(query), *pairs]))[:MAX_PHRASES]


def old_phrases(query: str) -> list[Phrase]:
    """Return the words that an outdated index spells differently: unfolded, and in whole runs."""
    wanted = dict.fromkeys(content_words(query))
    changed = [word for word in wanted if _index_spelling(search_fold(word)) != word]
    return [_OldPhrase([word]) for word in changed[:MAX_PHRASES]]


@lru_cache(maxsize=4096)
def stem_of(word: str) -> str:
    """Return a rough stem: a folded word's first letters, without an English ending."""
    return _DOUBLED.sub("", _ENDING.sub("", word))[:5]


@lru_cache(maxsize=16)
def stems_of(query: str) -> frozenset[str]:
    """Return the query's stems, for matching text outside the index."""
    firsts = (phrase[0] for phrase in query_phrases(query))
    stems = {word if is_unspaced(word) else stem_of(word) for word in firsts}
    return frozenset(stems or {query.strip()})


def snippet(text: str, query: str, limit: int) -> str:
    """Return the part of `text`, on one line, that holds the most words of the query."""
    line = single_spaced(text)
    if len(line) <= limit:
        return line
    folded = search_fold(line)
    stems = stems_of(query)
    starts = [max(0, at - limit // 5) for stem in stems if (at := folded.find(stem)) >= 0]
    start = max(
        sorted(starts),
        key=lambda at: sum(stem in folded[at : at + limit] for stem in stems),
        default=0,
    )
    if start and len(folded) != len(line):
        start = bisect_left(range(len(line)), start, key=lambda at: len(search_fold(line[:at])))
    if start and (space := line.find(" ", start, start + 12)) >= 0:
        start = space + 1
    start = _before_marks(line, start)
    end = _before_marks(line, start + limit - 2)
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")


def _before_marks(line: str, cut: int) -> int:
    """Move a cut back a little, so that it does not part a letter from its marks."""
    earlier = range(cut, max(cut - 4, -1), -1)
    return next((at for at in earlier if at >= len(line) or not is_mark(line[at])), cut)
