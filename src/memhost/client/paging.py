"""Reading a whole list."""

from collections.abc import Awaitable, Callable
from typing import Any

from memhost.types.base import MAX_PAGE, Item, Page


async def every(
    method: Callable[..., Awaitable[Page[Item]]], *, cursor: str | None = None, **filters: Any
) -> list[Item]:
    """All the items of a client's listing method, as in `await every(client.list)`."""
    items: list[Item] = []
    while True:
        page = await method(limit=MAX_PAGE, cursor=cursor, **filters)
        items += page.items
        if (cursor := page.next_cursor) is None:
            return items
