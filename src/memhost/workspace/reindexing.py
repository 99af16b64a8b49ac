"""Reindexes a workspace on its first use after a migration has marked its index as outdated."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from memhost.service.admin import integrity
from memhost.store.protocol import Store, Writer
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import MemhostError

_MAX_REMEMBERED = 10_000


class ReindexingStore:
    """Wraps a store, which cannot reindex by itself because it cannot parse records or turns."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._up_to_date: set[str] = set()

    def is_outdated(self, workspace_id: str, tx: Transaction) -> bool:
        """Only a migration sets the mark, so a workspace seen without it is not asked again."""
        if workspace_id in self._up_to_date:
            return False
        if integrity.is_index_outdated(tx):
            return True
        if len(self._up_to_date) >= _MAX_REMEMBERED:
            self._up_to_date.clear()
        self._up_to_date.add(workspace_id)
        return False

    def writer(self, workspace_id: str) -> Writer:
        return _Writer(self, self._store.writer(workspace_id), workspace_id)

    @contextmanager
    def snapshot(self, workspace_id: str) -> Iterator[Transaction]:
        with self._store.snapshot(workspace_id) as tx:
            if not self.is_outdated(workspace_id, tx):
                yield tx
                return
        # If the store is read-only or busy, the old index still finds most things.
        with (
            suppress(MemhostError),
            closing(self.writer(workspace_id)) as writer,
            writer.writing(create=False),
        ):
            pass
        with self._store.snapshot(workspace_id) as tx:
            yield tx

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)


@dataclass(frozen=True)
class _Writer:
    store: ReindexingStore
    writer: Writer
    workspace_id: str

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Transaction]:
        with self.writer.writing(create=create) as tx:
            if self.store.is_outdated(self.workspace_id, tx):
                integrity.reindex(tx)
            yield tx

    def mark_backlog(self) -> None:
        self.writer.mark_backlog()

    def unmark_backlog(self) -> None:
        self.writer.unmark_backlog()

    def close(self) -> None:
        self.writer.close()
