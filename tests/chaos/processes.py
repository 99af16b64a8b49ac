"""Hosts as real processes, which can be trapped, paused, killed and started again."""

import json
import multiprocessing
import os
import signal
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import trio

from tests.chaos import rigged
from tests.chaos.board import Board
from tests.chaos.waiting import HarnessError, until
from tests.relay import Relay

# Importing takes most of a start, so processes are forked from one that has done it.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.chaos.rigged", "memhost.gateway.app"])


class RiggedProcess:
    def __init__(self, folder, name, flags, sweep_seconds):
        self.name = name
        self.log = folder / f"{name}.log"
        self.process = None
        self._output = folder / f"{name}.out"
        board = folder / f"{name}.board"
        self.board = Board(board)
        self._rigging = (board, sweep_seconds, self._output, self.log)
        self._flags = [str(flag) for flag in flags]
        self._while_alive = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.board.close()

    def launch(self, *arguments):
        self._output.write_bytes(b"")
        self.process = _FORKS.Process(
            target=rigged.main, args=(*self._rigging, [*arguments, *self._flags])
        )
        self.process.start()
        self._while_alive.callback(self.process.join)
        self._while_alive.callback(self.process.kill)

    def kill(self):
        """Returns the phases that it died in."""
        self._while_alive.close()
        phases = self.board.phases()
        self.board.wipe()
        return phases

    def has_ended(self):
        return not self.process.is_alive()

    def is_paused(self):
        try:
            threads = Path(f"/proc/{self.process.pid}/task").iterdir()
            return all("State:\tT" in (thread / "status").read_text() for thread in threads)
        except OSError:  # a thread has just ended
            return False

    def pause(self):
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        if not self.has_ended():
            os.kill(self.process.pid, number)


class Gateway(RiggedProcess):
    """Clients reach it through a relay. Each start has new ports, as an old one may be taken."""

    processes = 1

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.url = self.relay = None
        self.failures = Counter()
        """What clients got from it in place of a reply, by code."""

    async def start(self):
        self.launch("serve", "--json", "--bind", "127.0.0.1:0", "--processes", str(self.processes))
        await until(
            f"{self.name} starts", lambda: b"\n" in self._output.read_bytes() or self.has_ended()
        )
        line = self._output.read_bytes().partition(b"\n")[0]
        if b'"url"' not in line:
            raise HarnessError(f"{self.name} did not start: {self.log.read_text()[-2000:]}")
        port = int(json.loads(line)["url"].rpartition(":")[2])
        self.relay = self._while_alive.enter_context(Relay(port))
        self.url = f"http://127.0.0.1:{self.relay.port}"

    def kill(self):
        self.url = None
        return super().kill()


class Pool(Gateway):
    """A gateway with several serving processes."""

    processes = 2

    async def start(self):
        self.restarts = 0
        await super().start()

    def children(self):
        """Their ids, from the parent's own account of them."""
        if not self.process or self.has_ended():
            return set()
        found = set()
        for listed in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with suppress(OSError):  # the thread has ended
                found.update(map(int, listed.read_text().split()))
        return found

    def kill(self):
        """Stop the parent first, so that it neither starts another nor frees an id."""
        if self.process:
            self.pause()
        for child in self.children():
            os.kill(child, signal.SIGKILL)
        return super().kill()


async def start_together(gateways):
    async with trio.open_nursery() as nursery:
        for gateway in gateways:
            nursery.start_soon(gateway.start)
