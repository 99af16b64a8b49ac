"""The resources that a host's workspaces share, and the read path, which skips the mailbox."""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

import anyio

from memhost.engines.llm.client import LlmClient
from memhost.engines.protocols import Engines
from memhost.redaction.redactor import Redactor
from memhost.service.context import OperationContext
from memhost.service.records.reader import RecordReader
from memhost.store.executor import StoreExecutor
from memhost.store.protocol import Store
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.settings import Config
from memhost.workspace.hook_notes import HookNotes
from memhost.workspace.read_stats import ReadStats, save_counts

if TYPE_CHECKING:
    from memhost.embeddings.index import SemanticSearch

Result = TypeVar("Result")

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 10


@dataclass
class Counters:
    """Totals over all workspaces since the host started."""

    batch_sizes: Counter[int] = field(default_factory=Counter)
    """How many transactions held each number of observations and other messages."""
    crashes: int = 0
    lease_conflicts: int = 0
    worker_events: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class HostResources:
    store: Store
    hook_notes: HookNotes
    threads: StoreExecutor
    config: Config
    redactor: Redactor
    engines: Engines
    model: LlmClient | None = None
    short_lived: bool = False
    semantic_search: "SemanticSearch | None" = None
    counters: Counters = field(default_factory=Counters)
    read_stats: ReadStats = field(default_factory=ReadStats)
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set once a gateway stops, after which callers do not wait for locks."""
    event_wakers: dict[str, Callable[[], None]] = field(default_factory=dict)
    """Wakes the event poller of each workspace that has one."""
    polls: dict[str, set[anyio.Event]] = field(default_factory=dict)
    """For each workspace, the events that wake those who wait for messages."""
    _saving: anyio.Lock = field(default_factory=anyio.Lock)

    @property
    def runs_in_background(self) -> bool:
        """False for short-lived hosts with an LLM, which would pay for unread replies."""
        return not (self.short_lived and self.model) and self._may_process

    @property
    def embeds_in_background(self) -> bool:
        return bool(self.semantic_search) and not self.short_lived and self._may_process

    @property
    def _may_process(self) -> bool:
        return not self.config.pipeline.paused and not self.store.is_read_only()

    def require_plain_names(self, *names: str | None) -> None:
        """Refuse names that hold secrets: the audit log and history store them unredacted."""
        if any(_holds_a_secret(self.redactor, name) for name in names if name):
            message = (
                "the name of a Runtime, Worker, session or author may hold no secret or host path"
            )
            raise MemhostError(Code.INVALID_REQUEST, message)

    def wake_event_poller(self, workspace_id: str) -> None:
        """Call this after a commit that may have written an event."""
        if wake := self.event_wakers.get(workspace_id):
            wake()

    def context(self, tx: Transaction, caller: Caller) -> OperationContext:
        return OperationContext(tx, caller, self.config, self.redactor)

    async def read(
        self, caller: Caller, function: Callable[[OperationContext], Result], *, slow: bool = False
    ) -> Result:
        def on_snapshot() -> Result:
            with self.store.snapshot(caller.grant.workspace_id) as tx:
                return function(self.context(tx, caller))

        return await self.in_thread(on_snapshot, caller, slow=slow)

    async def in_thread(
        self, function: Callable[[], Result], caller: Caller, *, slow: bool = False
    ) -> Result:
        try:
            if slow:
                return await self.threads.compute(function, caller.grant.workspace_id)
            return await self.threads.read(function)
        except Exception as error:
            raise diagnose(error, caller.correlation_id) from error.__cause__

    async def save_read_stats(self) -> None:
        async with self._saving:
            if taken := self.read_stats.take():
                await self.threads.write(partial(save_counts, self.store, taken))

    async def keep_saving_read_stats(self) -> None:
        try:
            while True:
                await anyio.sleep(_SAVE_SECONDS)
                await self.save_read_stats()
        finally:
            with anyio.CancelScope(shield=True):
                await self.save_read_stats()

    async def run(self, work: Callable[[], Result], correlation_id: str) -> Result:
        """Run store work in a writer thread, outside any mailbox."""
        try:
            return await self.threads.write(work)
        except Exception as error:
            raise diagnose(error, correlation_id) from None


@dataclass(frozen=True)
class Snapshots:
    """Implements `RecordSnapshots`, through which engines read records."""

    resources: HostResources
    caller: Caller

    async def look(self, function: Callable[[RecordReader], Result]) -> Result:
        return await self.resources.read(
            self.caller, lambda ctx: function(RecordReader(ctx.tx)), slow=True
        )


def diagnose(error: Exception, correlation_id: str) -> MemhostError:
    """Log where an unexpected error arose, but not its text, which has not been redacted."""
    if isinstance(error, MemhostError):
        return error
    summary = f"unexpected {type(error).__name__} in {correlation_id}"
    logger.error("%s\n%s", summary, "".join(traceback.format_tb(error.__traceback__)))
    return MemhostError(Code.INTERNAL_ERROR, f"{summary}; the host's log says where")


@lru_cache(maxsize=4096)
def _holds_a_secret(redactor: Redactor, name: str) -> bool:
    return bool(redactor.redact(name).count)
