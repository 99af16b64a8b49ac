"""Choose the slug and the title of a statement's record."""

import re
from collections.abc import Sequence

from memhost.engines.rules.language import is_negated
from memhost.notes.slugs import slugify
from memhost.text.truncate import one_line

_SUBORDINATE = re.compile(
    r"(?<=\w{3})[;(]|, not |,? (?:so|because|which|no matter|even if) |, (?:and|but) "
)
_TITLE_CHARACTERS = 100


def slug_for(kind: str, text: str, words: Sequence[str]) -> str:
    # Keep the negation, or the slug of "Never push to main" would read as its opposite.
    point = _SUBORDINATE.split(text, maxsplit=1)[0]
    negated = kind in ("decision", "request") and is_negated(point)
    return slugify(["no"] * negated + [*words], 40) or kind


def title_for(text: str) -> str:
    return one_line(text, _TITLE_CHARACTERS).rstrip(".。")
