"""Hold `memory.remember` candidates until a turn arrives in which a user says their quote.

An agent calls the tool during its turn, which is reported only afterwards. A candidate waits even
if an earlier turn has the quote: the user may be repeating old words, which updates their date.
"""

from collections.abc import Collection
from typing import NamedTuple

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Submitter
from memhost.types.reflection import ReflectionCandidate

MAX_WAITING = 1000
_DAY = 86_400
_DAYS_KEPT, _DAYS_KEPT_IF_FOUND = 7, 1
_FOUND_KEPT = 100
_COLUMNS = "id, after_seq, candidate, runtime_id, worker_id, session_id, author, trusted"


class Waiting(NamedTuple):
    id: int
    after_seq: int
    """Only later turns can confirm it."""
    candidate: ReflectionCandidate
    submitter: Submitter


def add(ctx: OperationContext, candidate: ReflectionCandidate, *, found: bool) -> None:
    """Store a candidate, `found` if an earlier turn has its quote. May raise `backlog_full`."""
    tx, text = ctx.tx, candidate.model_dump_json(exclude_defaults=True)
    expire(ctx)
    last_id = tx.value("SELECT coalesce(max(id), 0) FROM unconfirmed")
    same = "candidate = ? AND trusted = ? AND coalesce(author, '') = ?"
    values = (text, ctx.grant.trusted, ctx.grant.author or "", last_id - _FOUND_KEPT)
    tx.execute(f"DELETE FROM unconfirmed WHERE ({same}) OR (found = 1 AND id <= ?)", *values)
    if not found and count(tx) >= MAX_WAITING:
        message = f"{MAX_WAITING} statements wait for their turns; check that turns are reported"
        raise MemhostError(Code.BACKLOG_FULL, message, 60)
    expires_at = tx.now + _DAY * (_DAYS_KEPT_IF_FOUND if found else _DAYS_KEPT)
    what = (last_id + 1, tx.value("SELECT last_seq FROM state"), text)
    row = (*what, *dict(ctx.submitter).values(), expires_at, int(found))
    tx.insert(f"unconfirmed ({_COLUMNS}, expires_at, found)", [row])


def count(tx: Transaction) -> int:
    return int(tx.value("SELECT count(*) FROM unconfirmed WHERE found = 0"))


def waiting(tx: Transaction) -> list[Waiting]:
    rows = tx.rows(f"SELECT {_COLUMNS} FROM unconfirmed WHERE expires_at > ? ORDER BY id", tx.now)
    return [
        Waiting(
            number,
            after_seq,
            ReflectionCandidate.model_validate_json(text),
            Submitter(**dict(zip(Submitter.model_fields, who, strict=True))),
        )
        for number, after_seq, text, *who in rows
    ]


def take(tx: Transaction, confirmed: Collection[Waiting]) -> list[Waiting]:
    """Remove and return those that still wait. Ids are reused, so the text is compared too."""
    delete = "DELETE FROM unconfirmed WHERE id = ? AND candidate = ? RETURNING 1"
    return [
        one
        for one in confirmed
        if tx.value(delete, one.id, one.candidate.model_dump_json(exclude_defaults=True))
    ]


def expire(ctx: OperationContext) -> None:
    delete = "DELETE FROM unconfirmed WHERE expires_at <= ? RETURNING found"
    if expired := ctx.tx.column(delete, ctx.tx.now).count(0):
        counts = {"candidates": expired}
        audit.record(ctx, "memory.remember", "expired", reason="quote_not_found", counts=counts)
