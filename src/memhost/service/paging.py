"""Lists page by row id, so a page costs the same wherever it is and skips nothing."""

from collections.abc import Callable
from typing import Any

from memhost.store.transaction import Row, Transaction
from memhost.types.base import Item, Page, PageRequest


def page(
    tx: Transaction,
    request: PageRequest,
    build: Callable[[Row], Item],
    select: str,
    *values: Any,
    key: str = "id",
    backwards: bool = False,
) -> Page[Item]:
    """`select` has `key` as its first column, and ends in a WHERE clause."""
    beyond, order, start = ("<", "DESC", 2**62) if backwards else (">", "ASC", 0)
    rows = tx.rows(
        f"{select} AND {key} {beyond} ? ORDER BY {key} {order} LIMIT ?",
        *values,
        int(request.cursor or start),
        request.limit + 1,
    )
    shown = rows[: request.limit]
    cursor = str(shown[-1][0]) if len(rows) > len(shown) else None
    return Page(items=[build(row) for row in shown], next_cursor=cursor)
