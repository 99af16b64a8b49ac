"""Record which threads wait for a lock or a socket, so that the event loop does not pause for them.

This is apart from `executor.py` because a context hook uses the stores, and loads no event loop.
"""

from threading import get_ident
from time import perf_counter


class _Waiting:
    """`with waiting:` marks the thread as waiting. Blocks do not nest: the inner ends the mark."""

    def __init__(self) -> None:
        self.since: dict[int, float] = {}
        """The `perf_counter` at which each waiting thread began to wait, by thread id."""

    def __enter__(self) -> None:
        self.since[get_ident()] = perf_counter()

    def __exit__(self, *_: object) -> None:
        self.since.pop(get_ident(), None)


waiting = _Waiting()
