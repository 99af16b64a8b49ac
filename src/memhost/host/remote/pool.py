"""Connections to a gateway, each in an httpx client of its own.

For every request, httpx's pool does work that grows with the square of its connections. With a
hundred Workers that call at once, that would be most of what a Runtime does.
"""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
import httpx

# Below the gateway's idle timeout, so that it never closes a connection just as it is reused.
IDLE_SECONDS = 4


class ClientPool:
    def __init__(self, new_client: Callable[[], httpx.AsyncClient]) -> None:
        self._new_client = new_client
        first = new_client()  # a URL that cannot be used fails now
        self._all = {first}
        self._idle = deque([(anyio.current_time(), first)])

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[httpx.AsyncClient]:
        """Lend the most recently used client, so that spare ones go idle and are closed."""
        client = self._idle.pop()[1] if self._idle else self._new_client()
        self._all.add(client)
        try:
            yield client
        finally:
            self._idle.append((now := anyio.current_time(), client))
            while self._idle and now - self._idle[0][0] > IDLE_SECONDS:
                await self._close(self._idle.popleft()[1])

    async def aclose(self) -> None:
        for client in list(self._all):
            await self._close(client)

    async def _close(self, client: httpx.AsyncClient) -> None:
        self._all.discard(client)
        with anyio.CancelScope(shield=True):
            await client.aclose()
