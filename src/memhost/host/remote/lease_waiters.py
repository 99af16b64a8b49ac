"""Queues a Runtime's lease waiters in memory, so that only the first asks the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import anyio

from memhost.types.diagnostics import lease_conflict
from memhost.types.staging import AcquireRequest


class LeaseWaiters:
    def __init__(self) -> None:
        self._heads = WeakValueDictionary[str, anyio.Semaphore]()

    @asynccontextmanager
    async def wait_turn(
        self, workspace_id: str, request: AcquireRequest
    ) -> AsyncIterator[AcquireRequest]:
        """Wait in FIFO order, then yield the request with what is left of its `wait_seconds`."""
        head = self._heads.setdefault(workspace_id, anyio.Semaphore(1))
        with anyio.move_on_after(request.wait_seconds) as waiting:
            await head.acquire()
        if waiting.cancelled_caught:
            raise lease_conflict()
        try:
            left = max(0, waiting.deadline - anyio.current_time())
            yield request.model_copy(update={"wait_seconds": left})
        finally:
            head.release()
