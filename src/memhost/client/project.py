"""The client's methods for tickets and the other project records. Ids may be in any case."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from memhost.client.base import BaseClient
from memhost.client.options import WriteOptions
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.observations import StoredObservation
from memhost.types.project import (
    Holder,
    Objective,
    ObjectiveHead,
    Ticket,
    TicketClaim,
    TicketHead,
    TicketState,
    Workflow,
    WorkflowHead,
    WorkspaceMetadata,
)
from memhost.types.records import Record, RecordHead, WrittenRecord


class KeyOptions(TypedDict, total=False):
    idempotency_key: str | None


class PageOptions(TypedDict, total=False):
    limit: int
    cursor: str | None


class ClaimOptions(KeyOptions, total=False):
    claim_id: str | None
    """A Worker may leave it out, since it is known by its name and session."""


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
    states: Sequence[TicketState] | None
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
    async def metadata(self) -> WorkspaceMetadata:
        return await self._send(op.METADATA)

    async def set_metadata(
        self, metadata: Mapping[str, Any], **guards: Unpack[WriteOptions]
    ) -> WorkspaceMetadata:
        """Replace top-level keys whole; None removes one."""
        return await self._send(op.SET_METADATA, metadata=metadata, **guards)

    # Tickets

    async def tickets(self, **filters: Unpack[TicketFilters]) -> Page[TicketHead]:
        return await self._send(op.TICKETS, **filters)

    async def ticket(self, ticket_id: str) -> Ticket:
        return await self._send(op.TICKET, id=ticket_id)

    async def ticket_observations(
        self, ticket_id: str, **page: Unpack[PageOptions]
    ) -> Page[StoredObservation]:
        """Those that name the ticket, oldest first."""
        return await self._send(op.MENTIONS, id=ticket_id, **page)

    async def create_ticket(
        self, title: str, description: str = "", **more: Unpack[NewTicket]
    ) -> Ticket:
        return await self._send(op.CREATE_TICKET, title=title, description=description, **more)

    async def edit_ticket(self, ticket_id: str, **changes: Unpack[TicketChanges]) -> Ticket:
        return await self._send(op.EDIT_TICKET, id=ticket_id, **changes)

    async def comment_on_ticket(
        self, ticket_id: str, text: str, *, kind: str = "comment", **key: Unpack[KeyOptions]
    ) -> Ticket:
        return await self._send(op.COMMENT, id=ticket_id, text=text, kind=kind, **key)

    async def move_ticket(
        self, ticket_id: str, state: TicketState, **more: Unpack[MoveOptions]
    ) -> Ticket:
        """While a ticket is claimed, only its holder may. The move ends the claim."""
        return await self._send(op.MOVE_TICKET, id=ticket_id, state=state, **more)

    async def relate_tickets(
        self, ticket_id: str, kind: str, target: str, **more: Unpack[RelateOptions]
    ) -> Ticket:
        return await self._send(op.RELATE, id=ticket_id, kind=kind, target=target, **more)

    async def claim_ticket(
        self, ticket_id: str, ttl_seconds: float = 300, **key: Unpack[KeyOptions]
    ) -> TicketClaim:
        """Of many callers one wins, and the others get `ticket_claimed`."""
        return await self._send(op.CLAIM_TICKET, id=ticket_id, ttl_seconds=ttl_seconds, **key)

    async def claim_next_ticket(
        self, ttl_seconds: float = 300, **among: Unpack[ClaimNextOptions]
    ) -> TicketClaim | None:
        """The most urgent that is queued or abandoned and waits for no other, if there is one."""
        return (await self._send(op.CLAIM_NEXT, ttl_seconds=ttl_seconds, **among)).claim

    async def renew_ticket(
        self, ticket_id: str, ttl_seconds: float | None = None, **claim: Unpack[ClaimOptions]
    ) -> Holder:
        return await self._send(op.RENEW_CLAIM, id=ticket_id, ttl_seconds=ttl_seconds, **claim)

    async def release_ticket(
        self, ticket_id: str, text: str = "", **claim: Unpack[ClaimOptions]
    ) -> Ticket:
        """Give up the claim, and put the ticket back in the queue."""
        return await self._send(op.RELEASE_CLAIM, id=ticket_id, text=text, **claim)

    async def revoke_ticket(self, ticket_id: str, **key: Unpack[KeyOptions]) -> Ticket:
        """Take it from whoever has it, and put it back in the queue."""
        return await self._send(op.REVOKE_CLAIM, id=ticket_id, **key)

    # Objectives, workflows and documents

    async def objectives(
        self, *, state: str | None = None, **page: Unpack[PageOptions]
    ) -> Page[ObjectiveHead]:
        return await self._send(op.OBJECTIVES, state=state, **page)

    async def objective(self, objective_id: str) -> Objective:
        return await self._send(op.OBJECTIVE, id=objective_id)

    async def write_objective(
        self, objective_id: str, **changes: Unpack[ObjectiveChanges]
    ) -> Objective:
        """Create it, or change what is given."""
        return await self._send(op.WRITE_OBJECTIVE, id=objective_id, **changes)

    async def workflows(self, **page: Unpack[PageOptions]) -> Page[WorkflowHead]:
        return await self._send(op.WORKFLOWS, **page)

    async def workflow(self, workflow_id: str) -> Workflow:
        return await self._send(op.WORKFLOW, id=workflow_id)

    async def write_workflow(
        self, workflow_id: str, **changes: Unpack[WorkflowChanges]
    ) -> Workflow:
        """Create it, or change what is given."""
        return await self._send(op.WRITE_WORKFLOW, id=workflow_id, **changes)

    async def documents(self, **page: Unpack[PageOptions]) -> Page[RecordHead]:
        return await self._send(op.LIST, kinds=["document"], **page)

    async def document(self, slug: str) -> Record:
        return await self._send(op.READ, kind="document", slug=slug)

    async def write_document(
        self, slug: str, content: str, **guards: Unpack[WriteOptions]
    ) -> WrittenRecord:
        return await self._send(op.WRITE, kind="document", slug=slug, content=content, **guards)
