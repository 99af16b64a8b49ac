"""Tickets and the other project records."""

from memhost.types import project
from memhost.types.base import Empty, Page, PageRequest
from memhost.types.observations import StoredObservation
from memhost.types.operations.table import reads, writes

METADATA = reads("workspace.metadata", "read", Empty, project.WorkspaceMetadata)
SET_METADATA = writes(
    "workspace.set_metadata", "write", project.SetMetadata, project.WorkspaceMetadata
)

TICKETS = reads("ticket.list", "read", project.ListTickets, Page[project.TicketHead])
TICKET = reads("ticket.show", "read", project.Named, project.Ticket)
MENTIONS = reads("ticket.observations", "read", project.Mentions, Page[StoredObservation])
CREATE_TICKET = writes("ticket.create", "write", project.CreateTicket, project.Ticket)
EDIT_TICKET = writes("ticket.edit", "write", project.EditTicket, project.Ticket)
COMMENT = writes("ticket.comment", "write", project.Comment, project.Ticket)
MOVE_TICKET = writes("ticket.move", "write", project.Move, project.Ticket)
RELATE = writes("ticket.relate", "write", project.Relate, project.Ticket)
CLAIM_TICKET = writes("ticket.claim", "write", project.ClaimTicket, project.TicketClaim)
CLAIM_NEXT = writes("ticket.claim_next", "write", project.ClaimNext, project.NextClaim)
RENEW_CLAIM = writes("ticket.renew", "write", project.RenewClaim, project.Holder)
RELEASE_CLAIM = writes("ticket.release", "write", project.ReleaseClaim, project.Ticket)
REVOKE_CLAIM = writes("ticket.revoke", "maintain", project.NamedWrite, project.Ticket)

OBJECTIVES = reads("objective.list", "read", project.ListObjectives, Page[project.ObjectiveHead])
OBJECTIVE = reads("objective.show", "read", project.Named, project.Objective)
WRITE_OBJECTIVE = writes("objective.write", "write", project.WriteObjective, project.Objective)

WORKFLOWS = reads("workflow.list", "read", PageRequest, Page[project.WorkflowHead])
WORKFLOW = reads("workflow.show", "read", project.Named, project.Workflow)
WRITE_WORKFLOW = writes("workflow.write", "write", project.WriteWorkflow, project.Workflow)
