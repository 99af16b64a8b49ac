"""Reindexes a workspace on its first use after a migration has marked its index as outdated."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass

from memhost.service.admin import integrity
from memhost.store.protocol import Store, Writer
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import MemhostError
from memhost.types.status import Finding

_MAX_REMEMBERED = 10_000


class ReindexingStore:
    """Wraps a store, which cannot reindex by itself because it cannot parse records or turns."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._up_to_date: set[str] = set()
        self.max_writers = store.max_writers
        self.keeps_deleted_data_in = store.keeps_deleted_data_in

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

    @property
    def description(self) -> str:
        return self._store.description

    def control(self, *, write: bool) -> AbstractContextManager[Transaction]:
        return self._store.control(write=write)

    def has(self, workspace_id: str) -> bool:
        return self._store.has(workspace_id)

    def workspaces(self) -> list[str]:
        return self._store.workspaces()

    def marked_workspaces(self) -> list[str]:
        return self._store.marked_workspaces()

    def delete(self, workspace_id: str, record: Callable[[Transaction], object]) -> bool:
        return self._store.delete(workspace_id, record)

    def purge(self, workspace_id: str, erased: re.Pattern[str]) -> list[str]:
        return self._store.purge(workspace_id, erased)

    def examine(self) -> list[Finding]:
        return self._store.examine()

    def close(self) -> None:
        self._store.close()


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
