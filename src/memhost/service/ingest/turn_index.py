"""Maintain the `turns` table for ranking and filters: each turn's predecessor and features."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from memhost.store import search
from memhost.store.messages import TurnFeatures
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.types.base import digest
from memhost.types.observations import MemoryObservation
from memhost.types.project import slug_of

_AUTHORS_CHARACTERS = 200


@lru_cache(maxsize=4096)
def _session(*names: str) -> int:
    return int.from_bytes(digest(*names)[:7])


def session_names(o: MemoryObservation) -> tuple[str, ...]:
    """Return what tells sessions apart. An untrusted turn can never continue a trusted one."""
    names = (o.runtime_id, o.worker_id, o.session_id)
    return names if o.trusted else ("", *names)


def features_of(o: MemoryObservation) -> TurnFeatures:
    last = o.excerpts[-1].text if o.excerpts else ""
    return TurnFeatures(
        _session(*session_names(o)),
        o.observed_at.timestamp(),
        o.characters(),
        int("?" in last or "？" in last),
        o.worker_id,
        o.session_id,
        "\n".join({e.author: None for e in o.excerpts if e.author})[:_AUTHORS_CHARACTERS],
        o.runtime_id,
        tuple(map(slug_of, o.tickets)),
    )


def add(tx: Transaction, turns: Sequence[tuple[int, TurnFeatures]]) -> None:
    """Index turns. Their seqs must ascend, and exceed every seq already indexed."""
    last: dict[int, int] = {}
    for some in batches({features.session for _, features in turns}):
        delete = f"DELETE FROM last_turns WHERE session IN ({placeholders(some)})"
        last.update(tx.rows(f"{delete} RETURNING session, seq", *some))
    rows: list[Row] = []
    for seq, features in turns:
        rows.append((seq, last.get(features.session), *features[:-1]))
        last[features.session] = seq
    tx.insert(f"turns (seq, previous, {', '.join(TurnFeatures._fields[:-1])})", rows)
    tx.insert("last_turns (session, seq)", last.items())
    add_mentions(tx, [(seq, features.tickets) for seq, features in turns if features.tickets])


def add_mentions(tx: Transaction, naming: Iterable[tuple[int, Sequence[str]]]) -> None:
    """Index the tickets that each seq names. It runs no SQL if there are none."""
    rows = {(slug_of(ticket), seq) for seq, tickets in naming for ticket in tickets}
    tx.insert("ticket_mentions (ticket, seq)", rows)


def remove_mentions(tx: Transaction, seqs: Sequence[int]) -> None:
    tx.execute(f"DELETE FROM ticket_mentions WHERE seq IN ({placeholders(seqs)})", *seqs)


def remove(tx: Transaction, seqs: Sequence[int]) -> None:
    """Remove turns from this table and from the search index."""
    among = f"seq IN ({placeholders(seqs)})"
    sessions = set(tx.column(f"DELETE FROM turns WHERE {among} RETURNING session", *seqs))
    ended = f"DELETE FROM last_turns WHERE session IN ({placeholders(sessions)}) AND {among}"
    tx.execute(ended, *sessions, *seqs)
    remove_mentions(tx, seqs)
    search.unindex_observations(tx, seqs)
