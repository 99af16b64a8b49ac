"""The client's methods for seeing and steering Workers."""

from typing import Any

from memhost.client.base import BaseClient
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.workers import WorkerState


class WorkerMethods(BaseClient):
    async def ps(self, *, limit: int = 100, cursor: str | None = None) -> Page[WorkerState]:
        """List the Workers of every Runtime, with their states."""
        return await self._send(op.PS, limit=limit, cursor=cursor)

    async def stop_worker(self, worker_id: str, *, runtime_id: str | None = None) -> WorkerState:
        """Order a Worker to stop, and return its state before that, without waiting.

        Raises `invalid_transition` if its Runtime is not reporting.
        """
        return await self._send(op.STOP_WORKER, worker_id=worker_id, runtime_id=runtime_id)

    async def restart_worker(self, worker_id: str, *, runtime_id: str | None = None) -> WorkerState:
        """Order a Worker to start again. Returns and raises like `stop_worker`."""
        return await self._send(op.RESTART_WORKER, worker_id=worker_id, runtime_id=runtime_id)

    async def send_message(self, to: str, body: Any) -> None:
        """Store a JSON message for a Worker. Raises `backlog_full` if its inbox is full."""
        await self._send(op.SEND, to=to, body=body)
