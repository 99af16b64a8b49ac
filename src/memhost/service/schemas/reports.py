"""Serve the `schema.*` operations: validate, infer, diff and list note types."""

import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from memhost.notes import schema_inference, validation
from memhost.notes.facets import ENTITY, facet
from memhost.notes.validation import Schemas
from memhost.service.context import OperationContext
from memhost.service.paging import page_of
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.schemas import enforcement
from memhost.service.schemas.graph import Graph
from memhost.store.transaction import Transaction
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Kind
from memhost.types.schemas import (
    Drift,
    Inference,
    InferRequest,
    NoteType,
    TypeRequest,
    TypesRequest,
    ValidatedNote,
    ValidateRequest,
    Validation,
)

_IDS_PER_READ = 128


def validate(ctx: OperationContext, request: ValidateRequest) -> Page[ValidatedNote]:
    schemas = enforcement.schemas_in(ctx.records)
    everything = request.note_type is None and request.slug is None
    results = (
        (record.id, _validated(schemas, record, everything))
        for record in _in_scope(ctx.tx, request)
        if request.kind in (None, record.kind) and _is_shown(ctx, record)
    )
    wanted = ((n, one) for n, one in results if one.schema_entity or one.errors or not everything)
    found = list(islice(wanted, request.limit + 1))
    if request.slug is not None and not found and not request.cursor:
        raise MemhostError(Code.NOT_FOUND, "there is no record with that slug")
    return page_of(found, request, lambda row: row[1])


def _is_shown(ctx: OperationContext, record: StoredRecord) -> bool:
    return not ctx.viewer.author or bool(ctx.records.live([record.id]))


def _in_scope(tx: Transaction, request: ValidateRequest) -> Iterator[StoredRecord]:
    after = int(request.cursor or 0)
    if request.slug is not None:
        slug, reader = unicodedata.normalize("NFC", request.slug), RecordReader(tx)
        named = filter(None, (reader.find(kind, slug) for kind in get_args(Kind)))
        live = (record for record in named if not record.deleted and record.id > after)
        # A schema often has the slug of a note that it describes.
        records = sorted(live, key=lambda record: record.id)
        yield from [record for record in records if record.kind != "schema"] or records
        return
    select, values = "SELECT id FROM records WHERE deleted = 0 AND id", tuple[str, ...]()
    if request.note_type is not None:
        select, values = f"{enforcement.WITH_FACET} AND record_id", facet("type", request.note_type)
    while ids := tx.column(f"{select} > ? ORDER BY 1 LIMIT {_IDS_PER_READ}", *values, after):
        yield from enforcement.notes_among(tx, ids)
        after = ids[-1]


def _validated(schemas: Schemas, record: StoredRecord, among_all: bool) -> ValidatedNote:
    try:
        schema = schemas.for_note(record.note, record.kind)
        result = validation.validate(record.note, schema) if schema else Validation()
    except MemhostError as error:
        if not among_all:
            raise MemhostError(error.code, f"{record.name}: {error.message}") from None
        result = Validation(passed=False, errors=[error.message])  # report it and carry on
    return ValidatedNote(kind=record.kind, slug=record.slug, **dict(result))


def infer(ctx: OperationContext, request: InferRequest) -> Inference:
    survey = _survey(ctx, request.note_type)
    return schema_inference.infer(request.note_type, survey, request.threshold)


def diff(ctx: OperationContext, request: TypeRequest) -> Drift:
    if (schema := enforcement.schemas_in(ctx.records).for_type(request.note_type)) is None:
        raise MemhostError(Code.NOT_FOUND, "that type has no schema; schema.infer suggests one")
    return schema_inference.diff(schema, _survey(ctx, request.note_type))


def _survey(ctx: OperationContext, note_type: str) -> schema_inference.Usage:
    tx = ctx.tx
    records = enforcement.notes_among(tx, enforcement.ids_with(tx, facet("type", note_type)))
    notes = (one.note for one in records if one.status != "proposed" and _is_shown(ctx, one))
    return schema_inference.survey(notes, Graph(ctx).target)


def note_types(ctx: OperationContext, request: TypesRequest) -> Page[NoteType]:
    """List note types in the order of their first notes, whose ids are the cursors."""
    visible = ctx.viewer.records
    select = f"""SELECT first, value, notes, schema_slug FROM (
                     SELECT min(record_id) AS first, value, count(*) AS notes,
                            (SELECT slug FROM records WHERE id = (
                                 SELECT min(record_id) FROM facets
                                 WHERE name = '{ENTITY}' AND value = typed.value)) AS schema_slug
                     FROM facets AS typed JOIN records ON id = record_id
                     WHERE name = 'type' AND value <> 'schema' AND kind NOT IN ('schema', 'summary')
                     AND {visible.text}
                     GROUP BY value) AS types
                 WHERE first > ? {"AND schema_slug IS NULL" if request.without_schema else ""}
                 ORDER BY first LIMIT ?"""
    rows = ctx.tx.rows(select, *visible.values, int(request.cursor or 0), request.limit + 1)
    return page_of(rows, request, lambda r: NoteType(note_type=r[1], notes=r[2], schema_slug=r[3]))
