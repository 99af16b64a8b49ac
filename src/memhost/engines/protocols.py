"""What an engine must be. Engines only propose; the backend checks and commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from memhost.service.records.reader import RecordReader
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import Proposal
from memhost.types.staging import Change, StagingEntry

Seen = TypeVar("Seen")


class RecordSnapshots(Protocol):
    async def look(self, function: Callable[[RecordReader], Seen]) -> Seen:
        """Call `function` in a thread, on one snapshot of the records."""


class Extractor(Protocol):
    async def extract(
        self, batch: Sequence[PendingObservation], memory: RecordSnapshots
    ) -> Sequence[Proposal]:
        """Propose candidates, each with a quote from the batch.

        A retryable `MemhostError` is waited out. On any other exception the batch is split, and
        an observation that fails alone is set aside.
        """


class Consolidator(Protocol):
    async def consolidate(
        self, entries: Sequence[StagingEntry], memory: RecordSnapshots
    ) -> Sequence[Change]:
        """Plan what the entries change. It may take its time: the lease is renewed meanwhile.

        Give each change the revision that was read. If one has moved on, it is asked again.
        """


@dataclass(frozen=True)
class Engines:
    extractor: Extractor
    consolidator: Consolidator
