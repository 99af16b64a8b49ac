"""How far transcripts have been read."""

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction
from memhost.types.grants import Caller
from memhost.types.ids import digest
from memhost.types.observations import Bookmark, BookmarkRequest


def _key(caller: Caller, transcript_id: str, fingerprint: str) -> bytes:
    return digest(caller.grant.runtime_id, transcript_id, fingerprint)


def save(tx: Transaction, caller: Caller, bookmark: Bookmark) -> None:
    rows = [
        (_key(caller, bookmark.transcript_id, f), bookmark.label) for f in bookmark.fingerprints
    ]
    tx.insert("bookmarks (key, label)", rows, "ON CONFLICT DO NOTHING")


def furthest(ctx: OperationContext, request: BookmarkRequest) -> Bookmark:
    """The last of the fingerprints that has been saved, if any has."""
    name = request.transcript_id
    for fingerprint in reversed(request.fingerprints):
        key = _key(ctx.caller, name, fingerprint)
        if row := ctx.tx.row("SELECT label FROM bookmarks WHERE key = ?", key):
            return Bookmark(transcript_id=name, fingerprints=[fingerprint], label=row[0])
    return Bookmark(transcript_id=name, fingerprints=[])
