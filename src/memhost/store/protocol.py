"""The store interface. Its methods block, are thread-safe, and raise only `MemhostError`."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from memhost.store.messages import Message
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.status import Finding

Clock = Callable[[], float]


class DamagedWorkspaceError(MemhostError):
    """Only this workspace's storage is damaged, so `Store.delete` would remove the damage."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.STORE_UNREADABLE, message)


class LockHeldError(MemhostError):
    """Another transaction held a lock for longer than this one would wait."""


class Writer(Protocol):
    """Writes to one workspace. Use it from one thread at a time."""

    def writing(self, *, create: bool = True) -> AbstractContextManager[Transaction]:
        """Begin a write that excludes all others, on any host. Leaving commits and fsyncs.

        Without `create`, a missing workspace appears empty and writes to it are discarded.
        """

    def pipeline(self, messages: Sequence[Message]) -> list[Any]:
        """Lock, apply the messages and commit, in one round trip. Return their outcomes.

        The list is empty if they all need `writing` instead, as when retention is due.
        """

    def mark_backlog(self) -> None:
        """Note a backlog. Call it inside `writing`, when setting `state.backlog_marked`."""

    def unmark_backlog(self) -> None:
        """Clear the note. Call it inside `writing`, after clearing `state.backlog_marked`."""

    def close(self) -> None:
        """Release open resources. The writer can still be used afterwards."""


class Store(Protocol):
    max_writers: int
    has_round_trips: bool
    """Whether each statement costs a round trip, so that `Writer.pipeline` is worth trying."""
    queues_writers: bool
    """Whether writers get the lock in order of arrival, so that long work need not pause."""
    keeps_deleted_data_in: tuple[str, ...]
    """Places that `purge` cannot reach."""

    @property
    def description(self) -> str:
        """Return the store's name and version for display, with no path or address."""

    def is_read_only(self) -> bool:
        """Return whether this process is known to be unable to write, as in a sandbox."""

    def writer(self, workspace_id: str) -> Writer: ...

    def snapshot(self, workspace_id: str) -> AbstractContextManager[Transaction]:
        """Begin a read that neither waits for nor delays writers. A missing workspace is empty."""

    def control(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Begin a transaction on data that belongs to no workspace, such as tokens."""

    def has(self, workspace_id: str) -> bool: ...

    def workspaces(self) -> list[str]: ...

    def marked_workspaces(self) -> list[str]:
        """Return the workspaces that may have a backlog."""

    def delete(self, workspace_id: str, record: Callable[[Transaction], object]) -> bool:
        """Remove a whole workspace, even a damaged one, and return whether it existed.

        `record` runs in a `control` transaction that commits if and only if the removal does.
        """

    def purge(self, workspace_id: str, erased: re.Pattern[str]) -> list[str]:
        """Clear deleted rows from the files if possible. Return where `erased` is still found."""

    def examine(self) -> list[Finding]:
        """Return the problems of the store as a whole, or of its configuration."""

    def close(self) -> None: ...
