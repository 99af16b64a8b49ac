"""Compute facets: the name-value pairs used to filter, link to and find schemas for records."""

import re
import unicodedata
from collections.abc import Iterator

from memhost.notes.front_matter import Note
from memhost.notes.slugs import name_key
from memhost.text.folding import fold

Facet = tuple[str, str]

# Front-matter keys are folded to lower case, so they cannot collide with these.
ENTITY, SCHEMA_NAME = "ENTITY", "SCHEMA"
_OWN_NAMES, _ALIAS = ("SLUG", "PERMALINK", "TITLE", "FILE"), "ALIAS"
LINK_NAMES = (*_OWN_NAMES, _ALIAS)
"""What a link's target is matched with, in order of precedence."""

_CHARACTERS = 200
_TYPE_BREAK = re.compile(r"[ .-]|(?<=[a-z0-9])(?=[A-Z])")


def fold_type(name: str) -> str:
    """Normalize a type name: `SiteVisit`, `site-visit` and `Site Visit` become `site_visit`."""
    return _TYPE_BREAK.sub("_", unicodedata.normalize("NFKC", name).strip()).lower()[:_CHARACTERS]


def facet(name: str, value: object) -> Facet:
    name, text = fold(name)[:_CHARACTERS], str(value)
    return name, fold_type(text) if name == "type" else fold(text).strip()[:_CHARACTERS]


def type_of(kind: str, note: Note) -> str:
    return note.text("type") or ("note" if kind == "knowledge" else kind)


def facets_of(kind: str, slug: str, note: Note) -> set[Facet]:
    def pairs() -> Iterator[tuple[str, object]]:
        written = {fold(name): value for name, value in note.metadata.items()}
        for name, value in (written | {"type": type_of(kind, note), "tags": note.tags}).items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str):
                    yield name, item

    as_a_schema = schema_facets(slug, note) if kind == "schema" else set()
    aliases = {(_ALIAS, name_key(alias)) for alias in note.aliases}
    return {facet(*pair) for pair in pairs()} | link_facets(slug, note) | aliases | as_a_schema


def link_facets(slug: str, note: Note) -> set[Facet]:
    file = slug.rpartition("/")[2] if "/" in slug else None
    names = zip(_OWN_NAMES, (slug, note.text("permalink"), note.text("title"), file), strict=True)
    return {(name, name_key(value)) for name, value in names if value}


def schema_facets(slug: str, note: Note) -> set[Facet]:
    names = {key for _, key in link_facets(slug, note)}
    if permalink := note.text("permalink"):
        names.add(name_key(permalink.rpartition("/")[2]))
    entity = {(ENTITY, fold_type(name))} if (name := note.text("entity")) else set()
    return entity | {(SCHEMA_NAME, key) for key in names}
