"""Keep the bookmarks that say how far a transcript was ingested, and pack and prune the old ones.

They must outlive their turns, since a transcript can come back at any time. So retention replaces
the row of a bookmark without a label by eight bytes in one of 4,096 buckets, oldest first, and
forgets bookmarks only when there are too many.
"""

import math
from collections import defaultdict
from collections.abc import Collection

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.base import digest
from memhost.types.grants import Caller
from memhost.types.observations import Bookmark, BookmarkRequest

_PACKED_BYTES = 8
_BUCKETS = 4096


def _key(caller: Caller, transcript_id: str, fingerprint: str) -> bytes:
    return digest(caller.grant.runtime_id, transcript_id, fingerprint)


def rows_of(caller: Caller, bookmark: Bookmark) -> list[tuple[bytes, str]]:
    keys = [_key(caller, bookmark.transcript_id, one) for one in bookmark.fingerprints]
    return [(key, bookmark.label) for key in keys]


def save(tx: Transaction, caller: Caller, bookmark: Bookmark) -> None:
    seq = tx.value("SELECT last_seq FROM state")
    rows = [(*row, seq) for row in rows_of(caller, bookmark)]
    tx.insert("bookmarks (key, label, seq)", rows, "ON CONFLICT DO NOTHING")


def last_saved(ctx: OperationContext, request: BookmarkRequest) -> Bookmark:
    """Return the last of the request's fingerprints that has been saved, if any."""
    name = request.transcript_id
    for some in batches(reversed(request.fingerprints)):
        for fingerprint, label in _labels(ctx, name, some).items():
            return Bookmark(transcript_id=name, fingerprints=[fingerprint], label=label)
    return Bookmark(transcript_id=name, fingerprints=[])


def all_saved(ctx: OperationContext, request: BookmarkRequest) -> Bookmark:
    """Return those of the request's fingerprints that have been saved."""
    name = request.transcript_id
    saved = [one for some in batches(request.fingerprints) for one in _labels(ctx, name, some)]
    return Bookmark(transcript_id=name, fingerprints=saved)


def _labels(ctx: OperationContext, name: str, fingerprints: Collection[str]) -> dict[str, str]:
    """Map the fingerprints that have been saved to their labels, in the order given."""
    keys = {_key(ctx.caller, name, one): one for one in fingerprints}
    select = f"SELECT key, label FROM bookmarks WHERE key IN ({placeholders(keys)})"
    labels: dict[bytes, str] = dict(ctx.tx.rows(select, *keys))
    missing = keys.keys() - labels.keys()
    buckets = _load(ctx.tx, missing)
    labels |= {key: "" for key in missing if key[-_PACKED_BYTES:] in buckets[_bucket(key)]}
    return {fingerprint: labels[key] for key, fingerprint in keys.items() if key in labels}


def has_packed(tx: Transaction) -> bool:
    return bool(tx.value("SELECT 1 FROM packed_bookmarks LIMIT 1"))


def prune_labelled(tx: Transaction, limit: int, kept: int) -> int:
    """Delete up to `limit` bookmarks that more than `kept` turns have followed. Return how many."""
    old = "SELECT key FROM bookmarks WHERE label <> '' AND seq < ? LIMIT ?"
    before = tx.value("SELECT last_seq FROM state") - kept
    return len(tx.rows(f"DELETE FROM bookmarks WHERE key IN ({old}) RETURNING 1", before, limit))


def pack(tx: Transaction, limit: int, kept: int) -> int:
    """Pack up to `limit` bookmarks, and return how many. A bucket holds its share of `kept`."""
    # In key order, few buckets change.
    first = "SELECT key FROM bookmarks WHERE label = '' ORDER BY key LIMIT ?"
    delete = f"DELETE FROM bookmarks WHERE key IN ({first}) RETURNING coalesce(seq, 0), key"
    keys = [key for _, key in sorted(tx.rows(delete, limit))]
    buckets, room = _load(tx, keys), math.ceil(kept / _BUCKETS) * _PACKED_BYTES
    for key in keys:
        bucket, packed = _bucket(key), key[-_PACKED_BYTES:]
        if packed not in buckets[bucket]:
            buckets[bucket] = (buckets[bucket] + packed)[-room:]
    replacing = f"DELETE FROM packed_bookmarks WHERE bucket IN ({placeholders(buckets)})"
    tx.execute(replacing, *buckets)
    tx.insert("packed_bookmarks (bucket, digests)", buckets.items())
    return len(keys)


def _bucket(key: bytes) -> int:
    return int.from_bytes(key[:2]) * _BUCKETS >> 16


def _load(tx: Transaction, keys: Collection[bytes]) -> dict[int, bytes]:
    wanted = {*map(_bucket, keys)}
    select = (
        f"SELECT bucket, digests FROM packed_bookmarks WHERE bucket IN ({placeholders(wanted)})"
    )
    return defaultdict(bytes, tx.rows(select, *wanted) if wanted else [])
