"""Finding a model's quote in a batch. Models copy words faithfully, but not their typography."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

from memhost.service.staging.grounding import passages
from memhost.types.observations import Role, StoredObservation

_MARKS = "\"'`*\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d"
_PLAIN = str.maketrans("\u2010\u2013\u2014\u2212\u3001\u3002", "----,.", _MARKS)
_AT_THE_ENDS = ".,;:!"
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n\u3002\uff01\uff1f]")
_LONGEST_SENTENCE = 300


class QuoteMatch(NamedTuple):
    observation_id: str
    role: Role
    quote: str
    """The exact text of the turn, which is what gets stored."""
    sentence: str
    """The quote with the rest of its sentence."""
    message: str


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    folded = unicodedata.normalize("NFKD", character).casefold()
    return "".join(folded.translate(_PLAIN).split())


def _skeleton(text: str) -> str:
    return _plain.__wrapped__(text) if text.isascii() else "".join(map(_plain, text))


class QuoteIndex:
    def __init__(self, batch: Sequence[StoredObservation]) -> None:
        self._passages = [
            (observation.observation_id, role, text)
            for observation in batch
            for role, text in passages(observation)
        ]
        self._skeleton_of, self._ends_in = cache(_skeleton), cache(_ends)

    def places(self, quote: str, roles: Collection[Role]) -> Iterator[QuoteMatch]:
        """Yield the quote's matches, latest first and at most one for each passage."""
        whole = _skeleton(quote)
        if not (bare := whole.strip(_AT_THE_ENDS)):
            return
        for observation_id, role, text in reversed(self._passages):
            if role in roles and bare in self._skeleton_of(text):
                spans = (span for wanted in (whole, bare) for span in self._spans(wanted, text))
                if span := next(spans, None):
                    yield QuoteMatch(observation_id, role, text[span], _sentence(text, span), text)

    def _spans(self, wanted: str, text: str) -> Iterator[slice]:
        skeleton, ends = self._skeleton_of(text), self._ends_in(text)
        at = skeleton.find(wanted)
        while at >= 0:
            start, end = bisect_right(ends, at), bisect_right(ends, at + len(wanted) - 1) + 1
            if not _inside_a_word(text, start) and not _inside_a_word(text, end):
                yield slice(
                    len(text[:start].rstrip(_MARKS)), len(text) - len(text[end:].lstrip(_MARKS))
                )
            at = skeleton.find(wanted, at + 1)


def _ends(text: str) -> list[int]:
    """Return the offset at which each character ends in the normalized text."""
    return list(accumulate(len(_plain(character)) for character in text))


def _inside_a_word(text: str, at: int) -> bool:
    """Return whether the offset splits a word, so that "port 80" does not match "port 8080"."""
    pair = text[at - 1 : at + 1] if at else ""
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _sentence(text: str, span: slice) -> str:
    before = _SENTENCE_END.split(text[: span.start][-_LONGEST_SENTENCE:])[-1]
    end = _SENTENCE_END.search(text, span.stop - 1, span.stop + _LONGEST_SENTENCE)
    return (before + text[span.start : end.end() if end else span.stop + _LONGEST_SENTENCE]).strip()
