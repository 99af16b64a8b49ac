"""Check, build and compare slugs: lower-case letters and digits of any script, and `-_./`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from os.path import commonprefix

from memhost.text.folding import fold

MAX_LENGTH = 200

_UNUSUAL = re.compile("[^a-z0-9 ]")
_DISTANCE = 2
_ALL_PAIRS_UP_TO = 300
_NEIGHBOURS = 8


@cache
def _ascii_table(kept: str) -> bytes:
    stays = (chr(code) in kept or chr(code).isalnum() for code in range(128))
    return bytes(code if it_stays else ord(" ") for code, it_stays in enumerate(stays)).ljust(256)


def _words_and(kept: str, text: str) -> str:
    """Replace everything but letters, marks, digits and `kept` with spaces."""
    if text.isascii():
        return text.encode().translate(_ascii_table(kept)).decode()

    def replacement(found: re.Match[str]) -> str:
        stays = found[0] in kept or unicodedata.category(found[0])[0] in "LMN"
        return found[0] if stays else " "

    return _UNUSUAL.sub(replacement, text)


def slug_problem(slug: str) -> str | None:
    if len(slug) > MAX_LENGTH:
        return f"a slug has at most {MAX_LENGTH} characters"
    if slug != slug.lower() or " " in _words_and("-_./", slug):
        return "a slug has only lower-case letters, digits, '-', '_', '.' and '/'"
    if any(segment in ("", ".", "..") for segment in slug.split("/")):
        return "no segment of a slug may be empty, '.' or '..'"
    return None


def slugify(words: Iterable[str], limit: int = 48) -> str:
    """Join as many words as fit with hyphens. Return "" if they have no letter or digit."""
    text = unicodedata.normalize("NFC", " ".join(words).lower())
    slug = "-".join(_words_and("", text).split())
    return slug if len(slug) <= limit else slug[: limit + 1].rsplit("-", 1)[0][:limit]


def name_key(name: str) -> str:
    """Return a lookup key for a title, slug, permalink or path. `C#` and `C++` stay distinct."""
    text = fold(name).strip().removesuffix(".md")
    segments = ("-".join(segment.split()) for segment in _words_and("/#+", text).split("/"))
    return ("/".join(filter(None, segments)) or text)[:MAX_LENGTH]


def target_key(target: str) -> str:
    """Return a link's lookup key, without its alias but with its anchor."""
    return name_key(target.partition("|")[0])


def _within_edits(one: str, other: str, edits: int = _DISTANCE) -> bool:
    if abs(len(one) - len(other)) > edits:
        return False
    same = len(commonprefix([one, other]))  # noqa: RUF071
    one, other = one[same:], other[same:]
    if not one or not other:
        return True
    steps = ((one[1:], other[1:]), (one[1:], other), (one, other[1:]))
    return edits > 0 and any(_within_edits(*step, edits - 1) for step in steps)


def clusters(slugs: Iterable[str]) -> list[list[str]]:
    """Return groups of three or more slugs, each within two edits of another.

    With many slugs, only neighbours in forward and reversed order are compared, to stay linear.
    """
    ordered = sorted(set(slugs))
    few = len(ordered) <= _ALL_PAIRS_UP_TO
    parent = {slug: slug for slug in ordered}

    def root_of(slug: str) -> str:
        while parent[slug] != slug:
            parent[slug] = slug = parent[parent[slug]]
        return slug

    for order in [ordered] if few else [ordered, sorted(ordered, key=lambda slug: slug[::-1])]:
        for at, slug in enumerate(order, 1):
            for other in order[at : None if few else at + _NEIGHBOURS]:
                if root_of(slug) != root_of(other) and _within_edits(slug, other):
                    parent[root_of(other)] = root_of(slug)
    groups = defaultdict[str, list[str]](list)
    for slug in ordered:
        groups[root_of(slug)].append(slug)
    return [group for group in groups.values() if len(group) >= 3]
