"""Finds where the last ingest of a transcript stopped, by its content and not its path."""

import hashlib
from collections.abc import Iterable

from memhost.client.workspace_client import WorkspaceClient
from memhost.types.observations import Bookmark

_DIGESTS_PER_REQUEST = 2000


def fingerprints(items: Iterable[object]) -> list[str]:
    """Return a digest of each prefix of the items, starting with the empty one."""
    running, digests = hashlib.sha256(), [""]
    for item in items:
        running.update(ascii(item).encode())
        digests.append(running.hexdigest()[:24])
    return digests


async def furthest_read(
    client: WorkspaceClient, transcript_id: str, digests: list[str]
) -> tuple[int, Bookmark | None]:
    """Return how many items were ingested before, and the bookmark that records it."""
    for end in range(len(digests), 1, -_DIGESTS_PER_REQUEST):
        start = max(1, end - _DIGESTS_PER_REQUEST)
        found = await client.bookmark(transcript_id, digests[start:end])
        if found.fingerprints:
            return digests.index(found.fingerprints[-1], start), found
    return 0, None
