"""Schemas, and the graph of relations."""

from memhost.types import schemas
from memhost.types.base import Page
from memhost.types.operations.table import SLOW, reads

VALIDATE = reads("schema.validate", "read", schemas.ValidateRequest, Page[schemas.ValidatedNote])
INFER = reads("schema.infer", "read", schemas.InferRequest, schemas.Inference)
DIFF = reads("schema.diff", "read", schemas.TypeRequest, schemas.Drift)
NOTE_TYPES = reads("schema.types", "read", schemas.TypesRequest, Page[schemas.NoteType])
LINKS = reads("memory.links", "read", schemas.LinksRequest, schemas.Links)

SLOW.update([VALIDATE, INFER, DIFF])
