"""What a store must be. Its methods block, are safe for any thread, and raise only diagnostics."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.status import Finding

Clock = Callable[[], float]


class DamagedWorkspaceError(MemhostError):
    """The damage is in what holds this workspace alone, so `Store.delete` would be rid of it."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.STORE_UNREADABLE, message)


class Writer(Protocol):
    """One workspace's writes, for one thread at a time."""

    def writing(self, *, create: bool = True) -> AbstractContextManager[Transaction]:
        """Excludes every other writer, on any host. Leaving the block commits and fsyncs.

        Without `create`, a workspace that does not exist is an empty one that keeps nothing.
        """

    def mark_backlog(self) -> None:
        """Called inside `writing`, as `state.backlog_marked` is set."""

    def unmark_backlog(self) -> None:
        """Called inside `writing`, once `state.backlog_marked` has been cleared."""

    def close(self) -> None:
        """Give back what it holds. It can still be used."""


class Store(Protocol):
    most_writers: int
    keeps_deleted_data_in: tuple[str, ...]
    """Places that `purge` cannot reach."""

    @property
    def description(self) -> str:
        """What it is, for people. It names no path or address."""

    def writer(self, workspace_id: str) -> Writer: ...

    def snapshot(self, workspace_id: str) -> AbstractContextManager[Transaction]:
        """Neither waits for a writer nor delays one. A workspace that does not exist is empty."""

    def control(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """A transaction on what belongs to no workspace, such as tokens."""

    def has(self, workspace_id: str) -> bool: ...

    def workspaces(self) -> list[str]: ...

    def marked_workspaces(self) -> list[str]:
        """Those that may have a backlog."""

    def delete(self, workspace_id: str, record: Callable[[Transaction], object]) -> bool:
        """Remove all of a workspace, even a damaged one. Returns whether there was one.

        What `record` writes, as in a `control` transaction, is kept if and only if it is removed.
        """

    def purge(self, workspace_id: str, erased: re.Pattern[str]) -> list[str]:
        """Clear deleted rows out of the files, if it can. Says where the pattern still is."""

    def examine(self) -> list[Finding]:
        """What is wrong with the store as a whole, or with how it is set up."""

    def close(self) -> None: ...
