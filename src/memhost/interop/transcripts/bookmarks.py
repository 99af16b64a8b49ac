"""Finding where the last ingest of a transcript stopped, whatever the file is called now."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from memhost.client.workspace_client import WorkspaceClient
from memhost.model.observations import Bookmark


def fingerprints(items: Iterable[object]) -> list[str]:
    """A digest of the first 0, 1, 2, ... items."""
    running, digests = hashlib.sha256(), [""]
    for item in items:
        running.update(ascii(item).encode())
        digests.append(running.hexdigest()[:24])
    return digests


@dataclass(frozen=True)
class Progress:
    transcript_id: str
    position: int
    digests: list[str]

    def bookmark(self, position: int) -> Bookmark:
        return Bookmark(
            transcript_id=self.transcript_id, position=position, fingerprint=self.digests[position]
        )


async def find_progress(
    client: WorkspaceClient, name: str, digests: list[str], *, name_is_unique: bool = False
) -> Progress:
    """Two runs of one task can open alike: the digest tells them apart, and each gets an id."""
    numbers = count(2)
    transcript_id = name
    while True:
        mark = await client.bookmark(transcript_id)
        if mark.position >= len(digests):
            if name_is_unique:  # an older copy of what was read
                return Progress(transcript_id, len(digests) - 1, digests)
        elif digests[mark.position] == mark.fingerprint:
            return Progress(transcript_id, mark.position, digests)
        transcript_id = f"{name}-{next(numbers)}"
