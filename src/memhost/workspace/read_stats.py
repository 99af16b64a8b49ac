"""Counting what callers were shown. It is stored later, so that no read waits for a write."""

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

_MOST_WORKSPACES = 4096
_MOST_READERS = 4096


@dataclass
class ReadCounts:
    reads: Counter[tuple[str, str]] = field(default_factory=Counter)
    spent: dict[Reader, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, other: "ReadCounts") -> None:
        self.reads.update(other.reads)
        for reader, counts in other.spent.items():
            self.spent[reader].update(counts)


class ReadStats:
    """For the event loop alone. A crash loses the last few seconds' counts."""

    def __init__(self) -> None:
        self._unsaved: dict[str, ReadCounts] = {}
        self._saving: dict[str, ReadCounts] = {}

    def _tally(self, workspace_id: str) -> ReadCounts:
        if workspace_id not in self._unsaved and len(self._unsaved) < _MOST_WORKSPACES:
            self._unsaved[workspace_id] = ReadCounts()
        return self._unsaved.get(workspace_id) or ReadCounts()

    def count_reads(self, records: Iterable[tuple[str, str, str]]) -> None:
        for workspace_id, kind, slug in records:
            self._tally(workspace_id).reads[kind, slug] += 1

    def count_tokens(self, caller: Caller, on: str, tokens: int) -> None:
        grant, spent = caller.grant, self._tally(caller.grant.workspace_id).spent
        reader = Reader(grant.runtime_id, grant.worker_id, caller.session_id)
        if reader in spent or len(spent) < _MOST_READERS:
            spent[reader]["calls"] += 1
            spent[reader][on] += tokens

    def unsaved(self, workspace_id: str) -> stats.Spent:
        both = ReadCounts()
        for tallies in (self._saving, self._unsaved):
            both.add(tallies.get(workspace_id) or ReadCounts())
        return both.spent

    def take(self) -> dict[str, ReadCounts]:
        """`save_counts` empties it as it goes. What it leaves is taken again."""
        for workspace_id, tally in self._saving.items():
            self._tally(workspace_id).add(tally)
        self._saving, self._unsaved = self._unsaved, {}
        return self._saving


def save_counts(store: Store, taken: dict[str, ReadCounts]) -> None:
    for workspace_id, tally in list(taken.items()):
        try:
            with closing(store.writer(workspace_id)) as writer, writer.writing(create=False) as tx:
                tidy.count_reads(tx, tally.reads)
                stats.add(tx, tally.spent)
        except MemhostError as error:
            if error.retryable:
                continue
        del taken[workspace_id]
