"""Brings an index that a migration has marked as outdated up to date, in steps that each commit.

A process takes a few steps when it first uses the workspace, which is enough for a small one. A
long-lived host takes the rest in the background.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from memhost.store import search
from memhost.store.messages import Message
from memhost.store.protocol import Store, Writer
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import MemhostError

if TYPE_CHECKING:
    from memhost.store.executor import StoreExecutor

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.1
"""The pause between steps. A process that waits for SQLite's lock tries it this often."""
_FIRST_STEPS = 3
_CHECK_SECONDS = 10
_MAX_REMEMBERED = 10_000


class ReindexingStore:
    """Wraps a store, which cannot reindex by itself because it cannot parse records or turns."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._used: set[str] = set()
        self._unfinished: dict[str, threading.Lock] = {}

    def has_used(self, workspace_id: str) -> bool:
        return workspace_id in self._used

    def needs_first_steps(self, workspace_id: str, tx: Transaction) -> bool:
        """Only a migration sets the mark, so a workspace is asked about it once."""
        if workspace_id in self._used:
            return False
        if search.is_outdated(tx) and not self._store.is_read_only():
            return True
        if len(self._used) >= _MAX_REMEMBERED:
            self._used.clear()
        self._used.add(workspace_id)
        return False

    def take_first_steps(self, workspace_id: str) -> None:
        """Other threads wait for these, so that none sees a small workspace half done."""
        with self._unfinished.setdefault(workspace_id, threading.Lock()):
            if workspace_id not in self._used:
                with suppress(MemhostError):  # the old index still serves
                    self._take_steps(workspace_id, _FIRST_STEPS)
                self._used.add(workspace_id)

    def _take_steps(self, workspace_id: str, limit: int) -> bool:
        """Return whether any work is left."""
        from memhost.service.admin import integrity  # seldom needed, and slow to import

        with closing(self._store.writer(workspace_id)) as writer:
            for _ in range(limit):
                with writer.writing(create=False) as tx:
                    if not integrity.reindex_some(tx):
                        return False
        return True

    async def keep_reindexing(self, threads: "StoreExecutor") -> None:
        """Finish the workspaces that this process has used."""
        import anyio  # a context hook uses this module, and must load no event loop

        while True:
            await anyio.sleep(_CHECK_SECONDS)
            for workspace_id in self._used.intersection(self._unfinished.copy()):
                try:
                    step = partial(self._take_steps, workspace_id, 1)
                    while await threads.write(step):  # noqa: ASYNC110 (a pause, not a poll)
                        await anyio.sleep(PAUSE_SECONDS)
                except MemhostError as error:
                    logger.warning("reindexing %s will be tried again: %s", workspace_id, error)
                else:
                    del self._unfinished[workspace_id]

    def writer(self, workspace_id: str) -> Writer:
        return _Writer(self, self._store.writer(workspace_id), workspace_id)

    @contextmanager
    def snapshot(self, workspace_id: str) -> Iterator[Transaction]:
        with self._store.snapshot(workspace_id) as tx:
            if not self.needs_first_steps(workspace_id, tx):
                yield tx
                return
        self.take_first_steps(workspace_id)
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
            if not self.store.needs_first_steps(self.workspace_id, tx):
                yield tx
                return
        self.store.take_first_steps(self.workspace_id)
        with self.writer.writing(create=create) as tx:
            yield tx

    def pipeline(self, messages: Sequence[Message]) -> list[Any]:
        return self.writer.pipeline(messages) if self.store.has_used(self.workspace_id) else []

    def mark_backlog(self) -> None:
        self.writer.mark_backlog()

    def unmark_backlog(self) -> None:
        self.writer.unmark_backlog()

    def close(self) -> None:
        self.writer.close()
