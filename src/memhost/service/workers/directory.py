"""Find Workers by name, and serve `worker.ps`."""

from collections.abc import Sequence
from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.service.paging import page_by_position
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.workers import State, WorkerState

LIVE: tuple[State, ...] = ("running", "restarting")


class WorkerRow(NamedTuple):
    """A row of `workers`."""

    id: int
    host_id: str
    runtime_id: str
    worker_id: str
    session_id: str | None
    state: State
    restarts: int
    last_error: str | None
    since: float
    revivable: bool
    trusted: bool

    def to_state(self) -> WorkerState:
        return WorkerState(**{name: getattr(self, name) for name in WorkerState.model_fields})


COLUMNS = ", ".join(WorkerRow._fields)


def rows(tx: Transaction, condition: str, *values: object) -> list[WorkerRow]:
    select = f"SELECT {COLUMNS} FROM workers WHERE {condition} ORDER BY id"
    return [WorkerRow(*row) for row in tx.rows(select, *values)]


def with_ids(tx: Transaction, worker_ids: Sequence[str]) -> list[WorkerRow]:
    parts = batches(set(worker_ids))
    return [row for ids in parts for row in rows(tx, f"worker_id IN ({placeholders(ids)})", *ids)]


def is_reporting(tx: Transaction, host_id: str) -> bool:
    select = "SELECT 1 FROM hosts WHERE host_id = ? AND expires_at > ?"
    return bool(tx.value(select, host_id, tx.now))


def _current(tx: Transaction, found: Sequence[WorkerRow]) -> list[WorkerRow]:
    """Return one row for each name: the latest that is live, or else the latest."""
    expiry: dict[str, float] = dict(tx.rows("SELECT host_id, expires_at FROM hosts"))
    current: dict[tuple[str, str], WorkerRow] = {}
    for row in found:
        expires_at = expiry.get(row.host_id, row.since)
        is_lost = row.state in LIVE and expires_at <= tx.now
        shown = row._replace(state="lost", since=expires_at) if is_lost else row
        earlier = current.get(name := (row.worker_id, row.runtime_id))
        if not earlier or shown.state in LIVE or earlier.state not in LIVE:
            current[name] = shown
    return list(current.values())


def ps(ctx: OperationContext, request: PageRequest) -> Page[WorkerState]:
    workers = sorted(
        _current(ctx.tx, rows(ctx.tx, "TRUE")), key=lambda w: (w.worker_id, w.runtime_id)
    )
    return page_by_position(workers, request, WorkerRow.to_state)


def namesakes(tx: Transaction, worker_id: str) -> list[WorkerRow]:
    """Return each Runtime's Worker of this id. The first is the one that the bare id means."""

    def precedence(row: WorkerRow) -> tuple[bool, bool, float]:
        is_live = row.state in LIVE
        return not row.trusted, not is_live, row.id if is_live else -row.since

    return sorted(_current(tx, rows(tx, "worker_id = ?", worker_id)), key=precedence)


def addressed(tx: Transaction, address: str) -> list[WorkerRow]:
    """Return the Workers that an id, or `id@runtime`, may mean. Raises `not_found` for none."""
    worker_id, _, runtime_id = address.rpartition("@")
    named = namesakes(tx, worker_id) if worker_id else []
    found = [row for row in named if row.runtime_id == runtime_id] or namesakes(tx, address)
    if not found:
        raise MemhostError(Code.NOT_FOUND, "no Worker has that id; `memhost ps` lists them")
    return found
