"""Handing the memory of closed databases back to the system.

A connection is used from many threads, and glibc gives each thread a heap that keeps its largest
size. A host that goes through thousands of workspaces would hold several times what SQLite uses.
"""

import ctypes
import sys
from itertools import count

TRIM_EVERY = 32
_closings = count(1)


def database_closed() -> None:
    if next(_closings) % TRIM_EVERY or sys.platform != "linux":
        return
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none
        trim(ctypes.c_size_t(0))
