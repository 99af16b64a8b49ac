"""Which function serves which of this package's operations."""

from memhost.service.context import Functions
from memhost.service.project import metadata, objectives, queries, tickets, workflows
from memhost.types import operations as op

FUNCTIONS: Functions = {
    op.METADATA: metadata.show,
    op.SET_METADATA: metadata.update,
    op.TICKETS: queries.list_tickets,
    op.TICKET: queries.show,
    op.MENTIONS: queries.observations_of,
    op.CREATE_TICKET: tickets.create,
    op.EDIT_TICKET: tickets.edit,
    op.COMMENT: tickets.comment,
    op.MOVE_TICKET: tickets.move,
    op.RELATE: tickets.relate,
    op.CLAIM_TICKET: tickets.claim,
    op.CLAIM_NEXT: tickets.claim_next,
    op.RENEW_CLAIM: tickets.renew,
    op.RELEASE_CLAIM: tickets.release,
    op.REVOKE_CLAIM: tickets.revoke,
    op.OBJECTIVES: objectives.list_objectives,
    op.OBJECTIVE: objectives.show,
    op.WRITE_OBJECTIVE: objectives.write,
    op.WORKFLOWS: workflows.list_workflows,
    op.WORKFLOW: workflows.show,
    op.WRITE_WORKFLOW: workflows.write,
}
