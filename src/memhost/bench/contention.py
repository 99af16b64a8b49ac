"""`memhost bench contention`: contenders acquire, hold and release the staging lease."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle, product
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal

import anyio

from memhost.bench.harness import (
    milliseconds,
    on_a_schedule,
    require_permissions,
    run_with_cleanup,
    scratch_workspace,
)
from memhost.bench.load import observations, turn_texts
from memhost.bench.remote import PAUSED, gateway
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host, open_host
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission
from memhost.types.observations import MemoryObservation, Privacy

_SKEWED_WORKSPACES = 100
_LEASE_TIMEOUT = 120
_MIN_ROUNDS = 3
"""Fairness says little until each contender has had a few turns."""
_DEFAULT_VALUES: dict[str, Sequence[Any]] = {
    "contenders": (0, 1, 8, 64, 1000),
    "workspaces": (100, "skewed"),
    "hold_ms": (1, 10),
    "ingest_share": (0.5, 0.9),
}
_PANELS = {
    "grants_per_second": "Grants a second",
    "wait_p99_ms": "Wait for the lease, p99 (ms)",
    "ack_p99_ms": "Acknowledgement, p99 (ms)",
}


class Load(Value):
    contenders: int
    workspaces: int | Literal["skewed"] = 1
    """`skewed` means 100 workspaces, of which the nth gets contenders in proportion to 1/n."""
    hold_ms: float = 0
    ingest_share: float = 0
    """The share of a contender's calls that push a turn instead of acquiring the lease."""


class Contention(Load):
    via: str
    grants_per_second: float
    conflicts: int
    """Waits that timed out."""
    wait_p50_ms: float
    wait_p99_ms: float
    wait_max_ms: float
    fairness: float
    """Jain's index of the grants among those who want the same workspace; 1 is even."""
    ack_p50_ms: float
    ack_p99_ms: float
    overlaps: int


@dataclass
class Lock:
    """Counts the grants of one workspace's lease, and any that overlapped."""

    client: WorkspaceClient
    grants: Counter[int] = field(default_factory=Counter)
    holders: int = 0
    last_token: int = 0
    overlaps: int = 0

    def record_grant(self, fencing_token: int) -> None:
        self.overlaps += self.holders > 0 or fencing_token <= self.last_token
        self.holders, self.last_token = self.holders + 1, fencing_token


def jain(shares: Sequence[int]) -> float:
    return sum(shares) ** 2 / (len(shares) * sum(s * s for s in shares)) if any(shares) else 0


class _Run:
    def __init__(self, host: Host, load: Load) -> None:
        self.waits, self.conflicts, self.over = list[float](), 0, False
        self.acks, self.seconds, self.longest_wait = list[float](), 0.0, 0.0
        self._host, self._load = host, load
        self._texts, self._numbers = cycle(turn_texts(64)), count()

    def stop(self) -> None:
        self.over = True

    def turn_for(self, client: WorkspaceClient) -> MemoryObservation:
        """Make a turn that is never extracted, so that a real deployment calls no model for it."""
        runtime_id = self._host.runtime_id_in(client.workspace_id)
        ids = {"workspace_id": client.workspace_id, "runtime_id": runtime_id, "worker_id": "bench"}
        [turn] = observations([next(self._texts)], **ids, privacy=Privacy(extract=False))
        return turn.model_copy(update={"idempotency_key": str(next(self._numbers))})

    async def contend(self, number: int, lock: Lock) -> None:
        rng, client, hold = random.Random(number), lock.client, self._load.hold_ms / 1000
        lock.grants[number] = 0
        while not self.over:
            if rng.random() < self._load.ingest_share:
                await client.push(self.turn_for(client))
                continue
            requested_at = time.perf_counter()
            try:
                lease = await client.acquire(hold + _LEASE_TIMEOUT, wait_seconds=_LEASE_TIMEOUT)
            except MemhostError as error:
                if error.code != Code.CONSOLIDATION_LOCK_CONFLICT:
                    raise
                self.conflicts += 1
                continue
            lock.record_grant(lease.fencing_token)
            waited = time.perf_counter() - requested_at
            # Count waits that end after the run too, or a starved contender would not show.
            self.longest_wait = max(self.longest_wait, waited)
            if not self.over:
                self.waits.append(waited)
                lock.grants[number] += 1
            await anyio.sleep(0 if self.over else hold)
            lock.holders -= 1
            await client.release(lease.lease_id)


def _workspace_numbers(load: Load) -> Iterator[int]:
    if load.workspaces == "skewed":
        weights = [1 / rank for rank in range(1, _SKEWED_WORKSPACES + 1)]
        yield from random.Random(0).choices(range(_SKEWED_WORKSPACES), weights, k=load.contenders)
    else:
        yield from (number % load.workspaces for number in range(load.contenders))


