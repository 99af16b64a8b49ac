"""Keep erased turns from being stored again. Only their digests are kept."""

import json
from collections.abc import Iterable, Sequence

from memhost.service.ingest.observations import done, said
from memhost.store.messages import Admitted
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.base import digest
from memhost.types.observations import StoredObservation


def text_fingerprint(o: StoredObservation) -> list[bytes]:
    """Fingerprint the text alone, without author or time."""
    return [digest(said(o), done(o))]


def occurrence_fingerprints(o: StoredObservation) -> list[bytes]:
    """Fingerprint the text with its time or transcript position, as others may say the same."""
    occurrences = [o.observed_at.isoformat(), *_segments(o.content())]
    return [digest(said(o), done(o), occurrence) for occurrence in occurrences]


def _segments(content: str) -> list[str]:
    segments = json.loads(content).get("segments") if '"segments":' in content else None
    return [json.dumps(segments)] if segments else []


def add(tx: Transaction, fingerprints: Iterable[tuple[bytes, int]]) -> None:
    """Store pairs of a fingerprint and its turn's seq."""
    tx.insert("erased (fingerprint, seq)", fingerprints, "ON CONFLICT DO NOTHING")


def fingerprints_of(o: Admitted) -> list[bytes]:
    """Return every fingerprint under which an erase may have recorded this observation."""
    occurrences = [o.observed_at, *_segments(o.content)]
    return [o.key, digest(o.said, o.done), *(digest(o.said, o.done, at) for at in occurrences)]


def find_erased(tx: Transaction, admitted: Sequence[Admitted]) -> dict[bytes, int]:
    """Map the key of each observation that repeats an erased turn to that turn's seq."""
    wanted = [(fingerprint, o.key) for o in admitted for fingerprint in fingerprints_of(o)]
    seqs: dict[bytes, int] = {}
    for some in batches(wanted):
        select = f"SELECT fingerprint, seq FROM erased WHERE fingerprint IN ({placeholders(some)})"
        seqs.update(tx.rows(select, *(fingerprint for fingerprint, _ in some)))
    return {key: seqs[fingerprint] for fingerprint, key in wanted if fingerprint in seqs}
