"""`memory.undo`: one run, or all that one Worker contributed."""

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.provenance import Undone, UndoReport, UndoRequest
from memhost.service import audit, backlog, contributions, leases, reverting, sources
from memhost.service.call import Call
from memhost.service.shelf import Shelf
from memhost.store.transaction import Transaction


def undo(call: Call, request: UndoRequest) -> UndoReport:
    with call.tx.rehearsal(request.dry_run):
        return _undo(call, request)


def _undo(call: Call, request: UndoRequest) -> UndoReport:
    tx, dropped, restored = call.tx, 0, 0
    run_id = leases.new_run_id(tx)
    if request.run_id:
        made = contributions.of_run(tx, request.run_id)
        restored = _reinstate(tx, request.run_id)
        if not made.record_ids and not restored:
            message = "no run of that id has changed anything; `memhost audit` lists the runs"
            raise MemhostError(Code.NOT_FOUND, message)
    else:
        names = _worker(tx, request)
        made, dropped = contributions.of_reporter(tx, names), backlog.drop_reporter(tx, names)
        muted = (
            run_id,
            names["runtime_id"],
            names["worker_id"],
            tx.value("SELECT last_seq FROM state"),
        )
        tx.insert("muted (run_id, runtime_id, worker_id, last_seq)", [muted])
    outcomes = reverting.revert(call, made, "undo", run_id)
    withdrawn = tx.value("SELECT count(*) FROM sources WHERE withdrawn_by = ?", run_id)
    counts = reverting.counted(outcomes) | {"sources": withdrawn, "dropped": dropped}
    audit.record(
        call, "undo", subject=request.run_id or request.worker_id, run_id=run_id, counts=counts
    )
    return UndoReport(
        run_id=None if request.dry_run else run_id,
        dry_run=request.dry_run,
        items=[
            Undone(kind=record.kind, slug=record.slug, outcome=outcome)
            for record_id, outcome in outcomes.items()
            for record in Shelf(tx).by_ids([record_id])
        ],
        sources_withdrawn=withdrawn,
        backlog_dropped=dropped,
    )


def _reinstate(tx: Transaction, run_id: str) -> int:
    """The run may be an undo itself."""
    update = "UPDATE sources SET withdrawn_by = NULL WHERE withdrawn_by = ? RETURNING record_id"
    record_ids = set(tx.column(update, run_id))
    for record_id in record_ids:
        sources.recount(tx, *Shelf(tx).by_ids([record_id]))
    return len(record_ids) + len(tx.rows("DELETE FROM muted WHERE run_id = ? RETURNING 1", run_id))


def _worker(tx: Transaction, request: UndoRequest) -> dict[str, str]:
    worker_id = request.worker_id or ""
    runtimes = tx.column(
        """SELECT source ->> 'runtime_id' FROM sources WHERE source ->> 'worker_id' = ?
           UNION SELECT runtime_id FROM revisions WHERE worker_id = ?
           UNION SELECT runtime_id FROM audit WHERE worker_id = ? AND status <> 'rejected'""",
        *[worker_id] * 3,
    )
    runtimes = sorted(name for name in runtimes if request.runtime_id in (None, name))
    if not runtimes:
        raise MemhostError(Code.NOT_FOUND, "no such Worker has written here; see `memhost workers`")
    if len(runtimes) > 1:
        message = f"several Runtimes have such a Worker; name one of {', '.join(runtimes[:10])}"
        raise MemhostError(Code.INVALID_REQUEST, message)
    return {"worker_id": worker_id, "runtime_id": runtimes[0]}
