"""Find the schema of a note, and check writes against it. Lookups use facets, and never scan."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from memhost.notes.facets import ENTITY, Facet, facet, fold_type
from memhost.notes.front_matter import Note
from memhost.notes.picoschema import breaking_changes, parse_schema
from memhost.notes.validation import SchemaNote, Schemas, is_schema, validate
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.transaction import Transaction, batches
from memhost.types.diagnostics import Code, MemhostError

WITH_FACET = "SELECT record_id FROM facets WHERE name = ? AND value = ?"
_FINDINGS_SHOWN = 20


def first_with(reader: RecordReader, facet: Facet) -> StoredRecord | None:
    return next(iter(reader.where(f"id = ({WITH_FACET} ORDER BY record_id LIMIT 1)", *facet)), None)


def schemas_in(reader: RecordReader) -> Schemas:
    def schema_note(facet: Facet) -> SchemaNote | None:
        record = first_with(reader, facet)
        return (record.slug, record.note) if record else None

    return Schemas(schema_note)


def ids_with(tx: Transaction, facet: Facet) -> list[int]:
    return tx.column(f"{WITH_FACET} ORDER BY record_id", *facet)


def notes_among(tx: Transaction, ids: Iterable[int]) -> Iterator[StoredRecord]:
    """Yield those of the records that a schema could describe, loading a batch at a time."""
    for some in batches(ids):
        for record in RecordReader(tx).by_ids(some):
            if not is_schema(record.kind, record.note) and not record.is_blank_summary:
                yield record


def check(schemas: Schemas, kind: str, note: Note, *, lenient: bool = False) -> list[str]:
    """Raise `invalid_schema` or return warnings. If `lenient`, the error becomes a warning."""
    try:
        return _check(schemas, kind, note)
    except MemhostError as error:
        if not lenient or error.code != Code.INVALID_SCHEMA:
            raise
        return [error.message]


def _check(schemas: Schemas, kind: str, note: Note) -> list[str]:
    if kind == "schema":
        parse_schema(note)
        return []
    if is_schema(kind, note):
        return ["it has `type: schema`, but only a record of the kind `schema` acts as one"]
    if (schema := schemas.for_note(note, kind)) is None:
        return []
    result = validate(note, schema)
    if result.errors:
        findings = "; ".join(result.errors[:_FINDINGS_SHOWN])
        message = f"it breaks the strict schema {schema.entity}: {findings}"
        raise MemhostError(Code.INVALID_SCHEMA, message)
    return [f"schema {schema.entity}: {warning}" for warning in result.warnings[:_FINDINGS_SHOWN]]


def consequences(tx: Transaction, before: StoredRecord, after: StoredRecord) -> list[str]:
    """Return warnings about a schema that has just been stored."""
    entity = after.note.text("entity") or ""
    chosen = first_with(RecordReader(tx), (ENTITY, fold_type(entity)))
    if chosen and chosen.id != after.id:
        return [f"{chosen.name} also describes {entity}, and notes of that type keep to it"]
    try:
        old, new = parse_schema(before.note), parse_schema(after.note)
    except MemhostError:  # it is new, or one of the two never applied to a note
        return []
    if not (changes := breaking_changes(old, new)):
        return []
    schemas, failing = schemas_in(RecordReader(tx)), 0
    naming_one = tx.column("SELECT record_id FROM facets WHERE name = 'schema'")
    ids = {*ids_with(tx, facet("type", entity)), *naming_one}
    for record in notes_among(tx, sorted(ids)):
        with suppress(MemhostError):  # it has another schema, which cannot be used
            if schemas.for_note(record.note, record.kind) == new:
                result = validate(record.note, new)
                failing += bool(result.warnings or result.errors)
    return [
        f"a breaking change without a higher `version` ({'; '.join(changes[:_FINDINGS_SHOWN])}): "
        f"{failing} {'note' if failing == 1 else 'notes'} would fail it"
    ]