async def measure(
    host: Host, via: str, load: Load, seconds: float, probes_a_second: float = 50
) -> Contention:
    run, numbers = _Run(host, load), list(_workspace_numbers(load))
    async with AsyncExitStack() as stack:
        locks = {}
        for index in {0, *numbers}:
            client = await stack.enter_async_context(scratch_workspace(host))
            locks[index] = Lock(client)
            # Create the workspace now, so that this is not timed.
            await run_with_cleanup(partial(client.push, run.turn_for(client)), lambda: None)
        busiest, started = locks[0].client, time.perf_counter()
        enough = _MIN_ROUNDS * load.contenders

        def is_over() -> bool:
            elapsed = time.perf_counter() - started
            if elapsed >= seconds and (len(run.waits) >= enough or elapsed >= 10 * seconds):
                run.over, run.seconds = True, elapsed
            return run.over

        async def drive() -> None:
            async with anyio.create_task_group() as tasks:
                for number, index in enumerate(numbers):
                    tasks.start_soon(run.contend, number, locks[index])
                await anyio.sleep(0.001)  # keeps the contenders' start out of the first latency
                run.acks = await on_a_schedule(
                    lambda: busiest.push(run.turn_for(busiest)), probes_a_second, is_over
                )

        await run_with_cleanup(drive, run.stop)
    fairness = [jain(list(lock.grants.values())) for lock in locks.values() if len(lock.grants) > 1]
    return Contention(
        **dict(load),
        via=via,
        grants_per_second=len(run.waits) / run.seconds,
        conflicts=run.conflicts,
        wait_p50_ms=milliseconds(run.waits, 0.5),
        wait_p99_ms=milliseconds(run.waits, 0.99),
        wait_max_ms=run.longest_wait * 1000,
        fairness=fmean(fairness or [1]),
        ack_p50_ms=milliseconds(run.acks, 0.5),
        ack_p99_ms=milliseconds(run.acks, 0.99),
        overlaps=sum(lock.overlaps for lock in locks.values()),
    )


def loads_for(given: Mapping[str, Sequence[Any]]) -> list[Load]:
    """Return every combination of the given values. Given none, vary one parameter at a time."""
    if chosen := {name: values for name, values in given.items() if values}:
        chosen.setdefault("contenders", _DEFAULT_VALUES["contenders"])
        return [Load(**dict(zip(chosen, row, strict=True))) for row in product(*chosen.values())]
    varied = ({name: value} for name, values in _DEFAULT_VALUES.items() for value in values)
    # Fewer contenders than workspaces would leave some unused, and none contended.
    return [
        Load.model_validate({"contenders": 1000 if "workspaces" in one else 64} | one)
        for one in varied
    ]


def host_for(via: str, folder: Path, database_url: str | None) -> AbstractAsyncContextManager[Host]:
    """Open a paused host, so that it leaves the backlog of a store in use untouched."""
    if via == "embedded":
        return open_host(folder, database_url=database_url, config=PAUSED)
    return gateway(folder, database_url, "pipeline.paused = true", "bench-*", own_session=True)


async def sweep(
    host: Host,
    via: str,
    loads: Sequence[Load],
    seconds: float,
    runs: int,
    on_load: Callable[[], None],
) -> list[Contention]:
    """Measure each load. Figures are medians over the runs, but conflicts and overlaps are sums."""
    await require_permissions(host, Permission.OBSERVE, Permission.MAINTAIN, Permission.ADMIN)
    rows = []
    for one in loads:
        each = [dict(await measure(host, via, one, seconds)) for _ in range(runs)]
        figures = Contention.model_fields.keys() - Load.model_fields.keys() - {"via"}
        medians = {name: median(run[name] for run in each) for name in figures}
        sums = {name: sum(run[name] for run in each) for name in ("conflicts", "overlaps")}
        rows.append(Contention.model_validate(each[0] | medians | sums))
        on_load()
    return rows


def _line_label(row: Contention) -> str:
    unusual = row.model_dump(
        include={"workspaces", "hold_ms", "ingest_share"}, exclude_defaults=True
    )
    return ", ".join([row.via, *(f"{name} {value}" for name, value in unusual.items())])


def save_plot(rows: Sequence[Contention], path: Path) -> None:
    """Plot the figures against the contenders. Single points are drawn only if no line is."""
    from matplotlib.figure import Figure  # the `plot` extra

    lines = defaultdict[str, list[Contention]](list)
    for row in sorted(rows, key=lambda row: row.contenders):
        if row.contenders:
            lines[_line_label(row)].append(row)
    drawn = {name: points for name, points in lines.items() if points[1:]} or lines
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for name, points in drawn.items():
            values = [getattr(point, metric) for point in points]
            axes.plot([point.contenders for point in points], values, "o-", label=name)
        axes.set(title=title, xlabel="Contenders for the lease", xscale="log")
        if metric == "wait_p99_ms":
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    if drawn:
        figure.axes[0].legend(fontsize="small")
    figure.savefig(path, dpi=90)
