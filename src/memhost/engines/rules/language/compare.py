"""Tell whether two statements repeat each other, contradict each other or are unrelated.

A statement is parsed into terms, a polarity, the options it rejects, and its single-valued slots.
Two statements are related only if every term is accounted for. Similarity is never enough, because
a wrong merge or retirement loses knowledge.
"""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

from memhost.text.folding import compose

from .known_tools import canonical, dimension, may_be_rivals
from .rule_types import Language, Phrases
from .words import content_words, language_of, topic_words

Terms = frozenset[str]

_QUANTITY = re.compile(r"(?:v(?=\d))?(\d[\d.]*)([a-z]*)")


class Comparison(Enum):
    REPEATS = "repeats"
    CONTRADICTS = "contradicts"
    UNRELATED = "unrelated"


@dataclass(frozen=True, slots=True)
class _ParsedStatement:
    topic: Terms
    sequence: tuple[str, ...]
    terms: Terms
    spelling: str  # the terms joined, because in Chinese a negation splits a word run in two
    negated: bool
    relations: frozenset[tuple[str, str]]  # ("before", "commit")
    rejected: Terms
    chosen: Terms
    values: tuple[Terms, ...]
    broad: bool  # its purpose could be served by many tools at once


def compare(one: str, other: str) -> Comparison:
    """Compare the texts of two statements. Their order does not matter."""
    one, other = compose(one), compose(other)
    a, b = _parse(one), _parse(other)
    if a.topic.isdisjoint(b.topic):
        return Comparison.UNRELATED  # the index, which looks by topic words, would never pair them
    if one == other:
        return Comparison.REPEATS
    if a.terms and (a.terms == b.terms or a.spelling == b.spelling):
        if a.relations != b.relations or _roles_differ(a.sequence, b.sequence):
            return Comparison.UNRELATED
        if a.rejected and b.rejected and a.rejected.isdisjoint(b.rejected):
            return Comparison.UNRELATED  # one tool can replace two others
        return Comparison.REPEATS if a.negated == b.negated else Comparison.CONTRADICTS
    if _replaces(a, b) or _replaces(b, a) or _value_differs(a, b):
        return Comparison.CONTRADICTS
    return Comparison.UNRELATED


def is_negated(text: str) -> bool:
    return _parse(compose(text)).negated


def _roles_differ(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Tell "A calls B" from "B calls A". Swapping adjacent terms counts as a rewording."""
    if [term for term in one if term[0].isdigit()] != [term for term in other if term[0].isdigit()]:
        return True
    moved = [place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b]
    return len(one) == len(other) and len(moved) == 2 and moved[1] - moved[0] > 1


def _replaces(new: _ParsedStatement, old: _ParsedStatement) -> bool:
    """Return whether `new` rejects what `old` chose, for the same purpose or in general."""
    if not new.rejected or old.negated:
        return False
    # "cursor pagination over offsets" rejects "offset pagination".
    choices = (old.chosen, *old.values)
    if not any(new.rejected <= choice <= new.rejected | new.terms for choice in choices):
        return new.rejected < old.terms and old.terms - new.rejected == new.terms - new.chosen
    if not new.negated and new.chosen and new.chosen <= old.terms:
        return False
    purpose = new.terms - new.chosen - new.rejected
    old_purpose = old.terms - new.chosen - new.rejected
    return not purpose or purpose == old_purpose


def _value_differs(a: _ParsedStatement, b: _ParsedStatement) -> bool:
    """Return whether the two differ only in the value of one single-valued slot."""
    if a.negated or b.negated or not (a.values and b.values):
        return False
    only_a, only_b = a.terms - b.terms, b.terms - a.terms
    return (
        _fills_one_slot(only_a, a)
        and _fills_one_slot(only_b, b)
        and {name for name, _ in a.relations} == {name for name, _ in b.relations}
        and may_be_rivals(only_a, only_b, broad=a.broad or b.broad)
        and len({_unit(a, only_a), _unit(b, only_b)} - {None}) < 2
    )


def _unit(statement: _ParsedStatement, terms: Terms) -> str | None:
    """Return the unit of the number among the terms, so 400 lines do not displace 10 files."""
    for term, following in pairwise(statement.sequence):
        if term in terms and term[0].isdigit():
            return dimension(following)
    return None


def _fills_one_slot(terms: Terms, statement: _ParsedStatement) -> bool:
    return bool(terms) and any(terms <= value < statement.terms for value in statement.values)


@lru_cache(maxsize=32768)
def _parse(text: str) -> _ParsedStatement:
    topic = frozenset(topic_words(text))
    text = text.replace("’", "'")
    language = language_of(text)
    table = language.comparison
    point = table.aside.erased_from(text).strip()
    # Two causes of one failure are two lessons, and it can fail on more than one version.
    is_lesson = table.failure.found_in(point)
    rejected: Terms = frozenset()
    if not is_lesson:
        point = language.reason.erased_from(point).strip()
        rejected = _captured(table.rejected, point, language)
        point = " ".join(table.rejected.regex.sub(_what_is_kept, point).split())

    asserted = table.condition.erased_from(table.double_negation.erased_from(point))
    negated = table.negation.found_in(asserted)
    sequence = _terms(table.light_verb.erased_from(point), language)
    chosen = _captured(table.chosen, point, language)
    values = [_captured(place, point, language) for place in table.values]
    relations = {
        (name, term)
        for name, phrases in table.relations.items()
        for term in _captured(phrases, point, language)
    }
    if any(map(table.negation.found_in, table.condition.regex.findall(point))):
        relations.add(("if", "not"))
    return _ParsedStatement(
        topic=topic,
        sequence=sequence,
        terms=frozenset(sequence),
        spelling="".join(f" {term} " if term.isascii() else term for term in sequence),
        negated=negated,
        relations=frozenset(relations),
        rejected=chosen if negated else rejected,
        chosen=chosen,
        broad=table.broad_purpose.found_in(point),
        values=() if is_lesson or table.additive.found_in(point) else tuple(filter(None, values)),
    )


def _captured(phrases: Phrases, text: str, language: Language) -> Terms:
    parts = (match[match.lastindex or 0] for match in phrases.regex.finditer(text))
    return frozenset(term for part in parts for term in _terms(part, language))


def _what_is_kept(match: re.Match[str]) -> str:
    return match.groupdict().get("kept") or " "


def _terms(text: str, language: Language) -> tuple[str, ...]:
    return tuple(term for word in content_words(text, language) for term in _normalize(word))


@lru_cache(maxsize=32768)
def _normalize(word: str) -> tuple[str, ...]:
    word = canonical(unicodedata.normalize("NFKC", word))
    if quantity := _QUANTITY.fullmatch(word):
        return tuple(filter(None, quantity.groups()))
    # A stemmer holds state while it works, so threads cannot share one.
    stemmer = snowballstemmer.stemmer("english")
    return tuple(stemmer.stemWord(part) for part in word.split("-") if part)
