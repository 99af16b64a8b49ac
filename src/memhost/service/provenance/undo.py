"""Undo one run, or everything that one Worker contributed."""

from collections import Counter

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.provenance import mute, revert
from memhost.service.records import sources
from memhost.service.records.reader import RecordReader
from memhost.service.staging import leases
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.provenance import Outcome, Undone, UndoReport, UndoRequest

_UNDO, _REINSTATE = "undo", "reinstate"
# Neither action keeps the data needed to reverse it.
_FINAL = {
    "erase": "that run was an erase, which cannot be undone",
    _REINSTATE: "that run took back an undo; to undo once more, repeat the first undo",
}


def undo(ctx: OperationContext, request: UndoRequest) -> UndoReport:
    with ctx.tx.dry_run(request.dry_run):
        return _undo(ctx, request)


def _undo(ctx: OperationContext, request: UndoRequest) -> UndoReport:
    tx, counts, muted = ctx.tx, Counter[str](), False
    run_id, action = leases.new_run_id(tx), _UNDO
    if request.run_id:
        actions = _actions_of(tx, request.run_id)
        made = revert.contribution_of_run(tx, request.run_id)
        counts["sources_restored"] = sources.reinstate(tx, request.run_id)
        requeued = mute.unmute(tx, request.run_id)
        counts["requeued"], muted = requeued or 0, requeued is not None
        if _UNDO in actions or muted or counts["sources_restored"]:
            action = _REINSTATE
        elif not made.record_ids:
            message = "no run of that id has changed anything; `memhost audit` lists the runs"
            raise MemhostError(Code.NOT_FOUND, message)
    else:
        worker_id = request.worker_id or ""
        runtime_id = _runtime_of(tx, worker_id, request.runtime_id)
        made = revert.contribution_of_worker(tx, {"runtime_id": runtime_id, "worker_id": worker_id})
        counts["dropped"] = mute.drop_backlog(tx, runtime_id, worker_id)
        muted = mute.mute(tx, runtime_id, worker_id, run_id)
    outcomes = revert.revert(ctx, made, action, run_id)
    counts["sources"] = tx.value("SELECT count(*) FROM sources WHERE withdrawn_by = ?", run_id)
    revised = tx.value("SELECT 1 FROM revisions WHERE run_id = ? LIMIT 1", run_id)
    if changed := bool(revised or muted or +counts):
        subject, totals = request.run_id or request.worker_id, revert.count_outcomes(outcomes)
        audit.record(ctx, action, subject=subject, run_id=run_id, counts=totals | +counts)
    return UndoReport(
        run_id=run_id if changed and not request.dry_run else None,
        dry_run=request.dry_run,
        items=_items(tx, outcomes),
        sources_withdrawn=counts["sources"],
        backlog_dropped=counts["dropped"],
        reinstated=action == _REINSTATE,
        sources_restored=counts["sources_restored"],
        backlog_restored=counts["requeued"],
    )


def _items(tx: Transaction, outcomes: dict[int, Outcome]) -> list[Undone]:
    return [
        Undone(kind=record.kind, slug=record.slug, outcome=outcome)
        for record_id, outcome in sorted(outcomes.items())
        for record in RecordReader(tx).by_ids([record_id])
    ]


def _actions_of(tx: Transaction, run_id: str) -> list[str]:
    """Return the run's actions. Raise `invalid_request` if it cannot be undone."""
    select = """SELECT action FROM revisions WHERE run_id = ?
                UNION SELECT action FROM audit WHERE run_id = ?"""
    actions = tx.column(select, run_id, run_id)
    for action in _FINAL.keys() & actions:
        raise MemhostError(Code.INVALID_REQUEST, _FINAL[action])
    return actions


def _runtime_of(tx: Transaction, worker_id: str, wanted: str | None) -> str:
    # Look in every table, since retention prunes turns and audit entries separately.
    found = tx.column(
        """SELECT source ->> 'runtime_id' FROM sources WHERE source ->> 'worker_id' = ?
           UNION SELECT content ->> 'runtime_id' FROM observations WHERE content ->> 'worker_id' = ?
           UNION SELECT source ->> 'runtime_id' FROM remarks WHERE source ->> 'worker_id' = ?
           UNION SELECT source ->> 'runtime_id' FROM removals WHERE source ->> 'worker_id' = ?
           UNION SELECT runtime_id FROM revisions WHERE worker_id = ?
           UNION SELECT runtime_id FROM audit WHERE worker_id = ? AND status <> 'rejected'""",
        *[worker_id] * 6,
    )
    runtimes: list[str] = sorted(name for name in found if name and wanted in (None, name))
    if not runtimes:
        raise MemhostError(Code.NOT_FOUND, "no such Worker has written here; see `memhost workers`")
    if len(runtimes) > 1:
        message = f"several Runtimes have such a Worker; name one of {', '.join(runtimes[:10])}"
        raise MemhostError(Code.INVALID_REQUEST, message)
    return runtimes[0]
