"""Hosts as real processes, which can be trapped, paused, killed and started again."""

import json
import os
import select
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import trio

from tests.chaos.board import Board
from tests.chaos.waiting import HarnessError, until
from tests.relay import Relay

ROOT = Path(__file__).parents[2]


def environment():
    """Without the user's own store, gateway or configuration."""
    return {name: value for name, value in os.environ.items() if not name.startswith("MEMHOST_")}


class RiggedProcess:
    def __init__(self, folder, name, flags, sweep_seconds):
        self.name = name
        self.log = folder / f"{name}.log"
        self.process = None
        board = folder / f"{name}.board"
        self.board = Board(board)
        self._command = [sys.executable, "-m", "tests.chaos.rigged", board, str(sweep_seconds)]
        self._flags = flags
        self._while_alive = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.board.close()

    def launch(self, *arguments):
        with self.log.open("ab") as log:
            self.process = self._while_alive.enter_context(
                subprocess.Popen(
                    [*self._command, *arguments, *self._flags],
                    cwd=ROOT,
                    env=environment(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                )
            )
        self._while_alive.callback(self.process.kill)

    def kill(self):
        """Returns the phases that it died in."""
        self._while_alive.close()
        phases = self.board.phases()
        self.board.wipe()
        return phases

    def has_ended(self):
        return self.process.poll() is not None

    def is_paused(self):
        return bool(os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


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
        output = self.process.stdout
        await until(f"{self.name} starts", lambda: select.select([output], [], [], 0)[0])
        line = output.readline()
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
