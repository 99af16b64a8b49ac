"""Find a user's reports that something was dropped, replaced or is no longer used."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from memhost.text.file_moves import is_generated

from . import personal
from .known_tools import is_a_tool
from .rule_types import Language
from .sentences import Sentence, split_sentences
from .statements import is_boilerplate, may_match, prefilter
from .words import LANGUAGES, language_of

_MAX_QUOTE = 400
_MAX_DROPS = 20
_LOOKS_LIKE_A_NAME = re.compile(r"[A-Z\d`_./]")
_ASKS = ("?", "？")


@dataclass(frozen=True)
class Drop:
    old: str
    new: str
    """What took its place, or ""."""
    scope: str
    """What it was dropped for, as in "Redis for sessions", or "" for everything."""
    quote: str


def find_drops(message: str) -> list[Drop]:
    """Return what a user's message says was dropped."""
    if not may_match(_filter(), message):
        return []
    found: dict[str, Drop] = {}
    for sentence in split_sentences(message):
        quote = message[sentence.start : sentence.end]
        if len(quote) <= _MAX_QUOTE and may_match(_filter(), quote) and _is_own(sentence):
            found |= {drop.old.lower(): drop for drop in _drops_in(quote)}
        if len(found) >= _MAX_DROPS:
            break
    if found and (is_boilerplate(message) or personal.is_staged(message)):
        return []
    return list(found.values())


@cache
def _filter() -> Callable[[bytes], object]:
    return prefilter(language.drops.signs for language in LANGUAGES)


def _is_own(sentence: Sentence) -> bool:
    title = sentence.title
    return not (title and language_of(title).borrowed_titles.found_in(title))


def _drops_in(quote: str) -> Iterator[Drop]:
    said = " ".join(quote.replace("’", "'").replace("**", "").split())
    language = language_of(said)
    rules, starts = language.drops, set[int]()
    if rules.undone.found_in(said):
        return
    for phrases in (*rules.reports, *rules.edits):
        for match in phrases.regex.finditer(said):
            if match.start("old") in starts or not _is_asserted(match, language):
                continue
            starts.add(match.start("old"))
            old, new, scope = (_name(match, group, language) for group in ("old", "new", "scope"))
            following = rules.successor.regex.search(said, match.end("old"))
            new = new or (_name(following, "new", language) if following else "")
            if _is_specific(old, match, is_an_edit=phrases in rules.edits):
                yield Drop(old, new, "" if scope == new else scope, quote)


def _name(match: re.Match[str], group: str, language: Language) -> str:
    name = (match.groupdict().get(group) or "").replace("`", "").lstrip("@")
    return language.drops.unspecific.erased_from(name).strip()


def _is_asserted(match: re.Match[str], language: Language) -> bool:
    said, before = match.string, match.string[: match.start()]
    # "We dropped Stripe, can you remove its keys?" asks only after it has told.
    goes_on = re.search(r"[,;，、]| so | - ", said[match.end() :])
    if (said.endswith(_ASKS) and not goes_on) or sum(map(before.count, '"`“”「」')) % 2:
        return False
    told = said[: match.end()] if said.endswith(_ASKS) else said
    vetoes = (veto for veto in language.vetoes if "decision" in veto.kinds)
    is_vetoed = any(veto.applies(told, said[: match.end()]) for veto in vetoes)
    return not is_vetoed and not language.personal.unasserted.found_in(before)


def _is_specific(old: str, match: re.Match[str], *, is_an_edit: bool) -> bool:
    """Return whether it names one thing. Many records have "the branch", or "comments"."""
    if len(old) < 2 or is_generated(old):
        return False
    is_capitalised_by_place = match.start("old") == 0 and old.isalpha()
    marked = _LOOKS_LIKE_A_NAME.search(match["old"][is_capitalised_by_place:])
    if marked or " " in old or is_a_tool(old):
        return True
    is_plural = old.endswith("s") and (is_an_edit or is_capitalised_by_place)
    return not match.groupdict().get("article") and not is_plural
