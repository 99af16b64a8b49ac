"""Keeping erased turns out when they are sent again. Only digests of them are kept."""

import json
from collections.abc import Iterable, Sequence

from memhost.service.ingest.admission import Admitted
from memhost.service.ingest.observations import done, said
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.ids import digest
from memhost.types.observations import StoredObservation


def text_fingerprint(o: StoredObservation) -> list[bytes]:
    """Whoever says it, and whenever."""
    return [digest(said(o), done(o))]


def occurrence_fingerprints(o: StoredObservation) -> list[bytes]:
    """Another Worker may well say the same, but not at that time or that place in a transcript."""
    occasions = [o.observed_at.isoformat(), *_places(o.content())]
    return [digest(said(o), done(o), occasion) for occasion in occasions]


def _places(content: str) -> list[str]:
    segments = json.loads(content).get("segments") if '"segments":' in content else None
    return [json.dumps(segments)] if segments else []


def add(tx: Transaction, fingerprints: Iterable[tuple[bytes, int]]) -> None:
    """Each with the seq of its turn."""
    tx.insert("erased (fingerprint, seq)", fingerprints, "ON CONFLICT DO NOTHING")


def find_erased(tx: Transaction, admitted: Sequence[Admitted]) -> dict[bytes, int]:
    """By key, the seq of the erased turn that each repeats."""
    asked = []
    for o in admitted:
        occasions = [o.observed_at, *_places(o.content)]
        prints = [o.key, digest(o.said, o.done), *(digest(o.said, o.done, at) for at in occasions)]
        asked += [(fingerprint, o.key) for fingerprint in prints]
    seqs: dict[bytes, int] = {}
    for some in batches(asked):
        select = f"SELECT fingerprint, seq FROM erased WHERE fingerprint IN ({placeholders(some)})"
        seqs.update(tx.rows(select, *(fingerprint for fingerprint, _ in some)))
    return {key: seqs[fingerprint] for fingerprint, key in asked if fingerprint in seqs}
