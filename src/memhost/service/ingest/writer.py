"""Store all the observations that wait in the mailbox, with a fixed number of statements."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from memhost.redaction.redactor import Redactor
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import bookmarks, tombstones, turn_index
from memhost.service.ingest.admission import Refused
from memhost.service.ingest.observations import observation_id
from memhost.store import search
from memhost.store.messages import Admitted, Append
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types.diagnostics import Code, Diagnostic, MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import Bookmark, Receipt
from memhost.types.settings import Config

_ACTION = "observation.push"
_KEYS_PER_LOOKUP = 1000
_DUPLICATE = Diagnostic(code=Code.DUPLICATE_OBSERVATION, message="this turn was already stored")
_ERASED = Diagnostic(code=Code.DUPLICATE_OBSERVATION, message="this turn was stored, and erased")


@dataclass(frozen=True, slots=True)
class Push:
    caller: Caller
    observations: Sequence[Admitted | Refused]
    bookmark: Bookmark | None = None


def ingest(
    tx: Transaction, pushes: Sequence[Push], config: Config, redactor: Redactor
) -> list[list[Receipt]]:
    """Store the pushes, and return a receipt for each observation of each."""
    admitted = [o for push in pushes for o in push.observations if isinstance(o, Admitted)]
    writer = _BatchWriter(tx, config, redactor, admitted)
    replies = []
    for push in pushes:
        receipts = [writer.take(push.caller, observation) for observation in push.observations]
        if push.bookmark and all(receipt.status != "rejected" for receipt in receipts):
            bookmarks.save(tx, push.caller, push.bookmark)
        replies.append(receipts)
    writer.flush()
    return replies


def as_append(pushes: Sequence[Push], config: Config, *, fingerprinted: bool) -> Append | None:
    """Return one message for all the pushes, or None if any turn is refused or repeated."""
    turns, rows = list[tuple[Admitted, str]](), list[tuple[bytes, str]]()
    for push in pushes:
        for o in push.observations:
            if isinstance(o, Refused):
                return None
            turns.append((o, push.caller.correlation_id))
        if push.bookmark:
            rows += bookmarks.rows_of(push.caller, push.bookmark)
    if len({o.key for o, _ in turns}) < len(turns):
        return None
    fingerprints = None
    if fingerprinted:
        fingerprints = [one for o, _ in turns for one in tombstones.fingerprints_of(o)]
    return Append(turns, rows, config.limits.pending_observations, fingerprints)


def receipts_of(pushes: Sequence[Push], append: Append, first_seq: int) -> list[list[Receipt]]:
    """Return each push's receipts, once the store has applied their message."""
    receipts = (_receipt(o, seq, name) for seq, (o, name) in enumerate(append.turns, first_seq))
    return [list(islice(receipts, len(push.observations))) for push in pushes]


def _receipt(
    o: Admitted, seq: int, correlation_id: str, diagnostic: Diagnostic | None = None
) -> Receipt:
    return Receipt(
        status="queued" if o.queued and not diagnostic else "accepted",
        observation_id=observation_id(seq, o.key),
        correlation_id=correlation_id,
        redactions=o.redactions,
        diagnostic=diagnostic,
    )


class _BatchWriter:
    """Accepts or rejects observations one by one, and writes all their rows at the end."""

    def __init__(
        self, tx: Transaction, config: Config, redactor: Redactor, admitted: list[Admitted]
    ) -> None:
        self._tx, self._config, self._redactor = tx, config, redactor
        self._seq: int
        select = "SELECT last_seq, pending_count, erasures FROM state"
        [(self._seq, self._backlog, erasures)] = tx.rows(select)
        self._known = known_keys(tx, [o.key for o in admitted])
        self._erased = tombstones.find_erased(tx, admitted) if erasures else {}
        self._new: list[tuple[int, Admitted]] = []
        self._audited: list[Row] = []

    def take(self, caller: Caller, o: Admitted | Refused) -> Receipt:
        if isinstance(o, Refused):
            return self._reject(caller, o, o.error)
        if seq := self._erased.get(o.key):
            return self._accept(caller, o, seq, _ERASED)
        if o.key in self._known:
            seq, first = self._known[o.key]
            if first == o.digest:
                return self._accept(caller, o, seq, _DUPLICATE)
            message = "this idempotency key was used for other content; use a new key"
            return self._reject(caller, o, MemhostError(Code.IDEMPOTENCY_CONFLICT, message))
        if o.queued and self._backlog >= self._config.limits.pending_observations:
            message = f"{self._backlog} observations already wait for extraction; retry shortly"
            return self._reject(caller, o, MemhostError(Code.BACKLOG_FULL, message, 1))
        self._seq += 1
        self._backlog += o.queued
        self._known[o.key] = (self._seq, o.digest)
        self._new.append((self._seq, o))
        return self._accept(caller, o, self._seq)

    def _accept(
        self, caller: Caller, o: Admitted, seq: int, diagnostic: Diagnostic | None = None
    ) -> Receipt:
        receipt = _receipt(o, seq, caller.correlation_id, diagnostic)
        outcome = (receipt.status, diagnostic and diagnostic.code, receipt.observation_id)
        who = (o.runtime_id, o.worker_id, caller.correlation_id)
        self._audited.append((self._tx.now, _ACTION, *outcome, *who))
        return receipt

    def _reject(self, caller: Caller, o: Admitted | Refused, error: MemhostError) -> Receipt:
        names = {"runtime_id": o.runtime_id, "worker_id": o.worker_id}
        caller = Caller(caller.grant.model_copy(update=names), caller.correlation_id)
        ctx = OperationContext(self._tx, caller, self._config, self._redactor)
        audit.record_rejection(ctx, _ACTION, error)
        return Receipt.rejecting(error, caller.correlation_id)

    def flush(self) -> None:
        tx, new = self._tx, self._new
        # The longest statement goes first. It needs no GIL, so it runs while the event loop is
        # busy with the callers of the previous batch.
        search.index_observations(tx, [(seq, o.said, o.done) for seq, o in new if o.searchable])
        tx.insert(
            "observations (seq, key, digest, received_at, observed_at, searchable, size, content)",
            [
                (seq, o.key, o.digest, tx.now, o.observed_at, o.searchable, o.size, o.content)
                for seq, o in new
            ],
        )
        tx.insert("pending (seq, received_at)", [(seq, tx.now) for seq, o in new if o.queued])
        audit.record_many(tx, self._audited)
        update = """UPDATE state SET last_seq = ?, pending_count = ?,
                    observation_count = observation_count + ?,
                    observation_bytes = observation_bytes + ?"""
        tx.execute(update, self._seq, self._backlog, len(new), sum(o.size for _, o in new))
        turn_index.add(tx, [(seq, o.features) for seq, o in new if o.searchable])


def known_keys(tx: Transaction, keys: list[bytes]) -> dict[bytes, tuple[int, bytes]]:
    """Map each key that has been used to its turn's seq and digest."""
    known: dict[bytes, tuple[int, bytes]] = {}
    for start in range(0, len(keys), _KEYS_PER_LOOKUP):
        some = keys[start : start + _KEYS_PER_LOOKUP]
        among = f"WHERE key IN ({placeholders(some)})"
        select = f"""SELECT key, seq, digest FROM observations {among}
                     UNION ALL SELECT key, seq, digest FROM retired_keys {among}"""
        known |= {key: (seq, content) for key, seq, content in tx.rows(select, *some, *some)}
    return known
