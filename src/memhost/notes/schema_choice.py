"""Which schema a note has: its own, the one that it names, or that of its type."""

from collections.abc import Callable, Mapping
from functools import cache

from memhost.notes.facets import ENTITY, SCHEMA_NAME, Facet, fold_type, schema_facets, type_of
from memhost.notes.front_matter import Note
from memhost.notes.picoschema import Schema, inline_schema, parse_schema
from memhost.notes.slugs import name_key
from memhost.types.diagnostics import MemhostError

SchemaNote = tuple[str, Note]
"""A schema note's slug and content."""


def is_schema(kind: str, note: Note) -> bool:
    return kind == "schema" or note.text("type") == "schema"


class Schemas:
    """Finds schemas and caches them, so discard it when any schema changes."""

    def __init__(self, lookup: Callable[[Facet], SchemaNote | None]) -> None:
        self._lookup = cache(lookup)
        self._parsed: dict[str, Schema] = {}

    @classmethod
    def among(cls, schema_notes: Mapping[str, Note]) -> "Schemas":
        """Build from schema notes by slug. Of two for one entity, the first wins."""
        latest_first = reversed(list(schema_notes.items()))
        return cls({facet: one for one in latest_first for facet in schema_facets(*one)}.get)

    def for_note(self, note: Note, kind: str = "knowledge") -> Schema | None:
        """Return the note's inline, named or type schema. Raises `invalid_schema` if unusable."""
        if is_schema(kind, note):
            return None
        note_type = type_of(kind, note)
        if inline := inline_schema(note, note_type):
            return inline
        if isinstance(note.front_matter.get("schema"), str) and (name := note.text("schema")):
            for facet in ((ENTITY, fold_type(name)), (SCHEMA_NAME, name_key(name))):
                if named := self._find(facet):
                    return named
        return self.for_type(note_type)

    def for_type(self, note_type: str) -> Schema | None:
        return self._find((ENTITY, fold_type(note_type)))

    def _find(self, facet: Facet) -> Schema | None:
        if (found := self._lookup(facet)) is None:
            return None
        slug, note = found
        if slug not in self._parsed:
            try:
                self._parsed[slug] = parse_schema(note)
            except MemhostError as error:
                raise MemhostError(error.code, f"schema/{slug}: {error.message}") from None
        return self._parsed[slug]
