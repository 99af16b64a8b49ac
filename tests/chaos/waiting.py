"""Waiting for a state, never for a time, so that a slow machine only takes longer."""

import inspect

import trio

PATIENCE_SECONDS = 90


class HarnessError(Exception):
    """A fault did not fire, or the system did not come back from it."""


async def until(expectation, condition, *, every=0.02):
    with trio.move_on_after(PATIENCE_SECONDS):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await trio.sleep(every)
    raise HarnessError(f"waited {PATIENCE_SECONDS} s in vain until {expectation}")
