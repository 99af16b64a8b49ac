"""Explain a record: its quotes, Workers, turns and runs, and what it replaced."""

import json

from memhost.service.context import OperationContext
from memhost.service.records import operations
from memhost.service.records.reader import SOURCES_SHOWN, StoredRecord
from memhost.text.truncate import one_line
from memhost.types.provenance import CitedSource, HistoryStep, RelatedRecord, Why
from memhost.types.records import RecordName

_TEXT_CHARACTERS = 300


def why(ctx: OperationContext, request: RecordName) -> Why:
    tx, reader, record = ctx.tx, ctx.records, operations.get_even_if_deleted(ctx, request)
    select = """SELECT source, run_id, withdrawn_by FROM sources WHERE record_id = ? AND life = ?
                ORDER BY claimed_at DESC, id DESC LIMIT ?"""
    sources = tx.rows(select, record.id, record.life, SOURCES_SHOWN)
    columns = HistoryStep.model_fields
    select = f"SELECT {', '.join(columns)} FROM revisions WHERE record_id = ?"
    steps = tx.rows(f"{select} ORDER BY revision DESC LIMIT ?", record.id, SOURCES_SHOWN)
    successor = reader.replacement(record)
    return Why(
        record=operations.head(record),
        text=_related(record).text,
        sources=[
            CitedSource(**json.loads(source), run_id=run_id, withdrawn_by=withdrawn_by)
            for source, run_id, withdrawn_by in reversed(sources)
        ],
        revisions=[HistoryStep(**dict(zip(columns, row, strict=True))) for row in steps[::-1]],
        replaced=[_related(old) for old in reader.replaced_by(record, deleted_too=True)],
        replaced_by=_related(successor) if successor else None,
    )


def _related(record: StoredRecord) -> RelatedRecord:
    text = one_line(record.note.body or record.title, _TEXT_CHARACTERS)
    return RelatedRecord(kind=record.kind, slug=record.slug, text=text)
