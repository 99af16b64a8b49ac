"""Events: the few audit entries that a person would want to hear of."""

from memhost.service.audit import log as audit
from memhost.service.context import OperationContext
from memhost.types.base import MAX_PAGE
from memhost.types.status import Events, EventsRequest

_WORTH_HEARING = """
    (action = 'consolidation' AND status <> 'skipped')
    OR (action = 'extraction' AND status <> 'retried' AND reason IS NOT NULL)
    OR action IN ('model', 'staging')
    OR (action IN ('undo', 'erase', 'workspace.restore') AND status = 'completed')"""


def since(ctx: OperationContext, request: EventsRequest) -> Events:
    last = audit.last_id(ctx.tx)
    after = last if request.after is None else request.after
    if after > last:
        # The ids began again, after a deletion or with a restore that could not read the old ones.
        restore = "SELECT coalesce(max(id) - 1, 0) FROM audit WHERE action = 'workspace.restore'"
        after = ctx.tx.value(restore)
    items = audit.entries(
        ctx.tx, f"id > ? AND ({_WORTH_HEARING}) ORDER BY id LIMIT ?", after, MAX_PAGE
    )
    return Events(items=items, last_id=items[-1].id if len(items) == MAX_PAGE else last)
