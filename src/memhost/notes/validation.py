"""Choose a note's schema, and validate the note against it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Literal

from memhost.notes.body import without_tags
from memhost.notes.facets import ENTITY, SCHEMA_NAME, Facet, fold_type, schema_facets, type_of
from memhost.notes.front_matter import Note
from memhost.notes.picoschema import Field, Schema, inline_schema, parse_schema
from memhost.notes.slugs import name_key
from memhost.text.truncate import one_line
from memhost.types.diagnostics import MemhostError
from memhost.types.schemas import FieldResult, FieldSource, Validation

Values = dict[tuple[FieldSource, str], list[str]]

_HOW_TO_ADD = {"fact": "- [{}] ...", "relation": "- {} [[...]]", "front_matter": "{}: ..."}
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


def validate(note: Note, schema: Schema) -> Validation:
    values = _values(note)
    results = [_result(field, values) for field in schema.fields]
    missing = [r for r in results if r.status == "missing" and r.required]
    findings = [
        f"`{r.name}` is missing; add `{_HOW_TO_ADD[r.source].format(r.name)}`" for r in missing
    ]
    findings += [
        f"`{field.name}` must be one of {one_line(', '.join(map(str, field.choices)), 200)}"
        for field, result in zip(schema.fields, results, strict=True)
        if result.status == "enum_mismatch"
    ]
    declared = {(field.source, field.name) for field in schema.fields}
    unmatched = sorted((*key, len(found)) for key, found in values.items() if key not in declared)
    strict = schema.mode == "strict"
    return Validation(
        schema_entity=schema.entity,
        passed=not (strict and findings),
        missing=sorted(r.name for r in missing),
        invalid_enum=sorted(r.name for r in results if r.status == "enum_mismatch"),
        warnings=[] if strict else findings,
        errors=findings if strict else [],
        fields=results,
        unmatched_facts={name: n for source, name, n in unmatched if source == "fact"},
        unmatched_relations={name: n for source, name, n in unmatched if source == "relation"},
    )


def _values(note: Note) -> Values:
    values: Values = defaultdict(list)
    for fact in note.facts:
        values["fact", fact.category].append(fact.content)
    for relation in note.relations:
        values["relation", relation.type].append(relation.target)
    for key, value in note.metadata.items():
        if value is not None:
            items = value if isinstance(value, list) else [value]
            values["front_matter", key] = [str(item) for item in items if item is not None]
    return dict(values)


def _result(field: Field, values: Values) -> FieldResult:
    found = values.get((field.source, field.name), [])
    status: Literal["present", "missing", "enum_mismatch"] = "present"
    if not _is_present(field, values):
        status = "missing"
    elif not all(field.allows(value) or field.allows(without_tags(value)) for value in found):
        status = "enum_mismatch"
    return FieldResult(
        name=field.name, source=field.source, required=field.required, status=status, values=found
    )


def _is_present(field: Field, values: Values) -> bool:
    """Return whether the note has the field. An object also counts if its children are present."""
    if (field.source, field.name) in values:
        return True
    children = [(child.required, _is_present(child, values)) for child in field.children]
    return any(met for _, met in children) and all(met for needed, met in children if needed)
