"""Open the workspaces that one caller may read, each on its own snapshot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from memhost.service.context import OperationContext
from memhost.store.protocol import Store
from memhost.store.transaction import Transaction
from memhost.types.base import covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.recall import RecallItem


@dataclass
class ReadScope:
    caller: Caller
    store: Store
    holds: Callable[[str], bool]
    """Whether the host keeps a workspace of that id in this store."""
    new_context: Callable[[Transaction, Caller], OperationContext]
    reads: list[tuple[str, str, str]] = field(default_factory=list)
    """The workspace, kind and slug of each record that the caller was shown."""
    erasures: int | None = None
    """`state.erasures` of the caller's own workspace, when the read first opened it."""

    @property
    def own(self) -> str:
        return self.caller.grant.workspace_id

    def allows(self, workspace_id: str) -> bool:
        return self.caller.grant.may_read(workspace_id) and self.holds(workspace_id)

    def require(self, workspace_id: str) -> None:
        if not self.allows(workspace_id):
            message = f"this caller may not read the workspace {workspace_id} in this store"
            raise MemhostError(Code.PERMISSION_DENIED, message)

    def expand(self, patterns: Sequence[str]) -> list[str]:
        """Expand prefixes to the readable workspaces. Raise if a named one is not readable."""
        named = [pattern for pattern in patterns if not pattern.endswith("*")]
        for workspace_id in named:
            self.require(workspace_id)
        listed = self.store.workspaces() if len(named) < len(patterns) else []
        return [*named, *(one for one in listed if covers(patterns, one) and self.allows(one))]

    @contextmanager
    def open(self, workspace_id: str) -> Iterator[OperationContext]:
        """Open one workspace. Never nest calls: a reader with two connections can deadlock."""
        self.require(workspace_id)
        caller = self.caller
        if workspace_id != self.own:
            there = caller.grant.model_copy(update={"workspace_id": workspace_id})
            caller = replace(caller, grant=there)
        with self.store.snapshot(workspace_id) as tx:
            if workspace_id == self.own and self.erasures is None:
                self.erasures = tx.value("SELECT erasures FROM state")
            yield self.new_context(tx, caller)

    def erasures_seen(self) -> int:
        """Return `erasures`, even if the read opened only other workspaces."""
        if self.erasures is not None:
            return self.erasures
        with self.store.snapshot(self.own) as tx:
            return int(tx.value("SELECT erasures FROM state"))

    def count_reads(self, shown: Iterable[RecallItem]) -> None:
        records = (item for item in shown if item.kind != "observation")
        self.reads.extend((item.workspace_id, item.kind, item.slug) for item in records)
