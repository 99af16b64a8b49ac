"""Page lists. By row id, every page costs the same and no row is skipped."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from memhost.store.transaction import Row, Transaction
from memhost.types.base import Item, Page, PageRequest

Found = TypeVar("Found")


def page(
    tx: Transaction,
    request: PageRequest,
    build: Callable[[Row], Item],
    select: str,
    *values: Any,
    key: str = "id",
    backwards: bool = False,
) -> Page[Item]:
    """Return one page of `select`, which must select `key` first and end in a WHERE clause."""
    beyond, order, start = ("<", "DESC", 2**62) if backwards else (">", "ASC", 0)
    select += f" AND {key} {beyond} ? ORDER BY {key} {order} LIMIT ?"
    rows = tx.rows(select, *values, int(request.cursor or start), request.limit + 1)
    return page_of(rows, request, build)


def page_of(rows: Sequence[Row], request: PageRequest, build: Callable[[Row], Item]) -> Page[Item]:
    """Build a page from up to `limit + 1` rows whose first column is the cursor."""
    shown = rows[: request.limit]
    cursor = str(shown[-1][0]) if len(rows) > len(shown) else None
    return Page(items=[build(row) for row in shown], next_cursor=cursor)


def page_by_position(
    found: Iterable[Found], request: PageRequest, build: Callable[[Found], Item]
) -> Page[Item]:
    """Return one page of a list that is computed, and so has no ids to page by."""
    start = int(request.cursor or 0)
    some = list(islice(found, start, start + request.limit + 1))
    cursor = str(start + request.limit) if some[request.limit :] else None
    return Page(items=[*map(build, some[: request.limit])], next_cursor=cursor)
