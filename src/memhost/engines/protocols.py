"""The interfaces of an engine. Engines only propose; the host validates and commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from memhost.service.records.reader import RecordReader
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import Proposal
from memhost.types.staging import Change, StagingEntry

Result = TypeVar("Result")


class RecordSnapshots(Protocol):
    """Gives an engine read access to a workspace's records. Also exported as `Memory`."""

    async def look(self, function: Callable[[RecordReader], Result]) -> Result:
        """Call `function` in a thread on one read-only snapshot, and return its result.

        The reader is valid only during the call. Raises whatever `function` raises, or a
        `MemhostError` if the store cannot be read. Cancellation waits for a `function` that has
        started; nothing is changed.
        """


class Extractor(Protocol):
    """Turns observations into candidates, which the host checks and puts in staging."""

    async def extract(
        self, batch: Sequence[PendingObservation], memory: RecordSnapshots
    ) -> Sequence[Proposal]:
        """Return proposed candidates for the batch, each with a quote from one of its turns.

        If it raises a retryable `MemhostError`, the host backs off and retries. On any other
        exception the batch is split, and an observation that fails alone is set aside. If it is
        cancelled, nothing is staged and the observations stay pending.
        """


class Consolidator(Protocol):
    """Turns staging entries into record changes, which the host commits under the lease."""

    async def consolidate(
        self, entries: Sequence[StagingEntry], memory: RecordSnapshots
    ) -> Sequence[Change]:
        """Return the record changes for these entries. The lease is renewed while it runs.

        Give each change the revision that was read: if that record changes before the commit, this
        is called again. If it raises or is cancelled, nothing is committed and the entries stay in
        staging.
        """


@dataclass(frozen=True)
class Engines:
    """The extractor and the consolidator that a host's pipeline runs."""

    extractor: Extractor
    consolidator: Consolidator
