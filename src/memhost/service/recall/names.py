"""Serve `recall.names`, which lists what a search can be filtered by."""

from memhost.service.context import OperationContext
from memhost.types.base import MAX_PAGE, Empty
from memhost.types.recall import Names


def names(ctx: OperationContext, _: Empty) -> Names:
    """List the authors and Workers of the turns and records that the caller may see."""
    turns, records = ctx.viewer.turns, ctx.viewer.records
    visible = f"record_id IN (SELECT id FROM records WHERE deleted = 0 AND {records.text})"
    rows = ctx.tx.rows(
        f"""SELECT authors, worker_id FROM turns WHERE {turns.text}
            UNION SELECT source ->> 'author', source ->> 'worker_id' FROM sources WHERE {visible}
            UNION SELECT author, worker_id FROM revisions WHERE run_id IS NULL AND {visible}
            UNION SELECT owner_author, NULL FROM records WHERE deleted = 0 AND {records.text}
            UNION SELECT NULL, worker_id FROM workers""",
        *turns.values,
        *[*records.values] * 3,
    )
    authors = {one for authors, _ in rows if authors for one in authors.split("\n")}
    worker_ids = {worker_id for _, worker_id in rows if worker_id}
    select = f"SELECT DISTINCT value FROM facets WHERE name = 'status' AND {visible}"
    statuses = ctx.tx.column(select, *records.values)
    found = {"authors": authors, "worker_ids": worker_ids, "statuses": statuses}
    return Names(**{name: sorted(values)[:MAX_PAGE] for name, values in found.items()})
