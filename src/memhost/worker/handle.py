"""`Worker`: the handle that `spawn` returns."""

from dataclasses import dataclass
from typing import Any

from memhost.actors.supervisor import Child
from memhost.types.diagnostics import Code, MemhostError
from memhost.worker.messages import Inbox


@dataclass
class Outcome:
    """A Worker's result, which the host fills in across its restarts."""

    result: Any = None
    undelivered: MemhostError | None = None


class Worker:
    """Lets the spawner wait for a Worker, message it or stop it."""

    def __init__(
        self, worker_id: str, child: Child, outcome: Outcome, inbox: Inbox, spawner: str | None
    ) -> None:
        self.worker_id = worker_id
        self._child = child
        self._outcome = outcome
        self._inbox = inbox
        self._spawner = spawner

    def __repr__(self) -> str:
        return f"Worker({self.worker_id!r})"

    @property
    def running(self) -> bool:
        """Whether it is running or waiting to be restarted."""
        return self._child.running

    @property
    def restarts(self) -> int:
        """How often it has been restarted."""
        return self._child.restarts

    async def wait(self) -> Any:
        """Return the function's result, once it has ended and its turns have receipts.

        Raises `worker_failed`, from the last exception, if the Worker was given up. Raises the
        diagnostic of a turn that was not stored, if the Worker never asked for its receipt.
        Cancelling the wait does not stop the Worker.
        """
        await self._child.wait()
        if error := self._child.error:
            message = f"Worker {self.worker_id} failed with {type(error).__name__}"
            raise MemhostError(Code.WORKER_FAILED, message) from error
        if self._outcome.undelivered:
            raise self._outcome.undelivered
        return self._outcome.result

    async def close(self) -> None:
        """Cancel it and its children, deliver its finished turns, and revoke its client.

        It does not raise. If this call is cancelled, the Worker still stops.
        """
        await self._child.stop()

    async def send(self, body: Any) -> None:
        """Put a message in its inbox. Raises and is cancelled like `WorkerContext.send`."""
        await self._inbox.send(self._spawner, body)

    async def ask(self, body: Any) -> Any:
        """Send a message and return its reply. Raises and is cancelled like `WorkerContext.ask`."""
        return await self._inbox.ask(self._spawner, body)
