"""The client's methods for tickets, other project records, schemas and relations."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from memhost.client.base import BaseClient, WriteOptions
from memhost.types import operations as op
from memhost.types import project
from memhost.types.base import Page
from memhost.types.observations import StoredObservation
from memhost.types.records import Kind, Record, RecordHead, WrittenRecord
from memhost.types.schemas import Direction, Drift, Inference, Links, NoteType, ValidatedNote


class KeyOptions(TypedDict, total=False):
    idempotency_key: str | None


class PageOptions(TypedDict, total=False):
    limit: int
    cursor: str | None


class ClaimOptions(KeyOptions, total=False):
    claim_id: str | None
    """A Worker may leave it out, since its id and session identify its claim."""


class TicketFields(TypedDict, total=False):
    priority: str | None
    assignee: str | None
    tags: Sequence[str] | None
    metadata: Mapping[str, Any] | None


class NewTicket(TicketFields, KeyOptions, total=False):
    state: Literal["planning", "ready", "queued"]
    id: str | None


class TicketChanges(TicketFields, ClaimOptions, total=False):
    title: str | None
    description: str | None
    expected_revision: int | None


class MoveOptions(ClaimOptions, total=False):
    text: str
    resolution: str | None
    expected_revision: int | None


class TicketFilters(PageOptions, total=False):
    states: Sequence[project.TicketState] | None
    priority: str | None
    assignee: str | None
    tags: Sequence[str]
    objective: str | None
    claimed: bool | None


class ClaimNextOptions(KeyOptions, total=False):
    tags: Sequence[str]
    objective: str | None


class RelateOptions(KeyOptions, total=False):
    note: str | None
    remove: bool


class ObjectiveChanges(WriteOptions, total=False):
    title: str | None
    description: str | None
    state: str | None
    link: Sequence[str]
    unlink: Sequence[str]


class WorkflowChanges(WriteOptions, total=False):
    description: str | None
    text: str | None
    model_invokation: bool | None
    user_invocable: bool | None
    requires: Sequence[str] | None


class ProjectMethods(BaseClient):
    """Ids may be in any letter case."""

    async def metadata(self) -> project.WorkspaceMetadata:
        """Return the workspace's own metadata."""
        return await self._send(op.METADATA)

    async def set_metadata(
        self, metadata: Mapping[str, Any], **options: Unpack[WriteOptions]
    ) -> project.WorkspaceMetadata:
        """Replace top-level keys whole; None removes one."""
        return await self._send(op.SET_METADATA, metadata=metadata, **options)

    # Tickets

    async def tickets(self, **filters: Unpack[TicketFilters]) -> Page[project.TicketHead]:
        """List the tickets that match every filter."""
        return await self._send(op.TICKETS, **filters)

    async def ticket(self, ticket_id: str) -> project.Ticket:
        """Read a ticket, with its comments and relations."""
        return await self._send(op.TICKET, id=ticket_id)

    async def ticket_observations(
        self, ticket_id: str, **page: Unpack[PageOptions]
    ) -> Page[StoredObservation]:
        """List the turns that name the ticket, oldest first."""
        return await self._send(op.MENTIONS, id=ticket_id, **page)

    async def create_ticket(
        self, title: str, description: str = "", **more: Unpack[NewTicket]
    ) -> project.Ticket:
        """Create a ticket. Without an `id`, one is made from the time."""
        return await self._send(op.CREATE_TICKET, title=title, description=description, **more)

    async def edit_ticket(self, ticket_id: str, **changes: Unpack[TicketChanges]) -> project.Ticket:
        """Change the given fields. Raises `ticket_claimed` if another caller holds it."""
        return await self._send(op.EDIT_TICKET, id=ticket_id, **changes)

    async def comment_on_ticket(
        self, ticket_id: str, text: str, *, kind: str = "comment", **key: Unpack[KeyOptions]
    ) -> project.Ticket:
        """Add a comment, whoever holds the ticket."""
        return await self._send(op.COMMENT, id=ticket_id, text=text, kind=kind, **key)

    async def move_ticket(
        self, ticket_id: str, state: project.TicketState, **more: Unpack[MoveOptions]
    ) -> project.Ticket:
        """Change the state and end the claim. Raises `invalid_transition` or `ticket_claimed`."""
        return await self._send(op.MOVE_TICKET, id=ticket_id, state=state, **more)

    async def relate_tickets(
        self, ticket_id: str, kind: str, target: str, **more: Unpack[RelateOptions]
    ) -> project.Ticket:
        """Add or remove a relation to another ticket. A cycle is `invalid_request`."""
        return await self._send(op.RELATE, id=ticket_id, kind=kind, target=target, **more)

    async def claim_ticket(
        self, ticket_id: str, ttl_seconds: float = 300, **key: Unpack[KeyOptions]
    ) -> project.TicketClaim:
        """Claim a ticket. Raises `ticket_claimed` if it is held, or `invalid_transition`."""
        return await self._send(op.CLAIM_TICKET, id=ticket_id, ttl_seconds=ttl_seconds, **key)

    async def claim_next_ticket(
        self, ttl_seconds: float = 300, **options: Unpack[ClaimNextOptions]
    ) -> project.TicketClaim | None:
        """Claim the most urgent unblocked ticket that is free, or return None."""
        return (await self._send(op.CLAIM_NEXT, ttl_seconds=ttl_seconds, **options)).claim

    async def renew_ticket(
        self, ticket_id: str, ttl_seconds: float | None = None, **claim: Unpack[ClaimOptions]
    ) -> project.Holder:
        """Extend the claim. Raises `stale_claim` if it has expired or ended."""
        return await self._send(op.RENEW_CLAIM, id=ticket_id, ttl_seconds=ttl_seconds, **claim)

    async def release_ticket(
        self, ticket_id: str, text: str = "", **claim: Unpack[ClaimOptions]
    ) -> project.Ticket:
        """Give up the claim, and queue the ticket again. Can raise `stale_claim`."""
        return await self._send(op.RELEASE_CLAIM, id=ticket_id, text=text, **claim)

    async def revoke_ticket(self, ticket_id: str, **key: Unpack[KeyOptions]) -> project.Ticket:
        """End anyone's claim, and queue the ticket again. Can raise `invalid_transition`."""
        return await self._send(op.REVOKE_CLAIM, id=ticket_id, **key)

    # Objectives, workflows and documents

    async def objectives(
        self, *, state: str | None = None, **page: Unpack[PageOptions]
    ) -> Page[project.ObjectiveHead]:
        """List the objectives."""
        return await self._send(op.OBJECTIVES, state=state, **page)

    async def objective(self, objective_id: str) -> project.Objective:
        """Read an objective, with the states of its tickets."""
        return await self._send(op.OBJECTIVE, id=objective_id)

    async def write_objective(
        self, objective_id: str, **changes: Unpack[ObjectiveChanges]
    ) -> project.Objective:
        """Create an objective, or change the given fields."""
        return await self._send(op.WRITE_OBJECTIVE, id=objective_id, **changes)

    async def workflows(self, **page: Unpack[PageOptions]) -> Page[project.WorkflowHead]:
        """List the workflows."""
        return await self._send(op.WORKFLOWS, **page)

    async def workflow(self, workflow_id: str) -> project.Workflow:
        """Read a workflow."""
        return await self._send(op.WORKFLOW, id=workflow_id)

    async def write_workflow(
        self, workflow_id: str, **changes: Unpack[WorkflowChanges]
    ) -> project.Workflow:
        """Create a workflow, or change the given fields."""
        return await self._send(op.WRITE_WORKFLOW, id=workflow_id, **changes)

    async def documents(self, **page: Unpack[PageOptions]) -> Page[RecordHead]:
        """List the records of kind `document`."""
        return await self._send(op.LIST, kinds=["document"], **page)

    async def document(self, slug: str) -> Record:
        """Read a document."""
        return await self._send(op.READ, kind="document", slug=slug)

    async def write_document(
        self, slug: str, content: str, **options: Unpack[WriteOptions]
    ) -> WrittenRecord:
        """Create or replace a document. Raises like `write`."""
        return await self._send(op.WRITE, kind="document", slug=slug, content=content, **options)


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
        person: str | None = None,
    ) -> Links:
        """Return the relations from and to a record, up to `depth` steps away."""
        return await self._send(
            op.LINKS,
            kind=kind,
            slug=slug,
            direction=direction,
            depth=depth,
            relation_types=relation_types,
            person=person,
            limit=limit,
        )

    async def backlinks(self, kind: Kind, slug: str, *, limit: int = 100) -> Links:
        """Return the relations that point to a record."""
        return await self.links(kind, slug, direction="in", limit=limit)
