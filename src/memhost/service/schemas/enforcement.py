"""What schemas have to say about a write."""

from contextlib import suppress

from memhost.notes.facets import ENTITY, facet, fold_type
from memhost.notes.front_matter import Note
from memhost.notes.picoschema import breaking_changes, parse_schema
from memhost.notes.validation import is_schema, validate
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.schemas import lookup
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError

_FINDINGS_SHOWN = 20


def check(reader: RecordReader, kind: str, note: Note, *, lenient: bool = False) -> list[str]:
    """Returns the warnings. What would be refused is among them if `lenient`."""
    try:
        return _check(reader, kind, note)
    except MemhostError as error:
        if not lenient or error.code != Code.INVALID_SCHEMA:
            raise
        return [error.message]


def _check(reader: RecordReader, kind: str, note: Note) -> list[str]:
    if kind == "schema":
        parse_schema(note)
        return []
    if is_schema(kind, note):
        return ["it has `type: schema`, but only a record of the kind `schema` acts as one"]
    if (schema := lookup.schemas(reader).for_note(note, kind)) is None:
        return []
    result = validate(note, schema)
    if result.errors:
        findings = "; ".join(result.errors[:_FINDINGS_SHOWN])
        message = f"it breaks the strict schema {schema.entity}: {findings}"
        raise MemhostError(Code.INVALID_SCHEMA, message)
    return [f"schema {schema.entity}: {warning}" for warning in result.warnings[:_FINDINGS_SHOWN]]


def consequences(tx: Transaction, before: StoredRecord, after: StoredRecord) -> list[str]:
    """Warnings about a schema that has just been stored."""
    entity = after.note.text("entity") or ""
    chosen = lookup.first_with(RecordReader(tx), (ENTITY, fold_type(entity)))
    if chosen and chosen.id != after.id:
        return [f"{chosen.name} also describes {entity}, and notes of that type keep to it"]
    try:
        old, new = parse_schema(before.note), parse_schema(after.note)
    except MemhostError:  # it is new, or one of the two never applied to a note
        return []
    if not (changes := breaking_changes(old, new)):
        return []
    schemas, failing = lookup.schemas(RecordReader(tx)), 0
    ids = {*lookup.ids_with(tx, facet("type", entity)), *lookup.ids_naming_a_schema(tx)}
    for record in lookup.notes(tx, sorted(ids)):
        with suppress(MemhostError):  # it has another schema, which cannot be used
            if schemas.for_note(record.note, record.kind) == new:
                result = validate(record.note, new)
                failing += bool(result.warnings or result.errors)
    return [
        f"a breaking change without a higher `version` ({'; '.join(changes[:_FINDINGS_SHOWN])}): "
        f"{failing} {'note' if failing == 1 else 'notes'} would fail it"
    ]
