"""Reading the observation log."""

import json
from collections.abc import Iterator, Sequence

from memhost.model.observations import MemoryObservation, StoredObservation
from memhost.model.values import Page, PageRequest
from memhost.service.call import Call
from memhost.service.paging import page
from memhost.store.transaction import Row, Transaction, marks

_SELECT = "SELECT seq, key, received_at, observed_at, content FROM observations"


def observation_id(seq: int, key: bytes) -> str:
    """The seq finds the row, and the key tells workspaces apart."""
    return f"obs_{seq}_{key[:3].hex()}"


def seq_of(observation: StoredObservation) -> int:
    return int(observation.observation_id.split("_")[1])


def said(observation: MemoryObservation) -> str:
    return "\n".join(
        [f"{e.author}: {e.text}" if e.author else e.text for e in observation.excerpts]
    )


def done(observation: MemoryObservation) -> str:
    return "\n".join([f"{tool.name} {tool.call}\n{tool.result}" for tool in observation.tools])


def load(tx: Transaction, seqs: Sequence[int]) -> list[StoredObservation]:
    """Those that retention has left, oldest first."""
    rows = tx.rows(f"{_SELECT} WHERE seq IN ({marks(seqs)}) ORDER BY seq", *seqs)
    return [_stored(row) for row in rows]


def newest(tx: Transaction, limit: int) -> list[StoredObservation]:
    rows = tx.rows(f"{_SELECT} WHERE searchable = 1 ORDER BY seq DESC LIMIT ?", limit)
    return [_stored(row) for row in rows]


def every(tx: Transaction) -> Iterator[tuple[int, StoredObservation | None]]:
    """Seqs and observations, in no order; None for one that cannot be read."""
    for row in tx.stream(_SELECT):
        try:
            yield row[0], _stored(row)
        except (ValueError, TypeError):
            yield row[0], None


def list_observations(call: Call, request: PageRequest) -> Page[StoredObservation]:
    return page(call.tx, request, _stored, f"{_SELECT} WHERE searchable = 1", key="seq")


def _stored(row: Row) -> StoredObservation:
    seq, key, received_at, observed_at, content = row
    known = {
        "observation_id": observation_id(seq, key),
        "received_at": received_at,
        "observed_at": observed_at,
    }
    return StoredObservation.model_validate(json.loads(content) | known)
