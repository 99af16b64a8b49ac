"""Counting reads of records. They are stored later, so that no read waits for a write."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress

from memhost.model.diagnostics import MemhostError
from memhost.service import tidy
from memhost.store.protocol import Store

_MOST_WORKSPACES = 4096

Reads = Counter[tuple[str, str]]


class Usage:
    """A crash loses the last few seconds' counts, which only tidying goes by."""

    def __init__(self) -> None:
        self._unsaved: dict[str, Reads] = {}

    def count(self, workspace_id: str, names: Iterable[tuple[str, str]]) -> None:
        if workspace_id in self._unsaved or len(self._unsaved) < _MOST_WORKSPACES:
            self._unsaved.setdefault(workspace_id, Counter()).update(names)

    def take(self) -> dict[str, Reads]:
        taken, self._unsaved = self._unsaved, {}
        return taken


def save(store: Store, taken: dict[str, Reads]) -> None:
    for workspace_id, reads in taken.items():
        with (
            suppress(MemhostError),
            closing(store.writer(workspace_id)) as writer,
            writer.writing(create=False) as tx,
        ):
            tidy.count_reads(tx, reads)
