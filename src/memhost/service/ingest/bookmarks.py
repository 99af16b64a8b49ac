"""Keep the bookmarks that say how far a transcript was ingested, and pack the old ones.

None may be forgotten: a transcript can come back at any time, and a fork gives its lines new dates.
So retention replaces the row of a bookmark without a label by eight bytes in one of 4,096 buckets.
"""

from collections import defaultdict
from collections.abc import Collection

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.types.base import digest
from memhost.types.grants import Caller
from memhost.types.observations import Bookmark, BookmarkRequest

_PACKED_BYTES = 8


def _key(caller: Caller, transcript_id: str, fingerprint: str) -> bytes:
    return digest(caller.grant.runtime_id, transcript_id, fingerprint)


def rows_of(caller: Caller, bookmark: Bookmark) -> list[tuple[bytes, str]]:
    keys = [_key(caller, bookmark.transcript_id, one) for one in bookmark.fingerprints]
    return [(key, bookmark.label) for key in keys]


def save(tx: Transaction, caller: Caller, bookmark: Bookmark) -> None:
    tx.insert("bookmarks (key, label)", rows_of(caller, bookmark), "ON CONFLICT DO NOTHING")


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


def pack(tx: Transaction, limit: int) -> int:
    """Pack up to `limit` bookmarks, and return how many. In key order, few buckets change."""
    first = "SELECT key FROM bookmarks WHERE label = '' ORDER BY key LIMIT ?"
    keys = tx.column(f"DELETE FROM bookmarks WHERE key IN ({first}) RETURNING key", limit)
    buckets = _load(tx, keys)
    for key in keys:
        if key[-_PACKED_BYTES:] not in buckets[_bucket(key)]:
            buckets[_bucket(key)] += key[-_PACKED_BYTES:]
    replacing = f"DELETE FROM packed_bookmarks WHERE bucket IN ({placeholders(buckets)})"
    tx.execute(replacing, *buckets)
    tx.insert("packed_bookmarks (bucket, digests)", buckets.items())
    return len(keys)


def _bucket(key: bytes) -> int:
    return int.from_bytes(key[:2]) >> 4


def _load(tx: Transaction, keys: Collection[bytes]) -> dict[int, bytes]:
    wanted = {*map(_bucket, keys)}
    select = (
        f"SELECT bucket, digests FROM packed_bookmarks WHERE bucket IN ({placeholders(wanted)})"
    )
    return defaultdict(bytes, tx.rows(select, *wanted) if wanted else [])
