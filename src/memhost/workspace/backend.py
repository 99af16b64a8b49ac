"""What all of a host's workspaces share, and the read path, which passes no mailbox."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.settings import Config
from memhost.pipeline.engines import Engines
from memhost.service.call import Call, Caller
from memhost.service.shelf import Shelf
from memhost.store.data_folder import DataFolder
from memhost.store.threads import StoreThreads
from memhost.store.transaction import Transaction
from memhost.text.redact import Redactor

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    folder: DataFolder
    threads: StoreThreads
    config: Config
    redactor: Redactor
    engines: Engines

    def call(self, tx: Transaction, caller: Caller) -> Call:
        return Call(tx, caller, self.config, self.redactor)

    async def read(
        self, caller: Caller, function: Callable[[Call], Result], *, slow: bool = False
    ) -> Result:
        def on_a_snapshot() -> Result:
            with self.folder.snapshot(caller.grant.workspace_id) as tx:
                return function(self.call(tx, caller))

        try:
            return await (self.threads.compute if slow else self.threads.read)(on_a_snapshot)
        except Exception as error:
            raise diagnose(error, caller) from error.__cause__


@dataclass(frozen=True)
class Snapshots:
    """The `Memory` that engines are given."""

    backend: Backend
    caller: Caller

    async def look(self, function: Callable[[Shelf], Result]) -> Result:
        return await self.backend.read(
            self.caller, lambda call: function(Shelf(call.tx)), slow=True
        )


def diagnose(error: Exception, caller: Caller) -> MemhostError:
    """Log where an unexpected error arose, but not its text, which has not been redacted."""
    if isinstance(error, MemhostError):
        return error
    summary = f"unexpected {type(error).__name__} in {caller.correlation_id}"
    logger.error("%s\n%s", summary, "".join(traceback.format_tb(error.__traceback__)))
    return MemhostError(Code.INTERNAL_ERROR, f"{summary}; the host's log says where")
