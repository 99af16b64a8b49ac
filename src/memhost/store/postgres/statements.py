"""Write each frequent message as one statement, which needs no answer from an earlier one."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from memhost.store.messages import SNAPSHOT_ENTRIES, Acquire, Append, Attempt, Message, Release
from memhost.store.postgres.full_text import stored_document
from memhost.store.search import EVERYTHING
from memhost.text.terms import indexable
from memhost.types.grants import Caller

_ACQUIRE = "SELECT acquire_lease($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)::text"
_RELEASE = "SELECT release_lease($1, $2, $3, $4, $5)::text"
# This writes what `service/ingest/writer.py` writes for new turns. If `ready` is empty, nothing.
_APPEND = f"""
    WITH ready AS MATERIALIZED (
        SELECT last_seq, clock() AS now, next_audit_id() - 1 AS last_audit_id FROM state
        WHERE ($3::bigint = 0 OR pending_count + $3 <= $4::bigint)
          AND NOT EXISTS (SELECT 1 FROM erased WHERE $6::bytea[] IS NULL OR fingerprint = ANY($6))
          AND NOT EXISTS (SELECT 1 FROM observations WHERE key = ANY($2::bytea[]))
          AND NOT EXISTS (SELECT 1 FROM retired_keys WHERE key = ANY($2))
    ), new AS MATERIALIZED (
        SELECT last_seq + n AS seq, last_audit_id + n AS audit_id, now, ($2)[n] AS key, turn.*
        FROM ready, json_to_recordset($1) AS turn (
            n integer, digest bytea, content text, size bigint, observed_at text, runtime_id text,
            worker_id text, correlation_id text, searchable boolean, queued boolean,
            session bigint, at float8, length bigint, asks bigint, session_id text, authors text,
            tickets text[], terms integer, initials text, body text, tools text)
    ), indexed AS NOT MATERIALIZED (SELECT * FROM new WHERE searchable
    ), observations AS (
        INSERT INTO all_observations
            (seq, key, digest, received_at, observed_at, searchable, size, content)
        SELECT seq, key, digest, now, observed_at, searchable::integer, size, content FROM new
    ), pending AS (
        INSERT INTO all_pending (seq, received_at) SELECT seq, now FROM new WHERE queued
    ), audit AS (
        INSERT INTO all_audit
            (id, at, action, status, subject, runtime_id, worker_id, correlation_id)
        SELECT audit_id, now, 'observation.push',
               CASE WHEN queued THEN 'queued' ELSE 'accepted' END,
               'obs_' || seq || '_' || left(encode(key, 'hex'), 6),
               runtime_id, worker_id, correlation_id
        FROM new
    ), turns AS (
        INSERT INTO all_turns
            (seq, previous, session, at, length, asks, worker_id, session_id, authors, runtime_id)
        SELECT seq, coalesce(lag(seq) OVER (PARTITION BY session ORDER BY seq),
                             (SELECT seq FROM last_turns WHERE session = indexed.session)),
               session, at, length, asks, worker_id, session_id, authors, runtime_id
        FROM indexed
    ), last_turns AS (
        INSERT INTO all_last_turns (session, seq) SELECT session, max(seq) FROM indexed GROUP BY 1
        ON CONFLICT (workspace, session) DO UPDATE SET seq = excluded.seq
    ), mentions AS (
        INSERT INTO all_ticket_mentions (ticket, seq)
        SELECT DISTINCT unnest(tickets), seq FROM indexed
    ), search AS (
        INSERT INTO all_{EVERYTHING.table} (rowid, length, initials, title, body, tools)
        SELECT seq, terms, initials, '', body, tools FROM indexed
    ), totals AS (
        INSERT INTO all_index_totals AS totals (name, documents, length)
        SELECT '{EVERYTHING.table}', count(*), sum(terms) FROM indexed HAVING count(*) > 0
        ON CONFLICT (workspace, name) DO UPDATE SET
            documents = totals.documents + excluded.documents,
            length = totals.length + excluded.length
    ), bookmarks AS (
        INSERT INTO all_bookmarks (key, label, seq)
        SELECT key, label, ready.last_seq
        FROM ready, json_to_recordset($5) AS bookmark (key bytea, label text)
        ON CONFLICT DO NOTHING
    )
    UPDATE state SET
        last_seq = ready.last_seq + cardinality($2), pending_count = pending_count + $3,
        observation_count = observation_count + cardinality($2),
        observation_bytes = observation_bytes + (SELECT coalesce(sum(size), 0) FROM new),
        backlog_marked = greatest(backlog_marked, least($3, 1))
    FROM ready RETURNING (ready.last_seq + 1)::text"""


class Statement(NamedTuple):
    """SQL that answers with one JSON value as text, or with none if it did nothing."""

    sql: str
    values: tuple[Any, ...]
    convert: Callable[[Any], Any] = lambda answer: answer

    def outcome(self, answer: str | bytes | None) -> Any:
        return None if answer is None else self.convert(json.loads(answer))


def statement_for(message: Message, now: float | None = None) -> Statement:
    """Without `now`, the statement reads the server's clock."""
    match message:
        case Release():
            return Statement(_RELEASE, (now, message.lease_id, *_names(message.caller)))
        case Acquire():
            ids = (message.lease_id, message.request_id)
            times = (message.ttl_seconds, message.waited_seconds, message.place_seconds)
            snapshot = (SNAPSHOT_ENTRIES, str(message.with_entries))
            values = (now, *ids, *times, *snapshot, *_names(message.caller))
            return Statement(_ACQUIRE, values, lambda fields: Attempt(*fields))
        case Append():
            return _append(message)


def _names(caller: Caller) -> tuple[str | None, ...]:
    return caller.grant.runtime_id, caller.grant.worker_id, caller.correlation_id


def _append(message: Append) -> Statement:
    rows = []
    for n, (turn, correlation_id) in enumerate(message.turns, start=1):
        row = {
            **turn.features._asdict(),
            "n": n,
            "digest": _bytea(turn.digest),
            "content": turn.content,
            "size": turn.size,
            "observed_at": turn.observed_at,
            "correlation_id": correlation_id,
            "searchable": turn.searchable,
            "queued": turn.queued,
        }
        if turn.searchable:
            document = stored_document((n, indexable(turn.said), indexable(turn.done)))
            _, row["terms"], row["initials"], row["body"], row["tools"] = document
        rows.append(row)
    keys = _array([turn.key for turn, _ in message.turns])
    fingerprints = None if message.fingerprints is None else _array(message.fingerprints)
    queued = sum(turn.queued for turn, _ in message.turns)
    bookmarks = [{"key": _bytea(key), "label": label} for key, label in message.bookmarks]
    values = (to_json(rows), keys, queued, message.max_pending, to_json(bookmarks), fingerprints)
    return Statement(_APPEND, values)


def _bytea(value: bytes) -> str:
    return f"\\x{value.hex()}"


def _array(values: Sequence[bytes]) -> str:
    return "{" + ",".join([f"\\{_bytea(value)}" for value in values]) + "}"
