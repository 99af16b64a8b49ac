"""Finding schemas and notes by their facets, so that no write reads through the records."""

from collections.abc import Iterable, Iterator

from memhost.notes.facets import Facet
from memhost.notes.validation import SchemaNote, Schemas, is_schema
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.transaction import Transaction, batches

WITH_FACET = "SELECT record_id FROM facets WHERE name = ? AND value = ?"


def first_with(reader: RecordReader, facet: Facet) -> StoredRecord | None:
    return next(iter(reader.where(f"id = ({WITH_FACET} ORDER BY record_id LIMIT 1)", *facet)), None)


def schemas(reader: RecordReader) -> Schemas:
    def schema_note(facet: Facet) -> SchemaNote | None:
        record = first_with(reader, facet)
        return (record.slug, record.note) if record else None

    return Schemas(schema_note)


def ids_with(tx: Transaction, facet: Facet) -> list[int]:
    return tx.column(f"{WITH_FACET} ORDER BY record_id", *facet)


def ids_naming_a_schema(tx: Transaction) -> list[int]:
    return tx.column("SELECT record_id FROM facets WHERE name = 'schema'")


def notes(tx: Transaction, ids: Iterable[int]) -> Iterator[StoredRecord]:
    """Those of the records that a schema could describe, a few in memory at a time."""
    for some in batches(ids):
        for record in RecordReader(tx).by_ids(some):
            if not is_schema(record.kind, record.note) and not record.is_blank_summary:
                yield record
