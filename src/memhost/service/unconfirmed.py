"""Candidates of `memory.remember` that wait for the turn in which a user says their quote.

An agent calls the tool during its turn, and the turn is reported only after that.
"""

from collections.abc import Collection

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.reflection import ReflectionCandidate
from memhost.service import audit
from memhost.service.call import Call
from memhost.store.transaction import Transaction, marks

MAX_WAITING = 1000
_KEPT_SECONDS = 7 * 86_400


def add(call: Call, candidate: ReflectionCandidate) -> None:
    """Raises `backlog_full` if too many wait."""
    tx, grant, text = call.tx, call.grant, candidate.model_dump_json(exclude_defaults=True)
    expire(call)
    if tx.value("SELECT 1 FROM unconfirmed WHERE candidate = ?", text):
        return
    [(waiting, last_id)] = tx.rows("SELECT count(*), coalesce(max(id), 0) FROM unconfirmed")
    if waiting >= MAX_WAITING:
        message = (
            f"{waiting} statements already wait for their turns; check that turns are reported"
        )
        raise MemhostError(Code.BACKLOG_FULL, message, 60)
    row = (last_id + 1, tx.now, grant.runtime_id, grant.worker_id, call.caller.session_id, text)
    tx.insert("unconfirmed (id, at, runtime_id, worker_id, session_id, candidate)", [row])


def waiting(tx: Transaction) -> list[ReflectionCandidate]:
    select = "SELECT candidate FROM unconfirmed WHERE at >= ? ORDER BY id"
    texts = tx.column(select, tx.now - _KEPT_SECONDS)
    return [ReflectionCandidate.model_validate_json(text) for text in texts]


def take(tx: Transaction, candidates: Collection[ReflectionCandidate]) -> set[ReflectionCandidate]:
    """Remove them. Returns those that still waited."""
    if not candidates:
        return set()
    by_text = {one.model_dump_json(exclude_defaults=True): one for one in candidates}
    delete = f"DELETE FROM unconfirmed WHERE candidate IN ({marks(by_text)}) RETURNING candidate"
    return {by_text[text] for text in tx.column(delete, *by_text)}


def expire(call: Call) -> None:
    delete = "DELETE FROM unconfirmed WHERE at < ? RETURNING 1"
    if expired := len(call.tx.rows(delete, call.tx.now - _KEPT_SECONDS)):
        counts = {"candidates": expired}
        audit.record(call, "memory.remember", "expired", reason="quote_not_found", counts=counts)
