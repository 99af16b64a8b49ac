"""The client's methods for schemas, and the graph of relations."""

from collections.abc import Sequence

from memhost.client.base import BaseClient
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.records import Kind
from memhost.types.schemas import Direction, Drift, Inference, Links, NoteType, ValidatedNote


class SchemaMethods(BaseClient):
    async def validate(
        self,
        note_type: str | None = None,
        *,
        slug: str | None = None,
        kind: Kind | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[ValidatedNote]:
        """Check one note, the notes of a type, or all notes that have a schema."""
        return await self._send(
            op.VALIDATE, note_type=note_type, slug=slug, kind=kind, limit=limit, cursor=cursor
        )

    async def infer_schema(self, note_type: str, *, threshold: float = 0.25) -> Inference:
        """Suggest a schema from the fields that `threshold` of a type's notes have."""
        return await self._send(op.INFER, note_type=note_type, threshold=threshold)

    async def diff_schema(self, note_type: str) -> Drift:
        """Report how the notes of a type have drifted from their schema."""
        return await self._send(op.DIFF, note_type=note_type)

    async def note_types(
        self, *, without_schema: bool = False, limit: int = 100, cursor: str | None = None
    ) -> Page[NoteType]:
        """List the note types and their schemas."""
        return await self._send(
            op.NOTE_TYPES, without_schema=without_schema, limit=limit, cursor=cursor
        )

    async def links(
        self,
        kind: Kind,
        slug: str,
        *,
        direction: Direction = "both",
        depth: int = 1,
        relation_types: Sequence[str] | None = None,
        limit: int = 100,
    ) -> Links:
        """Return the relations from and to a record, up to `depth` steps away."""
        return await self._send(
            op.LINKS,
            kind=kind,
            slug=slug,
            direction=direction,
            depth=depth,
            relation_types=relation_types,
            limit=limit,
        )

    async def backlinks(self, kind: Kind, slug: str, *, limit: int = 100) -> Links:
        """Return the relations that point to a record."""
        return await self.links(kind, slug, direction="in", limit=limit)
