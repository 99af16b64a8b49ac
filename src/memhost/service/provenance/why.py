"""`memory.why`: the quotes, Workers, turns and runs behind a record, and what it replaced."""

import json

from memhost.service.context import OperationContext
from memhost.service.records import operations
from memhost.service.records.reader import SOURCES_SHOWN, Shelf, Shelved
from memhost.text.truncate import one_line
from memhost.types.provenance import Grounds, Relative, Step, Why
from memhost.types.records import RecordName

_TEXT_CHARACTERS = 300


def why(ctx: OperationContext, request: RecordName) -> Why:
    tx, shelf, record = ctx.tx, Shelf(ctx.tx), operations.ever(ctx, request)
    sources = tx.rows(
        """SELECT source, run_id, withdrawn_by FROM sources WHERE record_id = ? AND life = ?
           ORDER BY claimed_at DESC, id DESC LIMIT ?""",
        record.id,
        record.life,
        SOURCES_SHOWN,
    )
    steps = tx.rows(
        f"""SELECT {", ".join(Step.model_fields)} FROM revisions WHERE record_id = ?
            ORDER BY revision DESC LIMIT ?""",
        record.id,
        SOURCES_SHOWN,
    )
    successor = shelf.replacement(record)
    return Why(
        record=operations.head(record),
        text=_relative(record).text,
        sources=[
            Grounds(**json.loads(source), run_id=run_id, withdrawn_by=withdrawn_by)
            for source, run_id, withdrawn_by in reversed(sources)
        ],
        revisions=[Step(**dict(zip(Step.model_fields, row, strict=True))) for row in steps[::-1]],
        replaced=[_relative(old) for old in shelf.replaced_by(record, deleted_too=True)],
        replaced_by=_relative(successor) if successor else None,
    )


def _relative(record: Shelved) -> Relative:
    text = one_line(record.note.body or record.title, _TEXT_CHARACTERS)
    return Relative(kind=record.kind, slug=record.slug, text=text)
