"""What the spawner of a Worker holds."""

from dataclasses import dataclass
from typing import Any

from memhost.actors.supervisor import Child
from memhost.types.diagnostics import Code, MemhostError
from memhost.worker.messages import Inbox


@dataclass
class Outcome:
    """Filled in by the host, over all of a Worker's sessions."""

    result: Any = None
    undelivered: MemhostError | None = None


class Worker:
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
        return self._child.running

    @property
    def restarts(self) -> int:
        return self._child.restarts

    async def wait(self) -> Any:
        """Return the function's result, once it has ended and its turns are settled.

        Raises `worker_failed`, caused by the last exception, if the Worker was given up; or the
        diagnostic of a turn that was not stored, if the Worker never asked for its receipt.
        """
        await self._child.wait()
        if error := self._child.error:
            message = f"Worker {self.worker_id} failed with {type(error).__name__}"
            raise MemhostError(Code.WORKER_FAILED, message) from error
        if self._outcome.undelivered:
            raise self._outcome.undelivered
        return self._outcome.result

    async def close(self) -> None:
        """Cancel it and its children, deliver the turns it handed over, and revoke its client."""
        await self._child.stop()

    async def send(self, body: Any) -> None:
        """Waits only for room in its inbox."""
        await self._inbox.send(self._spawner, body)

    async def ask(self, body: Any) -> Any:
        """Waits for its `message.reply(...)`."""
        return await self._inbox.ask(self._spawner, body)
