"""`worker.list`. Counted from the audit log when asked, so that ingest pays nothing for it."""

from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.store.transaction import Row
from memhost.types.base import Page, PageRequest
from memhost.types.status import WorkerActivity

_ACTIVITY = """
    SELECT * FROM (
        SELECT min(id) AS id, runtime_id, worker_id, max(at),
               count(*) FILTER (WHERE action = 'observation.push' AND reason IS NULL),
               count(*) FILTER (WHERE reason IS NULL AND (
                   action LIKE 'memory.%' OR action LIKE 'ticket.%' OR action LIKE '%.write')),
               count(*) FILTER (WHERE status = 'rejected')
        FROM audit WHERE worker_id IS NOT NULL GROUP BY runtime_id, worker_id
    ) AS activity WHERE TRUE"""
_SUPPORT = """
    SELECT source ->> 'runtime_id', source ->> 'worker_id', count(DISTINCT record_id)
    FROM sources WHERE withdrawn_by IS NULL GROUP BY 1, 2"""


def list_workers(ctx: OperationContext, request: PageRequest) -> Page[WorkerActivity]:
    supported = {(runtime, worker): count for runtime, worker, count in ctx.tx.rows(_SUPPORT)}

    def activity(row: Row) -> WorkerActivity:
        _, runtime_id, worker_id, last_contact, observations, writes, rejections = row
        return WorkerActivity(
            runtime_id=runtime_id,
            worker_id=worker_id,
            last_contact=last_contact,
            observations=observations,
            records_supported=supported.get((runtime_id, worker_id), 0),
            writes=writes,
            rejections=rejections,
        )

    return page(ctx.tx, request, activity, _ACTIVITY)
