"""Storing observations: all that wait in the mailbox, in a fixed handful of statements."""

from collections.abc import Sequence
from dataclasses import dataclass

from memhost.model.diagnostics import Code, Diagnostic, MemhostError
from memhost.model.ids import digest
from memhost.model.observations import Bookmark, BookmarkRequest, MemoryObservation, Receipt
from memhost.model.settings import Config
from memhost.service import audit
from memhost.service.call import Call, Caller
from memhost.service.observations import done, observation_id, said
from memhost.service.scrub import scrub
from memhost.store import search
from memhost.store.transaction import Row, Transaction, marks
from memhost.text.redact import Redactor

_ACTION = "observation.push"
_KEYS_A_LOOKUP = 1000
_DUPLICATE = Diagnostic(code=Code.DUPLICATE_OBSERVATION, message="this turn was already stored")


@dataclass(frozen=True, slots=True)
class Push:
    caller: Caller
    observations: Sequence[MemoryObservation]
    bookmark: Bookmark | None = None


def ingest(
    tx: Transaction, pushes: Sequence[Push], config: Config, redactor: Redactor
) -> list[list[Receipt]]:
    """A receipt for each observation of each push."""
    keys = [[_key(observation) for observation in push.observations] for push in pushes]
    intake = _Intake(tx, config, redactor, [key for some in keys for key in some])
    answers = []
    for push, some in zip(pushes, keys, strict=True):
        pairs = zip(push.observations, some, strict=True)
        receipts = [intake.take(push.caller, observation, key) for observation, key in pairs]
        if push.bookmark and all(receipt.status != "rejected" for receipt in receipts):
            _save_bookmark(tx, push.caller, push.bookmark)
        answers.append(receipts)
    intake.flush()
    return answers


def _key(o: MemoryObservation) -> bytes:
    return digest(o.workspace_id, o.runtime_id, o.worker_id, o.idempotency_key)


class _Intake:
    """Decides on each observation in turn, and writes all their rows at the end."""

    def __init__(
        self, tx: Transaction, config: Config, redactor: Redactor, keys: list[bytes]
    ) -> None:
        self._tx, self._config, self._redactor = tx, config, redactor
        self._seq: int
        [(self._seq, self._backlog)] = tx.rows("SELECT last_seq, pending_count FROM state")
        self._known = _known_keys(tx, keys)
        self._bytes = 0
        self._stored: list[Row] = []
        self._pending: list[Row] = []
        self._indexed: list[tuple[int, str, str]] = []
        self._audited: list[Row] = []

    def take(self, caller: Caller, observation: MemoryObservation, key: bytes) -> Receipt:
        try:
            return self._accept(caller, observation, key)
        except MemhostError as error:
            call = Call(self._tx, caller, self._config, self._redactor)
            audit.record_rejection(call, _ACTION, error)
            return Receipt(
                status="rejected", correlation_id=caller.correlation_id, diagnostic=error.diagnostic
            )

    def _accept(self, caller: Caller, claimed: MemoryObservation, key: bytes) -> Receipt:
        if not caller.grant.speaks_for(claimed.workspace_id, claimed.runtime_id, claimed.worker_id):
            message = "the observation's workspace, Runtime or Worker is not the caller's"
            raise MemhostError(Code.UNAUTHORIZED_BINDING, message)
        observation, content, redactions = scrub(claimed, self._config.limits, self._redactor)
        fingerprint = digest(content)
        if key in self._known:
            seq, first = self._known[key]
            if first != fingerprint:
                message = "this idempotency key was used for other content; use a new key"
                raise MemhostError(Code.IDEMPOTENCY_CONFLICT, message)
            queued, diagnostic = False, _DUPLICATE
        else:
            queued, diagnostic = (
                observation.privacy.extract and observation.privacy.searchable,
                None,
            )
            seq = self._append(observation, key, fingerprint, content, queued)
        receipt = Receipt(
            status="queued" if queued else "accepted",
            observation_id=observation_id(seq, key),
            correlation_id=caller.correlation_id,
            redactions=redactions,
            diagnostic=diagnostic,
        )
        outcome = (receipt.status, diagnostic and diagnostic.code, receipt.observation_id)
        who = (observation.runtime_id, observation.worker_id, caller.correlation_id)
        self._audited.append((self._tx.now, _ACTION, *outcome, *who))
        return receipt

    def _append(
        self, o: MemoryObservation, key: bytes, fingerprint: bytes, content: str, queued: bool
    ) -> int:
        if queued and self._backlog >= self._config.limits.pending_observations:
            message = f"{self._backlog} observations already wait for extraction; retry shortly"
            raise MemhostError(Code.BACKLOG_FULL, message, retry_after_seconds=1)
        self._seq += 1
        seq, now, size = self._seq, self._tx.now, len(content.encode())
        self._known[key] = (seq, fingerprint)
        self._bytes += size
        self._stored.append(
            (
                seq,
                key,
                fingerprint,
                now,
                o.observed_at.isoformat(),
                o.privacy.searchable,
                size,
                content,
            )
        )
        if o.privacy.searchable:
            self._indexed.append((seq, said(o), done(o)))
        if queued:
            self._backlog += 1
            self._pending.append((seq, now))
        return seq

    def flush(self) -> None:
        tx = self._tx
        tx.insert(
            "observations (seq, key, digest, received_at, observed_at, searchable, size, content)",
            self._stored,
        )
        tx.insert("pending (seq, received_at)", self._pending)
        audit.record_many(tx, self._audited)
        tx.execute(
            """UPDATE state SET last_seq = ?, pending_count = ?,
               observation_count = observation_count + ?,
               observation_bytes = observation_bytes + ?""",
            self._seq,
            self._backlog,
            len(self._stored),
            self._bytes,
        )
        search.index_observations(tx, self._indexed)


def _known_keys(tx: Transaction, keys: list[bytes]) -> dict[bytes, tuple[int, bytes]]:
    known: dict[bytes, tuple[int, bytes]] = {}
    for start in range(0, len(keys), _KEYS_A_LOOKUP):
        some = keys[start : start + _KEYS_A_LOOKUP]
        for table in ("observations", "retired_keys"):
            select = f"SELECT key, seq, digest FROM {table} WHERE key IN ({marks(some)})"
            known |= {key: (seq, content) for key, seq, content in tx.rows(select, *some)}
    return known


def _save_bookmark(tx: Transaction, caller: Caller, bookmark: Bookmark) -> None:
    tx.execute(
        """INSERT INTO bookmarks (key, position, fingerprint) VALUES (?, ?, ?)
           ON CONFLICT (key) DO UPDATE
           SET position = excluded.position, fingerprint = excluded.fingerprint
           WHERE excluded.position > bookmarks.position""",
        digest(caller.grant.runtime_id, bookmark.transcript_id),
        bookmark.position,
        bookmark.fingerprint,
    )


def read_bookmark(call: Call, request: BookmarkRequest) -> Bookmark:
    key = digest(call.grant.runtime_id, request.transcript_id)
    row = call.tx.row("SELECT position, fingerprint FROM bookmarks WHERE key = ?", key)
    position, fingerprint = row or (0, "")
    return Bookmark(transcript_id=request.transcript_id, position=position, fingerprint=fingerprint)
