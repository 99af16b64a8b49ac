"""Iterates over replies that come in parts: the pages of a list, and polled events."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Self

from memhost.types.base import MAX_PAGE, Item, Page
from memhost.types.status import EVENT_WAIT_SECONDS, AuditEntry, Events


async def every(
    method: Callable[..., Awaitable[Page[Item]]], *, cursor: str | None = None, **filters: Any
) -> list[Item]:
    """Return all the items of a listing method, as in `await every(client.list)`."""
    items: list[Item] = []
    while True:
        page = await method(limit=MAX_PAGE, cursor=cursor, **filters)
        items += page.items
        if (cursor := page.next_cursor) is None:
            return items


class EventStream:
    """Polls for events. It keeps its position, so it resumes without a gap after any exception."""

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
