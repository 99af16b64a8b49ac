"""Samples the use of CPUs and of the disk while a load runs. What cannot be read is None."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryFile
from typing import NamedTuple

from memhost.store.disk import sync_file
from memhost.types.base import Value

if sys.platform == "win32":  # which has no /proc, so no ticks are read
    _TICKS_PER_SECOND = 1
else:
    _TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")

CPU_SECONDS = 0.05
DISK_SECONDS = 0.1
"""The pauses between readings."""

Span = tuple[float, float]
"""A start and an end, in seconds since the load began."""


class CpuReading(NamedTuple):
    """The CPU seconds used up to a moment."""

    at: float
    process: float
    gateway: tuple[float, ...] = ()
    """For each of its processes."""
    machine: float | None = None
    stolen: float = 0
    """The part of `machine` that a hypervisor gave to others."""


class Usage(Value):
    """Means over some stretches of time. CPU use is in cores."""

    cores: float
    """How many this process may use."""
    process_cpu: float
    gateway_cpu: float | None = None
    """By its busiest process."""
    machine_cpu: float | None = None
    """By all programs, on the cores that this process may use."""
    stolen_share: float = 0
    """The share of those cores' time that a hypervisor gave to other virtual machines."""
    queued_per_cpu: float | None = None
    """Seconds that memhost's threads queued for a core, for each that they ran, over the load."""
    sync_ms: float | None = None
    """To write and sync one page beside SQLite's files."""


def _allowed_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _container_quota() -> float | None:
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return int(quota) / int(period)
    return None


def _machine_seconds(cpus: Iterable[int]) -> tuple[float | None, float]:
    """Return how long the cores have been busy, and how much of that was stolen."""
    names, ticks = {f"cpu{number}" for number in cpus}, []
    with suppress(OSError, ValueError):
        for name, *counts in map(str.split, Path("/proc/stat").read_text().splitlines()):
            if name in names:
                user, nice, system, _idle, _iowait, irq, softirq, stolen = map(int, counts[:8])
                ticks.append((user + nice + system + irq + softirq + stolen, stolen))
    if not ticks:
        return None, 0
    busy, taken = (sum(column) / _TICKS_PER_SECOND for column in zip(*ticks, strict=True))
    return busy, taken


def _stat(pid: int) -> list[str]:
    """Return a process's fields from its state on, or none if it has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return []


def _with_children(parent: int) -> list[int]:
    """Return a gateway's processes, of which `gateway.processes` makes several."""
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if pid == parent or _stat(pid)[1:2] == [str(parent)]]


def _process_seconds(pid: int) -> float:
    return sum(map(int, _stat(pid)[11:13])) / _TICKS_PER_SECOND


def _thread_times(pids: Iterable[int]) -> dict[Path, tuple[int, int]]:
    """Return how long each thread has run, and how long it has waited for a core."""
    times = {}
    for pid in pids:
        with suppress(OSError, ValueError):  # a thread may have ended
            for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
                ran, queued, *_ = map(int, path.read_text().split())
                times[path] = (ran, queued)
    return times


class Meter:
    """Collects the readings of one load. Its `read_` methods block, so call them in a thread."""

    def __init__(self, gateway_pid: int | None, folder: Path | None) -> None:
        self._gateway = _with_children(gateway_pid) if gateway_pid else []
        self._folder, self._cpus = folder, _allowed_cpus()
        self._cores = min(len(self._cpus), _container_quota() or len(self._cpus))
        self._cpu: list[CpuReading] = []
        self._syncs: list[Span] = []
        self._pids = [os.getpid(), *self._gateway]
        self._threads_before = _thread_times(self._pids)
        self._queued_per_cpu: float | None = None
        self._origin = time.perf_counter()
        self.read_cpu()

    def stop(self) -> None:
        self.read_cpu()
        ran = queued = 0
        for thread, after in _thread_times(self._pids).items():
            before = self._threads_before.get(thread, (0, 0))
            ran, queued = ran + after[0] - before[0], queued + after[1] - before[1]
        self._queued_per_cpu = queued / ran if ran > 0 else None

    def _now(self) -> float:
        return time.perf_counter() - self._origin

    def read_cpu(self) -> None:
        at, process = self._now(), time.process_time()
        gateway = tuple(map(_process_seconds, self._gateway))
        # Under a quota, the machine's figure is for more cores than this process may use.
        machine = _machine_seconds(self._cpus) if self._cores == len(self._cpus) else (None, 0)
        self._cpu.append(CpuReading(at, process, gateway, *machine))

    def read_disk(self) -> None:
        if not self._folder:
            return
        with suppress(OSError), TemporaryFile(buffering=0, dir=self._folder) as file:
            file.write(bytes(4096))
            started = self._now()
            sync_file(file)
            self._syncs.append((started, self._now()))

    def usage(self, spans: Sequence[Span]) -> Usage:
        usage = usage_during(spans, self._cpu, self._syncs, self._cores)
        return usage.model_copy(update={"queued_per_cpu": self._queued_per_cpu})


def usage_during(
    spans: Sequence[Span], cpu: Sequence[CpuReading], syncs: Sequence[Span], cores: float
) -> Usage:
    """Average the readings that overlap the spans. A whole run's mean would hide a short stall."""
    merged = _merged(spans)

    def overlaps(start: float, end: float) -> bool:
        return any(start <= last and first <= end for first, last in merged)

    def is_inside(moment: float) -> bool:
        return overlaps(moment, moment)

    steps = [(a, b) for a, b in pairwise(cpu) if is_inside((a.at + b.at) / 2)]
    steps = steps or [(cpu[0], cpu[-1])]

    def rate(used: Iterable[float]) -> float:
        return sum(used) / sum(b.at - a.at for a, b in steps)

    gateways = [
        rate(max(0, b.gateway[number] - a.gateway[number]) for a, b in steps)
        for number in range(len(cpu[0].gateway))
    ]
    machine = [
        b.machine - a.machine for a, b in steps if a.machine is not None and b.machine is not None
    ]
    sync_seconds = [end - start for start, end in syncs if overlaps(start, end)]
    return Usage(
        cores=cores,
        process_cpu=rate(b.process - a.process for a, b in steps),
        gateway_cpu=max(gateways, default=None),
        machine_cpu=min(cores, rate(machine)) if machine else None,
        stolen_share=rate(b.stolen - a.stolen for a, b in steps) / cores,
        sync_ms=fmean(sync_seconds) * 1000 if sync_seconds else None,
    )


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
