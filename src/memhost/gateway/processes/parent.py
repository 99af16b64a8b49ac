"""The parent process: it owns the port, supervises the children, and adds up their metrics.

It serves no request and keeps no store open. The children share nothing but the store, so they
are as safe together as gateways on separate machines.
"""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial

import trio
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from memhost.actors.supervisor import Child, ChildSpec, Restart, open_supervisor
from memhost.gateway.hypercorn_compat import listen, tls_context
from memhost.gateway.metrics import Snapshot, add_up
from memhost.gateway.processes.channel import Channel, Launch, Ready
from memhost.gateway.processes.handoff import hand_over
from memhost.gateway.request_context import logger
from memhost.host.configuration import StoreLocation
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config

_CHILD_MODULE = "memhost.gateway.processes.child"
_ANSWER_SECONDS = 2
_RETRY_SECONDS = 0.1
_POLL_SECONDS = 1  # a killed child's counts are lost only since the last poll


class ProcessEndedError(Exception):
    """A child process ended without being asked to."""


async def serve_in_processes(
    config: Config,
    location: StoreLocation,
    stopping: trio.Event,
    *,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve from `gateway.processes` children, and pass the URL on once all of them are ready.

    Once `stopping` is set, all drain together. Raises the error that keeps a child from starting,
    and `gateway_unavailable` if all are given up or one does not stop cleanly.
    """
    if not hasattr(socket, "SCM_RIGHTS"):
        message = "this system cannot pass connections between processes; set `processes` to 1"
        raise MemhostError(Code.INVALID_CONFIGURATION, message)
    tls_context(config.gateway)
    listener, url = listen(config.gateway)
    async with listener:
        await trio.to_thread.run_sync(_prepare_store, config, location)
        parent = _Parent(Launch(config, location), stopping)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(parent.run, listener)
            await parent.started.wait()
            task_status.started(url)


def _prepare_store(config: Config, location: StoreLocation) -> None:
    """Connect and migrate here, so that a fault is told once and not by every child."""
    with closing(location.open(time.time, config.store)) as store:
        store.marked_workspaces()


class _Parent:
    def __init__(self, launch: Launch, stopping: trio.Event) -> None:
        self.started = trio.Event()
        """Set once all children are ready, or have stopped as asked before they were."""
        self._launch, self._stopping = launch, stopping
        self._count = launch.config.gateway.processes
        # Children wait for an offer in order, which deals the connections out in turn.
        self._offer, self._offers = trio.open_memory_channel[trio.SocketStream](0)
        self._children: list[Child] = []
        self._serving: list[Channel] = []
        self._ended = Snapshot()  # the counters of the processes that have ended
        self._failure: MemhostError | None = None

    async def run(self, listener: trio.SocketListener) -> None:
        async with trio.open_nursery() as self._offering:
            async with open_supervisor() as supervisor:
                for number in range(1, self._count + 1):
                    name = f"process {number}"
                    run = partial(self._run_process, name)
                    spec = ChildSpec(name, run, Restart.TRANSIENT, drain=self._stopping.set)
                    self._children.append(supervisor.start(spec))
                async with listener, trio.open_nursery() as accepting:
                    accepting.start_soon(self._accept, listener)
                    accepting.start_soon(self._stop_if_all_are_given_up)
                    await self._stopping.wait()
                    accepting.cancel_scope.cancel()
            self._offering.cancel_scope.cancel()
        if self._failure:
            raise self._failure
        self.started.set()

    def _fail(self, error: MemhostError) -> None:
        self._failure = self._failure or error
        self._stopping.set()

    async def _stop_if_all_are_given_up(self) -> None:
        for child in self._children:
            await child.wait()
        if not self._stopping.is_set():
            self._fail(_unavailable("every process kept ending and was given up; see the log"))

    # Connections

    async def _accept(self, listener: trio.SocketListener) -> None:
        await self.started.wait()
        while True:
            try:
                connection = await listener.accept()
            except OSError as error:  # out of descriptors or memory, which may pass
                logger.error("cannot accept a connection: %s", error.strerror)
                await trio.sleep(_RETRY_SECONDS)
            else:
                await self._offer_connection(connection)

    async def _offer_connection(self, connection: trio.SocketStream) -> None:
        """Wait for a free child. Meanwhile, further connections wait in the kernel's backlog."""
        with ExitStack() as unsent:
            unsent.callback(connection.socket.close)
            await self._offer.send(connection)
            unsent.pop_all()

    async def _feed(self, end: trio.socket.SocketType) -> None:
        """Pass connections to one child, until it takes no more."""
        async for connection in self._offers:
            taken = False
            try:
                taken = await hand_over(end, connection)
            except OSError:
                return
            finally:
                if taken:
                    connection.socket.close()
                else:
                    self._offering.start_soon(self._offer_connection, connection)

    # Processes

    async def _run_process(self, name: str) -> None:
        """Run one process to its end. Raise, so that it is restarted, unless all are stopping."""
        if self._stopping.is_set():
            return
        try:
            problem = await self._spawn_and_wait(name)
        except OSError as error:
            problem = _unavailable(f"{name} cannot be started: {error.strerror}")
        if self._stopping.is_set():
            self._failure = self._failure or problem
            return
        problem = problem or _unavailable(f"{name} was stopped")
        if not self.started.is_set():
            self._fail(problem)
            return
        logger.warning("%s", problem.message)
        raise ProcessEndedError

    async def _spawn_and_wait(self, name: str) -> MemhostError | None:
        """Return what went wrong with the process, if anything did."""
        with ExitStack() as ours:
            with ExitStack() as theirs:
                pairs = [socket.socketpair(), socket.socketpair()]
                messages, connections = (ours.enter_context(end) for end, _ in pairs)
                process = await _spawn([theirs.enter_context(end).fileno() for _, end in pairs])
            channel = ours.enter_context(closing(Channel(messages)))
            handoff = ours.enter_context(trio.socket.from_stdlib_socket(connections))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._stop_when_asked, name, process)
                await channel.send(self._launch)
                greeting = await channel.receive()
                if isinstance(greeting, Ready):
                    logger.info("%s is ready", name, extra={"fields": {"pid": process.pid}})
                    nursery.start_soon(self._feed, handoff)
                    nursery.start_soon(_poll_metrics, channel)
                    await self._follow(channel)
                status = await process.wait()
                nursery.cancel_scope.cancel()
        if isinstance(greeting, MemhostError):
            return greeting
        # A child handles SIGTERM whenever it has work, so to die of it is a clean stop too.
        if status in (0, -signal.SIGTERM):
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return _unavailable(f"{name} (pid {process.pid}) {how}")

    async def _stop_when_asked(self, name: str, process: trio.Process) -> None:
        await self._stopping.wait()
        process.terminate()
        config = self._launch.config
        seconds = config.gateway.drain_seconds + config.host.shutdown_seconds
        seconds += config.store.lock_seconds  # the last commit may wait for another process
        await trio.sleep(seconds)
        logger.error("%s did not stop within %g seconds; killing it", name, seconds)
        process.kill()

    # Metrics

    async def _follow(self, channel: Channel) -> None:
        """Count a child among those that serve, and keep its counters when it has ended."""
        self._serving.append(channel)
        if len(self._serving) == self._count:
            self.started.set()
        await channel.exchange_metrics(self._totals)
        self._serving.remove(channel)
        self._ended = add_up([self._ended, channel.metrics.without_gauges()])

    async def _totals(self) -> Snapshot:
        """Add up all children. One that does not answer keeps its counters, but has no gauges."""
        answered: set[Channel] = set()

        async def refresh(channel: Channel) -> None:
            if await channel.refresh_metrics(_ANSWER_SECONDS):
                answered.add(channel)

        async with trio.open_nursery() as nursery:
            for channel in self._serving:
                nursery.start_soon(refresh, channel)
        answered.intersection_update(self._serving)
        parts = [c.metrics if c in answered else c.metrics.without_gauges() for c in self._serving]
        restarts = sum(child.restarts for child in self._children)
        own = [
            GaugeMetricFamily("memhost_processes", "Processes that answer", len(answered)),
            CounterMetricFamily("memhost_process_restarts", "Restarts of processes", restarts),
        ]
        return add_up([*parts, self._ended, Snapshot(own)])


async def _poll_metrics(channel: Channel) -> None:
    while True:
        await trio.sleep(_POLL_SECONDS)
        await channel.refresh_metrics(_ANSWER_SECONDS)


async def _spawn(descriptors: list[int]) -> trio.Process:
    # A child imports from the current folder only if its parent does, as after `python -m`.
    flags = [] if sys.modules["__main__"].__spec__ and not sys.flags.safe_path else ["-P"]
    return await trio.lowlevel.open_process(
        [sys.executable, *flags, "-m", _CHILD_MODULE, *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        pass_fds=descriptors,
        start_new_session=True,  # so that Ctrl-C reaches only the parent, which stops them all
    )


def _unavailable(message: str) -> MemhostError:
    return MemhostError(Code.GATEWAY_UNAVAILABLE, message)
