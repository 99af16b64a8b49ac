"""Tickets and the other project records."""

from memhost.types import project
from memhost.types.base import Empty, Page, PageRequest
from memhost.types.grants import Permission
from memhost.types.observations import StoredObservation
from memhost.types.operations.table import Operation, Reply, Request, reads, writes


def _on_tickets(name: str, request: type[Request], reply: type[Reply]) -> Operation[Request, Reply]:
    return writes(name, "write", request, reply, alternative=Permission.TICKETS)


METADATA = reads("workspace.metadata", "read", Empty, project.WorkspaceMetadata)
"""Reads the front matter of the document `workspace`."""
SET_METADATA = writes(
    "workspace.set_metadata", "write", project.SetMetadata, project.WorkspaceMetadata
)
"""Changes the front matter of the document `workspace`."""

TICKETS = reads("ticket.list", "read", project.ListTickets, Page[project.TicketHead])
"""Lists tickets."""
TICKET = reads("ticket.show", "read", project.Named, project.Ticket)
"""Reads a ticket. Its id is a slug, and is accepted in any letter case."""
MENTIONS = reads("ticket.observations", "read", project.Mentions, Page[StoredObservation])
"""Lists the searchable turns whose `tickets` name this one, while retention keeps them."""
CREATE_TICKET = _on_tickets("ticket.create", project.CreateTicket, project.Ticket)
"""Creates a ticket. Without an `id`, one is made from the time."""
EDIT_TICKET = _on_tickets("ticket.edit", project.EditTicket, project.Ticket)
"""Changes the given fields. Null in `metadata` removes a key, such as `assignee`."""
COMMENT = _on_tickets("ticket.comment", project.Comment, project.Ticket)
"""Adds a comment, even to a ticket that another caller holds. Comments, edits and relations are
refused past 90% of `record_characters`, which leaves room to claim and close."""
MOVE_TICKET = _on_tickets("ticket.move", project.Move, project.Ticket)
"""Changes the state, and ends the claim. An unknown state leads to `planning` or `closed`. A done
ticket goes back to `queued` with a reason in `text`, and loses its resolution."""
RELATE = _on_tickets("ticket.relate", project.Relate, project.Ticket)
"""Relates two tickets, whoever holds them. `depends_on` and `blocks` may form no cycle.
`blocked_by` lists the tickets that come first and are neither done nor closed."""
CLAIM_TICKET = _on_tickets("ticket.claim", project.ClaimTicket, project.TicketClaim)
"""Takes a `queued` or unheld `inprogress` ticket. Of many callers, exactly one wins."""
CLAIM_NEXT = _on_tickets("ticket.claim_next", project.ClaimNext, project.NextClaim)
"""Claims an unblocked ticket that is queued or whose claim expired, by priority and then age: `P0`,
`critical` or `urgent`; `P1` or `high`; `P2`, none or any other word; `P3` or `low`; then `P4` to
`P9`. A bare digit counts as its `P`."""
RENEW_CLAIM = _on_tickets("ticket.renew", project.RenewClaim, project.Holder)
"""Extends the caller's claim, which expires by the store's clock."""
RELEASE_CLAIM = _on_tickets("ticket.release", project.ReleaseClaim, project.Ticket)
"""Ends the caller's claim, and queues the ticket again."""
REVOKE_CLAIM = writes(
    "ticket.revoke", "maintain", project.NamedWrite, project.Ticket, open_to=("bound",)
)
"""Ends anyone's claim, and queues the ticket again."""

OBJECTIVES = reads("objective.list", "read", project.ListObjectives, Page[project.ObjectiveHead])
"""Lists objectives."""
OBJECTIVE = reads("objective.show", "read", project.Named, project.Objective)
"""Reads an objective, with the states of its linked tickets."""
WRITE_OBJECTIVE = writes("objective.write", "write", project.WriteObjective, project.Objective)
"""Creates an objective, which needs a `title`, or changes the given fields."""

WORKFLOWS = reads("workflow.list", "read", PageRequest, Page[project.WorkflowHead])
"""Lists workflows."""
WORKFLOW = reads("workflow.show", "read", project.Named, project.Workflow)
"""Reads a workflow."""
WRITE_WORKFLOW = writes("workflow.write", "write", project.WriteWorkflow, project.Workflow)
"""Creates a workflow, which needs `description` and `text`, or changes the given fields."""
