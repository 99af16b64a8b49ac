"""Following a workspace's events, by short waits that any transport can carry."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Self

from memhost.types.status import EVENT_WAIT_SECONDS, AuditEntry, Events


class EventStream:
    """It keeps its place, so after a failure or a cancellation it goes on without a gap."""

    def __init__(self, poll: Callable[..., Awaitable[Events]], after: int | None) -> None:
        self._poll = poll
        self._after = after
        self._fetched: deque[AuditEntry] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> AuditEntry:
        while not self._fetched:
            wait_seconds = 0 if self._after is None else EVENT_WAIT_SECONDS
            found = await self._poll(self._after, wait_seconds=wait_seconds)
            self._fetched += found.items
            self._after = found.last_id
        return self._fetched.popleft()
