"""Finding where the last ingest of a transcript stopped, by its content and not its path."""

import hashlib
from collections.abc import Iterable

from memhost.client.workspace_client import WorkspaceClient
from memhost.types.observations import Bookmark

_ASKED_AT_ONCE = 2000


def fingerprints(items: Iterable[object]) -> list[str]:
    """A digest of the first 0, 1, 2, ... items."""
    running, digests = hashlib.sha256(), [""]
    for item in items:
        running.update(ascii(item).encode())
        digests.append(running.hexdigest()[:24])
    return digests


async def furthest_read(
    client: WorkspaceClient, transcript_id: str, digests: list[str]
) -> tuple[int, Bookmark | None]:
    """How many items were read before, and the bookmark that says so."""
    for end in range(len(digests), 1, -_ASKED_AT_ONCE):
        start = max(1, end - _ASKED_AT_ONCE)
        found = await client.bookmark(transcript_id, digests[start:end])
        if found.fingerprints:
            return digests.index(found.fingerprints[-1], start), found
    return 0, None
