"""Divides long work into short calls, so that other workspaces get their turn in between."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Snapshot = TypeVar("Snapshot")

SLICE_SECONDS = 0.02


async def map_in_slices(
    run: Callable[[Callable[[Snapshot], None]], Awaitable[object]],
    function: Callable[[Snapshot, Item], Result],
    items: Iterable[Item],
) -> list[Result]:
    """Apply `function` to the items in order. `run` calls one slice, with a snapshot of its own.

    Slices go by time, because dense text costs a hundred times as much as other text of its size.
    """
    waiting, results = deque(items), list[Result]()

    def one_slice(snapshot: Snapshot) -> None:
        deadline = time.perf_counter() + SLICE_SECONDS
        while waiting:
            results.append(function(snapshot, waiting.popleft()))
            if time.perf_counter() >= deadline:
                return

    while waiting:
        await run(one_slice)
    return results
