"""Which function serves which of this package's operations."""

from memhost.service.context import Functions
from memhost.service.schemas import graph, reports
from memhost.types import operations as op

FUNCTIONS: Functions = {
    op.VALIDATE: reports.validate,
    op.INFER: reports.infer,
    op.DIFF: reports.diff,
    op.NOTE_TYPES: reports.note_types,
    op.LINKS: graph.links,
}
