"""Samples the use of CPUs and of the disk while a load runs. What cannot be read is None."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryFile
from typing import NamedTuple

from memhost.types.base import Value

CPU_SECONDS = 0.05
DISK_SECONDS = 0.1
"""The pauses between readings."""

Span = tuple[float, float]
"""A start and an end, in seconds since the load began."""


class CpuReading(NamedTuple):
    """The CPU seconds used up to a moment."""

    at: float
    process: float
    gateway: float | None = None
    machine: float | None = None


class Usage(Value):
    """Means over some stretches of time. CPU use is in cores."""

    cores: float
    """How many this process may use."""
    process_cpu: float
    gateway_cpu: float | None = None
    machine_cpu: float | None = None
    """By all programs, on the cores that this process may use."""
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


def _machine_seconds() -> float | None:
    names, ticks = {f"cpu{number}" for number in _allowed_cpus()}, []
    with suppress(OSError, ValueError):
        for name, *counts in map(str.split, Path("/proc/stat").read_text().splitlines()):
            if name in names:
                user, nice, system, _idle, _iowait, irq, softirq, stolen = map(int, counts[:8])
                ticks.append(user + nice + system + irq + softirq + stolen)
    return sum(ticks) / os.sysconf("SC_CLK_TCK") if ticks else None


def _process_seconds(pid: int) -> float | None:
    with suppress(OSError, ValueError):
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return None


class Meter:
    """Collects the readings of one load. Its `read_` methods block, so call them in a thread."""

    def __init__(self, gateway_pid: int | None, folder: Path | None) -> None:
        self._gateway_pid, self._folder = gateway_pid, folder
        self._cpu: list[CpuReading] = []
        self._syncs: list[Span] = []
        self._origin = time.perf_counter()

    def _now(self) -> float:
        return time.perf_counter() - self._origin

    def read_cpu(self) -> None:
        at, process = self._now(), time.process_time()
        gateway = _process_seconds(self._gateway_pid) if self._gateway_pid else None
        self._cpu.append(CpuReading(at, process, gateway, _machine_seconds()))

    def read_disk(self) -> None:
        if not self._folder:
            return
        with suppress(OSError), TemporaryFile(buffering=0, dir=self._folder) as file:
            file.write(bytes(4096))
            started = self._now()
            os.fsync(file.fileno())
            self._syncs.append((started, self._now()))

    def usage(self, spans: Sequence[Span]) -> Usage:
        cores = len(_allowed_cpus())
        return usage_during(spans, self._cpu, self._syncs, min(cores, _container_quota() or cores))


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

    def rate(counter: str) -> float | None:
        pairs = [(getattr(a, counter), getattr(b, counter)) for a, b in steps]
        if any(None in pair for pair in pairs):
            return None
        return float(sum(b - a for a, b in pairs) / sum(b.at - a.at for a, b in steps))

    sync_seconds = [end - start for start, end in syncs if overlaps(start, end)]
    return Usage(
        cores=cores,
        process_cpu=rate("process") or 0,
        gateway_cpu=rate("gateway"),
        machine_cpu=rate("machine"),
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
