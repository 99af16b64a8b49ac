"""One measurement of the staging lease: contenders that take it, hold it and give it back."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle
from statistics import fmean
from typing import Literal

import anyio

from memhost.bench import load
from memhost.bench.scratch import run_with_cleanup, scratch_workspace
from memhost.bench.timing import milliseconds, on_a_schedule
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MemoryObservation, Privacy

_SKEWED_WORKSPACES = 100
_PATIENCE = 120
_LEAST_ROUNDS = 3
"""Fairness says little until each contender has had a few turns."""


class Load(Value):
    contenders: int
    workspaces: int | Literal["skewed"] = 1
    """`skewed` is a hundred, of which the nth is wanted by a share of 1/n."""
    hold_ms: float = 0
    ingest_share: float = 0
    """Of a contender's calls, those that push a turn instead."""


class Contention(Load):
    via: str
    grants_per_second: float
    conflicts: int
    """Waits that ran out."""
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
    """One workspace's lease, as its contenders saw it."""

    client: WorkspaceClient
    grants: Counter[int] = field(default_factory=Counter)
    holders: int = 0
    last_token: int = 0
    overlaps: int = 0

    def taken(self, fencing_token: int) -> None:
        self.overlaps += self.holders > 0 or fencing_token <= self.last_token
        self.holders, self.last_token = self.holders + 1, fencing_token


def jain(shares: Sequence[int]) -> float:
    return sum(shares) ** 2 / (len(shares) * sum(s * s for s in shares)) if any(shares) else 0


class _Run:
    def __init__(self, host: Host, asked: Load) -> None:
        self.waits, self.conflicts, self.over = list[float](), 0, False
        self.acks, self.seconds, self.longest_wait = list[float](), 0.0, 0.0
        self._host, self._asked = host, asked
        self._texts, self._numbers = cycle(load.turn_texts(64)), count()

    def stop(self) -> None:
        self.over = True

    def turn_for(self, client: WorkspaceClient) -> MemoryObservation:
        """Never extracted, so that on a real deployment it costs no call to a model."""
        runtime_id = self._host.runtime_id_in(client.workspace_id)
        names = {
            "workspace_id": client.workspace_id,
            "runtime_id": runtime_id,
            "worker_id": "bench",
        }
        [turn] = load.observations([next(self._texts)], **names, privacy=Privacy(extract=False))
        return turn.model_copy(update={"idempotency_key": str(next(self._numbers))})

    async def contend(self, number: int, lock: Lock) -> None:
        rng, client, hold = random.Random(number), lock.client, self._asked.hold_ms / 1000
        lock.grants[number] = 0
        while not self.over:
            if rng.random() < self._asked.ingest_share:
                await client.push(self.turn_for(client))
                continue
            asked_at = time.perf_counter()
            try:
                lease = await client.acquire(hold + _PATIENCE, wait_seconds=_PATIENCE)
            except MemhostError as error:
                if error.code != Code.CONSOLIDATION_LOCK_CONFLICT:
                    raise
                self.conflicts += 1
                continue
            lock.taken(lease.fencing_token)
            waited = time.perf_counter() - asked_at
            # Also after the end, or a contender that starved throughout would not show.
            self.longest_wait = max(self.longest_wait, waited)
            if not self.over:
                self.waits.append(waited)
                lock.grants[number] += 1
            await anyio.sleep(0 if self.over else hold)
            lock.holders -= 1
            await client.release(lease.lease_id)


def _places(asked: Load) -> Iterator[int]:
    if asked.workspaces == "skewed":
        weights = [1 / rank for rank in range(1, _SKEWED_WORKSPACES + 1)]
        yield from random.Random(0).choices(range(_SKEWED_WORKSPACES), weights, k=asked.contenders)
    else:
        yield from (number % asked.workspaces for number in range(asked.contenders))


async def measure(
    host: Host, via: str, asked: Load, seconds: float, probes_a_second: float = 50
) -> Contention:
    run, places = _Run(host, asked), list(_places(asked))
    async with AsyncExitStack() as stack:
        locks = {}
        for place in {0, *places}:
            locks[place] = Lock(client := await stack.enter_async_context(scratch_workspace(host)))
            # Making a workspace is not timed.
            await run_with_cleanup(partial(client.push, run.turn_for(client)), lambda: None)
        busiest, started = locks[0].client, time.perf_counter()
        enough = _LEAST_ROUNDS * asked.contenders

        def is_over() -> bool:
            elapsed = time.perf_counter() - started
            if elapsed >= seconds and (len(run.waits) >= enough or elapsed >= 10 * seconds):
                run.over, run.seconds = True, elapsed
            return run.over

        async def drive() -> None:
            async with anyio.create_task_group() as tasks:
                for number, place in enumerate(places):
                    tasks.start_soon(run.contend, number, locks[place])
                await anyio.sleep(0.001)  # starting contenders is no part of an acknowledgement
                run.acks = await on_a_schedule(
                    lambda: busiest.push(run.turn_for(busiest)), probes_a_second, is_over
                )

        await run_with_cleanup(drive, run.stop)
    evenness = [jain(list(lock.grants.values())) for lock in locks.values() if len(lock.grants) > 1]
    return Contention(
        **dict(asked),
        via=via,
        grants_per_second=len(run.waits) / run.seconds,
        conflicts=run.conflicts,
        wait_p50_ms=milliseconds(run.waits, 0.5),
        wait_p99_ms=milliseconds(run.waits, 0.99),
        wait_max_ms=run.longest_wait * 1000,
        fairness=fmean(evenness or [1]),
        ack_p50_ms=milliseconds(run.acks, 0.5),
        ack_p99_ms=milliseconds(run.acks, 0.99),
        overlaps=sum(lock.overlaps for lock in locks.values()),
    )
