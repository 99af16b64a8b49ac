"""The handle on a Worker that `spawn` returns."""

from typing import Any, Protocol

from memhost.actors.supervisor import Child
from memhost.types.diagnostics import Code, MemhostError
from memhost.worker.inbox import Inbox


class Hosted(Protocol):
    """A Worker as its host keeps it, across restarts."""

    child: Child
    inbox: Inbox
    result: Any
    undelivered: MemhostError | None
    stays_revivable: bool

    @property
    def restarts(self) -> int: ...

    async def restart(self) -> None: ...

    async def dismiss(self) -> None: ...

    async def reported(self) -> None:
        """Wait briefly until the workspace knows its state."""


class Worker:
    """Lets the spawner wait for a Worker, message it or stop it."""

    def __init__(self, worker_id: str, hosted: Hosted, spawner: str | None) -> None:
        self.worker_id = worker_id
        self._hosted = hosted
        self._spawner = spawner

    def __repr__(self) -> str:
        return f"Worker({self.worker_id!r})"

    @property
    def running(self) -> bool:
        """Whether it is running or waiting to be restarted."""
        return self._hosted.child.running

    @property
    def restarts(self) -> int:
        """How often it has been restarted."""
        return self._hosted.restarts

    async def wait(self) -> Any:
        """Return the function's result, once it has ended and its turns have receipts.

        Raises `worker_failed`, from the last exception, if the Worker was given up. Raises the
        diagnostic of a turn that was not stored, if the Worker never asked for its receipt.
        Cancelling the wait does not stop the Worker.
        """
        await self._hosted.child.wait()
        await self._hosted.reported()
        if error := self._hosted.child.error:
            message = f"Worker {self.worker_id} failed with {type(error).__name__}"
            raise MemhostError(Code.WORKER_FAILED, message) from error
        if self._hosted.undelivered:
            raise self._hosted.undelivered
        return self._hosted.result

    async def close(self) -> None:
        """Cancel it and its children, deliver its finished turns, and revoke its client.

        It does not raise. If this call is cancelled, the Worker still stops.
        """
        await self._hosted.child.stop()
        await self._hosted.reported()

    async def restart(self) -> None:
        """Cancel it as `close` does, release its claims and lease, and return once it runs again.

        One that has ended is started too. Raises `host_closed` if its spawner has ended, and
        `invalid_request` if another Worker has taken its id. If this call is cancelled, the Worker
        still restarts.
        """
        await self._hosted.restart()

    async def send(self, body: Any) -> None:
        """Put a message in its inbox. Raises and is cancelled like `WorkerContext.send`."""
        await self._hosted.inbox.send(self._spawner, body)

    async def ask(self, body: Any) -> Any:
        """Send a message and return its reply. Raises and is cancelled like `WorkerContext.ask`."""
        return await self._hosted.inbox.ask(self._spawner, body)
