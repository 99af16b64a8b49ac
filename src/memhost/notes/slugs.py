"""Check, build and compare slugs: lower-case letters and digits of any script, and `-_./`."""

import re
import unicodedata
from collections.abc import Iterable

MAX_LENGTH = 200

_UNUSUAL = re.compile("[^a-z0-9 ]")


def _words_and(kept: str, text: str) -> str:
    """Replace everything but letters, marks, digits and `kept` with spaces."""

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


def slugify(words: Iterable[str], most: int = 48) -> str:
    """Join as many words as fit with hyphens. Return "" if they have no letter or digit."""
    text = unicodedata.normalize("NFC", " ".join(words).lower())
    slug = "-".join(_words_and("", text).split())
    return slug if len(slug) <= most else slug[: most + 1].rsplit("-", 1)[0][:most]


def name_key(name: str) -> str:
    """Return a lookup key for a title, slug, permalink or path. `C#` and `C++` stay distinct."""
    text = unicodedata.normalize("NFKC", name).lower().strip().removesuffix(".md")
    segments = ("-".join(segment.split()) for segment in _words_and("/#+", text).split("/"))
    return ("/".join(filter(None, segments)) or text)[:MAX_LENGTH]


def target_key(target: str) -> str:
    """Return a link's lookup key, without its alias but with its anchor."""
    return name_key(target.partition("|")[0])
