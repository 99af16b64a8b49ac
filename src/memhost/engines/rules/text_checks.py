"""Check by word overlap what an LLM asserts about two texts."""

import re

from memhost.engines.rules.language import Comparison, compare, is_negated, topic_words
from memhost.text.terms import content_words, stem_of

MAX_STATEMENT = 1000
_KEPT_SHARE = 0.75
_CHANGE = re.compile(
    r"\b(?:no longer|instead|anymore|now|(?:mov|switch|replac|chang|migrat|renam|dropp|stopp)\w*)\b"
    r"|やめ|変更|移行|代わり|廃止|不再|改[为成用]|换成|迁移",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"\W*(?:should|shall|could|would|do|does|is|are|what)\b.*\?", re.IGNORECASE)
_INTERJECTION = re.compile(  # "No, use tabs" negates nothing
    r"(?:^|(?<=[,;]))\s*(?:(?:oh|no|nope|not quite|not really|不|不对|いいえ)\s*)+"
    r"(?:[,\uff0c、;:!?—\u2013]|- )",
    re.IGNORECASE,
)
_ORDER = re.compile(r"\W*(?:(?:could|would) (?:we|you)|what about)\b", re.IGNORECASE)
_NOT = r"(?:\b(?:not|never|no longer|stop|avoid|dont|without)|n['\u2019]t)"
_NEGATION = re.compile(rf"{_NOT}\b|\bno\b", re.IGNORECASE)
_NEGATES_WHAT_FOLLOWS = re.compile(rf"(?<!\bwhy )(?<!\bwhy do){_NOT}(?: ever)? $", re.IGNORECASE)
_THREE_UNSPACED = re.compile("(?=([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{3}))")
_DATE = re.compile(r"\b(?:19|20)\d\d\b")
_NUMBER = re.compile(r"\d+")


def _stems(text: str) -> set[str]:
    return set(map(stem_of, topic_words(text) or content_words(text)))


def overlap(one: str, other: str) -> bool:
    stems, theirs = ({*map(stem_of, content_words(text))} for text in (one, other))
    return not stems.isdisjoint(theirs) or not _unspaced(one).isdisjoint(_unspaced(other))


def _unspaced(text: str) -> set[str]:
    """Return three-letter runs as words for Thai and similar scripts, which have no spaces."""
    return set(_THREE_UNSPACED.findall(text))


def compare_short(one: str, other: str) -> Comparison:
    too_long = max(len(one), len(other)) > MAX_STATEMENT
    return Comparison.UNRELATED if too_long else compare(one, other)


def alike(old: str, new: str) -> bool:
    """Return whether the texts share at least as many words as either has of its own."""
    before, after = _stems(old), _stems(new)
    shared = len(before & after)
    enough = shared > 0 and shared >= max(len(before), len(after)) - shared
    return enough or compare_short(old, new) is not Comparison.UNRELATED


def keeps(old: str, new: str) -> bool:
    """Return whether the new text has nearly all of the old one's words."""
    before = _stems(old)
    return bool(before) and len(before & _stems(new)) >= _KEPT_SHARE * len(before)


def covers(record: str, entry: str) -> bool:
    """Return whether the record has half the entry's words, or the entry most of the record's."""
    said = _stems(entry)
    mostly = 2 * len(said & _stems(record)) >= len(said)
    return mostly or keeps(record, entry) or compare_short(record, entry) is Comparison.REPEATS


def distorts(text: str, quote: str, sentence: str) -> bool:
    """Return whether the text drops the quote's negation or changes its number.

    Any other difference may be a fair rewording, and a date may stand for "next Friday".
    """
    if compare_short(text, quote) is Comparison.CONTRADICTS and not _DATE.search(text):
        said = set(_NUMBER.findall(sentence))
        if said and not said >= set(_NUMBER.findall(text)):
            return True
    # The quote may start just after a "never".
    point = _INTERJECTION.sub(" ", sentence)
    if _NEGATES_WHAT_FOLLOWS.search(point.partition(quote)[0]) and quote in point:
        return not is_negated(text) and not _NEGATION.search(text)
    lost_negation = is_negated(point) > is_negated(text)
    return lost_negation and compare_short(text, point) is Comparison.CONTRADICTS


def only_asks(quote: str, sentence: str) -> bool:
    """Return whether the quote ends a question. Settled facts seldom come last in a question."""
    return bool(_QUESTION.fullmatch(sentence)) and sentence[:-1].endswith(quote.rstrip("?"))


def asks_for_something(sentence: str) -> bool:
    """Return whether a question is a polite order, such as "Could we use Redis?"."""
    return _ORDER.match(sentence) is not None


def may_replace(old: str, new: str) -> bool:
    """Return whether the new text is on the old statement's subject.

    One shared word is not enough, unless the new text also announces a change.
    """
    announces_a_change = _CHANGE.search(new) and not _stems(old).isdisjoint(_stems(new))
    return bool(announces_a_change) or alike(old, new) or keeps(old, new)
