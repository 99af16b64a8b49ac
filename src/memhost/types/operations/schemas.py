"""Schemas, and the graph of relations."""

from memhost.types import schemas
from memhost.types.base import Page
from memhost.types.operations.table import reads

VALIDATE = reads(
    "schema.validate", "read", schemas.ValidateRequest, Page[schemas.ValidatedNote], slow=True
)
"""Checks one note, the notes of a type, or all notes that have a schema."""
INFER = reads("schema.infer", "read", schemas.InferRequest, schemas.Inference, slow=True)
"""Suggests a schema. A field that 95% of the type's notes have is required."""
DIFF = reads("schema.diff", "read", schemas.TypeRequest, schemas.Drift, slow=True)
"""Finds undeclared fields in 25% of the notes or more, declared ones in under 10%, and arrays that
are not declared as such or the reverse. A type without a schema is `not_found`."""
NOTE_TYPES = reads("schema.types", "read", schemas.TypesRequest, Page[schemas.NoteType])
"""Lists the note types and their schemas."""
LINKS = reads("memory.links", "read", schemas.LinksRequest, schemas.Links)
"""Follows relations from or to a record. Two spellings of one target count once."""
