"""A transport is one method, so every feature of the client works on all of them."""

from typing import Protocol

from memhost.types.operations import Operation, Reply, Request


class Transport(Protocol):
    async def send(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        """Perform the operation under the transport's own grant, or raise `MemhostError`.

        A write that is cancelled may still take effect; retry it under its idempotency key.
        """
