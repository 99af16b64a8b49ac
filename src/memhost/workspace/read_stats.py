"""Buffers counts of what callers read, and saves them later so that no read waits for a write."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

from memhost.service.recall import stats
from memhost.service.recall.stats import Reader
from memhost.service.staging import tidy
from memhost.store.protocol import Store
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller

_MAX_WORKSPACES = 4096
_MAX_READERS = 4096


@dataclass
class ReadCounts:
    reads: Counter[tuple[str, str]] = field(default_factory=Counter)
    spent: stats.Unsaved = field(default_factory=lambda: defaultdict(Counter))

    def add(self, other: "ReadCounts") -> None:
        self.reads.update(other.reads)
        for reader, counts in other.spent.items():
            self.spent[reader].update(counts)


class ReadStats:
    """The unsaved counts. Use it only on the event loop. A crash loses the last few seconds."""

    def __init__(self) -> None:
        self._unsaved: dict[str, ReadCounts] = {}
        self._saving: dict[str, ReadCounts] = {}

    def _counts_of(self, workspace_id: str) -> ReadCounts:
        if workspace_id not in self._unsaved and len(self._unsaved) < _MAX_WORKSPACES:
            self._unsaved[workspace_id] = ReadCounts()
        return self._unsaved.get(workspace_id) or ReadCounts()

    def count_reads(self, records: Iterable[tuple[str, str, str]]) -> None:
        for workspace_id, kind, slug in records:
            self._counts_of(workspace_id).reads[kind, slug] += 1

    def count_tokens(self, caller: Caller, erasures: int, counter: str, tokens: int) -> None:
        grant, spent = caller.grant, self._counts_of(caller.grant.workspace_id).spent
        reader = (erasures, Reader(grant.runtime_id, grant.worker_id, caller.session_id))
        if reader in spent or len(spent) < _MAX_READERS:
            spent[reader]["calls"] += 1
            spent[reader][counter] += tokens

    def unsaved(self, workspace_id: str) -> stats.Unsaved:
        both = ReadCounts()
        for buffer in (self._saving, self._unsaved):
            both.add(buffer.get(workspace_id) or ReadCounts())
        return both.spent

    def take(self) -> dict[str, ReadCounts]:
        """Return the counts to save, with any that the last `save_counts` could not store."""
        for workspace_id, counts in self._saving.items():
            self._counts_of(workspace_id).add(counts)
        self._saving, self._unsaved = self._unsaved, {}
        return self._saving


def save_counts(store: Store, taken: dict[str, ReadCounts]) -> None:
    for workspace_id, counts in list(taken.items()):
        try:
            with closing(store.writer(workspace_id)) as writer, writer.writing(create=False) as tx:
                tidy.count_reads(tx, counts.reads)
                stats.add(tx, stats.since_last_erase(tx, counts.spent))
        except MemhostError as error:
            if error.retryable:
                continue
        del taken[workspace_id]
