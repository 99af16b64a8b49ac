"""Split documents and queries into search terms.

The index splits on spaces and punctuation and stems English, which is fast but takes an unspaced
Chinese or Japanese sentence for one word. So CJK runs become overlapping pairs of characters first,
in documents and queries alike.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from memhost.text.truncate import single_spaced

CJK = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
MAX_PHRASES = 48

_CJK_RUN = re.compile(f"[{CJK}]+")
_ASCII_PUNCTUATION = r"\x00-/:-@\[-`{-\x7f"
_WORD = re.compile(rf"[{CJK}]+|[^\W{CJK}_][^\s{CJK}{_ASCII_PUNCTUATION}\u2000-\u303f]*")
_ASCII_WORD = re.compile("[a-z0-9]+")
_CASES = bytes(
    ord("A" if c.isupper() else "a" if c.isalnum() else " ") for c in map(chr, range(128))
).ljust(256)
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


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _spaced_pairs(run: re.Match[str]) -> str:
    # The last character also stands alone, so that every character begins some term.
    return f" {' '.join([*_pairs(run[0]), run[0][-1]])} "


def fold(text: str) -> str:
    """Normalize letter case, and full-width and half-width forms."""
    return unicodedata.normalize("NFKC", text).lower()


def _identifiers(text: str) -> list[list[str]]:
    """Return the parts of each camel-case name, such as `refreshToken` or `HTTPServer`."""
    cases = text.encode().translate(_CASES)  # ten times quicker than a pattern at finding none
    if not _CHANGE_OF_CASE.search(cases):
        return []
    return [_PART.findall(name) for name in _CAMEL.findall(text)]


def indexable(text: str) -> str:
    """Prepare text for the index. Identifiers' parts go at the end, so they split no phrase."""
    if not text.isascii():
        text = _CJK_RUN.sub(_spaced_pairs, unicodedata.normalize("NFKC", text))
    return " ".join([text, *map(" ".join, _identifiers(text))])


def words(text: str) -> list[str]:
    """Return the folded words, with CJK runs split into pairs."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [
        term
        for word in _WORD.findall(fold(text))
        for term in ((_pairs(word) or [word]) if is_cjk(word) else [word])
    ]


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _COMMON]


def is_cjk(word: str) -> bool:
    return _CJK_RUN.match(word) is not None


def begins_a_pair(phrase: Phrase) -> bool:
    """Return whether the phrase is one CJK character, which is searched for as a prefix."""
    return len(phrase) == 1 and len(phrase[0]) == 1 and is_cjk(phrase[0])


def query_phrases(query: str) -> list[Phrase]:
    """Return the phrases to find: each content word, and each compound such as `src/app.py`."""
    singles = [(word,) for word in content_words(query) or words(query)]
    compounds = [tuple(parts) for chunk in query.split() if 1 < len(parts := words(chunk)) <= 12]
    parted = [tuple(map(fold, parts)) for parts in _identifiers(query) if parts]
    singles += [(part,) for parts in parted for part in parts if part not in _COMMON]
    return list(dict.fromkeys(singles + compounds + parted))[:MAX_PHRASES]


def search_phrases(query: str) -> list[Phrase]:
    """Return `query_phrases`, plus each pair of adjacent content words."""
    pairs = [
        pair
        for pair in pairwise(words(query)[: 2 * MAX_PHRASES])
        if _COMMON.isdisjoint(pair) and not is_cjk(pair[0]) and not is_cjk(pair[1])
    ]
    return list(dict.fromkeys([*query_phrases(query), *pairs]))[:MAX_PHRASES]


@lru_cache(maxsize=4096)
def stem_of(word: str) -> str:
    """Return a rough stem: a folded word's first letters, without an English ending."""
    return _DOUBLED.sub("", _ENDING.sub("", word))[:5]


@lru_cache(maxsize=16)
def stems_of(query: str) -> frozenset[str]:
    """Return the query's stems, for matching text outside the index."""
    return frozenset({stem_of(phrase[0]) for phrase in query_phrases(query)} or {query.strip()})


def snippet(text: str, query: str, limit: int) -> str:
    """Return the part of `text`, on one line, that holds the most words of the query."""
    line = single_spaced(text)
    if len(line) <= limit:
        return line
    folded = fold(line) if len(fold(line)) == len(line) else line.lower()
    stems = stems_of(query)
    starts = [max(0, at - limit // 5) for stem in stems if (at := folded.find(stem)) >= 0]
    start = max(
        sorted(starts),
        key=lambda at: sum(stem in folded[at : at + limit] for stem in stems),
        default=0,
    )
    if start and (space := line.find(" ", start, start + 12)) >= 0:
        start = space + 1
    end = start + limit - 2
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
