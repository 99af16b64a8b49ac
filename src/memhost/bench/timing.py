"""Percentiles, and load that does not slow down when the system does."""

import math
from collections.abc import Awaitable, Callable, Iterable
from itertools import count

import anyio


def milliseconds(seconds: Iterable[float], share: float) -> float:
    """The least time that this share of them is within; 0 if there are none."""
    ordered = sorted(seconds) or [0]
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)] * 1000


async def on_a_schedule(
    send: Callable[[], Awaitable[object]], per_second: float, is_over: Callable[[], bool]
) -> list[float]:
    """Each call's time from when it was due, so that a stall counts for all that it held up."""
    waits, start = list[float](), anyio.current_time()

    async def timed(due: float) -> None:
        await send()
        waits.append(anyio.current_time() - due)

    last_due = math.inf
    async with anyio.create_task_group() as tasks:
        for number in count():
            await anyio.sleep_until(due := start + number / per_second)
            if last_due == math.inf and is_over():
                # Those that are overdue still go: the loop itself may have stalled past the end.
                last_due = anyio.current_time() - 1 / per_second
            if due > last_due:
                break
            tasks.start_soon(timed, due)
    return waits
