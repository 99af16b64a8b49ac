"""A few bytes that a host shares with the harness, and that outlast the host.

The host marks what it is doing, so a kill leaves proof of where it landed. The harness sets traps.
"""

import fcntl
import mmap
import threading
from contextlib import contextmanager
from enum import IntEnum

from memhost.store.messages import Acquire, Append, Release


class Phase(IntEnum):
    INGEST = 0
    EXTRACTION = 1
    CONSOLIDATION = 2


class Moment(IntEnum):
    IN_ENGINE = 0
    """With the extraction claim or the staging lease held, and no transaction open."""
    BEFORE_COMMIT = 1
    AFTER_COMMIT = 2
    """Nobody has been told of the commit yet."""


class Trap(IntEnum):
    NONE = 0
    KILL = 1
    PAUSE = 2
    CRASH = 3
    HANG = 4


MESSAGES = (Append, Acquire, Release)
_TRAP, _PHASE, _MOMENT, _SPRUNG, _PIPELINED = range(len(Phase), len(Phase) + 5)
_SIZE = _PIPELINED + len(MESSAGES)


class Board:
    def __init__(self, path):
        self._file = path.open("a+b")
        self._file.truncate(_SIZE)
        self._bytes = mmap.mmap(self._file.fileno(), _SIZE)
        self._lock = threading.Lock()

    def close(self):
        self._bytes.close()
        self._file.close()

    @contextmanager
    def _alone(self):
        """Excludes this process's other threads, and the process on the other side."""
        with self._lock:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)

    # The harness's side

    def wipe(self):
        self._bytes[:_PIPELINED] = bytes(_PIPELINED)

    def set_trap(self, trap, phase, moment):
        self._bytes[_SPRUNG], self._bytes[_PHASE], self._bytes[_MOMENT] = False, phase, moment
        self._bytes[_TRAP] = trap  # last, as the host may look at any time

    def withdraw_trap(self):
        """After this, `sprung` does not change."""
        with self._alone():
            self._bytes[_TRAP] = Trap.NONE

    def sprung(self):
        return bool(self._bytes[_SPRUNG])

    def phases(self):
        return [phase for phase in Phase if self._bytes[phase]]

    def pipelined(self):
        """The kinds of message that the host, in any of its lives, applied in one round trip."""
        return {kind for at, kind in enumerate(MESSAGES, _PIPELINED) if self._bytes[at]}

    # The host's side

    def note_pipelined(self, kind):
        self._bytes[_PIPELINED + MESSAGES.index(kind)] = True

    @contextmanager
    def marking(self, phase):
        with self._lock:
            self._bytes[phase] += 1
        try:
            yield
        finally:
            with self._lock:
                self._bytes[phase] -= 1

    def spring(self, phase, moment):
        """The trap that is set here, if any. Only a hang springs more than once."""
        with self._alone():
            trap = Trap(self._bytes[_TRAP])
            if not trap or (self._bytes[_PHASE], self._bytes[_MOMENT]) != (phase, moment):
                return Trap.NONE
            if trap is not Trap.HANG:
                self._bytes[_TRAP] = Trap.NONE
            self._bytes[_SPRUNG] = True
            return trap
