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
        """The notes of a type, one note, or all that have a schema."""
        return await self._send(
            op.VALIDATE, note_type=note_type, slug=slug, kind=kind, limit=limit, cursor=cursor
        )

    async def infer_schema(self, note_type: str, *, threshold: float = 0.25) -> Inference:
        return await self._send(op.INFER, note_type=note_type, threshold=threshold)

    async def diff_schema(self, note_type: str) -> Drift:
        return await self._send(op.DIFF, note_type=note_type)

    async def note_types(
        self, *, without_schema: bool = False, limit: int = 100, cursor: str | None = None
    ) -> Page[NoteType]:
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
        """The relations from and to a record, and those up to `depth` steps away."""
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
        return await self.links(kind, slug, direction="in", limit=limit)
